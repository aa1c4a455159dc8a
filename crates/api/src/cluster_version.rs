//! The object that asks for a release and reports on it.

use jiff::Timestamp;

use crate::{
    Condition,
    wire::{object, open_enum, record},
};

object! {
    /// The release that a cluster should run, and how far it got. A cluster has one, `version`.
    ClusterVersion("config.openshift.io", "ClusterVersion", "clusterversions")
    spec: ClusterVersionSpec, status: ClusterVersionStatus
}

record! {
    /// The spec of a [`ClusterVersion`].
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    ClusterVersionSpec
    required {
        /// A version-4 UUID that identifies the cluster.
        #[serde(rename = "clusterID")]
        cluster_id: String,
    }
    optional {
        /// The release to move to.
        desired_update: Option<Update>,
        /// The URL of the update service.
        upstream: String,
        /// The channel in which to look for updates.
        channel: String,
        /// The optional components to install.
        capabilities: Option<CapabilitiesSpec>,
        /// Objects of the release that the operator should leave alone.
        overrides: Vec<ComponentOverride>,
    }
}

record! {
    /// A request for a release.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    Update
    optional {
        /// The version; with an image, the version that the image must hold.
        version: String,
        /// The pull spec of the release image.
        image: String,
        /// `Multi` asks for the multi-architecture build of the version.
        architecture: String,
        /// Goes ahead although verification or a precondition fails.
        force: bool,
    }
}

record! {
    /// The capabilities that are asked for.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    CapabilitiesSpec
    optional {
        /// A named set, such as `None` or `v4.14`. Empty means `vCurrent`.
        baseline_capability_set: String,
        /// Capabilities beyond that set.
        additional_enabled_capabilities: Vec<String>,
    }
}

record! {
    /// Takes one object of the release out of the operator's hands.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    ComponentOverride
    required {
        /// The object's kind.
        kind: String,
        /// Its API group; empty for the core group.
        group: String,
        /// Its namespace; empty if it has none.
        namespace: String,
        /// Its name.
        name: String,
        /// Whether the operator leaves it alone.
        unmanaged: bool,
    }
}

record! {
    /// The status of a [`ClusterVersion`].
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    ClusterVersionStatus
    required {
        /// The accepted release that is being applied.
        desired: Release,
        /// The generation of the spec that this status answers.
        observed_generation: i64,
        /// A fingerprint of the manifests being applied.
        version_hash: String,
        /// The updates that the update service recommends.
        available_updates: Option<Vec<Release>>,
    }
    optional {
        /// The releases applied so far, newest first.
        history: Vec<UpdateHistory>,
        /// The capabilities that are enabled and known.
        capabilities: CapabilitiesStatus,
        /// Available, Failing, Progressing, ReleaseAccepted and others.
        conditions: Vec<Condition>,
        /// Updates that are recommended only where their risks do not apply.
        conditional_updates: Vec<ConditionalUpdate>,
    }
}

impl ClusterVersionStatus {
    /// The condition of the given type.
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|c| c.type_ == type_)
    }

    /// The newest history entry that was applied in full.
    pub fn last_completed(&self) -> Option<&UpdateHistory> {
        self.history.iter().find(|entry| entry.is_completed())
    }
}

record! {
    /// A release image and what it says of itself.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    Release
    required {
        /// Its semantic version.
        version: String,
        /// Its pull spec.
        image: String,
    }
    optional {
        /// `Multi` for a multi-architecture release.
        architecture: String,
        /// Where to read about it.
        url: String,
        /// The channels that it belongs to.
        channels: Vec<String>,
    }
}

impl Release {
    /// A release known by its version and pull spec.
    pub fn new(version: impl Into<String>, image: impl Into<String>) -> Self {
        Self {
            version: version.into(),
            image: image.into(),
            ..Self::default()
        }
    }
}

open_enum! {
    /// How far a release in the history got.
    UpdateState {
        /// It is still being applied, or was left for another.
        #[default]
        Partial,
        /// Every manifest was applied.
        Completed,
    }
}

record! {
    /// One release that was applied to the cluster.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    UpdateHistory
    required {
        /// Whether it was applied in full.
        state: UpdateState,
        /// When it was accepted.
        started_time: Timestamp,
        /// When it completed or was left for another.
        completion_time: Option<Timestamp>,
        /// Its pull spec.
        image: String,
        /// Whether its signature was checked.
        verified: bool,
    }
    optional {
        /// Its version.
        version: String,
        /// The warnings and forced failures with which it was accepted, one a line.
        accepted_risks: String,
    }
}

impl UpdateHistory {
    /// Whether the release was applied in full.
    pub fn is_completed(&self) -> bool {
        self.state == UpdateState::Completed
    }
}

record! {
    /// The capabilities in effect.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    CapabilitiesStatus
    optional {
        /// Those whose manifests are applied, sorted.
        enabled_capabilities: Vec<String>,
        /// Those that the release knows, sorted.
        known_capabilities: Vec<String>,
    }
}

record! {
    /// An update with known risks.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    ConditionalUpdate
    required {
        /// The release that it leads to.
        release: Release,
        /// The risks, each with the rules that say whom it affects.
        risks: Vec<serde_json::Value>,
    }
    optional {
        /// `Recommended` says whether the risks apply to this cluster.
        conditions: Vec<UpdateCondition>,
    }
}

record! {
    /// A condition of a [`ConditionalUpdate`]. Unlike a [`Condition`], it must explain itself.
    #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
    UpdateCondition
    required {
        /// What it is about.
        #[serde(rename = "type")]
        type_: String,
        /// `True`, `False` or `Unknown`.
        status: String,
        /// The cause, in CamelCase.
        reason: String,
        /// The explanation for people.
        message: String,
        /// When the status last changed.
        last_transition_time: Timestamp,
    }
}
