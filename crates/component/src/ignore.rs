//! The `ignore` rules of `component.yaml`.

use plimsoll_apply::{IgnoreRule, Pointer};
use plimsoll_manifest::{Errors, Manifest, typed::Place};
use serde::Deserialize;

use crate::health::{check_kind, kind_of};

/// Leaves some fields to others: they are set when the object is created, and never put back.
#[derive(Debug, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "IgnoreRule", deny_unknown_fields)
)]
pub(crate) struct IgnoreConfig {
    /// The kind and its API group, such as `Deployment.apps`.
    kind: String,
    /// The object's name. Without it, the rule covers every object of the kind.
    name: Option<String>,
    /// JSON pointers, such as `/spec/replicas`.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    fields: Vec<String>,
}

pub(crate) fn rules(
    configs: &[IgnoreConfig],
    place: &Place,
    manifests: &[&Manifest],
    errors: &mut Errors,
) -> Vec<IgnoreRule> {
    let kinds = Vec::from_iter(manifests.iter().map(|manifest| kind_of(manifest.id())));
    let mut rules = Vec::new();
    for (index, config) in configs.iter().enumerate() {
        let (place, mut fields) = (place.item(index), Vec::new());
        if let Err(cause) = check_kind(&config.kind, &kinds, &place) {
            errors.push(place.key("kind").error(cause));
        }
        if config.fields.is_empty() {
            errors.push(
                place
                    .key("fields")
                    .error("there must be at least one field"),
            );
        }
        for (index, field) in config.fields.iter().enumerate() {
            match field.parse::<Pointer>() {
                Ok(pointer) => fields.push(pointer),
                Err(cause) => errors.push(place.key("fields").item(index).error(cause.to_string())),
            }
        }
        let (kind, group) = config.kind.split_once('.').unwrap_or((&config.kind, ""));
        let mut rule = IgnoreRule::new(group, kind, fields);
        if let Some(name) = &config.name {
            rule = rule.name(name);
            if kinds.contains(&config.kind) && !manifests.iter().any(|m| rule.matches(m.id())) {
                let origin = place.origin();
                tracing::warn!("{origin}: no {kind} is named {name:?}, so this rule has no effect");
            }
        }
        rules.push(rule);
    }
    rules
}
