//! Applying a task's manifests, and judging them.

use std::{borrow::Cow, collections::HashMap, time::Duration};

use futures::future::join_all;
use plimsoll_apply::{DELETE, Deletion, Options, has_ttl};
use plimsoll_health::{Awaiting, Kind, Severity, being_deleted};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_runtime::ApiError;
use plimsoll_tasks::{Failure, GRACE, Outcome, Wait};

use crate::{
    Context,
    verdict::{Mark, Verdict, judge},
};

/// How long a task may wait, unless it says otherwise.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// A message names this many objects, and counts the rest.
const NAMED: usize = 10;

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
    /// This needs the right to `create` under any name, which [`Permissions`](crate::Permissions) grants only for
    /// manifests that have the create-only annotation.
    pub fn create_only(mut self) -> Self {
        self.create_only = true;
        self
    }

    /// Await these objects as it says, and not as their kinds would have it.
    pub fn awaiting(mut self, objects: &'m HashMap<ObjectId, Awaiting>) -> Self {
        self.awaiting = Some(objects);
        self
    }

    fn awaiting_of(&self, manifest: &Manifest) -> &Awaiting {
        let said = self.awaiting.and_then(|objects| objects.get(manifest.id()));
        said.unwrap_or(&Awaiting::AsUsual)
    }
}

/// What others need goes first: so no pod starts before its configuration and rights are there.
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
    /// Apply a batch, as concurrently as its kinds allow, and say how the task stands.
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
                    .map_or(true, |found| found.blocks_later_waves);
                verdicts.push((manifest, result.map(|found| found.verdict)));
            }
            if blocked {
                break;
            }
        }
        summarise(&verdicts, batch)
    }

    async fn converge(&self, manifest: &Manifest, batch: &Batch<'_>) -> Result<Found, ApiError> {
        if is_deletion(manifest) {
            let verdict = match self.applier().delete(manifest).await? {
                Deletion::InProgress => {
                    Verdict::Awaited(being_deleted(&self.applier().finalizers(manifest)))
                }
                Deletion::Suspended => Verdict::Suspended,
                _ => Verdict::Fine,
            };
            return Ok(Found {
                verdict,
                blocks_later_waves: false,
            });
        }
        let (key, awaiting) = (manifest.id().to_string(), batch.awaiting_of(manifest));
        let before = self.note(&key).and_then(Mark::read);
        let finished = Mark::Finished(format!("{:016x}", manifest.digest()));
        let has_finished = before.as_ref() == Some(&finished) && self.is_stored(&key);
        let options = Options::new()
            .create_only(batch.create_only)
            .hold_ttl(true)
            .job_has_finished(has_finished)
            .inspect_pods(self.is_short_of_pods(&key))
            .rule(awaiting.rule().cloned());
        let applied = self.applier().apply(manifest, &options).await?;
        self.relate(&self.applier().locate(manifest).await?);
        let (verdict, mut mark) = judge(&applied, awaiting, before, self.changing_version);
        if has_finished
            || applied.live().is_some_and(|job| job.has_completed()) && has_ttl(manifest)
        {
            mark = Some(finished);
        }
        if mark == Some(Mark::RollingOut) {
            self.set_rolling_out();
        }
        self.set_note(&key, mark.map(Mark::write));
        self.set_suspended(&key, applied.suspension().is_some());
        let crashing =
            (applied.pod_trouble()).filter(|pods| pods.severity() == Severity::CrashLoop);
        self.set_short_of_pods(
            &key,
            match &verdict {
                Verdict::Short(text) => Some(text),
                _ => crashing.map(|pods| pods.text()),
            },
        );
        // What follows may need a CRD or a workload. A custom resource, though, may itself need what follows.
        let is_needed = applied.is_terminating()
            || applied.contention().is_none()
                && applied
                    .live()
                    .is_some_and(|live| live.kind() != Kind::Other);
        Ok(Found {
            blocks_later_waves: verdict == Verdict::Suspended
                || is_needed && matches!(verdict, Verdict::Awaited(_) | Verdict::Failed(_)),
            verdict,
        })
    }
}

struct Found {
    verdict: Verdict,
    blocks_later_waves: bool,
}

type Judged<'m> = (&'m Manifest, Result<Verdict, ApiError>);

/// The gravest kind of trouble decides, and every object that has it is named.
fn summarise(verdicts: &[Judged<'_>], batch: &Batch<'_>) -> Outcome {
    let texts = |pick: fn(&Result<Verdict, ApiError>) -> Option<&str>| {
        let describe = |(manifest, verdict): &Judged<'_>| {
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
    // An administrator's wish has no time-out.
    if let Some(text) = texts(|verdict| {
        matches!(verdict, Ok(Verdict::Suspended)).then_some("it is suspended, and must change")
    }) {
        return Wait::new(text).with_progress("suspended").into();
    }
    if let Some(text) = texts(|verdict| {
        if let Ok(Verdict::Awaited(text)) = verdict {
            Some(text)
        } else {
            None
        }
    }) {
        let awaited = verdicts
            .iter()
            .find(|(_, verdict)| matches!(verdict, Ok(Verdict::Awaited(_))));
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

/// Sorted, so that the same problems in another order give the same message.
pub(crate) fn join(mut texts: Vec<String>) -> Option<String> {
    texts.sort();
    if texts.len() > NAMED {
        let more = texts.split_off(NAMED).len();
        texts.push(format!("and {more} more"));
    }
    (!texts.is_empty()).then(|| texts.join("; "))
}
