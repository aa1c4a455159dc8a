//! The three programs that the operator deploys, and the objects that each needs.

mod access;
pub(crate) mod admission;
pub(crate) mod network;
mod running;
mod workload;

pub(crate) use access::{bootstrapper_binding, builder_access, object};
pub(crate) use running::Running;
use serde_json::{Value, json};
pub(crate) use workload::{Settings, bootstrap_pod, builder};

use crate::names::{API_VERSION, GROUP, Operand, REQUIRED_FOR_UPGRADE, ROLE};

impl Operand {
    /// What its pods rely on, and last its workload.
    pub(crate) fn objects(self, settings: &Settings) -> Vec<Value> {
        [access::objects(self), workload::objects(self, settings)].concat()
    }
}

/// The pools that every cluster has, as they are first created.
pub(crate) fn built_in_pools(has_arbiter: bool) -> Vec<Value> {
    let pool = |name: &str| {
        let mut pool = object(API_VERSION, "MachineConfigPool", "", name);
        let labels = &mut pool["metadata"]["labels"];
        *labels = json!({format!("{GROUP}/mco-built-in"): "", format!("pools.operator.{GROUP}/{name}"): ""});
        if name != "worker" {
            labels[REQUIRED_FOR_UPGRADE] = "".into();
        }
        pool["spec"] = json!({
            "nodeSelector": {"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}},
            "machineConfigSelector": {"matchLabels": {ROLE: name}},
        });
        pool
    };
    let names = ["master", "worker"]
        .into_iter()
        .chain(has_arbiter.then_some("arbiter"));
    names.map(pool).collect()
}

/// The manifest that has an object deleted.
pub(crate) fn deletion(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let mut object = object(api_version, kind, namespace, name);
    object["metadata"]["annotations"] = json!({plimsoll_apply::DELETE: "true"});
    object
}
