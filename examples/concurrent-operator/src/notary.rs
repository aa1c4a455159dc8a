//! The operator's own resource. `concurrent-operator --crd` prints its CustomResourceDefinition.

use kube::CustomResource;
use plimsoll_api::{OperatorSpec, OperatorStatus};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The one Notary that the operator reads.
pub(crate) const CLUSTER: &str = "cluster";

/// A signing service.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "examples.plimsoll.dev",
    version = "v1",
    kind = "Notary",
    plural = "notaries"
)]
#[kube(status = "OperatorStatus")]
#[serde(rename_all = "camelCase")]
pub(crate) struct NotarySpec {
    #[serde(flatten)]
    pub(crate) operator: OperatorSpec,
    /// The ConfigMap, in the operator's namespace, that holds the signing policy.
    pub(crate) policy_config_map: String,
}
