//! One manifest, and whether a cluster gets it.

use std::ops::Deref;

use crate::{Entry, Exclusion};

/// A manifest, and the result of the inclusion rules for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selected {
    entry: Entry,
    exclusion: Option<Exclusion>,
}

impl Selected {
    pub(crate) fn new(entry: Entry, exclusion: Option<Exclusion>) -> Self {
        Self { entry, exclusion }
    }

    /// Why it is not applied, or `None` if it is.
    pub fn exclusion(&self) -> Option<&Exclusion> {
        self.exclusion.as_ref()
    }

    /// Whether it passes all nine rules.
    pub fn is_included(&self) -> bool {
        self.exclusion.is_none()
    }
}

impl Deref for Selected {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}
