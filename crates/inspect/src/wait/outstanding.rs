//! What keeps a cluster from being settled.

use std::fmt;

use plimsoll_source::{Cause, Kind, Missing, Snapshot, has_release_metadata};
use plimsoll_term::excerpt;
use serde::Serialize;

use crate::status::{KINDS, Level, PoolState, Report, Stage, is_left_behind};

/// One thing that has not settled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outstanding {
    /// Its kind.
    pub kind: Kind,
    /// Its name; empty where the whole kind is meant.
    pub name: String,
    /// What about it has not settled.
    pub message: String,
}

impl Outstanding {
    pub(super) fn new(kind: Kind, name: &str, message: String) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            message,
        }
    }
}

impl fmt::Display for Outstanding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.name.is_empty() { "" } else { " " };
        write!(f, "{}{gap}{}: {}", self.kind, self.name, self.message)
    }
}

/// What a wait is for. The default is the whole cluster, at whatever release it is moving to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Goal {
    /// The operators that alone must settle; empty for all of them and the release.
    pub names: Vec<String>,
    /// The version that the named operators must report; with no names, the release.
    pub version: Option<String>,
    /// Whether every node must be updated too.
    pub pools: bool,
}

/// What has not settled; nothing if the cluster has. What cannot be read has not.
///
/// `version` is the release that it must be at, and `pools` asks for every node to have it too.
pub fn outstanding(snapshot: &Snapshot, version: Option<&str>, pools: bool) -> Vec<Outstanding> {
    let goal = Goal {
        names: Vec::new(),
        version: version.map(str::to_owned),
        pools,
    };
    goal.outstanding(snapshot)
}

impl Goal {
    /// What has not settled; nothing if the goal is reached. What cannot be read has not.
    pub fn outstanding(&self, snapshot: &Snapshot) -> Vec<Outstanding> {
        let report = Report::new(snapshot);
        let mut found = self.unread(snapshot);
        if self.names.is_empty() {
            let messages = self.of_release(snapshot, &report).into_iter();
            found
                .extend(messages.map(|why| Outstanding::new(Kind::ClusterVersion, "version", why)));
        }
        found.extend(self.of_operators(snapshot, &report));
        for pool in report.pools.iter().filter(|_| self.pools) {
            if !matches!(pool.state, PoolState::Updated | PoolState::Empty) {
                let message = format!(
                    "{}, {} of {} nodes updated",
                    pool.state.word(),
                    pool.updated,
                    pool.total
                );
                found.push(Outstanding::new(
                    Kind::MachineConfigPool,
                    &pool.name,
                    message,
                ));
            }
        }
        found
    }

    /// An operator that its release has left behind counts only if it is named.
    pub(super) fn covers(&self, snapshot: &Snapshot, name: &str) -> bool {
        match self.names.is_empty() {
            true => !snapshot.operators.get(name).is_some_and(is_left_behind),
            false => self.names.iter().any(|named| named == name),
        }
    }

    fn unread(&self, snapshot: &Snapshot) -> Vec<Outstanding> {
        let whole = self.names.is_empty();
        let matters = |missing: &&Missing| match (missing.kind, missing.cause) {
            (Kind::ClusterVersion, _) => whole && missing.is_unread(),
            // A release need not have operators, but files cannot show that it has none.
            (Kind::ClusterOperator, Cause::Absent) => match whole {
                true => snapshot.cluster_version.is_none(),
                false => snapshot.lacks_crd(Kind::ClusterOperator),
            },
            (Kind::ClusterOperator, Cause::NotSaved | Cause::Undecodable) => whole,
            (Kind::ClusterOperator, _) => true,
            (Kind::MachineConfigPool, _) => self.pools,
            // Without nodes and their configurations, pools' own counts are used.
            _ => false,
        };
        let leases = snapshot.missing_leases(&self.names);
        let leases = (leases.iter()).filter(|missing| missing.cause == Cause::Unreachable);
        let missing = snapshot.missing(KINDS);
        let mut found: Vec<_> = (missing.iter().filter(matters).chain(leases))
            .map(|missing| Outstanding::new(missing.kind, "", missing.message.clone()))
            .collect();
        if found.iter().all(|item| item.kind != Kind::ClusterOperator) {
            let absent = (self.names.iter()).filter(|name| !snapshot.operators.contains_key(*name));
            found.extend(absent.map(|name| {
                Outstanding::new(Kind::ClusterOperator, name, absence(snapshot, name))
            }));
        }
        found
    }

