//! The release: where it comes from, how far it got and what it waits for.

use jiff::Timestamp;
use plimsoll_api::{ClusterVersion, UpdateHistory};
use plimsoll_source::Lease;
use plimsoll_updates::{Window, next_steps};
use serde::Serialize;

use super::estimate::Estimate;

const MULTI: &str = "Multi";
const MULTI_LABEL: &str = "(multi-architecture)";

/// The release that is being applied, or was last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Release {
    /// Its version, or its image if it has none.
    pub version: String,
    /// Its pull spec.
    pub image: String,
    /// The version before it; none for an install.
    pub from: Option<String>,
    /// The newest version that was applied in full.
    pub last_completed: Option<String>,
    /// Whether it is the multi-architecture image of the version before it.
    pub to_multi_architecture: bool,
    /// A release that is asked for and not accepted, or not yet.
    pub requested: Option<String>,
    /// Whether that request has passed every check, and waits for the maintenance window.
    pub waits_for_window: bool,
    /// Whether every manifest has been applied. Nodes may still lag.
    pub applied: bool,
    /// When it was accepted.
    pub started: Option<Timestamp>,
    /// When its last manifest was applied.
    pub completed: Option<Timestamp>,
    /// From its start to its completion, or to now.
    pub elapsed_seconds: Option<i64>,
    /// How many manifests are done, while the cluster says so.
    pub manifests: Option<Manifests>,
    /// How long it should take, while an update is under way and there are earlier ones to go by.
    pub estimate: Option<Estimate>,
    /// The message of the Progressing condition.
    pub message: String,
    /// The update channel.
    pub channel: String,
    /// The versions that the update service recommends.
    pub available_updates: Vec<String>,
    /// The updates that have known risks, recommended or not, newest first.
    pub conditional_updates: Vec<ConditionalUpdate>,
    /// The Lease of the cluster-version operator, if one was found.
    pub lease: Option<Lease>,
}

/// An update with known risks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ConditionalUpdate {
    /// The version that it leads to.
    pub version: String,
    /// Whether it is recommended for this cluster all the same.
    pub recommended: bool,
    /// The reason of its `Recommended` condition.
    pub reason: String,
}

/// Progress through a release's manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Manifests {
    /// Those applied.
    pub done: usize,
    /// All of them.
    pub total: usize,
}

