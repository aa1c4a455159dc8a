#![doc = include_str!("../README.md")]

mod audit;
mod check;
mod cleanup;
mod clients;
mod cluster;
mod cosign;
mod crds;
mod data;
mod discovery;
mod error;
mod feed;
mod fuzz;
mod gpg;
mod identity;
mod image;
mod journal;
mod node;
mod objects;
mod process;
mod programs;
mod proxy;
mod registry;
mod server;
mod skip;
mod standin;
mod wait;

pub use audit::{Audit, Request};
pub use check::Check;
pub use cluster::Cluster;
pub use cosign::Cosign;
pub use data::{TEST_CRDS, data_folder, real_inputs, test_data, workspace_root};
pub use error::Error;
pub use fuzz::damaged;
pub use gpg::Gpg;
pub use image::{Image, Layer};
pub use journal::{Entry, Journal, Objects};
pub use node::{Node, PrivateRegistry, SHARED_NODE, Workload};
pub use objects::{condition, yaml};
pub use process::{Process, Signal, Signaller};
pub use programs::Program;
pub use proxy::{Action, Call, Proxy};
pub use registry::Registry;
pub use server::{SHARED_SANDBOX, Sandbox};
pub use skip::{Need, Skipped, TestLog, skip};
pub use standin::{
    Health, Kubelet, MCO_NAMESPACE, MachineConfigRelease, Operators, Pools, Rollout,
};
pub use wait::{PATIENCE, Recorder, eventually};
