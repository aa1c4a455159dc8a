//! OpenShift feature gates for one version, without blocking start-up.
