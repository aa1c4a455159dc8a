//! The events of a write, in library-go's formats.

use plimsoll_api::{ClusterOperator, ClusterOperatorStatus};
use plimsoll_runtime_core::Recorder;

pub(super) fn record(
    recorder: &Recorder,
    before: &ClusterOperatorStatus,
    object: &ClusterOperator,
) {
    let name = object.name();
    for entry in &object.status.versions {
        let (operand, new) = (&entry.name, &entry.version);
        let old = before.version(operand).unwrap_or_default();
        if old != new {
            let message = format!(
                "clusteroperator/{name} version {operand:?} changed from {old:?} to {new:?}"
            );
            recorder.normal(object, "OperatorVersionChanged", &message);
        }
    }
    let changes = object.status.conditions.iter().filter_map(|new| {
        let (r#type, status, message) = (&new.type_, &new.status, &new.message);
        match before.condition(r#type) {
            None => Some(format!("{type} set to {status} ({message:?})")),
            Some(old) if old.status != *status => Some(format!(
                "{type} changed from {} to {status} ({message:?})",
                old.status
            )),
            Some(old) if old.message != *message => Some(format!(
                "{type} message changed from {:?} to {message:?}",
                old.message
            )),
            Some(_) => None,
        }
    });
    let changes = changes.collect::<Vec<_>>().join(",");
    if !changes.is_empty() {
        let message = format!("Status for clusteroperator/{name} changed: {changes}");
        recorder.normal(object, "OperatorStatusChanged", &message);
    }
}
