//! Applying a manifest, or finding that there is no need to.

use plimsoll_health::{Kind, Rule};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, ErrorKind};

use crate::{
    Applied, Applier, Options, Readiness, Target,
    jobs::{has_ttl, ttl_of, without_ttl},
    json_hash::JsonHash,
    live::kind_of,
    sync::Desired,
};

/// Increment this when the way in which manifests are applied changes, to invalidate stored proofs.
const RULES: u8 = 1;

impl Applier {
    /// Make the object match the manifest, and return its state.
    ///
    /// No request is sent if this manifest was applied before and the object has not drifted, so call it freely, and
    /// for any number of manifests at once. It is cancel safe. The error is the server's, and names no manifest.
    pub async fn apply(&self, manifest: &Manifest, options: &Options) -> Result<Applied, ApiError> {
        let id = manifest.id();
        let [group, namespace] =
            [id.group(), self.namespace_of(id)].map(|name| (name, self.store.arrivals(name)));
        let result = async {
            let target = self.locate(manifest).await?;
            let held = options.hold_ttl && !options.is_create_only(manifest);
            match held.then(|| ttl_of(manifest)).flatten() {
                None => self.apply_at(&target, manifest, options).await,
                Some(ttl) if options.job_has_finished => {
                    Box::pin(self.set_ttl(&target, manifest, ttl)).await?;
                    Ok(Applied::finished_job())
                }
                Some(_) => Box::pin(self.apply_at(&target, &without_ttl(manifest)?, options)).await,
            }
        }
        .await;
        let (awaited, before) = match result.as_ref().map_err(ApiError::kind) {
            Err(ErrorKind::NoSuchKind) => group,
            Err(ErrorKind::NamespaceMissing) => namespace,
            _ => return result,
        };
        // What was missing may have arrived while the request was in flight.
        match self.store.arrivals(awaited) == before {
            true => self.store.block(id, awaited),
            false => self.store.wake(id),
        }
        result
    }

    async fn apply_at(
        &self,
        target: &Target,
        manifest: &Manifest,
        options: &Options,
    ) -> Result<Applied, ApiError> {
        let (scope, create_only) = (self.scope(target), options.is_create_only(manifest));
        let kind = kind_of(&target.resource);
        // With no expression, a rule adds nothing to what is known of a workload or a CRD.
        let adds = |rule: &&Rule| !create_only && (kind == Kind::Other || **rule != Rule::new());
        let rule = options.rule.as_ref().filter(adds);
        let exemptions = self.exemptions(target, manifest);
        let digest = JsonHash::of((
            RULES,
            &exemptions,
            manifest.digest(),
            rule,
            create_only,
            options.owner.as_ref().map(|owner| owner["uid"].as_str()),
        ));
        let crd_health =
            kind == Kind::Crd && !options.skip_crd_health && !create_only && rule.is_none();
        let whole = crd_health || rule.is_some() || kind.has_pods();
        if rule.is_some() {
            self.store.watch_whole(&scope);
        }
        self.with_record(target, |record| {
            record.id = Some(manifest.id().clone());
            if record.rule.as_deref() != rule {
                record.rule = rule.cloned().map(Box::new);
            }
        });
        let desired = Desired {
            target,
            manifest,
            options,
            exemptions,
            digest,
            whole,
        };
        if !self.is_current(&desired) {
            self.await_list(&desired).await?;
            if options.job_has_finished
                && has_ttl(manifest)
                && !self.with_record(target, |record| record.is_present())
            {
                return Ok(Applied::finished_job());
            }
        }
        let (action, suspension) = self.sync(&desired).await?;
        let is_absent = suspension.is_some() && !self.with_record(target, |record| record.exists());
        while crd_health && !is_absent && self.with_record(target, |record| record.needs_reading())
        {
            Box::pin(self.read_crd(target)).await?;
        }
        if let Some(refusal) = self.store.with_cache(&scope, |cache| cache.refusal()) {
            return Err(refusal);
        }
        if options.inspect_pods && kind.has_pods() && !create_only {
            Box::pin(self.inspect_pods(target, manifest)).await?;
        }
        let mut applied = self.judge(
            target,
            manifest,
            action,
            whole && !create_only && !is_absent,
        );
        applied.suspension = suspension;
        if is_absent && self.with_record(target, |record| !record.found_suspended) {
            let text = "it is absent or unlabelled, and suspended";
            applied.readiness = Readiness::Waiting(text.to_owned());
        }
        Ok(applied)
    }
}
