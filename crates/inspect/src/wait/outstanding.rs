//! What keeps a cluster from being settled.

use std::fmt;

use serde::Serialize;

use crate::{
    source::{Kind, Snapshot},
    status::{Level, PoolState, Report, Stage},
    term::gist,
};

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

impl fmt::Display for Outstanding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.name.is_empty() { "" } else { " " };
        write!(f, "{}{gap}{}: {}", self.kind, self.name, self.message)
    }
}

/// What has not settled; nothing if the cluster has. What cannot be read has not.
///
/// `version` is the release that it must be at, and `pools` asks for every node to have it too.
pub fn outstanding(snapshot: &Snapshot, version: Option<&str>, pools: bool) -> Vec<Outstanding> {
    let report = Report::new(snapshot);
    let mut found = Vec::new();
    let mut add = |kind, name: &str, message: String| {
        found.push(Outstanding {
            kind,
            name: name.into(),
            message,
        })
    };

    for missing in &report.missing {
        let matters = match missing.kind {
            Kind::ClusterVersion => missing.is_unread(),
            Kind::ClusterOperator => missing.is_unread() || report.release.is_none(),
            Kind::MachineConfigPool => pools,
            // Without these, pools' own counts are used.
            _ => false,
        };
        if matters {
            add(missing.kind, "", missing.message.clone());
        }
    }

    if let Some(release) = &report.release {
        let mut add = |message| add(Kind::ClusterVersion, "version", message);
        if let Some(version) = version.filter(|version| *version != release.version) {
            add(format!("its release is {}, not {version}", release.version));
        }
        if let Some(requested) = &release.requested {
            add(format!("{requested} is requested, and not accepted"));
        }
        let progressing = (snapshot.cluster_version.iter()).any(|cluster| {
            cluster
                .status
                .condition("Progressing")
                .is_some_and(|c| c.is_true())
        });
        if !release.applied || progressing {
            add(explained(
                &format!("{} is being applied", release.version),
                &release.message,
            ));
        }
        for problem in report
            .problems
            .iter()
            .filter(|p| p.kind == Kind::ClusterVersion && p.level == Level::Error)
        {
            add(explained(&problem.summary, &problem.message));
        }
    }

    for operator in &report.operators.items {
        // With no release to say which operators are its own, the version is asked of them all.
        let behind = match &report.release {
            Some(_) => {
                operator.stage.is_some_and(|stage| stage != Stage::Updated)
                    && is_marked(snapshot, &operator.name)
            }
            None => version.is_some() && operator.version.as_deref() != version,
        };
        if behind || !operator.available || operator.progressing || operator.degraded {
            let problem = report.problems.iter().find(|p| {
                p.kind == Kind::ClusterOperator && p.name == operator.name && p.level != Level::Info
            });
            add(
                Kind::ClusterOperator,
                &operator.name,
                explained(&operator.summary(), problem.map_or("", |p| &p.message)),
            );
        }
    }

    for pool in report.pools.iter().filter(|_| pools) {
        if !matches!(pool.state, PoolState::Updated | PoolState::Empty) {
            let message = format!(
                "{}, {} of {} nodes updated",
                pool.state.word(),
                pool.updated,
                pool.total
            );
            add(Kind::MachineConfigPool, &pool.name, message);
        }
    }
    found
}

fn is_marked(snapshot: &Snapshot, name: &str) -> bool {
    snapshot
        .operators
        .get(name)
        .is_some_and(crate::status::is_of_release)
}

fn explained(state: &str, message: &str) -> String {
    match gist(message).as_str() {
        "" => state.to_owned(),
        gist => format!("{state} ({gist})"),
    }
}
