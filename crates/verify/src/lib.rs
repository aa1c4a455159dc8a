//! Checks the signatures of a release digest.
