//! Load, select and order the manifests of an OpenShift release.
