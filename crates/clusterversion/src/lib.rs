//! The cluster-version operator.
