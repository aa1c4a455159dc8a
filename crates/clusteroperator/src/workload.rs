//! The conditions of a Deployment, DaemonSet or StatefulSet.

use plimsoll_conditions::{Reason, Status, Update, reason};
use plimsoll_health::{Kind, Live, Readiness};
use serde::Serialize;

/// Three conditions that describe one workload, such as `ServerDeploymentAvailable`. Iterate to get them.
///
/// | Type ends in | Bad when | Reason |
/// |---|---|---|
/// | `Available` | No pod is available, and there should be one | `NoPod` |
/// | `Progressing` | A new generation has not been observed | `NewGeneration` |
/// | | Pods are being replaced | `PodsUpdating` |
/// | `Degraded` | A Deployment is past its progress deadline | `ProgressDeadlineExceeded` |
/// | | Pods are missing, and no rollout explains it | `UnavailablePod` |
///
/// A node's reboot is not Progressing. It is Degraded, which a [`Syncer`](crate::Syncer)'s inertia hides.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Workload {
    conditions: [Update; 3],
    rolled_out: bool,
}

impl Workload {
    /// Judge `object` as the API server last gave it. The types start with `prefix` and the kind.
    ///
    /// For a kind that is not a workload, each condition is Unknown and says so.
    pub fn of<K: kube::Resource<DynamicType = ()> + Serialize>(prefix: &str, object: &K) -> Self {
        let kind = K::kind(&());
        let json = serde_json::to_vec(object).unwrap_or_default();
        let live = Live::parse(Kind::of(&K::group(&()), &kind), &json);
        let Some(live) = live.filter(Live::runs_replicas) else {
            let message = format!("a {kind} is not a Deployment, DaemonSet or StatefulSet");
            let unknown = |r#type| {
                Update::new(r#type, Status::Unknown)
                    .with_reason(reason!("NotAWorkload"))
                    .with_message(&message)
            };
            return Self {
                conditions: types::<K>(prefix).map(unknown),
                rolled_out: false,
            };
        };
        let meta = object.meta();
        let [name, namespace] =
            [&meta.name, &meta.namespace].map(|text| text.as_deref().unwrap_or_default());
        let about = |text: &str| format!("{}/{name}.{namespace}: {text}", kind.to_lowercase());
        let unavailable = (!live.is_available()).then(|| {
            (
                reason!("NoPod"),
                format!("no {name}.{namespace} pods available on any node."),
            )
        });
        let readiness = live.readiness();
        let (progressing, degraded) = match &readiness {
            Readiness::Failed(text) => (
                Some((
                    reason!("PodsUpdating"),
                    about("the rollout has not finished"),
                )),
                Some((reason!("ProgressDeadlineExceeded"), about(text))),
            ),
            Readiness::Waiting(text) if !live.is_observed() => {
                (Some((reason!("NewGeneration"), about(text))), None)
            }
            Readiness::Waiting(text) if live.is_mid_rollout() => {
                (Some((reason!("PodsUpdating"), about(text))), None)
            }
            Readiness::Waiting(text) => (None, Some((reason!("UnavailablePod"), about(text)))),
            _ => (None, None),
        };
        let [available_type, progressing_type, degraded_type] = types::<K>(prefix);
        Self {
            conditions: [
                condition(available_type, true, unavailable),
                condition(progressing_type, false, progressing),
                condition(degraded_type, false, degraded),
            ],
            rolled_out: readiness == Readiness::Ready,
        }
    }

    /// The conditions of a workload that was deleted on purpose: all are good, with the reason `Removed`.
    pub fn removed<K: kube::Resource<DynamicType = ()>>(prefix: &str) -> Self {
        let good = |r#type: String| {
            let status = r#type.ends_with("Available");
            Update::new(r#type, status).with_reason(reason!("Removed"))
        };
        Self {
            conditions: types::<K>(prefix).map(good),
            rolled_out: false,
        }
    }

    /// Whether every pod is of the latest generation and available, so that its version may be recorded.
    pub fn is_rolled_out(&self) -> bool {
        self.rolled_out
    }
}

impl IntoIterator for Workload {
    type Item = Update;
    type IntoIter = std::array::IntoIter<Update, 3>;

    fn into_iter(self) -> Self::IntoIter {
        self.conditions.into_iter()
    }
}

fn types<K: kube::Resource<DynamicType = ()>>(prefix: &str) -> [String; 3] {
    ["Available", "Progressing", "Degraded"].map(|end| format!("{prefix}{}{end}", K::kind(&())))
}

fn condition(r#type: String, good: bool, problem: Option<(Reason, String)>) -> Update {
    match problem {
        Some((reason, message)) => Update::new(r#type, !good)
            .with_reason(reason)
            .with_message(message),
        None => Update::new(r#type, good).with_reason(Reason::AS_EXPECTED),
    }
}
