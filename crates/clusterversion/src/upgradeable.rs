//! What blocks an update to the next minor or major version.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_api::{ClusterOperator, ClusterVersionSpec, Condition};
use plimsoll_conditions::{Reason, Status, Update};
use plimsoll_manifest::ObjectId;
use plimsoll_updates::Risk as UpdateRisk;

use crate::{
    conditions::{UPGRADEABLE, explained},
    issue::describe,
};

/// The namespace and name of the ConfigMap in which a release lists its gates.
pub const ADMIN_GATES: (&str, &str) = ("openshift-config-managed", "admin-gates");
/// The namespace and name of the ConfigMap in which an administrator acknowledges them.
pub const ADMIN_ACKS: (&str, &str) = ("openshift-config", "admin-acks");

const DELETIONS_REASON: &str = "ResourceDeletesInProgress";
pub(crate) const OVERRIDES_REASON: &str = "ClusterVersionOverridesSet";
pub(crate) const OVERRIDES_MESSAGE: &str = "Disabling ownership via cluster version overrides \
    prevents updates between minor or major versions. Please remove overrides before requesting a \
    minor or major version update.";

const UPDATING_REASON: &str = "ClusterVersionUpdating";
const UPDATING_MESSAGE: &str =
    "An update is already in progress and the details are in the Progressing condition.";
/// Where OpenShift explains `Upgradeable`. An update risk must have a URL.
const DOCUMENTATION: &str = "https://docs.redhat.com/en/documentation/openshift_container_platform/\
    4.21/html/updating_clusters/understanding-openshift-updates-1";

/// A reason and a message.
type Risk = (String, String);

/// The risks that lie outside the ClusterVersion. The default is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Risks {
    deletions: Option<Risk>,
    admin_gates: Option<Risk>,
    operators: Option<Risk>,
    /// Each admin gate and operator by itself, under the name that `acceptRisks` takes.
    named: BTreeMap<String, String>,
    unknown: Option<String>,
}

impl Risks {
    /// The risks cannot be read, for this cause.
    pub fn unknown(error: impl Into<String>) -> Self {
        Self {
            unknown: Some(error.into()),
            ..Self::default()
        }
    }

    pub(crate) fn is_known(&self) -> bool {
        self.unknown.is_none()
    }

