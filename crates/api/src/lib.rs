#![doc = include_str!("../README.md")]

mod cluster_operator;
mod cluster_version;
mod condition;
mod config;
mod controller_config;
#[cfg(feature = "schema")]
mod crd;
mod machine_config;
mod operator;
mod tls;
mod wire;

pub use cluster_operator::*;
pub use cluster_version::*;
pub use condition::*;
pub use config::*;
pub use controller_config::*;
#[cfg(feature = "schema")]
pub use crd::crds;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
pub use machine_config::*;
pub use operator::{LogLevel, ManagementState, OperatorSpec, OperatorStatus};
pub use wire::Extra;
