//! How an operator applies, and how one manifest is applied.

use std::sync::Arc;

use plimsoll_health::Rule;
use plimsoll_manifest::{Manifest, ObjectId};
use serde_json::Value;

/// The label on every applied object. Its value names the operator.
pub const LABEL: &str = "plimsoll.dev/operator";
/// With `true`, an existing object is neither changed nor checked.
pub const CREATE_ONLY: &str = "release.openshift.io/create-only";
/// With `true`, the object is to be deleted.
pub const DELETE: &str = "release.openshift.io/delete";
/// With `true` on a live object, it is neither repaired, updated nor deleted.
pub const SUSPEND: &str = "plimsoll.dev/suspend";
/// With `true`, a change to an immutable field recreates the object, even if its kind holds data.
pub const RECREATE: &str = "plimsoll.dev/recreate";

/// What holds for everything that one operator applies.
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(crate) operator: String,
    pub(crate) manager: String,
    pub(crate) namespace: String,
    pub(crate) adopted: Vec<String>,
    pub(crate) own_deployment: Option<ObjectId>,
    pub(crate) cluster_wide: bool,
    pub(crate) lenient: bool,
    pub(crate) always_running: bool,
    pub(crate) extensions: bool,
}

impl Settings {
    /// Settings for the operator of this name, which must be a valid label value.
    /// Its field manager is `plimsoll-<operator>`.
    pub fn new(operator: &str) -> Self {
        Self {
            operator: operator.to_owned(),
            manager: format!("plimsoll-{operator}"),
            namespace: "default".to_owned(),
            adopted: vec![
                "cluster-version-operator".to_owned(),
                "machine-config-operator".to_owned(),
            ],
            own_deployment: None,
            cluster_wide: false,
            lenient: false,
            always_running: false,
            extensions: false,
        }
    }

    /// The namespace of namespaced manifests that name none.
    pub fn default_namespace(mut self, namespace: &str) -> Self {
        namespace.clone_into(&mut self.namespace);
        self
    }

    /// Take over the fields of this manager alone, and not of both Go operators.
    pub fn adopt_only(mut self, manager: &str) -> Self {
        self.adopted = vec![manager.to_owned()];
        self
    }

    /// The Deployment that runs this process, which is never recreated.
    pub fn own_deployment(mut self, namespace: &str, name: &str) -> Self {
        self.own_deployment = Some(ObjectId::new("apps", "Deployment", namespace, name));
        self
    }

    /// Use one watch for each kind, and not one for each kind and namespace. It needs cluster-wide permissions.
    pub fn cluster_wide(mut self) -> Self {
        self.cluster_wide = true;
        self
    }

    /// Drop unknown fields and repeated list entries with a warning, as a typed Go client does silently.
    /// Otherwise they are errors, as they are to `kubectl apply --server-side`.
    pub fn lenient(mut self) -> Self {
        self.lenient = true;
        self
    }

    /// Give a replica back to a workload whose manifest has no number, even if it lost all through `/scale`.
    /// Otherwise that is an autoscaler's choice.
    pub fn always_running(mut self) -> Self {
        self.always_running = true;
        self
    }

    /// Remove what others add to the content of custom resources, CRDs and APIServices. Otherwise it is kept,
    /// since many operators fill in their own.
    pub fn enforce_extensions(mut self) -> Self {
        self.extensions = true;
        self
    }
}

/// What holds for one call.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    create_only: bool,
    pub(crate) skip_crd_health: bool,
    pub(crate) job_has_finished: bool,
    pub(crate) hold_ttl: bool,
    pub(crate) inspect_pods: bool,
    pub(crate) rule: Option<Rule>,
    pub(crate) owner: Option<Arc<Value>>,
}

impl Options {
    /// Apply, and judge health.
    pub fn new() -> Self {
        Self::default()
    }

    /// Act as if the manifest had the [`CREATE_ONLY`] annotation.
    pub fn create_only(mut self, yes: bool) -> Self {
        self.create_only = yes;
        self
    }

    /// Do not find out whether a CRD is established, which can cost a request and a large reply.
    pub fn skip_crd_health(mut self, yes: bool) -> Self {
        self.skip_crd_health = yes;
        self
    }

    /// The caller knows that this Job has run. If it has a TTL and is absent, it is not created again.
    pub fn job_has_finished(mut self, yes: bool) -> Self {
        self.job_has_finished = yes;
        self
    }

    /// Keep a Job's TTL back until [`job_has_finished`](Self::job_has_finished) is given, which the caller does once
    /// it has stored that fact. The Job then cannot vanish before anyone has seen how it ended.
    pub fn hold_ttl(mut self, yes: bool) -> Self {
        self.hold_ttl = yes;
        self
    }

    /// Read a workload's pods before it is first judged, even if it is ready: it may be between two crashes.
    pub fn inspect_pods(mut self, yes: bool) -> Self {
        self.inspect_pods = yes;
        self
    }

    /// Judge the object by this rule. Its kind is then watched whole.
    pub fn rule(mut self, rule: Option<Rule>) -> Self {
        self.rule = rule;
        self
    }

    /// An owner reference for manifests that have none. It loses `controller` on a create-only object.
    pub fn owner(mut self, reference: Arc<Value>) -> Self {
        self.owner = Some(reference);
        self
    }

    pub(crate) fn is_create_only(&self, manifest: &Manifest) -> bool {
        self.create_only
            || manifest
                .annotation(CREATE_ONLY)
                .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}
