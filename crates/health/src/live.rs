//! What is kept of a live object.

use serde::Deserialize;
use serde_json::Value;

use crate::{Readiness, Rule, selector::Selector};

/// A condition of a workload or a CRD.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LiveCondition {
    /// Such as `Available`.
    pub r#type: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// The controller's reason.
    pub reason: String,
    /// The controller's message.
    pub message: String,
}

/// The kinds that are judged without a [`Rule`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A Deployment.
    #[default]
    Deployment,
    /// A DaemonSet.
    DaemonSet,
    /// A StatefulSet.
    StatefulSet,
    /// A Job.
    Job,
    /// A CustomResourceDefinition.
    Crd,
    /// Any other kind, which is ready unless a rule says otherwise.
    Other,
}

impl Kind {
    /// The kind of this API group and name.
    pub fn of(group: &str, kind: &str) -> Self {
        match (group, kind) {
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("batch", "Job") => Self::Job,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Crd,
            _ => Self::Other,
        }
    }

    /// Whether its objects have pods.
    pub fn has_pods(self) -> bool {
        !matches!(self, Self::Crd | Self::Other)
    }
}

/// The few fields of a live object that tell its health.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Live {
    #[serde(skip)]
    pub(crate) kind: Kind,
    #[serde(skip)]
    pub(crate) ruling: Option<Readiness>,
    pub(crate) metadata: Meta,
    pub(crate) spec: Spec,
    pub(crate) status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub(crate) name: String,
    uid: String,
    generation: i64,
    deletion_timestamp: Option<String>,
    pub(crate) finalizers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    replicas: Option<i64>,
    pub(crate) paused: bool,
    suspend: bool,
    ttl_seconds_after_finished: Option<i64>,
    selector: Selector,
    update_strategy: Strategy,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: String,
    rolling_update: Rolling,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct Rolling {
    partition: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    observed_generation: i64,
    #[serde(alias = "currentNumberScheduled")]
    pub(crate) replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    pub(crate) updated_replicas: i64,
    #[serde(alias = "numberReady")]
    ready_replicas: i64,
    #[serde(alias = "numberAvailable")]
    pub(crate) available_replicas: i64,
    #[serde(alias = "numberUnavailable")]
    pub(crate) unavailable_replicas: i64,
    desired_number_scheduled: i64,
    active: i64,
    succeeded: i64,
    failed: i64,
    conditions: Option<Vec<LiveCondition>>,
}

impl Live {
    /// Read an object's JSON. `None` if it is not an object of that kind.
    pub fn parse(kind: Kind, json: &[u8]) -> Option<Self> {
        /// Another kind's `spec` and `status` may give our field names any type.
        #[derive(Deserialize)]
        struct Head {
            #[serde(default)]
            metadata: Meta,
        }
        let live = match kind {
            Kind::Other => Self {
                metadata: serde_json::from_slice::<Head>(json).ok()?.metadata,
                ..Self::default()
            },
            _ => serde_json::from_slice(json).ok()?,
        };
        Some(Self { kind, ..live })
    }

