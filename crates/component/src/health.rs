//! The `health` rules of `component.yaml`, and how each object is then awaited.

use std::collections::HashMap;

use plimsoll_health::{Awaiting, Rule};
use plimsoll_manifest::{
    Errors, Manifest, ObjectId,
    typed::{Place, closest},
};
use serde::Deserialize;

/// Makes the tasks wait for the objects of one kind.
#[derive(Debug, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "HealthRule", deny_unknown_fields)
)]
pub(crate) struct HealthConfig {
    /// The kind and its API group, such as `Certificate.cert-manager.io`.
    kind: String,
    /// A CEL expression that is true when the object is ready. The default is kstatus's conventions.
    ready: Option<String>,
    /// A CEL expression that is true when the object has failed.
    failed: Option<String>,
}

/// How to wait for each object that has a rule or an annotation. An annotation overrides a rule.
pub(crate) fn awaiting(
    rules: &[HealthConfig],
    place: &Place,
    manifests: &[&Manifest],
    errors: &mut Errors,
) -> HashMap<ObjectId, Awaiting> {
    let kinds = Vec::from_iter(manifests.iter().map(|manifest| kind_of(manifest.id())));
    let mut by_kind = HashMap::new();
    for (index, config) in rules.iter().enumerate() {
        let place = place.item(index);
        let rule = config.compile(&place, errors);
        if let Err(cause) = check_kind(&config.kind, &kinds, &place) {
            errors.push(place.key("kind").error(cause));
        } else if by_kind.insert(config.kind.as_str(), rule).is_some() {
            let cause = format!("there is already a rule for {}", config.kind);
            errors.push(place.key("kind").error(cause));
        }
    }
    let mut objects = HashMap::new();
    for (manifest, kind) in manifests.iter().zip(&kinds) {
        let awaiting = match Awaiting::read(|key| manifest.annotation(key)) {
            Ok(Awaiting::By(own)) if own == Rule::new() => {
                Some(Awaiting::By(by_kind.get(&**kind).cloned().unwrap_or(own)))
            }
            Ok(Awaiting::AsUsual) => by_kind.get(&**kind).cloned().map(Awaiting::By),
            Ok(annotated) => Some(annotated),
            Err(cause) => {
                errors.push(manifest.origin().error(cause));
                None
            }
        };
        objects.extend(awaiting.map(|awaiting| (manifest.id().clone(), awaiting)));
    }
    objects
}

impl HealthConfig {
    fn compile(&self, place: &Place, errors: &mut Errors) -> Rule {
        type Add = fn(Rule, &str) -> Result<Rule, String>;
        let parts: [(_, _, Add); 2] = [
            ("ready", &self.ready, Rule::ready_when),
            ("failed", &self.failed, Rule::failed_when),
        ];
        let mut rule = Rule::new();
        for (key, expression, add) in parts {
            match expression.as_ref().map(|text| add(rule.clone(), text)) {
                Some(Ok(more)) => rule = more,
                Some(Err(cause)) => errors.push(place.key(key).error(cause)),
                None => {}
            }
        }
        rule
    }
}

/// `Deployment.apps`, or `Service`.
pub(crate) fn kind_of(id: &ObjectId) -> String {
    match id.group() {
        "" => id.kind().to_owned(),
        group => format!("{}.{group}", id.kind()),
    }
}

/// A rule for a misspelt kind is an error, since it would do nothing. A rule for an absent kind is
/// only a warning, since another version's template may render it.
pub(crate) fn check_kind(kind: &str, present: &[String], place: &Place) -> Result<(), String> {
    if present.iter().any(|known| known == kind) {
        return Ok(());
    }
    let parts = |kind: &str| {
        let (name, group) = kind.split_once(['.', '/']).unwrap_or((kind, ""));
        (name.to_lowercase(), group.to_owned())
    };
    let (name, group) = parts(kind);
    let is_meant = |known: &&String| {
        let (known_name, known_group) = parts(known);
        let is_typo = known_group == group
            && known_name.len().abs_diff(name.len()) <= 1
            && closest(&name, [known_name.as_str()]).is_some();
        known_name == name || is_typo
    };
    match present.iter().find(is_meant) {
        Some(meant) => Err(format!("no manifest is a {kind:?}; did you mean {meant}?")),
        None if !kind.starts_with(|c: char| c.is_ascii_uppercase()) => Err(format!(
            "{kind:?} is not a kind and its API group, such as Certificate.cert-manager.io"
        )),
        None => {
            let origin = place.origin();
            tracing::warn!("{origin}: no manifest is a {kind:?}, so this rule has no effect");
            Ok(())
        }
    }
}
