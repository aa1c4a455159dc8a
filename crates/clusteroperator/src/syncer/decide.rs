//! From the controllers' conditions and versions to the ClusterOperator's status. This is pure.

use jiff::Timestamp;
use plimsoll_api::{ClusterOperatorStatus, ManagementState, OperandVersion, RelatedObject};
use plimsoll_conditions::{
    Condition, Inertia, Reason, Status, Union, Update, is_true, reason, set,
};
use plimsoll_versionstore::Versions;
use serde::Deserialize;
use serde_json::Value;

use super::controller::Controllers;
use crate::{machine::relate, stored_condition::StoredCondition};

const TYPES: [&str; 5] = [
    "Degraded",
    "Progressing",
    "Available",
    "Upgradeable",
    "EvaluationConditionsDetected",
];

/// What the operator's author has configured.
#[derive(Debug)]
pub(super) struct Policy {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) operands: Vec<String>,
    pub(super) related: Vec<RelatedObject>,
    pub(super) inertia: Inertia,
    pub(super) stale: Vec<String>,
    pub(super) states: Vec<ManagementState>,
    pub(super) removes_versions: bool,
}

/// What was observed. The resource is read last, so that it is at least as new as the rest.
pub(super) struct Inputs {
    pub(super) versions: Versions,
    pub(super) controllers: Controllers,
    /// The `spec` and `status` of the operator's resource, or why there are none.
    pub(super) resource: Result<Value, String>,
}

pub(super) struct Decision {
    pub(super) status: ClusterOperatorStatus,
    /// When the status would next change with no event.
    pub(super) recheck_at: Option<Timestamp>,
}

impl Policy {
    pub(super) fn decide(
        &self,
        previous: &ClusterOperatorStatus,
        inputs: &Inputs,
        now: Timestamp,
    ) -> Decision {
        let mut status = previous.clone();
        let resource = match &inputs.resource {
            Ok(resource) => resource,
            Err(why) => return unknown(status, &reason!("StatusNotFound"), why, now),
        };
        let mut conditions = StoredCondition::list(&resource["status"]);
        conditions.retain(|condition| !self.stale.iter().any(|stale| stale == condition.type_()));
        let state = self.management_state(&resource["spec"]["managementState"]);
        match &state {
            Ok(ManagementState::Unmanaged) => {
                return unknown(status, &reason!("Unmanaged"), "", now);
            }
            Ok(_) => {}
            // It will not end by itself, so it is dated before any inertia.
            Err(refusal) => {
                conditions.push(StoredCondition::create(refusal, Timestamp::UNIX_EPOCH))
            }
        }
        for (name, controller) in &inputs.controllers {
            conditions.extend(controller.write_error.as_ref().map(|error| {
                let update = Update::new(format!("{name}StatusDegraded"), true);
                let update = update
                    .with_reason(reason!("WriteFailed"))
                    .with_message(&error.message);
                StoredCondition::create(&update, error.since)
            }));
        }

        let removed = state == Ok(ManagementState::Removed);
        let mut recheck_at = self.sync_versions(&mut status, &mut conditions, inputs, removed, now);
        for r#type in TYPES {
            let merged = match Union::new(r#type) {
                union if r#type == "Degraded" => union.with_inertia(self.inertia.clone()),
                union => union,
            }
            .evaluate(&conditions, now);
            set(&mut status.conditions, merged.update, now);
            recheck_at = recheck_at.or(merged.recheck_at);
        }

