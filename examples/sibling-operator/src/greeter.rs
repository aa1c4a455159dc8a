//! The operator's own resource. Its CRD is `crd.yaml`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize, kube::CustomResource)]
#[kube(group = "examples.plimsoll.dev", version = "v1", kind = "Greeter")]
#[kube(status = "GreeterStatus", schema = "disabled")]
pub(crate) struct GreeterSpec {
    /// Where the server runs.
    pub(crate) namespace: String,
    pub(crate) greeting: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct GreeterStatus {
    pub(crate) conditions: Vec<Condition>,
}
