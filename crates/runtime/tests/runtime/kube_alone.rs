//! Why the client, discovery and watcher are our own: each test shows what kube's does instead.
//! If one fails after an upgrade of kube, that reason is gone.

use std::{pin::pin, time::Duration};

use futures::StreamExt;
use k8s_openapi::api::{apps::v1::ControllerRevision, core::v1::ConfigMap};
use kube::{
    Api, Config,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, PostParams, WatchParams},
    config::Kubeconfig,
    core::{DeserializeGuard, GroupVersion},
    runtime::watcher,
};
use plimsoll_runtime::{ErrorKind, Query, Watch};
use plimsoll_sandbox::{Action, PATIENCE, eventually};
use serde_json::json;
use tokio::time::timeout;

use crate::Fixture;

fn plain_kube(fixture: &Fixture, configure: impl FnOnce(&mut Config)) -> kube::Client {
    let kubeconfig = Kubeconfig::read_from(fixture.proxy.kubeconfig()).unwrap();
    let mut config = Config::try_from(kubeconfig).unwrap();
    config.proxy_url = None;
    configure(&mut config);
    config.try_into().unwrap()
}

#[tokio::test]
async fn read_timeout_also_ends_a_watch_that_is_healthy_and_quiet() {
    let fixture = Fixture::new(30).await;
    let kube = plain_kube(&fixture, |config| {
        config.read_timeout = Some(Duration::from_secs(2))
    });
    let api = Api::<ConfigMap>::namespaced(kube, &fixture.name);
    let params = WatchParams::default().timeout(290).disable_bookmarks();
    let events = eventually("a watch is open", async || {
        api.watch(&params, "0").await.ok()
    })
    .await;
    let first = timeout(PATIENCE, pin!(events).next()).await.unwrap();
    assert!(first.is_none_or(|event| event.is_err()));
}

/// The write may have been stored, and by the time of a later attempt the lease may be lost.
#[tokio::test]
async fn default_retry_sends_a_write_again_after_a_gateway_timeout() {
    let fixture = Fixture::new(30).await;
    let metadata = json!({"metadata": {"name": "a", "namespace": fixture.name}});
    let map: ConfigMap = serde_json::from_value(metadata).unwrap();
    let fail_once = || {
        let mut replies = vec![Action::status(504)];
        (fixture.proxy).set_rule(move |_| replies.pop().unwrap_or_else(Action::pass));
    };
    fail_once();
    fixture.client.create(&map).await.unwrap_err();
    assert_eq!(fixture.proxy.take_calls().len(), 1);

    fail_once();
    let api = Api::namespaced(plain_kube(&fixture, |_| {}), &fixture.name);
    api.create(&PostParams::default(), &map).await.unwrap();
    assert_eq!(fixture.proxy.take_calls().len(), 2);
}

#[tokio::test]
async fn pinned_group_reads_a_manifests_api_version_as_part_of_the_url() {
    let fixture = Fixture::new(30).await;
    let group = GroupVersion::gv("apps", "v1?beta");
    let found = kube::discovery::pinned_group(&fixture.client.kube(), &group).await;
    assert!(found.unwrap().recommended_kind("Deployment").is_some());
    let ours = fixture.client.discover("apps/v1?beta", "Deployment").await;
    assert_eq!(ours.unwrap_err().kind(), ErrorKind::NoSuchKind);
}

#[tokio::test]
async fn deserialize_guard_loses_the_whole_list_to_one_deeply_nested_object() {
    let fixture = Fixture::new(30).await;
    let deep = (0..130).fold(json!(1), |inner, _| json!({"a": inner}));
    for (name, data) in [("deep", deep), ("flat", json!({"a": 1}))] {
        let metadata = json!({"name": name, "namespace": fixture.name});
        let object = json!({"apiVersion": "apps/v1", "kind": "ControllerRevision", "metadata": metadata, "revision": 1, "data": data});
        fixture.cluster.create(&object).await;
    }
    let api = Api::<DeserializeGuard<ControllerRevision>>::namespaced(
        fixture.client.kube(),
        &fixture.name,
    );
    let error = api.list(&ListParams::default()).await.unwrap_err();
    assert!(error.to_string().contains("recursion limit"), "{error}");

    let query = Query::of::<ControllerRevision>().namespace(&fixture.name);
    let watch = Watch::<ControllerRevision>::start(&fixture.client, query, &fixture.trigger);
    watch.synced().await;
    assert_eq!(watch.list().unwrap().len(), 1);
    assert_eq!(watch.undecodable().len(), 1);
}

/// Ours syncs under the same faults in `a_list_goes_on_from_the_page_that_failed`.
#[tokio::test]
async fn the_watcher_starts_a_list_over_when_one_page_fails() {
    let fixture = Fixture::new(30).await;
    for name in ["a", "b", "c"] {
        fixture.put(name, json!({})).await;
    }
    let mut lists = 0;
    fixture.proxy.set_rule(move |_| {
        lists += 1;
        match lists % 2 {
            0 => Action::status(503),
            _ => Action::pass(),
        }
    });
    let api = Api::<ConfigMap>::namespaced(fixture.client.kube(), &fixture.name);
    let mut events = pin!(watcher(api, watcher::Config::default().page_size(2)));
    let mut starts = 0;
    while starts < 5 {
        let event = timeout(PATIENCE, events.next()).await.unwrap().unwrap();
        assert!(!matches!(event, Ok(watcher::Event::InitDone)));
        starts += usize::from(matches!(event, Ok(watcher::Event::Init)));
    }
}

/// Ours makes two requests in `a_watch_follows_its_crd_as_it_comes_and_goes`.
#[tokio::test]
async fn the_watcher_polls_for_a_kind_that_is_not_served() {
    let fixture = Fixture::new(30).await;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("absent.example.com", "v1", "A"));
    let api = Api::<DynamicObject>::all_with(fixture.client.kube(), &kind);
    let errors =
        watcher(api, watcher::Config::default()).filter(|event| std::future::ready(event.is_err()));
    timeout(PATIENCE, errors.take(5).count()).await.unwrap();
    let verbs = Vec::from_iter(fixture.proxy.take_calls().iter().map(|call| call.verb));
    assert_eq!(verbs, ["list"; 5]);
}
