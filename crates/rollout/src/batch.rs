//! Applies a task's manifests, and checks their health.

use std::{borrow::Cow, collections::HashMap, time::Duration};

use futures::future::join_all;
use plimsoll_apply::{DELETE, Deletion, Options, has_ttl};
use plimsoll_health::{Awaiting, Kind, Severity, being_deleted};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::ApiError;
use plimsoll_tasks::{Failure, GRACE, Outcome, Wait};

use crate::{
    Context,
    context::join,
    verdict::{ObjectNote, Verdict, judge},
};

/// How long a task may wait, unless it says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The manifests of one task.
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch<'m> {
    manifests: Cow<'m, [Manifest]>,
    timeout: Duration,
    create_only: bool,
    awaiting: Option<&'m HashMap<ObjectId, Awaiting>>,
}

impl<'m> Batch<'m> {
    /// A batch with the [`DEFAULT_TIMEOUT`].
    pub fn new(manifests: impl Into<Cow<'m, [Manifest]>>) -> Self {
        Self {
            manifests: manifests.into(),
            timeout: DEFAULT_TIMEOUT,
            create_only: false,
            awaiting: None,
        }
    }

    /// Fail if the objects are not ready this long after the manifests last changed.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Leave objects that exist as they are.
    ///
    /// This needs the permission to `create` objects of any name, which
    /// [`Permissions`](crate::Permissions) grants only for manifests that have the create-only
    /// annotation.
    pub fn create_only(mut self) -> Self {
        self.create_only = true;
        self
    }

    /// Overrides how the task waits for these objects.
    pub fn awaiting(mut self, objects: &'m HashMap<ObjectId, Awaiting>) -> Self {
        self.awaiting = Some(objects);
        self
    }

    fn awaiting_of(&self, manifest: &Manifest) -> &Awaiting {
        let configured = self.awaiting.and_then(|objects| objects.get(manifest.id()));
        configured.unwrap_or(&Awaiting::AsUsual)
    }
}

/// Dependencies go first, so that no pod starts before its configuration and permissions exist.
pub(crate) fn wave(manifest: &Manifest) -> u8 {
    match manifest.id().kind() {
        _ if is_deletion(manifest) => 3,
        "Namespace" | "CustomResourceDefinition" => 0,
        "RoleBinding" | "ClusterRoleBinding" => 2,
        // Without its policy, the server cannot tell which parameters the writer must be able to read.
        "ValidatingAdmissionPolicyBinding" | "MutatingAdmissionPolicyBinding" => 2,
        "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet" | "Job" | "CronJob" | "Pod" => 3,
        // A webhook that is registered before its pods exist could refuse them.
        "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration" | "APIService" => 4,
        _ => 1,
    }
}

pub(crate) fn is_deletion(manifest: &Manifest) -> bool {
    manifest.annotation(DELETE) == Some("true")
}

impl Context {
    /// Apply a batch, as concurrently as its kinds allow, and return the task's outcome.
    ///
    /// A workload is awaited if we changed its pods, or once in each change of version. Otherwise it may be short of
    /// pods, but not without any.
    pub async fn roll_out(&self, batch: &Batch<'_>) -> Outcome {
        let mut verdicts = Vec::new();
        for number in 0..=4 {
            let members = batch
                .manifests
                .iter()
                .filter(|manifest| wave(manifest) == number);
            let results = join_all(
                members.map(async |manifest| (manifest, self.converge(manifest, batch).await)),
            );
            let mut blocked = false;
            for (manifest, result) in results.await {
                blocked |= result
                    .as_ref()
                    .map_or(true, |result| result.blocks_later_waves);
                verdicts.push((manifest, result.map(|result| result.verdict)));
            }
            if blocked {
                break;
            }
        }
        summarise(&verdicts, batch)
    }