    fn of_release(&self, snapshot: &Snapshot, report: &Report) -> Vec<String> {
        let mut found = Vec::new();
        let Some((release, cluster)) = report
            .release
            .as_ref()
            .zip(snapshot.cluster_version.as_ref())
        else {
            return found;
        };
        if let Some(version) = self.version.as_ref().filter(|v| **v != release.version) {
            found.push(format!("its release is {}, not {version}", release.version));
        }
        if let Some(requested) = &release.requested {
            found.push(match release.waits_for_window {
                true => format!("{requested} is requested, and waits for the maintenance window"),
                false => format!("{requested} is requested, and not accepted"),
            });
        }
        let progressing = cluster.status.condition("Progressing");
        if !release.applied || progressing.is_some_and(|c| c.is_true()) {
            let state = format!("{} is being applied", release.target());
            found.push(explained(&state, &release.message));
        }
        let errors = (report.problems.iter())
            .filter(|p| p.kind == Kind::ClusterVersion && p.level == Level::Error);
        found.extend(errors.map(|problem| explained(&problem.summary, &problem.message)));
        found
    }

    fn of_operators(&self, snapshot: &Snapshot, report: &Report) -> Vec<Outstanding> {
        // With no release to say which operators are its own, the version is asked of them all.
        let version =
            (self.version.as_ref()).filter(|_| !self.names.is_empty() || report.release.is_none());
        let mut found = Vec::new();
        for operator in (report.operators.items.iter()).filter(|o| self.covers(snapshot, &o.name)) {
            let behind = match version {
                Some(version) => operator.version.as_ref() != Some(version),
                None => {
                    // An add-on may have one of the release's versions by chance. It then does not
                    // prolong the wait, since the release is outstanding too.
                    let is_updating = self.names.is_empty()
                        && report.release.as_ref().is_some_and(|r| !r.applied);
                    let object = snapshot.operators.get(&operator.name);
                    operator.stage.is_some_and(|stage| stage != Stage::Updated)
                        && (is_updating || object.is_some_and(has_release_metadata))
                }
            };
            let at_rest = operator.available && !operator.progressing && !operator.degraded;
            if at_rest && !behind && !operator.is_unreported() {
                continue;
            }
            let mut state = operator.summary();
            if let Some(version) = version.filter(|_| behind && !self.names.is_empty()) {
                state = format!("{state}, not yet at {version}");
            }
            let problem = report.problems.iter().find(|p| {
                p.kind == Kind::ClusterOperator && p.name == operator.name && p.level != Level::Info
            });
            let message = explained(&state, problem.map_or("", |p| &p.message));
            found.push(Outstanding::new(
                Kind::ClusterOperator,
                &operator.name,
                message,
            ));
        }
        found
    }
}

/// Why a named operator is not in the snapshot. It may be about to appear, or misspelt.
fn absence(snapshot: &Snapshot, name: &str) -> String {
    let mut undecodable = snapshot.undecodable(Kind::ClusterOperator);
    if let Some((_, cause)) = undecodable.find(|(other, _)| *other == name) {
        return format!("it does not decode: {cause}");
    }
    let state = match snapshot.saved {
        true => "it was not saved",
        false => "it does not exist yet",
    };
    let others: Vec<_> = snapshot.operators.keys().map(String::as_str).collect();
    match similar::get_close_matches(name, &others, 1, 0.6).first() {
        Some(close) => format!("{state} (did you mean {close}?)"),
        None => state.to_owned(),
    }
}

pub(super) fn explained(state: &str, message: &str) -> String {
    match excerpt(message).as_str() {
        "" => state.to_owned(),
        excerpt => format!("{state} ({excerpt})"),
    }
}
