//! Requests, lists and watches.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use plimsoll_runtime::{ErrorKind, Query, Resource, Watch};
use plimsoll_sandbox::{Action, Proxy, eventually};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Fixture;

#[tokio::test]
async fn an_unsynced_or_refused_cache_is_not_empty() {
    let fixture = Fixture::new(30).await;
    fixture.proxy.set_rule(|_| Action::status(403));
    let watch = Watch::<ConfigMap>::start(&fixture.client, fixture.query(), &fixture.trigger);
    assert_eq!(watch.list().unwrap_err().kind(), ErrorKind::Unsynced);
    watch.settled().await;
    assert_eq!(
        watch.get(&fixture.name, "a").unwrap_err().kind(),
        ErrorKind::Forbidden
    );
    fixture.proxy.clear_rule();
    watch.synced().await;
    assert_eq!(watch.get(&fixture.name, "a").unwrap(), None);
}

#[tokio::test]
async fn the_servers_clock_is_read_from_its_replies() {
    let fixture = Fixture::new(30).await;
    assert_eq!(fixture.client.clock_offset(), None);
    let asked = jiff::Timestamp::now();
    fixture
        .client
        .list::<Value>(&fixture.query())
        .await
        .unwrap();
    // The server is on this machine, and its `Date` has whole seconds.
    let least = asked.duration_since(jiff::Timestamp::now()) - jiff::SignedDuration::from_secs(1);
    let offset = fixture.client.clock_offset().unwrap();
    assert!(least <= offset && !offset.is_positive(), "{offset}");
}

#[tokio::test]
async fn a_list_goes_on_from_the_page_that_failed() {
    let fixture = Fixture::new(30).await;
    for name in ["a", "b", "c", "d", "e"] {
        fixture.put(name, json!({})).await;
    }
    let mut lists = 0;
    fixture.proxy.set_rule(move |call| {
        lists += usize::from(call.verb == "list");
        match call.verb == "list" && lists % 2 == 0 {
            true => Action::status(503),
            false => Action::pass(),
        }
    });
    let watch = Watch::<ConfigMap>::start(
        &fixture.client,
        fixture.query().page_size(2),
        &fixture.trigger,
    );
    fixture.until(|| watch.list().is_ok()).await;
    assert_eq!(watch.list().unwrap().len(), 5);
    let calls = fixture.proxy.take_calls();
    assert_eq!(calls.iter().filter(|call| call.verb == "list").count(), 5);
}

#[tokio::test]
async fn an_object_that_does_not_decode_is_reported_and_the_watch_goes_on() {
    #[derive(Debug, Deserialize)]
    struct Strict {
        data: Data,
    }
    #[derive(Debug, Deserialize)]
    struct Data {
        needed: String,
    }
    let fixture = Fixture::new(30).await;
    fixture.put("listed", json!({"other": "1"})).await;
    let watch = Watch::<Strict>::start(&fixture.client, fixture.query(), &fixture.trigger);
    watch.synced().await;
    fixture.put("watched", json!({"other": "1"})).await;
    fixture.put("good", json!({"needed": "1"})).await;
    fixture.until(|| watch.list().unwrap().len() == 1).await;
    assert_eq!(watch.list().unwrap()[0].data.needed, "1");
    assert_eq!(watch.undecodable().len(), 2);
    let error = watch.get(&fixture.name, "watched").unwrap_err();
    assert!(
        error.message().contains("/watched: missing field `needed`"),
        "{error}"
    );
}

#[tokio::test]
async fn a_watch_that_ends_expires_or_stalls_misses_nothing() {
    let fixture = Fixture::new(2).await;
    let watch = Watch::<ConfigMap>::start(&fixture.client, fixture.query(), &fixture.trigger);
    let faults: [fn(&Proxy) -> usize; 3] = [
        Proxy::cut_watches,
        Proxy::expire_watches,
        Proxy::stall_watches,
    ];
    for fault in faults {
        fixture.put("a", json!({})).await;
        fixture
            .until(|| watch.list().is_ok_and(|all| all.len() == 1))
            .await;
        eventually("an open watch", || {
            std::future::ready((fault(&fixture.proxy) > 0).then_some(()))
        })
        .await;
        fixture
            .cluster
            .delete("ConfigMap", &format!("{}/a", fixture.name))
            .await;
        fixture
            .until(|| watch.list().is_ok_and(|all| all.is_empty()))
            .await;
    }
}

