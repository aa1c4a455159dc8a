use std::time::Duration;

use jiff::Timestamp;
use plimsoll_tasks::{Deadlines, Failure, Outcome, Wait};

fn minute(n: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(60 * n)
}

fn rollout() -> Wait {
    Wait::new("deployment web").with_limit(Duration::from_secs(600))
}

fn letter(outcome: &Outcome) -> char {
    match outcome {
        Outcome::Done => 'D',
        Outcome::Waiting(_) => 'W',
        Outcome::Failed(_) => 'F',
    }
}

#[test]
fn clocks() {
    let w = || Outcome::from(rollout());
    let moved = || Outcome::from(rollout().with_progress("2"));
    let lost = || Outcome::from(Wait::transient("connection lost"));
    let refused = || Outcome::from(Failure::new("forbidden"));
    let endless = || Outcome::from(Wait::new("a pool"));
    let huge = || Outcome::from(rollout().with_limit(Duration::MAX));
    let stories = [
        (
            "the limit",
            vec![(0, w()), (9, w()), (10, w()), (11, w())],
            "WWFF",
        ),
        (
            "health comes before the deadline",
            vec![(0, w()), (10, Outcome::Done), (11, w())],
            "WDW",
        ),
        (
            "progress restarts it",
            vec![(0, w()), (9, moved()), (18, moved()), (19, moved())],
            "WWWF",
        ),
        (
            "a transient error has its own clock",
            vec![(0, w()), (9, lost()), (10, lost()), (10, w())],
            "WWWF",
        ),
        (
            "a transient error fails after the grace",
            vec![(0, lost()), (1, lost()), (2, lost())],
            "WWF",
        ),
        (
            "an answer ends a transient error",
            vec![(0, lost()), (1, w()), (3, lost())],
            "WWW",
        ),
        (
            "a failure resets no wait",
            vec![(0, w()), (5, refused()), (10, w())],
            "WFF",
        ),
        ("no limit", vec![(0, endless()), (9999, endless())], "WW"),
        (
            "a limit beyond the calendar",
            vec![(0, huge()), (9999, huge())],
            "WW",
        ),
    ];
    for (name, steps, expected) in stories {
        let mut deadlines = Deadlines::new();
        let got: String = steps
            .into_iter()
            .map(|(at, step)| letter(&deadlines.judge("A", step, minute(at))))
            .collect();
        assert_eq!(got, expected, "{name}");
    }
}

#[test]
fn a_restart_nine_minutes_in_leaves_one() {
    let mut before = Deadlines::new();
    let _ = before.judge("A", rollout().into(), minute(0));
    let stored = serde_json::to_string(&before).unwrap();
    assert_eq!(
        stored,
        r#"{"waits":{"A":{"waitingFor":"deployment web","since":"1970-01-01T00:00:00Z","deadline":"1970-01-01T00:10:00Z"}}}"#
    );
    let mut after: Deadlines = serde_json::from_str(&stored).unwrap();
    assert_eq!(letter(&after.judge("A", rollout().into(), minute(9))), 'W');
    assert_eq!(after.next_after(minute(9)), Some(minute(10)));
    assert_eq!(after.next_after(minute(10)), None);
}

#[test]
fn tasks_are_looked_up_and_forgotten() {
    let mut deadlines = Deadlines::new();
    let _ = deadlines.judge("A", rollout().into(), minute(1));
    assert!(!deadlines.is_empty());
    let _ = deadlines.judge("B", Wait::transient("throttled").into(), minute(1));
    assert_eq!(deadlines.next_after(minute(1)), Some(minute(3)));
    assert_eq!(
        deadlines
            .wait("A")
            .map(|wait| (wait.message(), wait.since())),
        Some(("deployment web", minute(1)))
    );
    deadlines.retain(|task| task == "B");
    assert!(
        deadlines.wait("A").is_none() && deadlines.retry("B").is_some() && !deadlines.is_empty()
    );
    deadlines.retain(|_| false);
    assert!(deadlines.is_empty());
}

#[test]
fn time_out_messages() {
    for (wait, expected) in [
        (
            rollout(),
            "timed out waiting for the condition: deployment web",
        ),
        (
            rollout().with_step("waitForIt"),
            "timed out waiting for the condition during waitForIt: deployment web",
        ),
        (
            Wait::transient("throttled").with_step("waitForIt"),
            "throttled",
        ),
    ] {
        assert_eq!(wait.timed_out().message(), expected);
        assert!(expected.ends_with(&wait.to_string()) && !wait.to_string().is_empty());
    }
}

#[test]
fn the_oldest_wait_is_named_and_only_recent_transient_errors_are_forgotten() {
    let mut deadlines = Deadlines::new();
    assert!(deadlines.is_empty());
    let _ = deadlines.judge("Old", Wait::transient("refused").into(), minute(0));
    assert!(!deadlines.is_empty());
    let _ = deadlines.judge("Young", Wait::transient("reset").into(), minute(1));
    let _ = deadlines.judge("Web", rollout().into(), minute(2));
    let _ = deadlines.judge("Agent", Wait::new("a pool").into(), minute(3));
    assert_eq!(deadlines.oldest_wait().unwrap().message(), "deployment web");

    deadlines.forget_retries_after(minute(0));
    assert_eq!(deadlines.retry("Old").unwrap().message(), "refused");
    assert_eq!(deadlines.retry("Young"), None);
}
