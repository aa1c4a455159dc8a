//! The verdict on one object.

use crate::{Diagnosis, Kind, Live, LiveCondition, Severity};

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

impl Readiness {
    /// The same verdict, with a cause at the end of its text.
    fn because(self, cause: &str) -> Self {
        match self {
            Self::Ready => Self::Ready,
            Self::Waiting(text) => Self::Waiting(format!("{text}: {cause}")),
            Self::Failed(text) => Self::Failed(format!("{}: {cause}", text.trim_end_matches('.'))),
        }
    }
}

/// The message for an object of any kind that has a deletion timestamp and these finalizers.
pub fn being_deleted(finalizers: &[String]) -> String {
    match finalizers {
        [] => "it is being deleted".to_owned(),
        [one] => format!("it is being deleted, and the finalizer {one} holds it"),
        _ => format!(
            "it is being deleted, and the finalizers {} hold it",
            finalizers.join(", ")
        ),
    }
}

fn gave_up(condition: &LiveCondition) -> Readiness {
    Readiness::Failed(format!("{}: {}", condition.reason, condition.message))
}

fn waiting(text: &str) -> Readiness {
    Readiness::Waiting(text.to_owned())
}

impl Live {
    /// Judge it. A suspended Job is ready, since nothing will come of waiting for it.
    pub fn readiness(&self) -> Readiness {
        // A finished Job has done its work, whatever then becomes of the object.
        if self.is_terminating() && !self.has_completed() {
            return Readiness::Waiting(being_deleted(&self.metadata.finalizers));
        }
        if let Some(ruling) = &self.ruling {
            return ruling.clone();
        }
        match self.kind {
            Kind::Other => Readiness::Ready,
            Kind::Job => self.job(),
            Kind::Crd => self.definition(),
            Kind::Deployment | Kind::DaemonSet | Kind::StatefulSet => self.rollout(),
        }
    }

    /// Judge it, and give the cause that was found in its pods. A workload whose pods keep crashing is never ready.
    pub fn readiness_with(&self, pods: Option<&Diagnosis>) -> Readiness {
        let Some(pods) = pods else {
            return self.readiness();
        };
        match self.readiness() {
            // The counts are left out, since they change with every crash.
            Readiness::Ready | Readiness::Waiting(_)
                if pods.severity() == Severity::CrashLoop
                    && self.runs_replicas()
                    && !self.spec.paused
                    && !self.is_terminating() =>
            {
                waiting("a pod keeps crashing").because(pods.text())
            }
            readiness => readiness.because(pods.text()),
        }
    }

    fn job(&self) -> Readiness {
        // `FailureTarget` is final, and comes before `Failed` by as long as the pods take to stop.
        let failed = self.holds("Failed").or(self.holds("FailureTarget"));
        match failed {
            _ if self.has_completed() => Readiness::Ready,
            Some(condition) => gave_up(condition),
            None if self.is_suspended() => Readiness::Ready,
            None => waiting("it has not completed"),
        }
    }

    fn definition(&self) -> Readiness {
        if self.holds("Established").is_some() {
            return Readiness::Ready;
        }
        self.condition("NamesAccepted")
            .filter(|condition| condition.status == "False")
            .map_or_else(|| waiting("it is not established"), gave_up)
    }

    fn rollout(&self) -> Readiness {
        if !self.is_observed() {
            let generation = self.generation();
            return Readiness::Waiting(format!("generation {generation} has not been observed"));
        }
        let Some(shortfall) = self.shortfall() else {
            return Readiness::Ready;
        };
        let verdict = match self.missed_deadline() {
            _ if self.spec.paused => Readiness::Waiting(format!("it is paused, and {shortfall}")),
            Some(condition) => gave_up(condition),
            None => Readiness::Waiting(shortfall),
        };
        match self.replica_failure() {
            Some(failure) => verdict.because(&failure.message),
            None => verdict,
        }
    }

    fn shortfall(&self) -> Option<String> {
        let (wanted, status) = (self.wanted(), &self.status);
        let (all, updated) = (status.replicas, status.updated_replicas);
        if updated < wanted.saturating_sub(self.exempt()) {
            Some(format!("{updated} of {wanted} pods are updated"))
        } else if self.has_old_pods() {
            let old = all.saturating_sub(updated);
            Some(format!("{old} of {all} pods are old"))
        } else if status.available_replicas < wanted || status.unavailable_replicas > 0 {
            let available = status.available_replicas;
            Some(format!("{available} of {wanted} pods are available"))
        } else {
            None
        }
    }
}
