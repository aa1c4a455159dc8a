//! Tables of objects and their verdicts.
#![expect(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

#[cfg(feature = "cel")]
mod expressions;
mod kinds;
mod pods;
mod rules;

use plimsoll_health::{Live, Readiness, Rule};
use serde_json::{Value, json};

fn shown(readiness: Readiness) -> String {
    match readiness {
        Readiness::Waiting(text) => format!("waiting: {text}"),
        Readiness::Failed(text) => format!("failed: {text}"),
        _ => "ready".to_owned(),
    }
}

/// The verdict of `rule` on an Oven of generation 2 with this status.
fn oven(rule: &Rule, status: Value) -> String {
    let object =
        json!({"metadata": {"generation": 2}, "spec": {"replicas": "many"}, "status": status});
    let live = Live::by_rule("example.com", "Oven", object.to_string().as_bytes(), rule);
    shown(live.unwrap().readiness())
}

fn conditions(list: &[(&str, &str, &str)]) -> Value {
    let each = |(r#type, status, reason): &(&str, &str, &str)| json!({"type": r#type, "status": status, "reason": reason, "message": "m"});
    json!({"conditions": Vec::from_iter(list.iter().map(each))})
}
