//! The state that is cached for an object whose status is watched.

use std::sync::Arc;

use plimsoll_health::{Kind, Live, Rule};
use plimsoll_runtime::Resource;
use serde::Deserialize;

use crate::json_hash::JsonHash;

pub(crate) fn kind_of(resource: &Resource) -> Kind {
    Kind::of(resource.group(), resource.kind())
}

/// The part of a workload that applying needs and health does not.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Spec {
    pub(crate) replicas: Option<i64>,
    pub(crate) template: JsonHash,
}

#[derive(Clone, Debug)]
pub(crate) struct State {
    pub(crate) live: Arc<Live>,
    pub(crate) spec: Spec,
}

impl State {
    /// `None` if it does not decode, or if neither its kind nor a rule gives it a health.
    pub(crate) fn parse(resource: &Resource, json: &[u8], rule: Option<&Rule>) -> Option<Self> {
        #[derive(Deserialize)]
        struct Workload {
            spec: Spec,
        }
        let kind = kind_of(resource);
        let live = match rule {
            Some(rule) => Live::by_rule(resource.group(), resource.kind(), json, rule)?,
            None if kind == Kind::Other => return None,
            None => Live::parse(kind, json)?,
        };
        let spec = match kind.has_pods() {
            true => serde_json::from_slice::<Workload>(json).ok()?.spec,
            false => Spec::default(),
        };
        let live = Arc::new(live);
        Some(Self { live, spec })
    }
}
