//! What the parts of the operator's loop share.

use std::sync::Arc;

use plimsoll_api::Release;
use plimsoll_featuregates::Startup;
use plimsoll_payload::Payload;
use plimsoll_runtime::{Client, Recorder};

use crate::{
    StartArgs,
    flags::Flag,
    prepare::Policy,
    rollout::{ClusterAccess, Signals},
    signatures::Verifier,
};

pub(super) struct Context {
    pub(super) args: Arc<StartArgs>,
    pub(super) client: Client,
    pub(super) recorder: Recorder,
    pub(super) startup: Startup<Flag>,
    /// Whether `acceptRisks` is honoured. A hosted control plane ignores its gate.
    pub(super) accept_risks: bool,
    pub(super) policy: Policy,
    pub(super) verifier: Verifier,
    pub(super) signals: Signals,
    pub(super) access: ClusterAccess,
    pub(super) own: Release,
    pub(super) own_architecture: &'static str,
    /// It is dropped once another release is being applied, to free its memory.
    pub(super) own_payload: Option<Payload>,
}
