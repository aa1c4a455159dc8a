//! Applying a manifest, or finding that there is no need to.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use plimsoll_health::{Kind, Rule};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Key, Trigger};
use tokio::sync::Semaphore;

use crate::{
    Applied, Live, Options, Readiness, Settings, Target,
    delete::Departure,
    jobs::{has_ttl, ttl_of, without_ttl},
    ledger::{Ledger, Scope},
    live::kind_of,
    record::Record,
    shape::Shape,
    sync::Order,
};

/// Enough to keep an API server busy; more only queues there.
const IN_FLIGHT: usize = 16;
/// Raise it when a manifest comes to be applied otherwise than before, so that no earlier proof is believed.
const RULES: u8 = 1;

/// Makes live objects match manifests, and remembers what it wrote. It is cheap to clone.
#[derive(Clone)]
pub struct Applier {
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) permits: Arc<Semaphore>,
    pub(crate) departures: Arc<Mutex<HashMap<ObjectId, Departure>>>,
}

impl Applier {
    /// `trigger` fires whenever [`take_changed`](Self::take_changed) has something new.
    pub fn new(client: &Client, settings: Settings, trigger: &Trigger) -> Self {
        Self {
            ledger: Ledger::new(client, settings, trigger),
            permits: Arc::new(Semaphore::new(IN_FLIGHT)),
            departures: Arc::default(),
        }
    }

    /// Make the object match the manifest, and tell its state.
    ///
    /// No request is sent if this manifest was applied before and the object has not drifted, so call it freely, and
    /// for any number of manifests at once. It is cancel safe. The error is the server's, and names no manifest.
    pub async fn apply(&self, manifest: &Manifest, options: &Options) -> Result<Applied, ApiError> {
        let result = async {
            let target = self.locate(manifest).await?;
            let held = options.hold_ttl && !options.is_create_only(manifest);
            match held.then(|| ttl_of(manifest)).flatten() {
                None => self.apply_at(&target, manifest, options).await,
                Some(ttl) if options.job_has_finished => {
                    Box::pin(self.let_expire(&target, manifest, ttl)).await?;
                    Ok(Applied::finished_job())
                }
                Some(_) => Box::pin(self.apply_at(&target, &without_ttl(manifest)?, options)).await,
            }
        }
        .await;
        let id = manifest.id();
        match result.as_ref().map_err(ApiError::kind) {
            Err(ErrorKind::NoSuchKind) => self.ledger.block(id, id.group()),
            Err(ErrorKind::NamespaceMissing) => self.ledger.block(id, self.namespace_of(id)),
            _ => {}
        }
        result
    }

    /// The manifests to apply again: their object drifted or changed state, its deletion finished, or the namespace
    /// or CRD that it lacked was applied. Other errors bring no event, so retry those with a back-off.
    pub fn take_changed(&self) -> Vec<ObjectId> {
        self.ledger.take_changed()
    }

    /// Stop looking after the manifests for which `keep` is false. Their objects stay.
    pub fn retain(&self, mut keep: impl FnMut(&ObjectId) -> bool) {
        self.ledger.feeds.lock().retain(|_, feed| {
            feed.records
                .retain(|_, record| record.id.as_ref().is_none_or(&mut keep));
            feed.records.values().any(|record| record.id.is_some())
        });
        self.departures.lock().retain(|id, _| keep(id));
    }

    /// Find where a manifest's object lives.
    pub async fn locate(&self, manifest: &Manifest) -> Result<Target, ApiError> {
        let id = manifest.id();
        let (resource, namespaced) = self.discover(manifest).await?;
        let namespace = if namespaced {
            self.namespace_of(id)
        } else {
            ""
        };
        Ok(Target {
            resource,
            key: Key::new(namespace, id.name()),
        })
    }

    /// The last known state of a workload, without applying it. `None` if it is absent or was never ours.
    pub async fn observe(&self, manifest: &Manifest) -> Result<Option<Arc<Live>>, ApiError> {
        let present = |record: &Record| record.live().filter(|_| !record.is_gone()).cloned();
        self.look(manifest, present).await
    }

    /// Without applying it, whether a workload has no ready pod or has been deleted. `None` if it was never ours, or
    /// its controller has yet to speak.
    pub async fn is_down(&self, manifest: &Manifest) -> Result<Option<bool>, ApiError> {
        let judge = |record: &Record| {
            let live = record.live()?;
            let down = record.is_gone() || live.is_down();
            (down || live.is_observed()).then_some(down)
        };
        self.look(manifest, judge).await
    }

    async fn look<T>(
        &self,
        manifest: &Manifest,
        read: impl FnOnce(&Record) -> T,
    ) -> Result<T, ApiError> {
        let target = self.locate(manifest).await?;
        self.ledger.synced(&self.scope(&target)).await?;
        Ok(self.with_record(&target, |record| {
            record.id = Some(manifest.id().clone());
            read(record)
        }))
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
        let digest = Shape::of((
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
            self.ledger.watch_whole(&scope);
        }
        self.with_record(target, |record| {
            record.id = Some(manifest.id().clone());
            if record.rule.as_deref() != rule {
                record.rule = rule.cloned().map(Box::new);
            }
        });
        let order = Order {
            target,
            manifest,
            options,
            exemptions,
            digest,
            whole,
        };
        if !self.is_current(&order) {
            self.catch_up(&order).await?;
            if options.job_has_finished
                && has_ttl(manifest)
                && !self.with_record(target, |record| record.is_present())
            {
                return Ok(Applied::finished_job());
            }
        }
        let (action, suspension) = self.sync(&order).await?;
        let is_absent = suspension.is_some() && !self.with_record(target, |record| record.exists());
        while crd_health && !is_absent && self.with_record(target, |record| record.needs_reading())
        {
            Box::pin(self.read_crd(target)).await?;
        }
        if let Some(refusal) = self.ledger.with_feed(&scope, |feed| feed.refusal()) {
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

    pub(crate) fn namespace_of<'a>(&'a self, id: &'a ObjectId) -> &'a str {
        if id.namespace().is_empty() {
            &self.ledger.settings.namespace
        } else {
            id.namespace()
        }
    }

    pub(crate) fn scope(&self, target: &Target) -> Scope {
        let namespace = if self.ledger.settings.cluster_wide {
            ""
        } else {
            target.key.namespace()
        };
        (target.resource.clone(), namespace.to_owned())
    }

    pub(crate) fn with_record<T>(&self, target: &Target, work: impl FnOnce(&mut Record) -> T) -> T {
        self.ledger.with_feed(&self.scope(target), |feed| {
            work(feed.records.entry(target.key.clone()).or_default())
        })
    }
}
