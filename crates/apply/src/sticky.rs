//! Fields that the server keeps or fills in again when a manifest drops them.

use crate::{metadata::Entry, shared_fields::OWN_ENTRIES};

const STICKY: [&str; 6] = [
    "clusterIP",
    "ipFamilyPolicy",
    "replicas",
    "serviceAccount",
    "serviceAccountName",
    OWN_ENTRIES,
];

/// Which of [`STICKY`] we own.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sticky([bool; STICKY.len()]);

impl Sticky {
    pub(crate) fn of(ours: Option<&Entry<'_>>) -> Self {
        Self(STICKY.map(|name| ours.is_some_and(|entry| entry.mentions(name))))
    }

    pub(crate) fn has(self, name: &str) -> bool {
        STICKY.iter().zip(self.0).any(|it| it == (&name, true))
    }
}
