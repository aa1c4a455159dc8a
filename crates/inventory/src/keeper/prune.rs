//! Deletes the objects that were removed from the manifests, and reports those that stay.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Change, Query, Trigger, Watch};
use serde::Deserialize;
use serde_json::Value;

use super::{Keeper, timer::RetryTimer};
use crate::{Fate, Leftover, Owner, Pruning, Uninstall, fate::Purpose, format::Entry, removal};

/// The longest that unfinished pruning delays the report of a version.
const MAX_VERSION_DELAY: Duration = Duration::from_secs(30);
/// The most leftover objects that are watched for their deletion.
const MAX_WATCHES: usize = 20;

pub(super) struct Progress {
    timer: RetryTimer,
    /// The setting under which the last round ran; `None` before the first.
    done_for: Option<Pruning>,
    /// When a round first left work for a later one.
    unfinished_since: Option<Instant>,
    remarks: Vec<String>,
    watches: HashMap<ObjectId, Watch<WatchedFields>>,
}

impl Progress {
    pub(super) fn new(trigger: &Trigger) -> Self {
        Self {
            timer: RetryTimer::new(trigger),
            done_for: None,
            unfinished_since: None,
            remarks: Vec::new(),
            watches: HashMap::new(),
        }
    }

    pub(super) fn restart(&mut self) {
        (self.done_for, self.unfinished_since) = (None, None);
        self.timer.reset();
    }
}

/// The fields of an object that decide whether it is pruned.
#[derive(PartialEq, Deserialize)]
struct WatchedFields {
    metadata: WatchedMetadata,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct WatchedMetadata {
    labels: Value,
    annotations: Value,
    finalizers: Value,
}

/// How one round ended.
#[derive(Default)]
struct Round {
    remarks: Vec<String>,
    /// Whether it must be repeated though no event comes.
    is_unfinished: bool,
    remaining: Vec<Leftover>,
    /// The objects left behind by the components that it uninstalled.
    left_by_components: Vec<Entry>,
}

impl Round {
    fn report(&mut self, leftovers: &[Leftover]) {
        let unresolved = leftovers.iter().filter(|l| !l.fate.is_final());
        for leftover in unresolved {
            let why = leftover.fate.reason();
            let why = why.unwrap_or_else(|| "it is waiting for earlier deletions".to_owned());
            (self.remarks).push(format!("{} is left behind: {why}", leftover.id()));
            self.is_unfinished |= matches!(leftover.fate, Fate::Delete | Fate::Unknown(_));
            self.remaining.push(leftover.clone());
        }
    }
}

impl Keeper {
    /// Call this in place of [`save`](Self::save) whenever all manifests are rolled out. It sends
    /// no request unless something has changed. While it returns false, the version should not be
    /// reported.
    pub async fn prune(&mut self, pruning: &Pruning) -> bool {
        let is_new = self.pruning.done_for.as_ref() != Some(pruning);
        if is_new {
            self.store().await;
        } else {
            self.save().await;
        }
        if self.pruning.timer.take_due() || is_new {
            // If this is cancelled, the next call starts over.
            self.pruning.done_for = None;
            let round = self.round(pruning).await;
            self.finish_round(round, pruning);
            self.pruning.done_for = Some(pruning.clone());
        }
        (self.pruning.unfinished_since).is_none_or(|since| since.elapsed() >= MAX_VERSION_DELAY)
    }

    /// A line for each object that should have been pruned and is still there.
    pub fn remarks(&self) -> &[String] {
        &self.pruning.remarks
    }

    async fn round(&mut self, pruning: &Pruning) -> Round {
        let mut round = Round::default();
        let has_work = self.inventory.departed(&self.contents).next().is_some();
        let withheld = |why: &dyn std::fmt::Display| format!("nothing is pruned: {why}");
        match pruning {
            Pruning::Off => return round,
            _ if self.is_read && !has_work => return round,
            _ if self.contents.applied.is_empty() => {
                round.remarks.push(withheld(&"there is no manifest"));
            }
            Pruning::Withheld(why) => round.remarks.push(withheld(why)),
            Pruning::After(moment) if Instant::now() < *moment => round.is_unfinished = true,
            Pruning::On | Pruning::After(_) => {
                self.is_stored &= self.has_written;
                self.store().await;
                match &self.store_error {
                    None => self.remove_departed(&mut round).await,
                    Some(error) => {
                        round.remarks.push(withheld(error));
                        round.is_unfinished = error.is_transient();
                    }
                }
            }
        }
        round
    }

