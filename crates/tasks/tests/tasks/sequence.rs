use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use futures::FutureExt;
use plimsoll_tasks::{Failure, Outcome, Sequence, Wait};

#[tokio::test]
async fn the_caller_hears_of_a_success_before_the_next_task_starts() {
    let started = AtomicUsize::new(0);
    let task = || async {
        started.fetch_add(1, SeqCst);
        Outcome::Done
    };
    let mut pass = Sequence::new().task("A", task()).task("B", task());
    assert_eq!(pass.next().await, Some(("A".into(), Outcome::Done)));
    assert_eq!((started.load(SeqCst), pass.is_done()), (1, false));
    assert_eq!(pass.next().await, Some(("B".into(), Outcome::Done)));
    assert_eq!(pass.next().await, None);
    pass.cancel();
    assert!(
        pass.is_done(),
        "cancelling after the end takes nothing back"
    );
}

#[tokio::test]
async fn a_failure_or_a_wait_ends_the_sequence() {
    for outcome in [Outcome::from(Failure::new("no")), Wait::new("later").into()] {
        let mut pass = Sequence::new()
            .task("A", async { outcome.clone() })
            .task("B", async { Outcome::Done });
        assert_eq!(pass.next().await, Some(("A".into(), outcome.clone())));
        assert_eq!(pass.next().await, None);
        pass.cancel();
        assert!(!pass.is_done());
    }
}

#[tokio::test]
async fn a_panic_is_a_failure() {
    let number = 7;
    let passes = [
        (
            Sequence::new().task("A", async { panic!("plain") }),
            "plain",
        ),
        (
            Sequence::new().task("A", async move { panic!("number {number}") }),
            "number 7",
        ),
        (
            Sequence::new().task("A", async { std::panic::panic_any(7) }),
            "no message",
        ),
    ];
    for (mut pass, text) in passes {
        let Some((_, Outcome::Failed(failure))) = pass.next().await else {
            panic!("not a failure")
        };
        assert_eq!(failure.to_string(), format!("the task panicked: {text}"));
        assert_eq!(failure.message(), failure.to_string());
        assert!(!pass.is_done());
    }
}

#[tokio::test]
async fn a_cancelled_pass_is_never_done() {
    let mut pass = Sequence::new().task("A", std::future::pending());
    assert!(pass.next().now_or_never().is_none());
    pass.cancel();
    assert_eq!(pass.next().await, None);
    assert!(!pass.is_done());
}

#[tokio::test]
async fn an_interrupted_call_goes_on_with_the_same_task() {
    let (go, gone) = tokio::sync::oneshot::channel::<()>();
    let mut pass = Sequence::new().task("A", gone.map(|_| Outcome::Done));
    assert!(pass.next().now_or_never().is_none());
    drop(go);
    assert_eq!(pass.next().await, Some(("A".into(), Outcome::Done)));
}
