//! Read-only answers about a cluster's release.
