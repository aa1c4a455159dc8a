//! A cluster whose history changes under the running operator.

use plimsoll_sandbox::Registry;
use serde_json::{Value, json};

use crate::{
    release::{Release, config_map, object, with},
    site::{Site, history, stop},
};

fn value(map: &Value) -> Value {
    map["data"]["value"].clone()
}

#[tokio::test]
async fn a_restored_history_is_followed() {
    let (mut site, registry) = tokio::join!(Site::new(), Registry::start());
    let [mut old, mut new] =
        ["1.0.0", "1.0.1"].map(|v| Release::new(v).with("10_a_map", config_map("a", v)));
    old.image = registry.push_release("release:old", old.path()).await;
    new.image = registry.push_release("release:new", new.path()).await;
    let mut operator = site.start(&old);
    site.completes("1.0.0").await;

    // First under the operator that accepted the update, and then under the new release's own.
    for replaced in [false, true] {
        let untouched = site.get("ConfigMap", "shop/a").await;
        if replaced {
            stop(operator).await;
            site.back_up().unwrap();
            operator = site.start(&new);
        } else {
            site.back_up().unwrap();
            site.request_update(&new.image, true).await;
        }
        site.completes("1.0.1").await;
        site.restore().await.unwrap();
        operator.wait_for_log("the history has gone back").await;
        assert_eq!(site.get("ConfigMap", "shop/a").await, untouched);

        // It goes on to keep the restored release.
        site.delete("ConfigMap", "shop/a").await;
        site.gets_value("a", "1.0.0").await;
        assert_eq!(history(&site.completes("1.0.0").await), "1.0.0 Completed");
    }
}

#[tokio::test]
async fn a_cluster_version_that_is_put_back_takes_nothing_back_and_keeps_the_order() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let operators = site.operators();
    operators.report_all("1.0.0");
    let [old, new] = ["1.0.0", "1.0.1"].map(Release::of_three_levels);
    let image = registry.push_release("release:new", new.path()).await;
    let _operator = site.start(&old);
    site.completes("1.0.0").await;
    site.request_update(&image, true).await;
    site.reports("Progressing", "waiting on first").await;
    let first = site.record("ConfigMap", "shop/first").await;

    // Nothing collects garbage here, so a deletion orphans.
    let put_back = async |spec: Value| {
        site.delete("ClusterVersion", "version").await;
        let version = object("config.openshift.io/v1", "ClusterVersion", "version");
        site.create(&with(version, "spec", spec)).await["metadata"]["uid"].take()
    };
    let mut spec = site.version().await["spec"].take();
    let is_owned_by = async |name: &str, uid: Value| {
        let test = |map: &Value| map["metadata"]["ownerReferences"][0]["uid"] == uid;
        site.wait_for("ConfigMap", name, "its new owner", test)
            .await;
    };
    is_owned_by("shop/first", put_back(spec.clone()).await).await;
    site.reports("Progressing", "waiting on first").await;
    assert_eq!(site.value("last").await, "1.0.0");
    operators.report_all("1.0.1");
    site.completes("1.0.1").await;

    spec["desiredUpdate"] = json!(null);
    is_owned_by("shop/last", put_back(spec).await).await;
    let version = site.completes("1.0.1").await;
    assert_eq!(history(&version), "1.0.1 Completed, 1.0.0 Completed");
    assert_eq!(first.changes(value).await, ["1.0.1"]);
}
