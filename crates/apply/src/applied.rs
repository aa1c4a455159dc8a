//! Where an object lives, and what applying it did.

use std::sync::Arc;

use plimsoll_runtime::{Key, Resource};

use crate::{Live, Readiness};

/// What a call did to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Nothing needed writing.
    Unchanged,
    /// It was created.
    Created,
    /// It was applied, which may have changed nothing.
    Applied,
    /// An immutable field differed, so it was deleted and created.
    Recreated,
}

/// Where a manifest's object lives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub(crate) resource: Resource,
    pub(crate) key: Key,
}

impl Target {
    /// Its resource.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    /// Its namespace, after defaulting, and its name.
    pub fn key(&self) -> &Key {
        &self.key
    }

    /// Its URL path.
    pub fn path(&self) -> String {
        self.resource.path(self.key.namespace(), self.key.name())
    }
}

/// An object that matches its manifest.
#[derive(Clone, Debug)]
pub struct Applied {
    pub(crate) action: Action,
    pub(crate) live: Option<Arc<Live>>,
    pub(crate) rolling_out: bool,
}

impl Applied {
    /// What this call did.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The state of a workload, Job or CRD. Other kinds, and create-only objects, have none.
    pub fn live(&self) -> Option<&Live> {
        self.live.as_deref()
    }

    /// An object with no [state](Self::live) is ready.
    pub fn readiness(&self) -> Readiness {
        self.live().map_or(Readiness::Ready, Live::readiness)
    }

    /// Whether we created the workload or changed its pod template, and it has not been ready since.
    pub fn is_rolling_out(&self) -> bool {
        self.rolling_out
    }
}
