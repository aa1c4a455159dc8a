//! Deleting what has left the manifests, and naming what stays.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Change, Query, Trigger, Watch};
use serde::Deserialize;
use serde_json::Value;

use super::{Keeper, alarm::Alarm};
use crate::{Fate, Leftover, Owner, Pruning, Uninstall, fate::Purpose, format::Entry, removal};

/// For so long a version is not reported while its pruning may yet succeed.
const LONGEST_HOLD: Duration = Duration::from_secs(30);
/// So many of the objects that stay are watched, to see them go. Each watch is a connection.
const WATCHED: usize = 20;

pub(super) struct Progress {
    alarm: Alarm,
    /// The setting under which the last round ran; `None` before the first.
    done_for: Option<Pruning>,
    /// Since when something has been left for a later round.
    unfinished_since: Option<Instant>,
    remarks: Vec<String>,
    watches: HashMap<ObjectId, Watch<Marks>>,
}

impl Progress {
    pub(super) fn new(trigger: &Trigger) -> Self {
        Self {
            alarm: Alarm::new(trigger),
            done_for: None,
            unfinished_since: None,
            remarks: Vec::new(),
            watches: HashMap::new(),
        }
    }

    pub(super) fn restart(&mut self) {
        (self.done_for, self.unfinished_since) = (None, None);
        self.alarm.reset();
    }
}

/// The part of an object that can change its fate.
#[derive(PartialEq, Deserialize)]
struct Marks {
    metadata: MarkedMetadata,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct MarkedMetadata {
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
    /// What the components that it uninstalled have left.
    bequests: Vec<Entry>,
}

impl Round {
    fn name(&mut self, leftovers: &[Leftover]) {
        let mine = leftovers.iter().filter(|l| !l.fate.is_final());
        for leftover in mine {
            let why = leftover.fate.reason();
            let why = why.unwrap_or_else(|| "it waits for the deletions before it".to_owned());
            (self.remarks).push(format!("{} is left behind: {why}", leftover.id()));
            self.is_unfinished |= matches!(leftover.fate, Fate::Delete | Fate::Unknown(_));
            self.remaining.push(leftover.clone());
        }
    }
}

impl Keeper {
    /// Call this in place of [`save`](Self::save) whenever all of the contents is rolled out. It sends nothing unless
    /// something has changed. While it gives false, the version should not be reported yet.
    pub async fn prune(&mut self, pruning: &Pruning) -> bool {
        let is_new = self.pruning.done_for.as_ref() != Some(pruning);
        if is_new {
            self.store().await;
        } else {
            self.save().await;
        }
        if self.pruning.alarm.take_due() || is_new {
            // If this is cancelled, the next call starts over.
            self.pruning.done_for = None;
            let round = self.round(pruning).await;
            self.conclude(round, pruning);
            self.pruning.done_for = Some(pruning.clone());
        }
        (self.pruning.unfinished_since).is_none_or(|since| since.elapsed() >= LONGEST_HOLD)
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
                match &self.trouble {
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
        round.name(&all);

        let done = all.iter().filter(|leftover| leftover.fate.is_final());
        let done = done.map(|leftover| &leftover.listed);
        let done: HashSet<_> = done.filter(|id| !unfinished.contains(id)).collect();
        if !done.is_empty() || !round.bequests.is_empty() {
            let entries = &mut self.inventory.entries;
            entries.retain(|entry| !done.contains(&entry.id));
            (round.bequests).retain(|new| entries.iter().all(|entry| entry.id != new.id));
            entries.splice(..0, round.bequests.drain(..));
            self.is_stored = false;
            self.store().await;
        }
    }

    /// The component that a release has dropped, if this may be its operator's Deployment.
    fn component_of<'l>(&self, leftover: &'l Leftover) -> Option<&'l str> {
        // One that is there and not ours belongs to a component that somebody has installed since.
        let goes = matches!(
            (&leftover.fate, &leftover.found),
            (Fate::Delete | Fate::Deleting(_), _) | (Fate::Gone, None)
        );
        let name = self.contents.dropped_component(leftover.id());
        name.filter(|_| goes && self.inventory.owner == Owner::Release)
    }

    /// Whether the component is gone, but for what is left on purpose.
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
            round.bequests.extend(uninstall.bequeath(&remaining));
        }
        round.name(&remaining);
        Ok(is_done)
    }

    fn conclude(&mut self, round: Round, pruning: &Pruning) {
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
            _ if !round.is_unfinished => progress.alarm.reset(),
            Pruning::After(moment) if Instant::now() < *moment => {
                (progress.alarm).set(moment.saturating_duration_since(Instant::now()));
            }
            _ => progress.alarm.back_off(),
        }
        progress.unfinished_since =
            (round.is_unfinished).then(|| since.unwrap_or_else(Instant::now));

        let mut before = std::mem::take(&mut progress.watches);
        let present = (round.remaining.iter()).filter_map(|l| Some((l.id(), l.found.as_ref()?)));
        for (id, found) in present.take(WATCHED) {
            let start = || {
                let (target, ring) = (&found.target, progress.alarm.bell());
                let query = Query::new(target.resource().clone()).metadata_only();
                let query = query.namespace(target.key().namespace());
                // The first list rings too, since the object may have changed before it.
                let observer = move |change: Change<'_, Marks>| match change {
                    Change::Object { before, after, .. } if before == after => {}
                    _ => ring(),
                };
                Watch::observe(&self.client, query.name(target.key().name()), observer)
            };
            let watch = before.remove(id).unwrap_or_else(start);
            progress.watches.insert(id.clone(), watch);
        }
    }
}