    /// Read an object's JSON, and let `rule` judge it. `name` is its kind as the API spells it.
    pub fn by_rule(group: &str, name: &str, json: &[u8], rule: &Rule) -> Option<Self> {
        let live = Self::parse(Kind::of(group, name), json)?;
        let object: Value = serde_json::from_slice(json).ok()?;
        let usual = match live.kind {
            Kind::Other => crate::conventions::judge(group, name, &object),
            _ => live.readiness(),
        };
        let ruling = Some(rule.judge(&object, usual));
        Some(Self { ruling, ..live })
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The object's UID.
    pub fn uid(&self) -> &str {
        &self.metadata.uid
    }

    /// The object's generation.
    pub fn generation(&self) -> i64 {
        self.metadata.generation
    }

    /// Whether its controller has seen this generation, so that its conditions speak of it.
    pub fn is_observed(&self) -> bool {
        !self.runs_replicas() || self.status.observed_generation >= self.metadata.generation
    }

    /// Whether it is being deleted.
    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// A condition.
    pub fn condition(&self, r#type: &str) -> Option<&LiveCondition> {
        let mut conditions = self.status.conditions.iter().flatten();
        conditions.find(|condition| condition.r#type == r#type)
    }

    pub(crate) fn holds(&self, r#type: &str) -> Option<&LiveCondition> {
        self.condition(r#type)
            .filter(|condition| condition.status == "True")
    }

    /// The condition by which a Deployment says that it is past its progress deadline.
    pub fn missed_deadline(&self) -> Option<&LiveCondition> {
        self.condition("Progressing")
            .filter(|condition| condition.reason == "ProgressDeadlineExceeded")
    }

    /// Why a Deployment cannot create its pods, such as for a quota.
    pub fn replica_failure(&self) -> Option<&LiveCondition> {
        self.holds("ReplicaFailure").filter(|_| self.is_observed())
    }

    /// Forget a [missed deadline](Self::missed_deadline) that is known to be that of an earlier pod template.
    pub fn forget_missed_deadline(&mut self) {
        if let Some(conditions) = &mut self.status.conditions {
            conditions.retain(|condition| condition.reason != "ProgressDeadlineExceeded");
        }
    }

    /// A Job's active, succeeded and failed pods.
    pub fn job_pods(&self) -> (i64, i64, i64) {
        let status = &self.status;
        (status.active, status.succeeded, status.failed)
    }

    /// Whether this is a Deployment, DaemonSet or StatefulSet.
    pub fn runs_replicas(&self) -> bool {
        self.kind.has_pods() && !self.is_job()
    }

    /// Whether this is a Job.
    pub fn is_job(&self) -> bool {
        self.kind == Kind::Job
    }

    /// Whether this is a Job that has run to its end, and succeeded.
    pub fn has_completed(&self) -> bool {
        self.is_job() && self.holds("Complete").is_some()
    }

    /// Whether this is a Job that is told to start no pods, and has not completed.
    pub fn is_suspended(&self) -> bool {
        self.is_job() && self.spec.suspend && !self.has_completed()
    }

    /// A Job's `ttlSecondsAfterFinished`.
    pub fn ttl(&self) -> Option<i64> {
        self.spec.ttl_seconds_after_finished
    }

    /// Whether it should have pods and none is ready.
    pub fn is_down(&self) -> bool {
        self.runs_replicas() && self.wanted() > 0 && self.status.ready_replicas == 0
    }

    /// Whether a pod is available, or its controller has found that it should have none.
    pub fn is_available(&self) -> bool {
        let status = &self.status;
        status.available_replicas > 0 || self.wanted() == 0 && status.observed_generation > 0
    }

    /// Whether its controller is still replacing or first creating its pods, which a reboot never causes.
    pub fn is_mid_rollout(&self) -> bool {
        let progressing = self.condition("Progressing");
        self.has_old_pods() || progressing.is_some_and(|c| c.reason != "NewReplicaSetAvailable")
    }

    /// Whether pods of an earlier template remain, which a scale-up or a reboot never causes.
    pub fn has_old_pods(&self) -> bool {
        let status = &self.status;
        status.replicas.saturating_sub(status.updated_replicas) > self.exempt()
    }

    /// Whether its controller has created fewer pods than it should have by now.
    pub fn lacks_pods(&self) -> bool {
        match self.kind {
            Kind::Job => self.status.active == 0 && !self.is_suspended() && !self.has_completed(),
            _ => self.runs_replicas() && self.status.replicas < self.wanted(),
        }
    }

    /// The label selector of its pods, as a list request takes it. `None` if it has none.
    pub fn pod_selector(&self) -> Option<String> {
        self.spec.selector.to_query()
    }

    pub(crate) fn wanted(&self) -> i64 {
        match self.kind {
            Kind::DaemonSet => self.status.desired_number_scheduled,
            _ => self.spec.replicas.unwrap_or(1),
        }
    }

    /// How many pods the update strategy leaves as they are.
    pub(crate) fn exempt(&self) -> i64 {
        let strategy = &self.spec.update_strategy;
        if strategy.r#type == "OnDelete" {
            self.wanted().max(self.status.replicas)
        } else {
            strategy.rolling_update.partition
        }
    }
}