    async fn remove_departed(&mut self, round: &mut Round) {
        let (client, inventory) = (&self.client, &self.inventory);
        let mut all = (inventory.survey_for(client, &self.contents, Purpose::Prune)).await;
        removal::sort(&mut all);
        let mut unfinished = HashSet::new();
        for leftover in &mut all {
            if let (Fate::Delete, Some(found)) = (&leftover.fate, &leftover.found)
                && let Err(error) = self.applier.check_removal(&found.target).await
            {
                leftover.fail(&error);
            }
            let Some(name) = self.component_of(leftover) else {
                continue;
            };
            let result = self.uninstall(name, leftover.id().namespace(), round).await;
            let is_done = result.unwrap_or_else(|error| {
                (round.remarks).push(format!("cannot uninstall the component {name}: {error}"));
                round.is_unfinished |= error.is_transient();
                false
            });
            unfinished.extend((!is_done).then(|| leftover.listed.clone()));
        }
        inventory.remove(client, &mut all).await;
        round.report(&all);

        let done = all.iter().filter(|leftover| leftover.fate.is_final());
        let done = done.map(|leftover| &leftover.listed);
        let done: HashSet<_> = done.filter(|id| !unfinished.contains(id)).collect();
        if !done.is_empty() || !round.left_by_components.is_empty() {
            let entries = &mut self.inventory.entries;
            entries.retain(|entry| !done.contains(&entry.id));
            (round.left_by_components).retain(|new| entries.iter().all(|entry| entry.id != new.id));
            entries.splice(..0, round.left_by_components.drain(..));
            self.is_stored = false;
            self.store().await;
        }
    }

    /// The component that a release has dropped, if this may be its operator's Deployment.
    fn component_of<'l>(&self, leftover: &'l Leftover) -> Option<&'l str> {
        // One that is there and not ours belongs to a component that somebody has installed since.
        let is_being_removed = matches!(
            (&leftover.fate, &leftover.found),
            (Fate::Delete | Fate::Deleting(_), _) | (Fate::Gone, None)
        );
        let name = self.contents.dropped_component(leftover.id());
        name.filter(|_| is_being_removed && self.inventory.owner == Owner::Release)
    }

    /// Returns whether the component is gone, apart from the objects that are left on purpose.
    async fn uninstall(
        &self,
        name: &str,
        namespace: &str,
        round: &mut Round,
    ) -> Result<bool, ApiError> {
        let found = Uninstall::find(&self.client, name, Some(namespace), false).await?;
        let Some(mut uninstall) = found else {
            return Ok(true);
        };
        uninstall.stop_operator().await?;
        let mut remaining = uninstall.advance().await;
        let is_done = !remaining.iter().any(|left| uninstall.waits_for(left));
        if is_done {
            uninstall.finish(&mut remaining).await?;
            round
                .left_by_components
                .extend(uninstall.entries_left_behind(&remaining));
        }
        round.report(&remaining);
        Ok(is_done)
    }

    fn finish_round(&mut self, round: Round, pruning: &Pruning) {
        let progress = &mut self.pruning;
        for remark in round
            .remarks
            .iter()
            .filter(|r| !progress.remarks.contains(r))
        {
            tracing::info!("{remark}");
        }
        progress.remarks = round.remarks;
        let since = progress.unfinished_since.take();
        match pruning {
            _ if !round.is_unfinished => progress.timer.reset(),
            Pruning::After(moment) if Instant::now() < *moment => {
                (progress.timer).set(moment.saturating_duration_since(Instant::now()));
            }
            _ => progress.timer.back_off(),
        }
        progress.unfinished_since =
            (round.is_unfinished).then(|| since.unwrap_or_else(Instant::now));

        let mut before = std::mem::take(&mut progress.watches);
        let present = (round.remaining.iter()).filter_map(|l| Some((l.id(), l.found.as_ref()?)));
        for (id, found) in present.take(MAX_WATCHES) {
            let start = || {
                let (target, notify) = (&found.target, progress.timer.notifier());
                let query = Query::new(target.resource().clone()).metadata_only();
                let query = query.namespace(target.key().namespace());
                // The initial list also notifies, since the object may have changed before it.
                let observer = move |change: Change<'_, WatchedFields>| match change {
                    Change::Object { before, after, .. } if before == after => {}
                    _ => notify(),
                };
                Watch::observe(&self.client, query.name(target.key().name()), observer)
            };
            let watch = before.remove(id).unwrap_or_else(start);
            progress.watches.insert(id.clone(), watch);
        }
    }
}
