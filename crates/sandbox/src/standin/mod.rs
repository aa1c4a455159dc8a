//! Stand-ins for the programs that report status in a real cluster.

mod kubelet;
mod machine_config;
mod operators;
mod reporter;
mod workloads;

pub use kubelet::{Kubelet, Rollout};
pub use machine_config::{MCO_NAMESPACE, MachineConfigRelease, Pools};
pub use operators::{Health, Operators};
use serde_json::{Value, json};

fn now() -> String {
    jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%SZ")
        .to_string()
}

/// A condition for `object`, whose transition time moves only if its status does.
fn next_condition(object: &Value, kind: &str, status: bool, reason: &str, message: &str) -> Value {
    let (previous, status) = (
        crate::condition(object, kind),
        if status { "True" } else { "False" },
    );
    let since = if previous["status"] == status {
        previous["lastTransitionTime"].clone()
    } else {
        now().into()
    };
    json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since})
}
