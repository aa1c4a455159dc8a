//! The one line that comes first.

use plimsoll_source::{Cause, Kind, Lease, Missing};
use plimsoll_term::{count, excerpt};

use super::{
    pools::{Pool, PoolState},
    release::Release,
    report::{Impact, Level, Problem, Report, State, Wait},
};

/// The state and first line of a report whose other fields are filled in.
pub(super) fn verdict(report: &Report) -> (State, String) {
    let unread: Vec<_> = (report.missing.iter())
        .filter(|missing| match missing.kind {
            Kind::MachineConfig | Kind::Node => false,
            Kind::Lease => missing.cause == Cause::Unreachable,
            _ => missing.is_unread(),
        })
        .map(|missing| missing.kind.plural())
        .collect();
    let lost = |missing: &&Missing| {
        missing.cause == Cause::Unreachable && missing.kind <= Kind::ClusterOperator
    };
    if let Some(lost) = report.missing.iter().find(lost) {
        return (State::Unknown, format!("Unknown: {}", lost.message));
    }
    let release = report.release.as_ref();
    let at = release
        .map(|release| format!(" at {}", release.version))
        .unwrap_or_default();
    let nobody = |on: &str| {
        (
            State::Unknown,
            format!("Unknown{at}: nobody is reporting on {on}"),
        )
    };
    if release.is_some_and(|release| release.lease.as_ref().is_some_and(Lease::is_vacant)) {
        return nobody("the release");
    }
    if let Some(release) = release.filter(|release| !release.applied) {
        return applying(report, release);
    }
    // Where nothing says what release a node runs, a lagging pool may be part of the update.
    let releases_unknown = report
        .missing
        .iter()
        .any(|missing| missing.kind == Kind::MachineConfig);
    let behind = |pool: &&Pool| pool.behind_release || (releases_unknown && pool.lags());
    let behind: Vec<_> = report.pools.iter().filter(behind).collect();
    if let Some(release) = release.filter(|_| !behind.is_empty()) {
        return nodes_lag(release, &behind);
    }

    let serious = |problem: &&Problem| problem.level != Level::Info;
    let serious: Vec<_> = report.problems.iter().filter(serious).collect();
    let unreported = || (report.operators.items.iter()).filter(|o| o.is_unreported());
    let is_stale = |problem: &&Problem| {
        problem.kind == Kind::ClusterOperator && unreported().any(|o| o.name == problem.name)
    };
    if !serious.is_empty() && serious.iter().all(is_stale) {
        return nobody(&list(unreported().map(|operator| operator.name.clone())));
    }
    let starting = |problem: &&Problem| {
        let mut items = report.operators.items.iter();
        items.any(|o| o.name == problem.name && o.is_starting())
    };
    if let [first, rest @ ..] = serious.as_slice()
        && !serious.iter().all(starting)
    {
        let more = match rest.len() {
            0 => String::new(),
            number => format!(", and {}", count(number, "more problem")),
        };
        return (
            State::Degraded,
            format!("Degraded{at}: {}{more}", first.summary),
        );
    }
    // Nothing is rolling out while a request is all that waits, and waits for its window.
    let held = release.and_then(|r| r.requested.as_ref().filter(|_| r.waits_for_window));
    if report.waiting_for.len() > usize::from(held.is_some()) {
        let names = list(report.waiting_for.iter().map(Wait::label));
        return (
            State::Progressing,
            format!("Progressing{at}: waiting on {names}"),
        );
    }
    if !unread.is_empty() {
        let kinds = list(unread.into_iter());
        return (State::Unknown, format!("Unknown{at}: cannot read {kinds}"));
    }
    let activity = held.map_or("nothing is updating".into(), |version| {
        format!("the update to {version} waits for the maintenance window")
    });
    match report.operators.total {
        0 => (
            State::Unknown,
            format!("Unknown{at}: no ClusterOperator reports"),
        ),
        _ => (State::Healthy, format!("Healthy{at}: {activity}")),
    }
}

fn applying(report: &Report, release: &Release) -> (State, String) {
    let version = release.target();
    let (state, doing, noun) = match release.is_install() {
        true => (State::Installing, "Installing", "Install of"),
        false => (State::Updating, "Updating to", "Update to"),
    };
    let failing = report.problems.iter().find(|problem| {
        (problem.kind, problem.level, problem.impact)
            == (Kind::ClusterVersion, Level::Error, Impact::UpdateStalled)
    });
    if let Some(failing) = failing {
        let mut texts = [&failing.message, &failing.reason, &failing.summary].into_iter();
        let cause = texts
            .find(|text| !text.is_empty())
            .map(|text| excerpt(text))
            .unwrap_or_default();
        // Operators come up in any order during an install, so failures are part of a normal one.
        return match state {
            State::Installing => (
                state,
                format!("Installing {version}, and failing for now: {cause}"),
            ),
            _ => (
                State::Stalled,
                format!("{noun} {version} is stalled: {cause}"),
            ),
        };
    }
    let mut facts = Vec::new();
    facts.extend(
        release
            .manifests
            .map(|manifests| format!("{}% applied", manifests.percent())),
    );
    let others = report
        .waiting_for
        .iter()
        .filter(|wait| wait.kind != "MachineConfigPool");
    facts.extend(
        Some(list(others.map(Wait::label)))
            .filter(|names| !names.is_empty())
            .map(|names| format!("waiting on {names}")),
    );
    if release.estimate.is_some_and(|estimate| estimate.slow) {
        facts.push("slower than expected".into());
    }
    match report
        .problems
        .iter()
        .filter(|problem| problem.level != Level::Info)
        .count()
    {
        0 => {}
        number => facts.push(count(number, "problem")),
    }
    match facts.is_empty() {
        true => (state, format!("{doing} {version}")),
        false => (state, format!("{doing} {version}: {}", facts.join(", "))),
    }
}

fn nodes_lag(release: &Release, behind: &[&Pool]) -> (State, String) {
    let version = &release.version;
    let left = count(
        behind.iter().map(|pool| pool.total - pool.updated).sum(),
        "node",
    );
    let stuck = |pool: &&&Pool| matches!(pool.state, PoolState::Degraded | PoolState::Paused);
    let stuck = list(
        behind
            .iter()
            .filter(stuck)
            .map(|pool| format!("pool {} is {}", pool.name, pool.state.word())),
    );
    match stuck.as_str() {
        "" => (
            State::UpdatingNodes,
            format!("Updating to {version}: the control plane is done, {left} to go"),
        ),
        _ => (
            State::Stalled,
            format!("Update to {version} is stalled with {left} to go: {stuck}"),
        ),
    }
}

/// The first three, and how many more there are.
fn list(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = names.collect();
    names.dedup();
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}
