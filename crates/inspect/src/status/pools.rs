//! Pools: how many of their nodes have the release.

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_api::{Condition, MachineConfigPool};
use plimsoll_source::Snapshot;
use serde::Serialize;

use super::{
    goal::Goal,
    nodes::{self, Node, Phase},
    release::Release,
};

/// A MachineConfigPool. Its nodes are counted where they can be read; otherwise its own counts are used.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Pool {
    /// Its name.
    pub name: String,
    /// How it is doing.
    pub state: PoolState,
    /// Since when it has been updating or degraded.
    pub since: Option<Timestamp>,
    /// Whether it is paused, even if that holds nothing back.
    pub paused: bool,
    /// Whether some of its nodes lack the release, and not just a change of configuration.
    pub behind_release: bool,
    /// Its nodes.
    pub total: usize,
    /// Those that run the release and the pool's configuration.
    pub updated: usize,
    /// The pool's own count of those, once its configuration is the release's.
    pub reported_updated: Option<usize>,
    /// Those that are ready, schedulable and not in mid-update.
    pub available: usize,
    /// Those that are being updated and have not failed.
    pub progressing: usize,
    /// Those that are being drained, failed or not.
    pub draining: usize,
    /// Those that failed to apply a configuration.
    pub degraded: usize,
    /// Each node, the unhealthy ones first.
    pub nodes: Vec<Node>,
}

/// How a pool is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum PoolState {
    /// It has no nodes.
    #[default]
    Empty,
    /// Every node is updated.
    Updated,
    /// Its nodes are behind, and none has started.
    Pending,
    /// Its nodes are being updated.
    Updating,
    /// Its nodes are behind, and it is paused.
    Paused,
    /// A node or the rendering of its configuration failed.
    Degraded,
}

pub(super) fn pools(snapshot: &Snapshot, release: Option<&Release>) -> Vec<Pool> {
    let goal = Goal::new(snapshot, release);
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for (pool, name, node) in nodes::members(snapshot) {
        let assessed = snapshot
            .pools
            .get(pool)
            .map(|pool| Node::new(name, node, pool, &goal));
        members.entry(pool).or_default().extend(assessed);
    }
    let mut pools: Vec<_> = (snapshot.pools.values())
        .map(|pool| Pool::new(pool, members.remove(pool.name()).unwrap_or_default(), &goal))
        .collect();
    pools.sort_by_key(|pool| (pool.name != "master", pool.name != "worker"));
    pools
}

impl Pool {
    fn new(object: &MachineConfigPool, mut nodes: Vec<Node>, goal: &Goal<'_>) -> Self {
        nodes.sort_by_key(|node| (!node.degraded, node.message.is_empty(), node.phase));
        let status = &object.status;
        let number = |count: i64| u32::try_from(count).unwrap_or_default() as usize;
        let holds = |type_| status.condition(type_).filter(|c| c.is_true());
        let observed = object
            .metadata
            .generation
            .is_none_or(|spec| status.observed_generation >= spec);
        let has_release = goal.is_met_by(&object.spec.configuration.name);
        // Counts that predate the new configuration are counts of the old one.
        let counts_are_stale =
            !observed && status.configuration.name != object.spec.configuration.name;
        let reported =
            (has_release && !counts_are_stale).then(|| number(status.updated_machine_count));
        let other_release =
            |release: Option<&str>| goal.version.zip(release).is_some_and(|(a, b)| a != b);

        let mut pool = Self {
            name: object.name().to_owned(),
            paused: object.spec.paused,
            reported_updated: reported,
            ..Self::default()
        };
        if nodes.is_empty() {
            pool.total = number(status.machine_count);
            pool.updated = reported.unwrap_or_default().min(pool.total);
            pool.available = pool
                .total
                .saturating_sub(number(status.unavailable_machine_count));
            pool.degraded = number(status.degraded_machine_count);
            pool.behind_release = other_release(goal.release_of(&status.configuration.name));
        } else {
            let count = |test: fn(&Node) -> bool| nodes.iter().filter(|node| test(node)).count();
            pool.total = nodes.len();
            pool.updated = count(|node| node.phase == Phase::Updated);
            pool.available = count(|node| node.available);
            pool.progressing = count(|node| node.phase.is_active() && !node.degraded);
            pool.draining = count(|node| node.phase == Phase::Draining);
            pool.degraded = count(|node| node.degraded);
            pool.behind_release = nodes
                .iter()
                .any(|node| other_release(node.version.as_deref()));
        }
        pool.nodes = nodes;
        pool.behind_release &= pool.lags();

        let failed = ["RenderDegraded", "NodeDegraded", "Degraded"]
            .into_iter()
            .find_map(holds);
        let started = pool.progressing + pool.updated > 0 || holds("Updating").is_some();
        let since = |condition: Option<&Condition>| condition.and_then(|c| c.last_transition_time);
        (pool.state, pool.since) = match () {
            () if failed.is_some() || pool.degraded > 0 => (PoolState::Degraded, since(failed)),
            () if pool.total == 0 => (PoolState::Empty, None),
            () if !pool.lags() => (PoolState::Updated, None),
            () if pool.paused => (PoolState::Paused, None),
            () if started => (PoolState::Updating, since(holds("Updating"))),
            () => (PoolState::Pending, None),
        };
        pool
    }

    /// Whether some of its nodes are not updated.
    pub fn lags(&self) -> bool {
        self.updated < self.total
    }
}

impl PoolState {
    pub(crate) fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}
