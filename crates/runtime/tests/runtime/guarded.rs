//! kube's `Api`, `watcher` and `Controller` on the guarded client.

use std::{convert::Infallible, error::Error, pin::pin, sync::Arc};

use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api,
    api::{DeleteParams, PostParams, WatchParams},
    runtime::{Controller, controller, watcher},
};
use plimsoll_runtime::{ApiError, ErrorKind, Process, ProcessArgs};
use plimsoll_sandbox::{Action, PATIENCE, eventually};
use serde_json::json;
use tokio::time::timeout;

use crate::Fixture;

fn kind_of(error: &kube::Error) -> Option<ErrorKind> {
    Some(error.source()?.downcast_ref::<ApiError>()?.kind())
}

#[tokio::test]
async fn a_request_times_out_and_a_controllers_watch_outlasts_it() {
    let fixture = Fixture::new(2).await;
    let api = Api::<ConfigMap>::namespaced(fixture.client.guarded_kube(), &fixture.name);
    let reconcile = |_, _| async { Ok::<_, Infallible>(controller::Action::await_change()) };
    let on_error = |_, _: &Infallible, _| controller::Action::await_change();
    let results = Controller::new(api.clone(), watcher::Config::default())
        .reconcile_all_on(fixture.trigger.clone())
        .run(reconcile, on_error, Arc::new(()));
    let mut results = pin!(results);
    let mut reconciled = async |name: &str| loop {
        let result = timeout(PATIENCE, results.next()).await.unwrap().unwrap();
        if result.is_ok_and(|(object, _)| object.name == name) {
            return;
        }
    };
    for name in ["listed", "watched"] {
        fixture.put(name, json!({})).await;
        reconciled(name).await;
    }
    fixture.proxy.take_calls();

    fixture.proxy.set_rule(|_| Action::hang());
    let error = api.get("listed").await.unwrap_err();
    assert_eq!(kind_of(&error), Some(ErrorKind::Timeout), "{error}");
    fixture.proxy.clear_rule();
    fixture.trigger.fire();
    reconciled("listed").await;
    fixture.put("later", json!({})).await;
    reconciled("later").await;
    let verbs = Vec::from_iter(fixture.proxy.take_calls().iter().map(|call| call.verb));
    assert_eq!(verbs, ["get"], "the first watch is still open");
}

#[tokio::test]
async fn a_watch_that_stalls_ends_after_its_own_time() {
    let fixture = Fixture::new(2).await;
    let api = Api::<ConfigMap>::namespaced(fixture.client.guarded_kube(), &fixture.name);
    let params = WatchParams::default().timeout(2).disable_bookmarks();
    let events = eventually("a watch is stalled", async || {
        let events = api.watch(&params, "0").await.ok()?;
        (fixture.proxy.stall_watches() > 0).then_some(events)
    })
    .await;
    let ended = timeout(PATIENCE, events.try_collect::<Vec<_>>()).await;
    assert!(ended.is_ok(), "the watch is still open");
}

#[tokio::test]
async fn only_the_leader_writes() {
    let fixture = Fixture::new(30).await;
    let name = &fixture.name;
    let start = async || {
        let mut args = ProcessArgs::default();
        args.connect = args.connect.with_kubeconfig(fixture.cluster.kubeconfig());
        let process = Process::start("test", &args).await.unwrap();
        let api = Api::<ConfigMap>::namespaced(process.client().guarded_kube(), name);
        (process, api)
    };
    let ((leader, leaders_api), (standby, standbys_api)) = (start().await, start().await);
    let map = serde_json::from_value(json!({"metadata": {"name": "a"}})).unwrap();
    let is_withheld = async |api: &Api<ConfigMap>| {
        let error = api.delete("a", &DeleteParams::default()).await.unwrap_err();
        assert_eq!(kind_of(&error), Some(ErrorKind::Fenced), "{error}");
        api.get("a").await.unwrap();
    };
    let work = async {
        let params = PostParams::default();
        leaders_api.create(&params, &map).await.unwrap();
        let conflict = leaders_api.create(&params, &map).await.unwrap_err();
        assert!(matches!(conflict, kube::Error::Api(status) if status.code == 409));
        tokio::select! {
            biased;
            _ = standby.lead(name, "lease", async {}) => unreachable!("the lease is taken"),
            () = is_withheld(&standbys_api) => {}
        }
    };
    assert_eq!(leader.lead(name, "lease", work).await.unwrap(), Some(()));
    is_withheld(&leaders_api).await;
    let metrics = leader.metrics().encode().unwrap();
    assert!(
        metrics.contains(r#"{verb="create",code="409"} 1"#),
        "{metrics}"
    );
}
