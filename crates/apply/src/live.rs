//! The state of a workload or a CRD, and whether it is ready.

use plimsoll_runtime::Resource;
use serde::Deserialize;

use crate::shape::Shape;

/// Whether an object does what its manifest asks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Readiness {
    /// It does.
    Ready,
    /// Not yet. The text says what is missing.
    Waiting(String),
    /// Its controller has given up.
    Failed(String),
}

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Deployment,
    DaemonSet,
    StatefulSet,
    Job,
    Crd,
}

impl Kind {
    pub(crate) fn of(resource: &Resource) -> Option<Self> {
        Some(match (resource.group(), resource.kind()) {
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("batch", "Job") => Self::Job,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Crd,
            _ => return None,
        })
    }
}

/// What we keep of a live Deployment, DaemonSet, StatefulSet, Job or CRD.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Live {
    #[serde(skip)]
    pub(crate) kind: Kind,
    metadata: Meta,
    pub(crate) spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    generation: i64,
    deletion_timestamp: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(crate) replicas: Option<i64>,
    pub(crate) template: Shape,
    pub(crate) ttl_seconds_after_finished: Option<i64>,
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
struct Status {
    observed_generation: i64,
    #[serde(alias = "currentNumberScheduled")]
    replicas: i64,
    #[serde(alias = "updatedNumberScheduled")]
    updated_replicas: i64,
    #[serde(alias = "numberReady")]
    ready_replicas: i64,
    #[serde(alias = "numberAvailable")]
    available_replicas: i64,
    #[serde(alias = "numberUnavailable")]
    unavailable_replicas: i64,
    desired_number_scheduled: i64,
    active: i64,
    succeeded: i64,
    failed: i64,
    conditions: Option<Vec<LiveCondition>>,
}

impl Live {
    pub(crate) fn parse(kind: Kind, json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json)
            .ok()
            .map(|live| Self { kind, ..live })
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
        self.status
            .conditions
            .iter()
            .flatten()
            .find(|condition| condition.r#type == r#type)
    }

    /// A Job's active, succeeded and failed pods.
    pub fn job_pods(&self) -> (i64, i64, i64) {
        (
            self.status.active,
            self.status.succeeded,
            self.status.failed,
        )
    }

    /// Whether this is a Deployment, DaemonSet or StatefulSet.
    pub fn runs_replicas(&self) -> bool {
        !matches!(self.kind, Kind::Job | Kind::Crd)
    }

    /// Whether this is a Job.
    pub fn is_job(&self) -> bool {
        self.kind == Kind::Job
    }

    /// Whether it should have pods and none is ready.
    pub fn is_down(&self) -> bool {
        self.runs_replicas() && self.wanted() > 0 && self.status.ready_replicas == 0
    }

    /// Judge it.
    pub fn readiness(&self) -> Readiness {
        let holds = |r#type| {
            self.condition(r#type)
                .filter(|condition| condition.status == "True")
        };
        let gave_up = |condition: &LiveCondition| {
            Readiness::Failed(format!("{}: {}", condition.reason, condition.message))
        };
        let waiting = |text: &str| Readiness::Waiting(text.to_owned());
        match self.kind {
            Kind::Job if holds("Complete").is_some() => Readiness::Ready,
            Kind::Job => holds("Failed").map_or_else(|| waiting("it has not completed"), gave_up),
            _ if self.is_terminating() => waiting("it is being deleted"),
            Kind::Crd if holds("Established").is_some() => Readiness::Ready,
            Kind::Crd => {
                let refused = self
                    .condition("NamesAccepted")
                    .filter(|condition| condition.status == "False");
                refused.map_or_else(|| waiting("it is not established"), gave_up)
            }
            _ if !self.is_observed() => Readiness::Waiting(format!(
                "generation {} has not been observed",
                self.generation()
            )),
            _ => match (self.shortfall(), self.condition("Progressing")) {
                (None, _) => Readiness::Ready,
                (Some(_), Some(condition)) if condition.reason == "ProgressDeadlineExceeded" => {
                    gave_up(condition)
                }
                (Some(text), _) => Readiness::Waiting(match holds("ReplicaFailure") {
                    Some(failure) => format!("{text}: {}", failure.message),
                    None => text,
                }),
            },
        }
    }

    /// Whether pods of an earlier template remain, which a scale-up or a reboot never causes.
    pub(crate) fn has_old_pods(&self) -> bool {
        self.status.replicas - self.status.updated_replicas > self.exempt()
    }

