use std::sync::{
    Mutex,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use futures::FutureExt;
use plimsoll_tasks::{Failure, Graph, NodeState, Outcome, Wait};
use proptest::{prelude::*, test_runner::RngSeed};
use tokio::sync::{Barrier, Semaphore};

#[tokio::test]
async fn independent_nodes_run_at_the_same_time() {
    let mut graph = Graph::new();
    let first = graph.add("a", []);
    graph.add("b", []);
    assert_eq!(graph.name(first), "a");
    let both = Barrier::new(2);
    let mut run = graph.start(|_| both.wait().map(|_| Outcome::Done));
    assert!(!run.is_idle());
    while run.next().await.is_some() {}
    assert!(run.is_done() && run.is_idle());
}

#[tokio::test]
async fn a_waiting_node_resumes_and_a_failed_one_only_on_retry() {
    let mut graph = Graph::new();
    let (waits, fails) = (graph.add("waits", []), graph.add("fails", []));
    let last = graph.add("last", [waits, fails]);
    let (fixed, runs) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    let mut run = graph.start(|node| async move {
        runs.fetch_add(1, SeqCst);
        match (fixed.load(SeqCst), node == waits) {
            (true, _) => Outcome::Done,
            (false, true) => Wait::new("later").into(),
            (false, false) => Failure::new("no").into(),
        }
    });
    while run.next().await.is_some() {}
    fixed.store(true, SeqCst);
    run.resume();
    run.resume();
    assert_eq!(run.next().await, Some((waits, Outcome::Done)));
    assert_eq!(run.next().await, None);
    assert_eq!(run.state(last), &NodeState::Blocked);
    for node in graph.nodes() {
        run.retry(node);
    }
    while run.next().await.is_some() {}
    assert!(run.is_done());
    assert_eq!(runs.load(SeqCst), 5);
}

#[tokio::test]
async fn an_event_during_a_run_is_not_lost() {
    let mut graph = Graph::new();
    graph.add("a", []);
    let gate = Semaphore::new(0);
    let mut run = graph.start(|_| gate.acquire().map(|_| Wait::new("later").into()));
    assert!(run.next().now_or_never().is_none());
    assert!(!run.is_idle());
    run.resume();
    gate.add_permits(1);
    assert!(run.next().await.is_some());
    assert!(
        run.next().await.is_some(),
        "it looked before the event, so it looks again"
    );
    assert_eq!(run.next().await, None);
}

#[tokio::test]
async fn cancelled_and_panicking_nodes_are_not_done() {
    let mut graph = Graph::new();
    let (panics, hangs) = (graph.add("panics", []), graph.add("hangs", []));
    let mut run = graph.start(|node| async move {
        assert_ne!(node, panics);
        std::future::pending().await
    });
    assert!(matches!(run.next().await, Some((node, Outcome::Failed(_))) if node == panics));
    run.cancel();
    assert_eq!(run.state(hangs), &NodeState::Cancelled);
    assert!(matches!(
        run.state(panics),
        NodeState::Ended(Outcome::Failed(_))
    ));
    assert_eq!(run.next().await, None);
    assert!(!run.is_done());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_node_starts_exactly_when_the_caller_has_seen_that_all_before_it_are_done(
        shape in prop::collection::vec((any::<u16>(), any::<u16>(), prop::bool::weighted(0.2)), 0..16),
    ) {
        let mut graph = Graph::new();
        let mut needs: Vec<Vec<_>> = Vec::new();
        for (a, b, _) in &shape {
            needs.push(graph.nodes().filter(|id| (a & b) >> id.index() & 1 == 1).collect());
            graph.add("node", needs[needs.len() - 1].clone());
        }
        let seen = Mutex::new(Vec::new());
        let mut run = graph.start(|node| {
            let seen = seen.lock().unwrap();
            assert!(needs[node.index()].iter().all(|need| seen.contains(need)));
            std::future::ready(if shape[node.index()].2 { Failure::new("no").into() } else { Outcome::Done })
        });
        while let Some((node, outcome)) = run.next().now_or_never().unwrap() {
            seen.lock().unwrap().extend(outcome.is_done().then_some(node));
        }
        let seen = seen.lock().unwrap();
        for node in graph.nodes() {
            let free = needs[node.index()].iter().all(|need| seen.contains(need));
            prop_assert_eq!(run.state(node) != &NodeState::Blocked, free);
        }
    }
}