        // After a restart, a controller's related objects are known only from the stored status.
        if inputs
            .controllers
            .values()
            .all(|controller| controller.has_reported)
        {
            status.related_objects.clear();
        }
        let added = inputs
            .controllers
            .values()
            .map(|controller| &controller.related);
        for objects in added.chain([&self.related]) {
            relate(&mut status.related_objects, objects);
        }
        Decision { status, recheck_at }
    }

    /// The state, or the condition that refuses it.
    fn management_state(&self, field: &Value) -> Result<ManagementState, Update> {
        let text = match field.as_str().unwrap_or_default() {
            "" => return Ok(ManagementState::Managed),
            text => text,
        };
        let name = &self.name;
        let (reason, message) = match ManagementState::deserialize(field) {
            Ok(state) if state == ManagementState::Managed || self.states.contains(&state) => {
                return Ok(state);
            }
            Ok(_) => (text, format!("{text} is not supported for {name} operator")),
            Err(_) => (
                "Unknown",
                format!("Unsupported management state {text:?} for {name} operator"),
            ),
        };
        let refusal = Update::new("ManagementStateDegraded", true);
        Err(refusal
            .with_reason(Reason::camel_case(reason))
            .with_message(message))
    }

    /// Reports the versions if they are due, and otherwise adds conditions that say that they are not.
    /// Gives `now` if the next decision will report them.
    fn sync_versions(
        &self,
        status: &mut ClusterOperatorStatus,
        conditions: &mut Vec<StoredCondition>,
        inputs: &Inputs,
        removed: bool,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let operands = inputs
            .versions
            .iter()
            .filter(|(_, version)| !version.is_empty());
        let target: Versions = operands
            .chain([("operator", self.version.as_str())])
            .collect();
        let reported = status.version("operator").map(str::to_owned);
        let awaited = self.awaited(inputs, conditions, removed);
        let available = is_good(conditions, "Available");
        let due = awaited.is_empty()
            && ["Available", "Progressing", "Degraded"]
                .iter()
                .all(|r#type| is_good(conditions, r#type))
            && inputs
                .controllers
                .values()
                .all(|controller| !controller.has_unwritten);
        // Every update shows as Progressing, however quickly the controllers finish.
        let announced = reported
            .as_ref()
            .is_none_or(|reported| *reported == self.version)
            || is_true(&status.conditions, "Progressing");
        if due && announced {
            self.report_versions(&mut status.versions, &target);
        } else if !crate::machine::matches(&target, status) {
            let mut message = format!("Working towards {}", self.version);
            if !awaited.is_empty() {
                message = format!("{message}, waiting for {}", awaited.join(", "));
            }
            let mut pending = vec![Update::new("VersionProgressing", true)];
            pending.extend(
                (reported.is_none() && available).then(|| Update::new("VersionAvailable", false)),
            );
            for update in pending {
                let update = update
                    .with_reason(reason!("Pending"))
                    .with_message(&message);
                conditions.push(StoredCondition::create(&update, now));
            }
            return due.then_some(now);
        }
        None
    }

    /// What the versions wait for, apart from conditions that are bad.
    fn awaited(
        &self,
        inputs: &Inputs,
        conditions: &[StoredCondition],
        removed: bool,
    ) -> Vec<String> {
        let mut names: Vec<_> = self.operands.iter().map(String::as_str).collect();
        // With nothing else to wait for, only the operator itself can say that it has finished.
        if names.is_empty() && inputs.controllers.is_empty() {
            names.push("operator");
        }
        names.retain(|name| !removed && inputs.versions.get(name).is_none_or(str::is_empty));
        let silent = inputs
            .controllers
            .iter()
            .filter(|(_, controller)| !controller.has_reported);
        let mut awaited: Vec<_> = (silent.map(|(name, _)| format!("the controller {name}")))
            .chain(names.iter().map(|name| format!("the version of {name}")))
            .collect();
        if awaited.is_empty() && !conditions.iter().any(|c| c.type_().ends_with("Available")) {
            awaited.push("a condition whose type ends in Available".to_owned());
        }
        awaited
    }

    fn report_versions(&self, entries: &mut Vec<OperandVersion>, target: &Versions) {
        entries.retain(|entry| !self.removes_versions || target.get(&entry.name).is_some());
        for (name, version) in target.iter() {
            match entries.iter_mut().find(|entry| entry.name == name) {
                Some(entry) => version.clone_into(&mut entry.version),
                None => entries.push(OperandVersion::new(name, version)),
            }
        }
    }
}

/// Whether no input of a type is bad, not even one that inertia hides. Available also needs an input.
fn is_good(conditions: &[StoredCondition], r#type: &str) -> bool {
    let good = Status::from(r#type == "Available");
    let mut inputs = conditions
        .iter()
        .filter(|c| c.type_().ends_with(r#type))
        .peekable();
    (r#type != "Available" || inputs.peek().is_some()) && inputs.all(|c| c.status() == good)
}

fn unknown(
    mut status: ClusterOperatorStatus,
    reason: &Reason,
    message: &str,
    now: Timestamp,
) -> Decision {
    for r#type in TYPES {
        let update = Update::new(r#type, Status::Unknown).with_reason(reason.clone());
        set(&mut status.conditions, update.with_message(message), now);
    }
    Decision {
        status,
        recheck_at: None,
    }
}
