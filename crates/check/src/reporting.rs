//! The rules about whether a running operator keeps each status up to date.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_source::{Lease, LeaseState, Snapshot};
use plimsoll_term::span;

/// The name under which the cluster-version operator's findings are listed, as its metrics are.
const RELEASE: &str = "version";

/// A successor that is already waiting takes a Lease well within this long.
pub(crate) const HANDOVER_SECONDS: i64 = 5;
/// A released Lease may also wait for its successor's pod to be pulled and started.
const RESTART_SECONDS: i64 = 120;

/// The Lease of each of these operators; with no `names`, of all of them and of the release.
pub(crate) fn leases(snapshot: &Snapshot, names: &[String]) -> Vec<(String, Lease)> {
    let operators = (snapshot.operators.iter())
        .filter(|(name, _)| names.is_empty() || names.contains(name))
        .filter_map(|(name, operator)| Some((name.clone(), snapshot.lease_of(operator)?)));
    let release = snapshot.release_lease().filter(|_| names.is_empty());
    operators
        .chain(release.map(|lease| (RELEASE.to_owned(), lease)))
        .collect()
}

/// The Leases that are vacant: since when, and as they were first seen so.
#[derive(Clone, Debug, Default)]
pub(crate) struct Vacancies(BTreeMap<String, (Timestamp, Lease)>);

impl Vacancies {
    /// Returns the name and a message for each Lease that is held again after too long a vacancy.
    pub(crate) fn advance(
        &mut self,
        leases: Vec<(String, Lease)>,
        now: Timestamp,
    ) -> Vec<(String, String)> {
        let (mut before, mut found) = (std::mem::take(&mut self.0), Vec::new());
        for (name, lease) in leases {
            match before.remove(&name) {
                vacancy if lease.is_vacant() => {
                    self.0.insert(name, vacancy.unwrap_or((now, lease)));
                }
                Some((since, first)) if lease.state == LeaseState::Held => {
                    let seconds = now.duration_since(since).as_secs();
                    let limit = match first.state {
                        LeaseState::Unheld => RESTART_SECONDS,
                        _ => HANDOVER_SECONDS,
                    };
                    if seconds > limit {
                        let (time, why) = (span(seconds), first.summary());
                        found.push((name, format!("nobody reported for {time} ({why})")));
                    }
                }
                _ => {}
            }
        }
        found
    }
}
