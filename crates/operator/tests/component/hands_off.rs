//! Ignored fields, suspension, and deletions that wait for a finalizer.

use serde_json::{Value, json};

use crate::{
    pruning::{maps, remark},
    site::*,
};

fn suspended(yes: bool) -> Value {
    json!({"metadata": {"annotations": {"plimsoll.dev/suspend": yes.then_some("true")}}})
}

async fn greeting(site: &Site) -> Value {
    site.cluster.get("ConfigMap", &site.id("settings")).await["data"]["greeting"].take()
}

#[tokio::test]
async fn an_ignored_field_is_set_once_and_a_bad_rule_is_refused() {
    let site = Site::new().await;
    let rule = |field| format!("ignore: [{{kind: ConfigMap, name: settings, fields: [{field}]}}]");
    let manifest = config_map("motd", "ours").replace(" data: {", " data: {greeting: hello, ");
    site.holds(&manifest, &rule("data.motd"));
    let refused = site.command("1.0").output().unwrap();
    let stderr = String::from_utf8(refused.stderr).unwrap();
    assert!(
        stderr.contains("component.yaml:3:53: \"data.motd\" is not a JSON pointer"),
        "{stderr}"
    );

    site.holds(&manifest, &rule("/data/motd"));
    let _operator = site.install().await;
    let (cluster, id) = (&site.cluster, site.id("settings"));
    assert_eq!(cluster.get("ConfigMap", &id).await["data"]["motd"], "ours");
    (cluster.patch("ConfigMap", &id, json!({"data": {"motd": "theirs"}}))).await;
    site.round_trip().await;
    assert_eq!(
        cluster.get("ConfigMap", &id).await["data"]["motd"],
        "theirs"
    );
}

#[tokio::test]
async fn a_suspended_object_or_component_is_named_and_holds_an_update_that_needs_it() {
    for (kind, named) in [
        ("ConfigMap", "ConfigMap settings: it is suspended"),
        ("ClusterOperator", "the ClusterOperator is suspended"),
    ] {
        let site = Site::new().await;
        let (cluster, map) = (&site.cluster, site.id("settings"));
        let id = if kind == "ConfigMap" {
            &map
        } else {
            &site.name
        };
        site.holds(&config_map("greeting", "hello"), "");
        let operator = site.install().await;
        cluster.patch(kind, id, suspended(true)).await;
        site.until(named, |now| remark(now).starts_with(named))
            .await;
        (cluster.patch("ConfigMap", &map, json!({"data": {"greeting": "mine"}}))).await;
        operator.terminate().await;

        let operator = site.start("1.1");
        site.settled("1.1").await;
        operator.terminate().await;
        site.holds(&config_map("greeting", "goodbye"), "");
        let _operator = site.start("2.0");
        let waiting = site
            .awaiting("settings: it is suspended, and must change")
            .await;
        assert!(is(&waiting, "Progressing") && !is(&waiting, "Degraded"));
        assert_eq!(greeting(&site).await, "mine");

        cluster.patch(kind, id, suspended(false)).await;
        assert_eq!(remark(&site.settled("2.0").await), "");
        assert_eq!(greeting(&site).await, "goodbye");
    }
}

#[tokio::test]
async fn a_deletion_is_done_only_when_the_object_is_gone() {
    let site = Site::new().await;
    site.holds(&maps(&["old, finalizers: [example.com/hold]"]), "");
    site.install().await.terminate().await;
    site.holds(
        &maps(&["old, annotations: {release.openshift.io/delete: 'true'}"]),
        "",
    );
    let _operator = site.start("2.0");
    let waiting = site
        .awaiting("the finalizer example.com/hold holds it")
        .await;
    assert_eq!(version(&waiting, "operator"), "1.0");
    let free = json!({"metadata": {"finalizers": null}});
    site.cluster.patch("ConfigMap", &site.id("old"), free).await;
    site.settled("2.0").await;
}
