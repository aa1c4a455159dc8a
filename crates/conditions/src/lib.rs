#![doc = include_str!("../README.md")]

mod condition;
mod inertia;
mod list;
mod message;
#[cfg(feature = "k8s-openapi")]
mod metav1;
mod operator;
mod reason;
#[cfg(feature = "schemars")]
mod schema;
mod status;
mod union;

pub use condition::{Condition, Update};
pub use inertia::Inertia;
pub use list::{find, is_false, is_true, remove, set, status_of};
pub use message::{MAX_MESSAGE_BYTES, bound_message};
pub use operator::{Conditions, OperatorCondition};
pub use reason::{InvalidReason, MAX_REASON_BYTES, Reason};
pub use status::Status;
pub use union::{Merged, Union};
