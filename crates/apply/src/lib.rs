//! Make live objects match manifests, judge readiness and notice drift.
