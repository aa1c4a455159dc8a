//! Where an object lives, and what applying it did.

use std::sync::Arc;

use plimsoll_health::Diagnosis;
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
    /// The object `key` of a resource.
    pub fn new(resource: Resource, key: Key) -> Self {
        Self { resource, key }
    }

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
    pub(crate) readiness: Readiness,
    pub(crate) terminating: bool,
    pub(crate) pods: Option<Diagnosis>,
    pub(crate) contention: Option<String>,
    pub(crate) suspension: Option<Suspension>,
}

impl Applied {
    /// A Job that has run, and need not exist any more.
    pub(crate) fn finished_job() -> Self {
        Self {
            action: Action::Unchanged,
            live: None,
            rolling_out: false,
            readiness: Readiness::Ready,
            terminating: false,
            pods: None,
            contention: None,
            suspension: None,
        }
    }

    /// What this call did.
    pub fn action(&self) -> Action {
        self.action
    }

    /// The state of a workload, a Job, a CRD or an object with a rule. Others, and create-only objects, have none.
    pub fn live(&self) -> Option<&Live> {
        self.live.as_deref()
    }

    /// The verdict, with the cause that was found in its pods. An object with no [state](Self::live) is ready unless
    /// it is being deleted.
    pub fn readiness(&self) -> Readiness {
        self.readiness.clone()
    }

    /// Whether it is being deleted, and so will have to be created again.
    pub fn is_terminating(&self) -> bool {
        self.terminating
    }

    /// Why its pods do not run, if a cause was found.
    pub fn pod_trouble(&self) -> Option<&Diagnosis> {
        self.pods.as_ref()
    }

    /// If its repairs do not hold, who undoes them: `helm keeps changing it`.
    pub fn contention(&self) -> Option<&str> {
        self.contention.as_deref()
    }

    /// If it is suspended, and so was left as it is, how it compares with its manifest.
    pub fn suspension(&self) -> Option<Suspension> {
        self.suspension
    }

    /// Whether we created the workload or changed its pod template, and it has not been ready since.
    pub fn is_rolling_out(&self) -> bool {
        self.rolling_out
    }
}

/// How a suspended object compares with its manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suspension {
    /// This manifest was applied before, or would change nothing. Only repairs are held back.
    Current,
    /// The manifest has changed since it was applied, and applying it would change the object.
    Outdated,
    /// Applying would change the object, and nothing tells whether the manifest changed or the object did.
    Differs,
}

impl Suspension {
    /// Whether a rollout must wait for the suspension to end. `updating` says whether the version is changing.
    pub fn holds_back(self, updating: bool) -> bool {
        self == Self::Outdated || self == Self::Differs && updating
    }
}