    /// Adds the objects that a release deleted and that are still there.
    pub fn with_deletions<'a>(mut self, objects: impl IntoIterator<Item = &'a ObjectId>) -> Self {
        let objects = Vec::from_iter(BTreeSet::from_iter(objects.into_iter().map(describe)));
        self.deletions = (!objects.is_empty()).then(|| {
            let message = format!(
                "Cluster minor or major version upgrades are not allowed while resource deletions \
                 are in progress; resources={}",
                objects.join(",")
            );
            (DELETIONS_REASON.into(), message)
        });
        self
    }

    /// Adds the operators that report `Upgradeable=False`.
    pub fn with_operators<'a>(
        mut self,
        operators: impl IntoIterator<Item = &'a ClusterOperator>,
    ) -> Self {
        let objecting = BTreeMap::from_iter(operators.into_iter().filter_map(|operator| {
            let condition = operator.status.condition(UPGRADEABLE)?;
            condition.is_false().then(|| (operator.name(), condition))
        }));
        self.named.extend(objecting.iter().map(|(name, why)| {
            (
                format!("ClusterOperatorUpgradeable-{name}"),
                why.message.clone(),
            )
        }));
        let sentence =
            |name| format!("Cluster operator {name} should not be upgraded between minor versions");
        self.operators = match Vec::from_iter(objecting).as_slice() {
            [] => None,
            [(name, why)] => Some((
                match why.reason.as_str() {
                    "" => "ClusterOperatorNotUpgradeable".into(),
                    reason => reason.into(),
                },
                format!("{}: {}", sentence(name), why.message),
            )),
            several => {
                let mut message = String::from(
                    "Multiple cluster operators should not be upgraded between minor versions:",
                );
                for (name, why) in several {
                    message += &format!("\n* {}: {}: {}", sentence(name), why.reason, why.message);
                }
                Some(("ClusterOperatorsNotUpgradeable".into(), message))
            }
        };
        self
    }

    /// Adds the gates of `version`'s minor that have not been acknowledged. Each ConfigMap is given
    /// by its data, or as `None` if it is missing.
    pub fn with_admin_gates(
        mut self,
        version: &str,
        gates: Option<&BTreeMap<String, String>>,
        acks: Option<&BTreeMap<String, String>>,
    ) -> Self {
        let (Some(gates), Some(acks)) = (gates, acks) else {
            let (namespace, name) = gates.map_or(ADMIN_GATES, |_| ADMIN_ACKS);
            let message = format!(
                "ConfigMap {namespace}/{name} is missing, so it is unknown whether an \
                 administrator must acknowledge something first."
            );
            self.named.insert("AdminAckUnknown".into(), message.clone());
            self.admin_gates = Some(("AdminAckUnknown".into(), message));
            return self;
        };
        let open = gates.iter().filter_map(|(key, text)| {
            let acknowledged = acks.get(key).is_some_and(|ack| ack == "true");
            let (reason, message) = open_gate(key, text, acknowledged, version)?;
            self.named
                .insert(format!("AdminAck-{key}"), message.clone());
            Some((reason, message))
        });
        let (reasons, messages): (BTreeSet<_>, Vec<_>) = open.unzip();
        self.admin_gates = reasons.first().map(|&only| {
            let reason = if reasons.len() > 1 { MULTIPLE } else { only };
            (reason.into(), messages.join(" "))
        });
        self
    }

    /// The same causes one by one, as risks of each minor or major update.
    pub(crate) fn each(&self, spec: &ClusterVersionSpec, updating: bool) -> Vec<UpdateRisk> {
        let single = [
            updating.then_some((UPDATING_REASON, UPDATING_MESSAGE)),
            has_overrides(spec).then_some(("ClusterVersionOverrides", OVERRIDES_MESSAGE)),
            (self.deletions.as_ref()).map(|(_, text)| ("ResourceDeletionInProgress", &**text)),
        ];
        let named = self.named.iter().map(|(name, text)| (&**name, &**text));
        (single.into_iter().flatten().chain(named))
            .map(|(name, message)| UpdateRisk::local(name, DOCUMENTATION, message))
            .collect()
    }

    /// The `Upgradeable` condition, which is absent when there is no risk.
    pub fn condition(&self, spec: &ClusterVersionSpec, updating: bool) -> Option<Update> {
        let updating = updating.then_some((UPDATING_REASON, UPDATING_MESSAGE));
        let overrides = has_overrides(spec).then_some((OVERRIDES_REASON, OVERRIDES_MESSAGE));
        let outside = [&self.deletions, &self.admin_gates, &self.operators]
            .map(|risk| risk.as_ref().map(|(r, m)| (r.as_str(), m.as_str())));
        let risks = [updating, overrides].into_iter().chain(outside).flatten();
        let (reason, message) = match Vec::from_iter(risks).as_slice() {
            [] => {
                let unknown = Update::new(UPGRADEABLE, Status::Unknown)
                    .with_reason(Reason::from_static("EvaluationFailed"));
                return Some(unknown.with_message(self.unknown.clone()?));
            }
            [(reason, message)] => (*reason, (*message).to_owned()),
            several => {
                let lead = "Cluster should not be upgraded between minor or major versions for \
                            multiple reasons:";
                let list = |list, (_, message): &_| format!("{list}\n* {message}");
                (MULTIPLE, several.iter().fold(lead.to_owned(), list))
            }
        };
        Some(explained(UPGRADEABLE, false, reason, message))
    }
}

const MULTIPLE: &str = "MultipleReasons";

/// Whether unfinished deletions may be among the causes of this `Upgradeable` condition.
pub(crate) fn may_report_deletions(condition: &Condition) -> bool {
    [DELETIONS_REASON, MULTIPLE].contains(&condition.reason.as_str())
}

pub(crate) fn has_overrides(spec: &ClusterVersionSpec) -> bool {
    spec.overrides.iter().any(|entry| entry.unmanaged)
}

fn open_gate(
    key: &str,
    text: &str,
    acknowledged: bool,
    version: &str,
) -> Option<(&'static str, String)> {
    let mut parts = version.split('.');
    let current = (parts.next()?, parts.next()?);
    match gate_minor(key).filter(|(major, _)| ["4", "5", current.0].contains(major)) {
        None => Some((
            "AdminAckConfigMapGateNameError",
            format!("Gate {key} in admin-gates is not named ack-MAJOR.MINOR-description."),
        )),
        Some(minor) if minor != current => None,
        Some(_) if text.is_empty() => Some((
            "AdminAckConfigMapGateValueError",
            format!("Gate {key} in admin-gates has no text."),
        )),
        Some(_) => (!acknowledged).then(|| ("AdminAckRequired", text.to_owned())),
    }
}

/// The major and minor of `ack-4.21-something`.
fn gate_minor(key: &str) -> Option<(&str, &str)> {
    let (version, description) = key.strip_prefix("ack-")?.split_once('-')?;
    let (major, minor) = version.split_once('.')?;
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
    (is_number(major) && is_number(minor) && description.starts_with(|c| c != '-'))
        .then_some((major, minor))
}
