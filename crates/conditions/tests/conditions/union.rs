use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use plimsoll_conditions::{Status::*, *};
use proptest::prelude::*;

use crate::{Own, any_status, at, own, seeded};

const TICK: SignedDuration = SignedDuration::from_nanos(1);

fn parts(merged: &Merged) -> (Status, &str, &str) {
    (
        merged.update.status(),
        merged.update.reason(),
        merged.update.message(),
    )
}

#[test]
fn inputs_fold_as_in_library_go() {
    let c = |type_, status, reason, message| own(type_, status, reason, message, Some(at(0)));
    for (type_, inputs, expected) in [
        (
            "Degraded",
            vec![c("DegradedNot", True, "", "")],
            (Unknown, "NoData", ""),
        ),
        (
            "Degraded",
            vec![c("ADegraded", False, "Up", "")],
            (False, "AsExpected", "All is well"),
        ),
        (
            "Upgradeable",
            vec![c("AUpgradeable", True, "", "")],
            (True, "AsExpected", "All is well"),
        ),
        (
            "Available",
            vec![
                c("BAvailable", True, "", "Two"),
                c("AAvailable", True, "", "One"),
            ],
            (True, "AsExpected", "AAvailable: One\nBAvailable: Two"),
        ),
        (
            "Available",
            vec![c("AAvailable", False, "Down", "")],
            (False, "A_Down", ""),
        ),
        (
            "Degraded",
            vec![c("ADegraded", Unknown, "", "")],
            (Unknown, "A", ""),
        ),
        (
            "Degraded",
            vec![c("Degraded", True, "Bare", "")],
            (True, "Bare", ""),
        ),
        (
            "Degraded",
            vec![c("ADegraded", True, "not a token", "")],
            (True, "A_NotAToken", ""),
        ),
        (
            "Degraded",
            vec![
                c("CDegraded", True, "Y", "x\ny\nx"),
                c("BDegraded", False, "", "Fine"),
                c("ADegraded", Unknown, "", "x"),
            ],
            (True, "A::C_Y", "ADegraded: x\nCDegraded: x\nCDegraded: y"),
        ),
    ] {
        let merged = Union::new(type_).evaluate(&inputs, at(0));
        assert_eq!(parts(&merged), expected, "{inputs:?}");
        assert_eq!((merged.update.type_(), merged.recheck_at), (type_, None));
    }
}

#[test]
fn the_good_status_can_be_chosen() {
    let merged = Union::new("Ready")
        .good_when(true)
        .evaluate(&[own("AReady", False, "", "", None)], at(0));
    assert_eq!(parts(&merged), (False, "A", ""));
}

#[test]
fn a_bad_input_counts_once_it_is_strictly_older_than_its_inertia() {
    let union = Union::new("Degraded").with_inertia(Inertia::default());
    let inputs = [
        own("OldDegraded", True, "X", "Old", Some(at(0))),
        own("YoungDegraded", True, "Y", "Young", Some(at(100))),
        own("GoodDegraded", False, "", "", Some(at(110))),
    ];
    let message = "OldDegraded: Old\nYoungDegraded: Young";

    let hidden = union.evaluate(&inputs, at(120));
    assert_eq!(parts(&hidden), (False, "AsExpected", message));
    assert_eq!(
        (hidden.last_transition_time, hidden.recheck_at),
        (Some(at(110)), Some(at(120) + TICK))
    );

    let shown = union.evaluate(&inputs, at(120) + TICK);
    assert_eq!(parts(&shown), (True, "Old_X::Young_Y", message));
    assert_eq!(
        (shown.last_transition_time, shown.recheck_at),
        (Some(at(100)), None)
    );
}

#[test]
fn extreme_times_do_not_overflow() {
    let union = Union::new("Degraded").with_inertia(Inertia::new(Duration::MAX));
    let evaluate = |since| union.evaluate(&[own("ADegraded", True, "", "", since)], at(0));
    assert_eq!(evaluate(Some(at(0))).recheck_at, Some(Timestamp::MAX));
    assert_eq!(evaluate(None).update.status(), True);
}

#[test]
fn the_first_matching_override_wins() {
    let inertia = Inertia::new(Duration::from_secs(1))
        .with_override(|type_| type_.starts_with("Node"), Duration::from_secs(2))
        .with_override(|type_| type_.ends_with("Sync"), Duration::from_secs(3));
    assert_eq!(
        ["Other", "NodeSync", "PodSync"].map(|type_| inertia.of(type_).as_secs()),
        [1, 2, 3]
    );
    assert_eq!(
        format!("{inertia:?}"),
        "Inertia { default: 1s, overrides: [2s, 3s] }"
    );
}

fn inputs() -> impl Strategy<Value = Vec<Own>> {
    let one = (
        "[ABC]?Degraded",
        any_status(),
        "[A-Ca-c -]{0,3}",
        "[xy\n]{0,4}",
        prop::option::of(0..200_i64),
    );
    prop::collection::vec(
        one.prop_map(|(t, s, r, m, since)| own(&t, s, &r, &m, since.map(at))),
        0..6,
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn order_does_not_matter_and_nothing_changes_before_the_recheck(
        (given, shuffled) in inputs().prop_flat_map(|v| (Just(v.clone()), Just(v).prop_shuffle())),
    ) {
        let union = Union::new("Degraded").with_inertia(Inertia::default());
        let merged = union.evaluate(&given, at(200));
        prop_assert_eq!(&merged, &union.evaluate(&shuffled, at(200)));
        let just_before = merged.recheck_at.map_or(at(9_999), |recheck| recheck - TICK);
        prop_assert_eq!(&merged, &union.evaluate(&given, just_before));
        if let Some(recheck) = merged.recheck_at {
            prop_assert_ne!(union.evaluate(&given, recheck).update.status(), False);
        }
    }
}
