//! The state of an object's deletion.

use plimsoll_runtime::Watch;
use serde::Deserialize;

use crate::Target;

/// How far an object's deletion has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Deletion {
    /// It is absent, or its kind is.
    Gone,
    /// Finalizers hold it. [`take_changed`](crate::Applier::take_changed) names it when it has gone.
    InProgress,
    /// It is there, and nobody has asked for its deletion.
    NotStarted,
    /// It is suspended, and so stays. [`take_changed`](crate::Applier::take_changed) names it when it changes.
    Suspended,
}

/// The finalizers of an object that is being deleted.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Held {
    pub(crate) metadata: Finalizers,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Finalizers {
    pub(crate) finalizers: Vec<String>,
}

pub(crate) enum DeletionState {
    Gone,
    Watched(Target, Watch<Held>),
    Suspended(Watch<Held>),
}
