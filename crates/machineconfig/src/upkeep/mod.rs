//! What the operator keeps current besides its operands, whatever a rollout is waiting for.

pub(crate) mod boot_images;
pub(crate) mod builder;
pub(crate) mod configuration;
mod disruption;
pub(crate) mod kubeconfig_ca;
pub(crate) mod nodes;
pub(crate) mod published;