#[tokio::test]
async fn a_long_list_is_read_in_pages() {
    let fixture = Fixture::new(30).await;
    for batch in 0..26 {
        futures::future::join_all(
            (0..20).map(async |index| fixture.put(&format!("m-{batch}-{index}"), json!({})).await),
        )
        .await;
    }
    let watch = Watch::<Value>::start(
        &fixture.client,
        fixture.query().metadata_only(),
        &fixture.trigger,
    );
    watch.synced().await;
    assert_eq!(watch.list().unwrap().len(), 520);
    assert_eq!(
        fixture
            .proxy
            .take_calls()
            .iter()
            .filter(|call| call.verb == "list")
            .count(),
        2
    );
    assert_eq!(
        fixture
            .client
            .list::<Value>(&fixture.query())
            .await
            .unwrap()
            .len(),
        520
    );
}

#[tokio::test]
async fn a_watch_follows_its_crd_as_it_comes_and_goes() {
    let fixture = Fixture::new(30).await;
    let group = format!("{}.example.com", fixture.name);
    let watch = Watch::<Value>::start(
        &fixture.client,
        Query::new(Resource::new(format!("{group}/v1"), "A", "as")),
        &fixture.trigger,
    );
    watch.synced().await;
    assert!(!watch.is_served());
    // A watch on the CRD that failed at once would be followed by another look for the kind.
    let verbs = async || {
        let requests = fixture.cluster.requests(&fixture.name).await.into_iter();
        Vec::from_iter(requests.map(|request| request.verb))
    };
    eventually("the watch on the CRD", async || {
        (verbs().await.len() > 1).then_some(())
    })
    .await;
    for _round_trip in 0..10 {
        assert_eq!(verbs().await, ["list", "watch"]);
    }
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("as.{group}")},
        "spec": {"group": group, "scope": "Cluster", "names": {"kind": "A", "plural": "as"}, "versions": [version]}});
    fixture.cluster.install_crd(&crd).await;
    fixture
        .cluster
        .create(
            &json!({"apiVersion": format!("{group}/v1"), "kind": "A", "metadata": {"name": "one"}}),
        )
        .await;
    fixture.until(|| watch.list().unwrap().len() == 1).await;
    let calls = fixture.proxy.take_calls();
    let on_crds = (calls.iter()).filter(|call| call.resource == "customresourcedefinitions");
    assert_eq!(
        Vec::from_iter(on_crds.map(|call| call.verb)),
        ["watch"],
        "the CRD is watched, and not polled: {:#?}",
        fixture.cluster.requests(&fixture.name).await
    );
    fixture
        .cluster
        .delete("CustomResourceDefinition", &format!("as.{group}"))
        .await;
    fixture.until(|| !watch.is_served()).await;
}

#[tokio::test]
async fn our_own_write_is_in_the_cache_at_once_and_an_older_one_never() {
    let fixture = Fixture::new(30).await;
    let watch = Watch::<ConfigMap>::start(&fixture.client, fixture.query(), &fixture.trigger);
    fixture.put("a", json!({"n": "1"})).await;
    fixture
        .until(|| watch.list().is_ok_and(|all| all.len() == 1))
        .await;
    let old = fixture
        .client
        .get::<ConfigMap>(&fixture.name, "a")
        .await
        .unwrap()
        .unwrap();
    eventually("an open watch", || {
        std::future::ready((fixture.proxy.stall_watches() > 0).then_some(()))
    })
    .await;
    let new: ConfigMap = fixture
        .client
        .patch(&fixture.name, "a", &json!({"data": {"n": "2"}}))
        .await
        .unwrap();
    watch.record(new.clone());
    watch.record(old.clone());
    assert_eq!(
        watch.get(&fixture.name, "a").unwrap().as_deref(),
        Some(&new)
    );
    assert_eq!(
        fixture.client.replace(&old).await.unwrap_err().kind(),
        ErrorKind::Conflict
    );
}

#[tokio::test]
async fn only_a_429_is_retried_and_not_before_the_server_says() {
    let fixture = Fixture::new(30).await;
    let mut first = None;
    fixture
        .proxy
        .set_rule(move |_| match first.replace(std::time::Instant::now()) {
            None => Action::throttle(1),
            Some(first) if first.elapsed() < Duration::from_secs(1) => Action::status(400),
            Some(_) => Action::pass(),
        });
    assert_eq!(
        fixture
            .client
            .get::<ConfigMap>(&fixture.name, "a")
            .await
            .unwrap(),
        None
    );
    fixture.proxy.take_calls();
    fixture.proxy.set_rule(|_| Action::status(500));
    assert_eq!(
        fixture
            .client
            .get::<ConfigMap>(&fixture.name, "a")
            .await
            .unwrap_err()
            .kind(),
        ErrorKind::Internal
    );
    assert_eq!(fixture.proxy.take_calls().len(), 1);
}
