//! The status decision, for a cluster at rest and for one whose every operator holds an update up.

#![cfg(test)]

use criterion::Criterion;
use jiff::{SignedDuration, Timestamp};
use plimsoll_api::{ClusterVersion, Release};
use plimsoll_clusterversion::{
    Cause, Effect, Issue,
    status::{IssuesCondition, Mode, Pass, next_status},
};

const HISTORY: usize = 100;
const OPERATORS: usize = 34;

fn pass(number: usize, mode: Mode) -> Pass {
    let version = format!("4.{}.{}", 12 + number / 10, number % 10);
    let mut pass = Pass::default();
    pass.release = Release::new(&version, format!("example.com/release:{version}"));
    pass.progress.mode = mode;
    pass.issues_condition = IssuesCondition::Maintain;
    pass
}

fn main() {
    let mut now = Timestamp::UNIX_EPOCH;
    let mut cluster = ClusterVersion::default();
    for number in 0..HISTORY {
        now += SignedDuration::from_hours(24);
        cluster.status = next_status(&cluster, &pass(number, Mode::Reconciling), now);
    }
    assert_eq!(cluster.status.history.len(), HISTORY);

    let mut updating = pass(HISTORY, Mode::Updating);
    (updating.progress.done, updating.progress.total) = (108, 886);
    updating.progress.issues = (0..OPERATORS)
        .map(|number| format!("operator-{number}"))
        .map(|name| Issue::operator(Cause::OperatorUpdating, Effect::Wait, &name, now))
        .collect();

    let mut criterion = Criterion::default().configure_from_args();
    for (name, pass) in [
        ("decide/at rest", pass(HISTORY - 1, Mode::Reconciling)),
        ("decide/updating", updating),
    ] {
        cluster.status = next_status(&cluster, &pass, now);
        criterion.bench_function(name, |bencher| {
            bencher.iter(|| next_status(&cluster, &pass, now));
        });
    }
    criterion.final_summary();
}