impl Release {
    pub(crate) fn new(cluster: &ClusterVersion, now: Timestamp) -> Self {
        let status = &cluster.status;
        let label = |version: &str, image: &str| match version {
            "" => image.to_owned(),
            version => version.to_owned(),
        };
        let entry = |entry: &UpdateHistory| label(&entry.version, &entry.image);
        let current = status.history.first();
        let progressing = status.condition("Progressing");
        let applied = match current {
            Some(current) => current.is_completed(),
            None => progressing.is_some_and(|c| c.is_false()) && !status.desired.version.is_empty(),
        };
        let started =
            (current.map(|entry| entry.started_time)).filter(|time| *time != Timestamp::default());
        let completed = current
            .and_then(|entry| entry.completion_time)
            .filter(|_| applied);
        let message = progressing.map(|c| c.message.clone()).unwrap_or_default();
        let accepted = status.condition("ReleaseAccepted");
        // Before 4.18 the status has the architecture only in this message.
        let is_multi = status.desired.architecture == MULTI
            || accepted
                .is_some_and(|c| c.is_true() && c.message.ends_with(r#"architecture="Multi""#));
        let update = cluster.spec.desired_update.as_ref();
        let asks_for_multi = update.is_some_and(|update| update.architecture == MULTI);
        let keeps_version =
            matches!(&status.history[..], [to, from, ..] if to.version == from.version);
        let to_multi_architecture = keeps_version && (is_multi || asks_for_multi);
        let requested = update.and_then(|update| {
            let differs = |asked: &str, held: &str| !asked.is_empty() && asked != held;
            let name = label(&update.version, &update.image);
            if differs(&update.image, &status.desired.image)
                || differs(&update.version, &status.desired.version)
            {
                return Some(name);
            }
            let is_pending =
                asks_for_multi && accepted.is_some() && !is_multi && !to_multi_architecture;
            is_pending.then(|| format!("{name} {MULTI_LABEL}"))
        });
        let mut release = Self {
            version: Some(label(&status.desired.version, &status.desired.image))
                .filter(|version| !version.is_empty())
                .or_else(|| current.map(entry))
                .unwrap_or_else(|| "an unknown version".into()),
            image: status.desired.image.clone(),
            from: status.history.get(1).map(entry),
            last_completed: status.last_completed().map(entry),
            to_multi_architecture,
            waits_for_window: requested.is_some()
                && accepted.is_some_and(|c| c.reason == Window::WAITING_REASON),
            requested,
            conditional_updates: (next_steps(status).into_iter())
                .filter(|step| step.conditional)
                .map(|step| ConditionalUpdate {
                    version: label(&step.release.version, &step.release.image),
                    recommended: step.recommended == true.into(),
                    reason: step.reason,
                })
                .collect(),
            applied,
            started,
            completed,
            elapsed_seconds: started
                .map(|start| (completed.unwrap_or(now).as_second() - start.as_second()).max(0)),
            manifests: Manifests::parse(&message).filter(|_| !applied),
            estimate: None,
            lease: None,
            message,
            channel: cluster.spec.channel.clone(),
            available_updates: (status.available_updates.iter().flatten())
                .map(|update| label(&update.version, &update.image))
                .collect(),
        };
        if !release.applied && !release.is_install() && !release.is_changing_image() {
            let percent = release.manifests.map(Manifests::percent);
            release.estimate = (release.elapsed_seconds)
                .and_then(|elapsed| Estimate::new(status, elapsed, percent));
        }
        release
    }

    /// Whether no release has ever been applied in full.
    pub(crate) fn is_install(&self) -> bool {
        !self.applied && self.last_completed.is_none()
    }

    /// Whether the cluster is moving to another image of the version that it has. The versions that
    /// operators report then say nothing of their progress.
    pub(crate) fn is_changing_image(&self) -> bool {
        let is_same = |other: &Option<String>| other.as_ref() == Some(&self.version);
        !self.applied && is_same(&self.from) && is_same(&self.last_completed)
    }

    /// The version, and that it is multi-architecture if that is what the update changes.
    pub(crate) fn target(&self) -> String {
        match self.to_multi_architecture {
            true => format!("{} {MULTI_LABEL}", self.version),
            false => self.version.clone(),
        }
    }

    /// Whether the Progressing message names this operator as one that the release waits for.
    pub(crate) fn awaits_operator(&self, name: &str) -> bool {
        self.awaited().contains(&(None, name))
    }

    /// What the Progressing message says the release is waiting on: the name of an operator, or
    /// that of another object with its kind in lower case.
    pub(crate) fn awaited(&self) -> Vec<(Option<&str>, &str)> {
        let leads = [
            "waiting on ",
            "minutes on ",
            "for these operators: ",
            "the cluster operator ",
        ];
        // Further lines give causes.
        let first = self.message.lines().next().filter(|_| !self.applied);
        let clauses = first.unwrap_or_default().split("; ");
        let lists = clauses.filter_map(|text| leads.iter().find_map(|lead| text.split_once(lead)));
        let parts =
            lists.flat_map(|(_, list)| list.split(", ").flat_map(|part| part.split(" and ")));
        let awaited = parts.filter_map(|part| {
            let mut words = part.split_whitespace();
            match (words.next()?, words.next().unwrap_or_default()) {
                (_, "more") => None,
                (kind, name) if name.starts_with('"') => Some((Some(kind), name.trim_matches('"'))),
                (name, _) => Some((None, name)),
            }
        });
        awaited.collect()
    }
}

impl Manifests {
    /// Reads `… 106 of 863 done …`.
    fn parse(message: &str) -> Option<Self> {
        let words: Vec<_> = message.split_whitespace().collect();
        words.windows(4).find_map(|words| match words {
            [done, "of", total, "done"] => {
                let (done, total) = (done.parse::<u32>().ok()?, total.parse::<u32>().ok()?);
                (0 < total && done <= total).then_some(Self {
                    done: done as usize,
                    total: total as usize,
                })
            }
            _ => None,
        })
    }

    /// The share that is done, rounded down.
    pub fn percent(self) -> usize {
        self.done.saturating_mul(100) / self.total.max(1)
    }
}