    fn shortfall(&self) -> Option<String> {
        let (wanted, status) = (self.wanted(), &self.status);
        if status.updated_replicas < wanted - self.exempt() {
            Some(format!(
                "{} of {wanted} pods are updated",
                status.updated_replicas
            ))
        } else if self.has_old_pods() {
            Some(format!(
                "{} of {} pods are old",
                status.replicas - status.updated_replicas,
                status.replicas
            ))
        } else if status.available_replicas < wanted || status.unavailable_replicas > 0 {
            Some(format!(
                "{} of {wanted} pods are available",
                status.available_replicas
            ))
        } else {
            None
        }
    }

    fn wanted(&self) -> i64 {
        match self.kind {
            Kind::DaemonSet => self.status.desired_number_scheduled,
            _ => self.spec.replicas.unwrap_or(1),
        }
    }

    /// How many pods the update strategy leaves as they are.
    fn exempt(&self) -> i64 {
        let strategy = &self.spec.update_strategy;
        if strategy.r#type == "OnDelete" {
            self.wanted().max(self.status.replicas)
        } else {
            strategy.rolling_update.partition
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn counts(all: i64, updated: i64, available: i64) -> Value {
        json!({"observedGeneration": 2, "replicas": all, "updatedReplicas": updated, "availableReplicas": available})
    }

    fn with(mut status: Value, r#type: &str, value: &str, reason: &str) -> Value {
        status["conditions"] =
            json!([{"type": r#type, "status": value, "reason": reason, "message": "m"}]);
        status
    }

    #[test]
    fn readiness_follows_the_observed_generation() {
        let three = json!({"replicas": 3});
        let late = |status| with(status, "Progressing", "False", "ProgressDeadlineExceeded");
        let mut unobserved = late(counts(3, 3, 3));
        unobserved["observedGeneration"] = json!(1);
        let daemons = |updated, available| {
            json!({"observedGeneration": 2, "desiredNumberScheduled": 3, "currentNumberScheduled": 3,
                "updatedNumberScheduled": updated, "numberAvailable": available})
        };
        let partitioned =
            json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        for (kind, spec, status, expected) in [
            (Kind::Deployment, &three, counts(3, 3, 3), "Ready"),
            (
                Kind::Deployment,
                &three,
                unobserved,
                "Waiting(\"generation 2 has not been observed\")",
            ),
            (
                Kind::Deployment,
                &three,
                counts(4, 1, 3),
                "Waiting(\"1 of 3 pods are updated\")",
            ),
            (
                Kind::Deployment,
                &three,
                counts(4, 3, 3),
                "Waiting(\"1 of 4 pods are old\")",
            ),
            (
                Kind::Deployment,
                &three,
                counts(3, 3, 2),
                "Waiting(\"2 of 3 pods are available\")",
            ),
            (
                Kind::Deployment,
                &three,
                late(counts(4, 1, 3)),
                "Failed(\"ProgressDeadlineExceeded: m\")",
            ),
            (Kind::Deployment, &three, late(counts(3, 3, 3)), "Ready"),
            (
                Kind::Deployment,
                &json!({"replicas": 0}),
                counts(0, 0, 0),
                "Ready",
            ),
            (Kind::DaemonSet, &json!({}), daemons(3, 3), "Ready"),
            (
                Kind::DaemonSet,
                &json!({}),
                daemons(2, 3),
                "Waiting(\"2 of 3 pods are updated\")",
            ),
            (
                Kind::DaemonSet,
                &json!({"updateStrategy": {"type": "OnDelete"}}),
                daemons(0, 3),
                "Ready",
            ),
            (Kind::StatefulSet, &partitioned, counts(3, 1, 3), "Ready"),
            (
                Kind::StatefulSet,
                &partitioned,
                counts(3, 0, 3),
                "Waiting(\"0 of 3 pods are updated\")",
            ),
            (
                Kind::Job,
                &json!({}),
                json!({"failed": 1}),
                "Waiting(\"it has not completed\")",
            ),
            (
                Kind::Job,
                &json!({}),
                with(json!({}), "Complete", "True", ""),
                "Ready",
            ),
            (
                Kind::Job,
                &json!({}),
                with(json!({}), "Failed", "True", "R"),
                "Failed(\"R: m\")",
            ),
            (
                Kind::Crd,
                &json!({}),
                json!({"conditions": null}),
                "Waiting(\"it is not established\")",
            ),
            (
                Kind::Crd,
                &json!({}),
                with(json!({}), "Established", "True", ""),
                "Ready",
            ),
            (
                Kind::Crd,
                &json!({}),
                with(json!({}), "NamesAccepted", "False", "R"),
                "Failed(\"R: m\")",
            ),
        ] {
            let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
            let live = Live::parse(kind, object.to_string().as_bytes()).unwrap();
            assert_eq!(format!("{:?}", live.readiness()), expected, "{object}");
        }
    }
}
