//! What the applier has been told about all the manifests that it will apply.

use std::collections::{HashMap, HashSet};

use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::Resource;

use crate::{IgnoreRule, Pointer};

#[derive(Default)]
pub(crate) struct Expected {
    pub(crate) crds: Vec<Manifest>,
    pub(crate) deletions: Vec<Manifest>,
    /// The objects that an autoscaler scales.
    pub(crate) autoscaled: HashSet<ObjectId>,
    pub(crate) ignore: Vec<IgnoreRule>,
    /// By API version and kind, those that discovery failed to give; and whether each is namespaced.
    pub(crate) undiscovered: HashMap<(String, String), (Resource, bool)>,
}

/// The fields of one object that others manage.
#[derive(Hash)]
pub(crate) struct Exemptions {
    pub(crate) ignored: Vec<Pointer>,
    pub(crate) autoscaled: bool,
}
