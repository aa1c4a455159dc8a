//! The health of any kind, by the conventions that kstatus reads.

use serde_json::Value;

use crate::Readiness;

/// The message for a status that describes an earlier generation. `report` is the status, or one of its conditions.
pub(crate) fn unobserved(object: &Value, report: &Value) -> Option<Readiness> {
    let generation = object["metadata"]["generation"].as_i64()?;
    (report["observedGeneration"].as_i64()? < generation)
        .then(|| Readiness::Waiting(format!("generation {generation} has not been observed")))
}

pub(crate) fn judge(group: &str, kind: &str, object: &Value) -> Readiness {
    let status = &object["status"];
    let phase = status["phase"].as_str().unwrap_or("Pending");
    let in_phase = || format!("it is {phase}");
    match (group, kind, phase) {
        ("", "PersistentVolumeClaim", "Bound") | ("", "Pod", "Succeeded") => Readiness::Ready,
        ("", "PersistentVolumeClaim", "Lost") | ("", "Pod", "Failed") => {
            Readiness::Failed(in_phase())
        }
        ("", "PersistentVolumeClaim", _) | ("", "Pod", "Pending") => Readiness::Waiting(in_phase()),
        ("apiregistration.k8s.io", "APIService", _) => by_conditions(object, "Available"),
        // The built-in kinds that have a status are given one when they are created.
        _ if !group.contains('.') || status.as_object().is_some_and(|map| !map.is_empty()) => {
            by_conditions(object, "Ready")
        }
        // kstatus calls this current, which would make every new object ready before its controller has seen it.
        _ => Readiness::Waiting("its controller has not reported on it".to_owned()),
    }
}

fn by_conditions(object: &Value, ready: &str) -> Readiness {
    let status = &object["status"];
    let condition = |r#type: &str| {
        let mut all = status["conditions"].as_array().into_iter().flatten();
        all.find(|condition| condition["type"] == r#type)
    };
    let holds = |r#type| condition(r#type).filter(|condition| condition["status"] == "True");
    let (stalled, reconciling, ready) = (holds("Stalled"), holds("Reconciling"), condition(ready));
    let mut reports = [Some(status), stalled, ready].into_iter().flatten();
    if let Some(waiting) = reports.find_map(|report| unobserved(object, report)) {
        return waiting;
    }
    match (reconciling, stalled, ready) {
        (Some(condition), _, _) => Readiness::Waiting(describe(condition)),
        (_, Some(condition), _) => Readiness::Failed(describe(condition)),
        (_, _, Some(condition)) if condition["status"] != "True" => {
            Readiness::Waiting(describe(condition))
        }
        _ => Readiness::Ready,
    }
}

/// `Ready=False: Reason: message`.
fn describe(condition: &Value) -> String {
    let text = |key: &str| condition[key].as_str().unwrap_or_default();
    let state = format!("{}={}", text("type"), text("status"));
    let parts = [state.as_str(), text("reason"), text("message")];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
}