    async fn converge(
        &self,
        manifest: &Manifest,
        batch: &Batch<'_>,
    ) -> Result<ObjectResult, ApiError> {
        if is_deletion(manifest) {
            let verdict = match self.applier().delete(manifest).await? {
                Deletion::InProgress => {
                    Verdict::Waiting(being_deleted(&self.applier().finalizers(manifest)))
                }
                Deletion::Suspended => Verdict::Suspended,
                _ => Verdict::Done,
            };
            return Ok(ObjectResult {
                verdict,
                blocks_later_waves: false,
            });
        }
        let (key, awaiting) = (manifest.id().to_string(), batch.awaiting_of(manifest));
        let before = self.note(&key).and_then(ObjectNote::read);
        let finished = ObjectNote::Finished(format!("{:016x}", manifest.digest()));
        let has_finished = before.as_ref() == Some(&finished) && self.is_stored(&key);
        let options = Options::new()
            .create_only(batch.create_only)
            .hold_ttl(true)
            .job_has_finished(has_finished)
            .inspect_pods(self.is_short_of_pods(&key))
            .rule(awaiting.rule().cloned());
        let applied = self.applier().apply(manifest, &options).await?;
        self.relate(&self.applier().locate(manifest).await?);
        let (verdict, mut note) = judge(&applied, awaiting, before, self.changing_version);
        if has_finished
            || applied.live().is_some_and(|job| job.has_completed()) && has_ttl(manifest)
        {
            note = Some(finished);
        }
        if note == Some(ObjectNote::RollingOut) {
            self.set_rolling_out();
        }
        self.set_note(&key, note.map(ObjectNote::write));
        self.set_suspended(&key, applied.suspension().is_some());
        let crashing =
            (applied.pod_trouble()).filter(|pods| pods.severity() == Severity::CrashLoop);
        self.set_short_of_pods(
            &key,
            match &verdict {
                Verdict::ShortOfPods(text) => Some(text),
                _ => crashing.map(|pods| pods.text()),
            },
        );
        // Later waves may need a CRD or a workload, so those block them. A custom resource does
        // not, since it may itself need a later wave.
        let is_needed = applied.is_terminating()
            || applied.contention().is_none()
                && applied
                    .live()
                    .is_some_and(|live| live.kind() != Kind::Other);
        Ok(ObjectResult {
            blocks_later_waves: verdict == Verdict::Suspended
                || is_needed && matches!(verdict, Verdict::Waiting(_) | Verdict::Failed(_)),
            verdict,
        })
    }
}

struct ObjectResult {
    verdict: Verdict,
    blocks_later_waves: bool,
}

type ObjectVerdict<'m> = (&'m Manifest, Result<Verdict, ApiError>);

/// The most severe kind of problem decides the outcome, and the message names every object that has
/// it.
fn summarise(verdicts: &[ObjectVerdict<'_>], batch: &Batch<'_>) -> Outcome {
    let texts = |pick: fn(&Result<Verdict, ApiError>) -> Option<&str>| {
        let describe = |(manifest, verdict): &ObjectVerdict<'_>| {
            let doing = if verdict.is_ok() {
                ""
            } else if is_deletion(manifest) {
                "cannot delete "
            } else {
                "cannot apply "
            };
            Some(format!("{doing}{}: {}", manifest.id(), pick(verdict)?))
        };
        join(verdicts.iter().filter_map(describe).collect())
    };
    if let Some(text) = texts(|verdict| match verdict {
        Err(error) if !error.is_transient() => Some(error.message()),
        Ok(Verdict::Failed(text)) => Some(text),
        _ => None,
    }) {
        return Failure::new(text).into();
    }
    if let Some(text) = texts(|verdict| verdict.as_ref().err().map(ApiError::message)) {
        return Wait::transient(text).into();
    }
    // A suspension is deliberate, so it has no time-out.
    if let Some(text) = texts(|verdict| {
        matches!(verdict, Ok(Verdict::Suspended)).then_some("it is suspended, and must change")
    }) {
        return Wait::new(text).with_progress("suspended").into();
    }
    if let Some(text) = texts(|verdict| {
        if let Ok(Verdict::Waiting(text)) = verdict {
            Some(text)
        } else {
            None
        }
    }) {
        let awaited = verdicts
            .iter()
            .find(|(_, verdict)| matches!(verdict, Ok(Verdict::Waiting(_))));
        let step = awaited.map_or("", |(manifest, _)| step(manifest.id().kind()));
        let content = batch
            .manifests
            .iter()
            .fold(0_u64, |sum, manifest| sum.wrapping_add(manifest.digest()));
        return Wait::new(text)
            .with_limit(batch.timeout)
            .with_step(step)
            .with_progress(format!("{content:016x}"))
            .into();
    }
    match texts(|verdict| match verdict {
        Ok(Verdict::Down(text)) => Some(text),
        _ => None,
    }) {
        Some(text) => Wait::new(text).with_limit(GRACE).into(),
        None => Outcome::Done,
    }
}

fn step(kind: &str) -> &'static str {
    match kind {
        "Deployment" => "waitForDeploymentRollout",
        "DaemonSet" => "waitForDaemonsetRollout",
        "StatefulSet" => "waitForStatefulSetRollout",
        "Job" => "waitForJobCompletion",
        "CustomResourceDefinition" => "waitForCustomResourceDefinition",
        _ => "waitForResource",
    }
}
