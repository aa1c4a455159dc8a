//! The store, its snapshots and its change notices.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Wake, Waker},
    thread,
    time::Duration,
};

use parking_lot::Mutex;
use plimsoll_versionstore::{VersionStore, Versions};
use proptest::{prelude::*, test_runner::RngSeed};

#[test]
fn versions_print_sorted_as_go_does() {
    let versions = Versions::from_iter([("b", "1"), ("a", "2"), ("b", "3")]);
    assert_eq!(versions.to_string(), "[{a 2} {b 3}]");
    assert_eq!(Versions::default().to_string(), "[]");
}

#[test]
fn a_report_matches_when_it_holds_every_entry() {
    let store = VersionStore::new();
    assert!(
        store.matches([("a", "1")]),
        "an empty store asks for nothing"
    );
    store.replace([("a", "1"), ("b", "2")]);
    for (reported, expected) in [
        (&[("b", "2"), ("a", "1")][..], true),
        (&[("a", "1"), ("b", "2"), ("extra", "9")], true),
        (&[("a", "1"), ("a", "1")], false),
        (&[("a", "2"), ("b", "1")], false),
        (&[], false),
    ] {
        assert_eq!(
            store.matches(reported.iter().copied()),
            expected,
            "{reported:?}"
        );
    }
}

#[test]
fn a_burst_is_one_notice_for_each_subscriber() {
    let store = VersionStore::new();
    store.set("before", "0");
    let mut subscribers = [store.subscribe(), store.subscribe()];
    assert_eq!(subscribers[0].try_changed(), None);
    store.set("a", "1");
    store.set("a", "2");
    for subscriber in &mut subscribers {
        assert_eq!(
            subscriber.wait_timeout(Duration::ZERO),
            Some(store.snapshot())
        );
        assert_eq!(subscriber.wait_timeout(Duration::from_millis(1)), None);
    }
}

#[test]
fn a_blocked_thread_hears_every_round_of_a_ping_pong() {
    let (ping, pong) = (VersionStore::new(), VersionStore::new());
    let (mut pings, mut pongs) = (ping.subscribe(), pong.subscribe());
    let echo = thread::spawn(move || {
        for _ in 0..200 {
            pong.replace(pings.wait().iter());
        }
    });
    for round in 0..200 {
        ping.set("round", round.to_string());
        assert_eq!(
            pongs.wait_timeout(Duration::from_secs(30)),
            Some(ping.snapshot())
        );
    }
    echo.join().unwrap();
}

/// Reads the store as it is woken, which would deadlock if it were woken under the lock.
struct Reader(VersionStore, Mutex<Vec<Versions>>);

impl Wake for Reader {
    fn wake(self: Arc<Self>) {
        self.1.lock().push(self.0.snapshot());
    }
}

#[test]
fn a_task_is_woken_outside_the_lock_and_cancelling_loses_nothing() {
    let store = VersionStore::new();
    let mut subscription = store.subscribe();
    let reader = Arc::new(Reader(store.clone(), Mutex::default()));
    let waker = Waker::from(reader.clone());
    let mut context = Context::from_waker(&waker);
    {
        let mut cancelled = pin!(subscription.changed());
        assert_eq!(cancelled.as_mut().poll(&mut context), Poll::Pending);
        store.set("a", "1");
        assert_eq!(*reader.1.lock(), [store.snapshot()]);
    }
    assert_eq!(
        pin!(subscription.changed()).poll(&mut context),
        Poll::Ready(store.snapshot())
    );
    assert_eq!(
        pin!(subscription.changed()).poll(&mut context),
        Poll::Pending
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn it_behaves_as_a_map_and_notifies_exactly_on_change(
        steps in prop::collection::vec((0..3, "[abc]", "[12]"), 0..30),
    ) {
        let store = VersionStore::new();
        let mut subscription = store.subscribe();
        let mut model = BTreeMap::new();
        for (operation, name, version) in steps {
            let before = model.clone();
            let changed = match operation {
                0 => {
                    model.insert(name.clone(), version.clone());
                    store.set(&name, &version)
                }
                1 => {
                    model.remove(&name);
                    store.unset(&name)
                }
                _ => {
                    model = BTreeMap::from([(name.clone(), version)]);
                    store.replace(&model)
                }
            };
            prop_assert_eq!(changed, model != before);
            prop_assert_eq!(subscription.try_changed().is_some(), changed);
            prop_assert_eq!(store.get(&name), model.get(&name).cloned());
            let snapshot = store.snapshot();
            prop_assert_eq!(snapshot.is_empty(), model.is_empty());
            prop_assert!(snapshot.iter().eq(model.iter().map(|(n, v)| (n.as_str(), v.as_str()))));
        }
    }
}

#[test]
fn a_subscription_is_a_stream_of_the_latest_versions() {
    use futures::{FutureExt, StreamExt};
    let store = VersionStore::new();
    let mut changes = store.subscribe();
    assert_eq!(changes.next().now_or_never(), None);
    store.set("web", "1");
    store.set("web", "2");
    assert_eq!(changes.next().now_or_never(), Some(Some(store.snapshot())));
    assert_eq!(changes.next().now_or_never(), None);
}

#[test]
fn versions_serialize_as_a_map() {
    let map = serde_json::json!({"operator": "2", "web": "1"});
    let versions: plimsoll_versionstore::Versions = serde_json::from_value(map.clone()).unwrap();
    assert_eq!(versions.get("web"), Some("1"));
    assert_eq!(serde_json::to_value(versions).unwrap(), map);
}
