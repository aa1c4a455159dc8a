//! What the other manifests of a release mean for the one that is being applied.

use std::collections::HashSet;

use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::{ApiError, ErrorKind, Request, Resource};
use serde_json::Value;

use crate::{
    Applier, DELETE, Deletion, IgnoreRule, Target, deletion::DeletionState, expected::Exemptions,
    recreate::holds,
};

impl Applier {
    /// Name all the manifests that will be applied or deleted, before the first of them is. Then:
    ///
    /// - a workload that an autoscaler among them scales keeps its replicas when its manifest drops the number;
    /// - an object that is marked for deletion goes early if it holds what a new one needs, such as a node port;
    /// - a kind whose CRD is among them is applied even while discovery of its group fails.
    pub fn expect<'m>(&self, manifests: impl IntoIterator<Item = &'m Manifest>) {
        let (mut crds, mut deletions, mut autoscaled) = (Vec::new(), Vec::new(), HashSet::new());
        for manifest in manifests {
            let id = manifest.id();
            if manifest.annotation(DELETE) == Some("true") {
                deletions.push(manifest.clone());
            } else if id.is_crd() {
                crds.push(manifest.clone());
            } else if id.kind().to_ascii_lowercase().contains("scale") {
                autoscaled.extend(scale_target(manifest, self.namespace_of(id)));
            }
        }
        let mut expected = self.store.expected.lock();
        (expected.crds, expected.deletions, expected.autoscaled) = (crds, deletions, autoscaled);
        expected.undiscovered.clear();
    }

    /// From now on, set the fields that these rules name only when their object is created.
    pub fn ignore(&self, rules: &[IgnoreRule]) {
        rules.clone_into(&mut self.store.expected.lock().ignore);
    }

    pub(crate) fn exemptions(&self, target: &Target, manifest: &Manifest) -> Exemptions {
        let (expected, id) = (self.store.expected.lock(), manifest.id());
        let rules = expected.ignore.iter().filter(|rule| rule.matches(id));
        let placed = || ObjectId::new(id.group(), id.kind(), target.key.namespace(), id.name());
        Exemptions {
            ignored: rules.flat_map(IgnoreRule::fields).cloned().collect(),
            autoscaled: !expected.autoscaled.is_empty() && expected.autoscaled.contains(&placed()),
        }
    }

    /// A manifest's resource, and whether it is namespaced.
    pub(crate) async fn discover(&self, manifest: &Manifest) -> Result<(Resource, bool), ApiError> {
        let (version, kind) = (manifest.api_version(), manifest.id().kind());
        let key = || (version.to_owned(), kind.to_owned());
        if let Some(known) = self.store.expected.lock().undiscovered.get(&key()) {
            return Ok(known.clone());
        }
        let error = match self.store.client.discover(version, kind).await {
            Ok(served) => return Ok((served.resource().clone(), served.is_namespaced())),
            Err(error) if error.kind() == ErrorKind::NoSuchKind => return Err(error),
            Err(error) => error,
        };
        // An aggregated server that is down takes its group's discovery with it, but not the group's CRDs.
        let mut expected = self.store.expected.lock();
        let defined = expected
            .crds
            .iter()
            .find_map(|crd| defined_by(crd, manifest));
        let defined = defined.ok_or(error)?;
        expected.undiscovered.insert(key(), defined.clone());
        Ok(defined)
    }

    /// Delete the objects that are marked for deletion and hold what `error` says is taken. Without any, or while
    /// one is still there, the result is an error.
    pub(crate) async fn delete_conflicting(
        &self,
        id: &ObjectId,
        error: ApiError,
    ) -> Result<(), ApiError> {
        let is_taken = !error.is_transient() && error.message().contains(" already ");
        let mut marked = Vec::new();
        if is_taken {
            marked.clone_from(&self.store.expected.lock().deletions);
        }
        let mut cleared = false;
        for old in (marked.iter()).filter(|old| old.id().is(id.group(), id.kind())) {
            let is_gone = matches!(
                self.deletions.lock().get(old.id()),
                Some(DeletionState::Gone)
            );
            if is_gone || !self.is_conflicting(old, &error).await? {
                continue;
            }
            if self.delete(old).await? != Deletion::Gone {
                let waiting = format!("{} must go first, and is still there: {error}", old.id());
                return Err(ApiError::new(ErrorKind::Conflict, waiting));
            }
            cleared = true;
        }
        match cleared {
            true => Ok(()),
            false if is_taken && id.is("", "Service") => {
                Err(error.clone().with_message(format_args!(
                    "{error}; if a Service that was renamed holds it, mark that one with {DELETE}"
                )))
            }
            false => Err(error),
        }
    }

    async fn is_conflicting(&self, old: &Manifest, error: &ApiError) -> Result<bool, ApiError> {
        if !old.id().is("", "Service") {
            let mut words =
                (error.message()).split(|c: char| !c.is_alphanumeric() && !".-".contains(c));
            return Ok(words.any(|word| word.trim_end_matches('.') == old.id().name()));
        }
        let request = Request::get(self.locate(old).await?.path());
        let live: Value = match self.store.client.send(&request).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            reply => reply?.json()?,
        };
        Ok(error.causes().iter().any(|cause| holds(&live, cause)))
    }
}

/// Of a HorizontalPodAutoscaler, or of a kind that names its target in the same way.
fn scale_target(autoscaler: &Manifest, namespace: &str) -> Option<ObjectId> {
    let target = autoscaler.to_value()["spec"]
        .get_mut("scaleTargetRef")?
        .take();
    let version = target["apiVersion"].as_str().unwrap_or("apps/v1");
    Some(ObjectId::new(
        version.split_once('/').map_or("", |(group, _)| group),
        target["kind"].as_str().unwrap_or("Deployment"),
        namespace,
        target["name"].as_str()?,
    ))
}

/// The resource of `manifest` and whether it is namespaced, if `crd` defines its kind.
fn defined_by(crd: &Manifest, manifest: &Manifest) -> Option<(Resource, bool)> {
    let defined = crd.defined_kind().filter(|_| crd.defines(manifest.id()))?;
    let resource = Resource::new(manifest.api_version(), defined.kind(), defined.plural());
    Some((resource, defined.is_namespaced()))
}
