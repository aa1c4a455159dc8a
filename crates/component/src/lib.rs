//! An operator that rolls a folder of manifests out and reports on it.
