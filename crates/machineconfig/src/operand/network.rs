//! The NetworkPolicies of the operator's namespace.

use serde_json::{Value, json};

use super::object;
use crate::names::{BUILDER, NAMESPACE};

/// The last one denies whatever the others do not allow, so it must be applied after them.
pub(crate) fn policies() -> Vec<Value> {
    let policy = |name: &str, spec| {
        let mut policy = object("networking.k8s.io/v1", "NetworkPolicy", NAMESPACE, name);
        policy["spec"] = spec;
        policy
    };
    let metrics = ["machine-config-operator", "machine-config-controller", BUILDER].map(|app| {
        let ingress = json!([{"ports": [{"protocol": "TCP", "port": 9001}]}]);
        let spec = json!({"podSelector": {"matchLabels": {"k8s-app": app}}, "policyTypes": ["Ingress"], "ingress": ingress});
        policy(&format!("allow-{app}"), spec)
    });
    let egress = policy(
        "allow-all-egress",
        json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": [{}]}),
    );
    let deny = policy(
        "default-deny",
        json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]}),
    );
    [&[egress][..], &metrics, &[deny]].concat()
}
