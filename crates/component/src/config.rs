//! `component.yaml`: its shape, and what its values must satisfy.

use std::{collections::BTreeMap, time::Duration};

use plimsoll_manifest::{Errors, typed::Place};
use plimsoll_rollout::{DEFAULT_TIMEOUT, RENDER_CONFIG};
use plimsoll_runtime::parse_duration;
use plimsoll_tasks::failure_reason;
use serde::Deserialize;

use crate::{health::HealthConfig, ignore::IgnoreConfig};

pub(crate) const FILE: &str = "component.yaml";
pub(crate) const API_VERSION: &str = "plimsoll.dev/v1";
/// `<name>-operator` must still be a label value.
const MAX_NAME_LENGTH: usize = 54;

/// A workload to roll out in named tasks.
#[derive(Debug, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "Component", deny_unknown_fields)
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Config {
    /// The version of this format.
    #[cfg_attr(feature = "schema", schemars(extend("enum" = [API_VERSION])))]
    api_version: Option<String>,
    /// What this file describes.
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["Component"])))]
    kind: Option<String>,
    /// The name of the ClusterOperator, and of the lease.
    #[cfg_attr(feature = "schema", schemars(pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"), length(max = MAX_NAME_LENGTH)))]
    pub(crate) name: String,
    /// The namespace of the lease, and of manifests that name none. The default is the name.
    pub(crate) namespace: Option<String>,
    /// Versions or pull specs, reported once all tasks are done. Templates see them as `.Operands`.
    pub(crate) operands: Option<BTreeMap<String, String>>,
    /// The tasks, in order.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub(crate) tasks: Vec<TaskConfig>,
    /// The further kinds that tasks wait for, and how each says that it is ready.
    pub(crate) health: Option<Vec<HealthConfig>>,
    /// Fields that are left to others once their object exists.
    pub(crate) ignore: Option<Vec<IgnoreConfig>>,
    /// Delete the objects that have left the manifests. The default is false.
    pub(crate) prune: Option<bool>,
}

/// One step of the rollout.
#[derive(Debug, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "Task", deny_unknown_fields)
)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskConfig {
    /// When the task fails, Degraded's reason is this name followed by `Failed`.
    pub(crate) name: String,
    /// Files or folders, relative to this file. A file named `*.gotmpl` is a Go template.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub(crate) manifests: Vec<String>,
    /// How long the task's objects may take to become ready. The default is `10m`.
    timeout: Option<String>,
    /// Run the task only when this feature gate is on; with a leading `-`, only when it is off.
    pub(crate) feature_gate: Option<String>,
}

impl Config {
    pub(crate) fn check(&self, top: &Place, errors: &mut Errors) {
        let mut refuse = |place: Place, cause: String| errors.push(place.error(cause));
        for (key, found, wanted) in [
            ("apiVersion", &self.api_version, API_VERSION),
            ("kind", &self.kind, "Component"),
        ] {
            if let Some(found) = found.as_ref().filter(|found| *found != wanted) {
                refuse(
                    top.key(key),
                    format!("{key} must be {wanted}, not {found:?}"),
                );
            }
        }
        for (key, result) in [
            ("name", check_name(&self.name)),
            (
                "namespace",
                self.namespace
                    .as_deref()
                    .map_or(Ok(String::new()), check_namespace),
            ),
        ] {
            if let Err(cause) = result {
                refuse(top.key(key), cause);
            }
        }
        for (name, version) in self.operands.iter().flatten() {
            if ["operator", "operator-image"].contains(&name.as_str()) {
                refuse(
                    top.key("operands").key(name),
                    format!("the operand name {name:?} is the operator's own"),
                );
            } else if name.is_empty() || version.is_empty() {
                refuse(
                    top.key("operands").key(name),
                    "an operand needs a name, and a version or pull spec".to_owned(),
                );
            }
        }
        if self.tasks.is_empty() {
            refuse(
                top.key("tasks"),
                "there must be at least one task".to_owned(),
            );
        }
        let mut reasons = BTreeMap::new();
        for (index, task) in self.tasks.iter().enumerate() {
            let (place, name) = (top.key("tasks").item(index), &task.name);
            let reason = failure_reason(name);
            if !name.contains(|c: char| c.is_ascii_alphanumeric()) || name.len() > 63 {
                refuse(
                    place.key("name"),
                    "a task's name needs an ASCII letter or digit, and at most 63 characters"
                        .to_owned(),
                );
            } else if reason == failure_reason(RENDER_CONFIG) {
                refuse(
                    place.key("name"),
                    format!("the task name {name:?} is kept for reading this file"),
                );
            } else if let Some(line) = reasons.insert(reason, place.line()) {
                refuse(
                    place.key("name"),
                    format!(
                        "duplicate task {name:?}: line {line} has one that fails with the same reason"
                    ),
                );
            }
            if let Some(Err(cause)) = task.timeout.as_deref().map(parse_duration) {
                refuse(place.key("timeout"), cause);
            }
            if let Some(gate) = task.feature_gate.as_deref().filter(|gate| !is_gate(gate)) {
                refuse(
                    place.key("featureGate"),
                    format!("{gate:?} is not one gate's name, with or without a leading \"-\""),
                );
            }
        }
    }
}

impl TaskConfig {
    pub(crate) fn timeout(&self) -> Duration {
        self.timeout
            .as_deref()
            .and_then(|text| parse_duration(text).ok())
            .unwrap_or(DEFAULT_TIMEOUT)
    }
}

fn is_gate(requirement: &str) -> bool {
    let name = requirement.strip_prefix('-').unwrap_or(requirement);
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c))
}

pub(crate) fn check_name(name: &str) -> Result<String, String> {
    dns_label(name, MAX_NAME_LENGTH)
}

pub(crate) fn check_namespace(name: &str) -> Result<String, String> {
    dns_label(name, 63)
}

fn dns_label(name: &str, max_length: usize) -> Result<String, String> {
    let fits = (1..=max_length).contains(&name.len()) && name.trim_matches('-') == name;
    if fits
        && name
            .chars()
            .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    {
        return Ok(name.to_owned());
    }
    Err(format!(
        "{name:?} must be 1 to {max_length} lower-case letters, digits and inner hyphens"
    ))
}

/// The JSON Schema of `component.yaml`, for editors.
#[cfg(feature = "schema")]
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Config).to_value()
}
