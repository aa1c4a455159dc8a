//! Conditions on an operator's own resource.

use futures::future::try_join_all;
use kube::CustomResourceExt;
use plimsoll_conditions::{Update, find, reason};
use plimsoll_sandbox::condition;
use serde_json::json;

use crate::site::{Shop, Site};

#[test]
fn the_embedded_types_give_a_strict_schema() {
    let crd = serde_json::to_value(Shop::crd()).unwrap();
    assert!(!crd.to_string().contains("preserve-unknown-fields"));
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    let state = &fields["spec"]["properties"]["managementState"];
    assert_eq!(
        (&state["enum"], &state["default"]),
        (
            &json!(["Managed", "Unmanaged", "Removed"]),
            &json!("Managed")
        )
    );
    let list = &fields["status"]["properties"]["conditions"];
    assert_eq!(
        (
            &list["x-kubernetes-list-type"],
            &list["x-kubernetes-list-map-keys"]
        ),
        (&json!("map"), &json!(["type"]))
    );
    assert_eq!(
        list["items"]["required"],
        json!(["lastTransitionTime", "status", "type"])
    );
}

#[tokio::test]
async fn the_server_refuses_what_the_schema_does_not_allow() {
    let site = Site::new().await;
    let path = format!("/apis/tests.plimsoll.dev/v1/shops/{}/status", site.name);
    let entry = |status| json!({"type": "WebDegraded", "status": status, "lastTransitionTime": "2026-01-01T00:00:00Z"});
    for (conditions, cause) in [
        (json!([entry("True"), entry("False")]), "Duplicate"),
        (json!([entry("Yes")]), "Unsupported value"),
    ] {
        let patch = json!({"status": {"conditions": conditions}});
        let error = site
            .cluster
            .request("PATCH", &path, Some(&patch))
            .await
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn concurrent_writers_lose_nothing() {
    let site = Site::new().await;
    let writers = [(); 8].map(|()| site.writer());
    // Each has read the object before any writes, so all but one meet a conflict.
    for writer in &writers {
        assert!(!writer.remove(&["Absent"]).await.unwrap());
    }
    let update =
        |index| [Update::new(format!("C{index}Degraded"), true).with_reason(reason!("Why"))];
    let writes = writers
        .iter()
        .enumerate()
        .map(|(index, writer)| writer.set(update(index)));
    assert_eq!(try_join_all(writes).await.unwrap(), [true; 8]);
    assert!(
        site.cluster
            .requests(&site.name)
            .await
            .iter()
            .any(|request| request.code == 409)
    );

    let shop = site.cluster.get("Shop", &site.name).await;
    let status: plimsoll_api::OperatorStatus =
        serde_json::from_value(shop["status"].clone()).unwrap();
    for index in 0..8 {
        assert_eq!(
            find(&status.conditions, &format!("C{index}Degraded"))
                .unwrap()
                .reason,
            "Why"
        );
    }
}

#[tokio::test]
async fn only_a_change_is_written_and_nothing_else_is_touched() {
    let site = Site::new().await;
    site.set_conditions(&["OtherDegraded=True/Theirs: kept", "WebDegraded=False"])
        .await;
    let (writer, before) = (site.writer(), site.cluster.get("Shop", &site.name).await);
    let fine = Update::new("WebDegraded", false).with_message("Fine");
    assert!(writer.set([fine.clone()]).await.unwrap());
    assert!(writer.set_field("orders", 3).await.unwrap());

    site.proxy.take_calls();
    assert!(
        !writer
            .set([Update::new("WebDegraded", true), fine])
            .await
            .unwrap()
    );
    assert!(!writer.set_field("orders", 3).await.unwrap());
    assert!(!writer.remove(&["OldDegraded"]).await.unwrap());
    assert!(
        site.proxy
            .take_calls()
            .iter()
            .all(|call| call.verb == "watch")
    );

    let after = site.cluster.get("Shop", &site.name).await;
    assert_eq!(
        condition(&after, "OtherDegraded"),
        condition(&before, "OtherDegraded")
    );
    let since = |shop| &condition(shop, "WebDegraded")["lastTransitionTime"];
    assert_eq!(
        (since(&after), &after["status"]["orders"]),
        (since(&before), &json!(3))
    );
}

#[tokio::test]
async fn a_field_that_the_schema_drops_is_an_error() {
    let site = Site::new().await;
    let error = site
        .writer()
        .set_field("ordrs", 3)
        .await
        .unwrap_err()
        .to_string();
    let expected = format!(
        "cannot write the status of Shop {}: the server did not store status.ordrs",
        site.name
    );
    assert!(error.starts_with(&expected), "{error}");
}
