use jiff::SignedDuration;
use plimsoll_conditions::{Status::*, *};
use proptest::prelude::*;

use crate::{Own, any_status, at, own, seeded};

#[test]
fn the_time_moves_only_with_the_status() {
    let mut list: Vec<Own> = Vec::new();
    let update = |status: bool, message| Update::new("A", status).with_message(message);
    for (update, now, changed, since) in [
        (update(true, "One"), 1, true, 1),
        (update(true, "One"), 2, false, 1),
        (update(true, "Two"), 3, true, 1),
        (update(true, "Two").with_reason(reason!("Why")), 4, true, 1),
        (update(true, "Two"), 5, true, 1),
        (update(true, "Two").with_observed_generation(7), 6, false, 1),
        (update(false, "Two"), 7, true, 7),
    ] {
        assert_eq!(set(&mut list, update.clone(), at(now)), changed, "at {now}");
        assert_eq!(list, [Own::create(&update, at(since))]);
        assert_eq!(list[0].observed_generation(), None);
    }
}

#[test]
fn a_missing_time_is_filled_in_with_whole_seconds() {
    let mut list = vec![own("A", True, "", "", None)];
    assert!(set(
        &mut list,
        Update::new("A", true),
        at(5) + SignedDuration::from_millis(999)
    ));
    assert_eq!(list[0].since, Some(at(5)));
}

#[test]
fn duplicates_are_dropped_and_other_conditions_stay_in_place() {
    let [a, b] = ["A", "B"].map(|type_| own(type_, True, "", "", Some(at(1))));
    let mut list = vec![
        b.clone(),
        a.clone(),
        b.clone(),
        own("A", False, "", "", None),
    ];
    assert!(set(&mut list, Update::new("A", true), at(2)));
    assert_eq!(list, [b.clone(), a.clone(), b]);
    assert!(remove(&mut list, "B"));
    assert!(!remove(&mut list, "B"));
    assert_eq!(list, [a]);
}

#[test]
fn an_absent_condition_is_neither_true_nor_false() {
    let list = [("T", True), ("F", False), ("U", Unknown)].map(|(t, s)| own(t, s, "", "", None));
    for (type_, status) in [
        ("T", True),
        ("F", False),
        ("U", Unknown),
        ("Absent", Unknown),
    ] {
        assert_eq!(status_of(&list, type_), status);
        assert_eq!(is_true(&list, type_), status == True);
        assert_eq!(is_false(&list, type_), status == False);
    }
    assert_eq!(find(&list, "F"), Some(&list[1]));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn set_tells_the_truth_and_is_idempotent(
        steps in prop::collection::vec(("[AB]", any_status(), "[xy]?"), 1..20),
    ) {
        let mut list: Vec<Own> = Vec::new();
        for (now, (type_, status, message)) in (0..).zip(steps) {
            let before = list.clone();
            let update = Update::new(&type_, status).with_message(message);
            let changed = set(&mut list, update.clone(), at(now));
            prop_assert_eq!(changed, list != before);
            let kept = find(&before, &type_).filter(|c| c.status == status).and_then(|c| c.since);
            prop_assert_eq!(find(&list, &type_), Some(&Own::create(&update, kept.unwrap_or(at(now)))));
            prop_assert!(!set(&mut list, update, at(now + 100)));
        }
    }
}
