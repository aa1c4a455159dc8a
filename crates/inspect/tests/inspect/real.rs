//! Dumps of real clusters.

use plimsoll_inspect::{
    check::Checker,
    gates,
    status::{Report, State},
    term::Terminal,
    wait::outstanding,
};
use plimsoll_sandbox::data_or_skip;

use crate::given::read;

#[test]
fn each_dump_gets_its_verdict_and_only_the_one_at_rest_is_settled() {
    let data = data_or_skip!();
    for (name, state, percent, pools) in [
        (
            "not-upgrading",
            State::Healthy,
            None,
            "master Updated 3/3, worker Updated 3/3",
        ),
        (
            "early-update",
            State::Updating,
            Some(12),
            "master Pending 0/3, worker Pending 0/3",
        ),
        (
            "degraded-operators",
            State::Stalled,
            None,
            "master Pending 0/3, worker Pending 0/3",
        ),
        (
            "paused-worker-pool",
            State::Updating,
            Some(16),
            "master Pending 0/3, worker Paused 0/3",
        ),
        (
            "workers-updating",
            State::Updating,
            Some(85),
            "master Updating 0/3, worker Updating 0/2, infra Updating 0/2",
        ),
        (
            "drain-blocked",
            State::Stalled,
            None,
            "master Updated 3/3, worker Degraded 22/59",
        ),
    ] {
        let snapshot = read(&data.join("clusters").join(name));
        let report = Report::new(&snapshot);
        let each = report
            .pools
            .iter()
            .map(|p| format!("{} {:?} {}/{}", p.name, p.state, p.updated, p.total));
        let done = report
            .release
            .as_ref()
            .unwrap()
            .manifests
            .map(|manifests| manifests.percent());
        assert_eq!(
            (report.state, done, &*each.collect::<Vec<_>>().join(", ")),
            (state, percent, pools),
            "{name}"
        );
        assert_eq!(
            outstanding(&snapshot, None, true).is_empty(),
            state == State::Healthy,
            "{name}"
        );
        assert!(
            report
                .page(true)
                .fit(Some(60))
                .iter()
                .all(|line| line.width() <= 60),
            "{name}"
        );

        let mut checker = Checker::default();
        checker.list(&snapshot);
        let check = checker.finish(&snapshot, None);
        assert!(
            check.passed,
            "{name}: OpenShift's own operators get only warnings: {:#?}",
            check.findings
        );
        assert!(check.operators.len() >= 33 && !check.findings.is_empty());
    }
}

#[test]
fn each_dump_reads_truthfully() {
    let data = data_or_skip!();
    for (name, shown, not_shown) in [
        ("early-update", "1m29s elapsed", "slower"),
        ("early-update", "are 78d1h newer than", "78d elapsed"),
        ("degraded-operators", "1h58m elapsed", "usual"),
        ("paused-worker-pool", "kube-scheduler: not started", " left"),
        (
            "drain-blocked",
            "not awaited: network",
            "network: progressing",
        ),
        ("workers-updating", "waiting on machine-config", " left"),
        (
            "drain-blocked",
            "worker is not ready, retrying",
            "Some objects",
        ),
    ] {
        let report = Report::new(&read(&data.join("clusters").join(name)));
        let page = Terminal::plain().draw(&report.page(false));
        assert!(
            page.contains(shown) && !page.contains(not_shown),
            "{name}: {page}"
        );
    }
}

#[test]
fn a_saved_feature_gate_shows_what_its_update_turns_on() {
    let snapshot = read(&data_or_skip!().join("featuregates/techpreview-4.15-to-4.16.json"));
    let report = gates::Report::new(&snapshot, None, None).unwrap();
    assert!(report.version.unwrap().starts_with("4.16."));
    assert_eq!((report.enabled.len(), report.disabled.len()), (52, 4));
    let difference = report.difference.unwrap();
    let change = difference
        .changes
        .iter()
        .find(|change| change.gate == "UpgradeStatus")
        .unwrap();
    assert_eq!(
        (&difference.from[..5], change.from, change.to),
        ("4.15.", None, Some(true))
    );
}
