//! The start of each long wait, kept in an annotation so that a restart resets no deadline.
//!
//! Each entry is a [`Standing`], as in the status of a component's ClusterOperator.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::ClusterVersion;
use plimsoll_manifest::ObjectId;
use plimsoll_tasks::Standing;
use serde::{Deserialize, Serialize};

use crate::Issue;

/// The annotation on the ClusterVersion.
pub const ANNOTATION: &str = "plimsoll.dev/waits";

/// A shorter wait is not stored, so most waits cost no write.
const MIN_STORED_WAIT: SignedDuration = SignedDuration::from_secs(5);
/// An object's annotations may hold 256 KiB in all.
const MAX_WAITS: usize = 200;

/// The waits of one release, and the Jobs of it that have run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waits {
    image: String,
    waits: BTreeMap<String, Standing>,
    /// Jobs that their TTL may remove, which must not then be run again.
    #[serde(
        default,
        rename = "finishedJobs",
        skip_serializing_if = "BTreeSet::is_empty"
    )]
    finished_jobs: BTreeSet<String>,
}

impl Waits {
    /// The waits recorded for the release `image`. An annotation that cannot be read holds none.
    pub fn read(cluster_version: &ClusterVersion, image: &str) -> Self {
        let text = cluster_version.annotation(ANNOTATION);
        let stored = text.and_then(|text| serde_json::from_str::<Self>(text).ok());
        stored.filter(|s| s.image == image).unwrap_or_else(|| Self {
            image: image.into(),
            ..Self::default()
        })
    }

    /// The issues that have a deadline and have lasted for a few seconds; of very many, the oldest.
    pub fn of(image: &str, issues: &[Issue], now: Timestamp) -> Self {
        let mut lasting = Vec::from_iter(issues.iter().filter_map(|issue| {
            let (_, id) = issue.source.as_ref()?;
            (stored_from(issue)? <= now).then_some((issue.since, id, issue.waiting_for()))
        }));
        lasting.sort();
        let mut waits = BTreeMap::new();
        for (since, id, message) in lasting.into_iter().take(MAX_WAITS) {
            let wait = Standing::new(message, plimsoll_api::whole_seconds(since));
            waits.entry(id.to_string()).or_insert(wait);
        }
        let image = image.into();
        Self {
            image,
            waits,
            ..Self::default()
        }
    }

    /// The next moment at which [`of`](Self::of) gives another answer for the same issues.
    pub fn next_change(issues: &[Issue], now: Timestamp) -> Option<Timestamp> {
        (issues.iter().filter_map(stored_from).filter(|at| *at > now)).min()
    }

    /// Each wait, with its object as [`ObjectId`] prints it.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Standing)> {
        self.waits.iter().map(|(id, wait)| (id.as_str(), wait))
    }

    /// Removes the wait for `id`, and returns its start.
    pub fn take(&mut self, id: &ObjectId) -> Option<Timestamp> {
        if self.waits.is_empty() {
            return None;
        }
        Some(self.waits.remove(&id.to_string())?.since())
    }

    /// Adds the waits of `other` for objects that this has none for.
    pub fn extend(&mut self, other: &Self) {
        self.finished_jobs
            .extend(other.finished_jobs.iter().cloned());
        for (id, wait) in &other.waits {
            (self.waits.entry(id.clone())).or_insert_with(|| wait.clone());
        }
    }

    pub(crate) fn has_wait(&self, id: &ObjectId) -> bool {
        !self.waits.is_empty() && self.waits.contains_key(&id.to_string())
    }

    pub(crate) fn clear_waits(&mut self) {
        self.waits.clear();
    }

    pub(crate) fn note_finished(&mut self, job: &ObjectId) {
        self.finished_jobs.insert(job.to_string());
    }

    pub(crate) fn has_finished(&self, job: &ObjectId) -> bool {
        !self.finished_jobs.is_empty() && self.finished_jobs.contains(&job.to_string())
    }

    /// The annotation's value, which is absent when there is nothing to keep.
    pub fn annotation(&self) -> Option<String> {
        let text = serde_json::to_string(self).ok();
        text.filter(|_| !self.waits.is_empty() || !self.finished_jobs.is_empty())
    }
}

fn stored_from(issue: &Issue) -> Option<Timestamp> {
    issue.deadline()?;
    issue.since.checked_add(MIN_STORED_WAIT).ok()
}
