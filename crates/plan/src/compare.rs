//! Effects that are worked out with no server: against another release, or against saved objects.

use std::collections::{HashMap, HashSet};

use plimsoll_clusterversion::prepare::{self, Action::*, Settings, Step};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_source::Dump;
use serde_json::Value;

use crate::{
    diff::{self, After},
    effect::{Action, Effect},
};

pub(crate) fn is_applied(step: &Step) -> bool {
    matches!(step.action, Apply | CreateOnly)
}

/// The effect of each step on a cluster that is exactly as `before` left it.
pub(crate) fn with_release(steps: &[Step], before: &[Step]) -> Vec<Effect> {
    let earlier = |wanted: fn(&Step) -> bool| -> HashMap<_, _> {
        let steps = before.iter().filter(|step| wanted(step));
        steps
            .map(|step| (step.manifest.id(), &step.manifest))
            .collect()
    };
    let (applied, deleted) = (earlier(is_applied), earlier(|step| step.action == Delete));
    let effects = steps.iter().map(|step| {
        let (new, id) = (&step.manifest, step.manifest.id());
        match (&step.action, applied.get(id)) {
            (Apply | CreateOnly, None) => Effect::new(Action::Create),
            (CreateOnly, Some(_)) => Effect::kept(),
            (Apply, Some(old)) if *old == new => Effect::new(Action::Unchanged),
            (Apply, Some(old)) => Effect::changed(
                id,
                diff::between(id, old.to_value(), new.to_value(), After::Whole),
            ),
            (Delete, Some(_)) => Effect::new(Action::Delete),
            (Delete, None) if deleted.contains_key(id) => already_deleted(),
            _ => Effect::intended(step),
        }
    });
    once_each(steps, effects)
}

/// The id with `home` for a namespace that it leaves out.
pub(crate) fn placed(id: &ObjectId, home: &str) -> ObjectId {
    match id.namespace() {
        "" => ObjectId::new(id.group(), id.kind(), home, id.name()),
        _ => id.clone(),
    }
}

/// The objects that `steps` apply or delete, [placed].
pub(crate) fn named(steps: &[Step], home: &str) -> HashSet<ObjectId> {
    let kept = steps.iter().filter(|step| step.action != Skip);
    kept.map(|step| placed(step.manifest.id(), home)).collect()
}

/// The effect of each step on the objects that were saved.
pub(crate) fn with_saved(steps: &[Step], dump: &Dump, home: &str) -> Vec<Effect> {
    fn setting<T: serde::de::DeserializeOwned>(dump: &Dump, kind: &str) -> Option<T> {
        T::deserialize(dump.get(&ObjectId::new("config.openshift.io", kind, "", "cluster"))?).ok()
    }
    let settings = Settings::default()
        .with_proxy(setting(dump, "Proxy").as_ref())
        .with_api_server(setting(dump, "APIServer").as_ref())
        .with_infrastructure(setting(dump, "Infrastructure").as_ref());
    let effects = steps.iter().map(|step| {
        let id = step.manifest.id();
        // A manifest may give a namespace to a kind that has none.
        let global = || dump.get(&ObjectId::new(id.group(), id.kind(), "", id.name()));
        match (&step.action, dump.get(&placed(id, home)).or_else(global)) {
            (Apply | CreateOnly | Delete, None) => {
                Effect::new(Action::Unknown).noting("it was not saved")
            }
            (Delete, Some(_)) => Effect::new(Action::Delete),
            (Apply | CreateOnly, Some(saved)) => {
                match prepare::prepare(&step.manifest, &settings) {
                    Ok(manifest) => with_stored(step, &manifest, saved.clone()),
                    Err(error) => Effect::new(Action::Fail).noting(error),
                }
            }
            _ => Effect::intended(step),
        }
    });
    once_each(steps, effects)
}

/// Compares the fields that `manifest` sets, which is all that can be done without a dry run.
pub(crate) fn with_stored(step: &Step, manifest: &Manifest, stored: Value) -> Effect {
    let id = manifest.id();
    if step.action == CreateOnly {
        return Effect::kept();
    }
    if diff::is_redacted(id, &stored) {
        return Effect::new(Action::Unknown).noting("its values were not saved");
    }
    Effect::changed(
        id,
        diff::between(id, stored, manifest.to_value(), After::Manifest),
    )
}

pub(crate) fn already_deleted() -> Effect {
    Effect::new(Action::Unchanged).noting("it is already deleted")
}

/// Manifests that share an object carry the same content, so only the first has an effect.
pub(crate) fn once_each(steps: &[Step], effects: impl IntoIterator<Item = Effect>) -> Vec<Effect> {
    let mut seen = HashSet::new();
    let effects = steps.iter().zip(effects).map(|(step, effect)| {
        if (is_applied(step) || step.action == Delete) && !seen.insert(step.manifest.id()) {
            return Effect::new(Action::Unchanged).noting("an earlier manifest covers it");
        }
        effect
    });
    effects.collect()
}
