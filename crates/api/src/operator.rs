//! The fields that the resources of OpenShift's operators share, to embed in your own.

use plimsoll_conditions::Conditions;
use serde::{Deserialize, Serialize};

/// The usual fields of an operator's spec. Embed it with `#[serde(flatten)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperatorSpec {
    /// Whether the operator runs its operands, leaves them alone or removes them.
    pub management_state: ManagementState,
    /// How much the operands log.
    pub log_level: LogLevel,
    /// How much the operator logs.
    pub operator_log_level: LogLevel,
}

/// The usual fields of an operator's status. Use it as it is, or embed it with `#[serde(flatten)]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperatorStatus {
    /// What each controller has found.
    #[serde(default, skip_serializing_if = "Conditions::is_empty")]
    pub conditions: Conditions,
    /// The generation that the operator last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// How many replicas of the operand are ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_replicas: Option<i32>,
    /// The version that the status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// What an administrator wants an operator to do with its operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum ManagementState {
    /// Run them and keep them up to date.
    #[default]
    Managed,
    /// Leave them as they are.
    Unmanaged,
    /// Delete them.
    Removed,
}

/// How much a program logs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum LogLevel {
    /// What is needed in normal operation.
    #[default]
    #[serde(alias = "")]
    Normal,
    /// Enough to find the cause of a fault.
    Debug,
    /// Also each request.
    Trace,
    /// Also the content of each request, which may include secrets.
    TraceAll,
}
