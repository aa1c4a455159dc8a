//! Objects that someone else wrote first.

use plimsoll_apply::{Options, Preview};
use serde_json::{Value, json};

use crate::fixture::*;

#[tokio::test]
async fn a_go_operators_deployment_is_adopted_without_a_rollout() {
    let (fixture, mut web) = (Fixture::new().await, deployment());
    web["spec"]["template"]["spec"]["nodeSelector"] = json!({"old": "label"});
    fixture.create_as("cluster-version-operator", &web).await;
    let before = fixture.live(&web).await;
    assert!(!fixture.try_apply(&web).await.unwrap().is_rolling_out());
    let after = fixture.live(&web).await;
    assert_eq!(
        (&after["spec"], &after["metadata"]["generation"]),
        (&before["spec"], &json!(1))
    );

    let applied = fixture.try_apply(&deployment()).await.unwrap();
    assert!(applied.is_rolling_out());
    assert_eq!(
        fixture.live(&web).await["spec"]["template"]["spec"]["nodeSelector"],
        Value::Null
    );
}

#[tokio::test]
async fn a_field_that_the_first_manifest_already_drops_is_removed_as_the_preview_said() {
    let (fixture, map) = (
        Fixture::new().await,
        config_map(json!({"kept": "1", "dropped": "2"})),
    );
    let mut old = map.clone();
    old["metadata"]["annotations"] = json!({"go": "1"});
    fixture.create_as("machine-config-operator", &old).await;
    fixture
        .edit(&map, |live| live["data"]["admins"] = json!("3"))
        .await;
    fixture
        .edit(&map, |live| {
            live["metadata"]["annotations"]["admins"] = json!("4")
        })
        .await;
    let next = config_map(json!({"kept": "1"}));
    let Preview::Update { after, .. } = fixture
        .applier
        .preview(&manifest(&next), &Options::new())
        .await
        .unwrap()
    else {
        panic!("not an update")
    };
    assert_eq!(fixture.live(&map).await["data"]["dropped"], "2");
    fixture.apply(&next).await;
    for object in [after, fixture.live(&map).await] {
        assert_eq!(object["data"], json!({"admins": "3", "kept": "1"}));
        assert_eq!(object["metadata"]["annotations"], json!({"admins": "4"}));
    }
}

#[tokio::test]
async fn a_field_that_any_manager_wrote_by_update_goes_when_the_manifest_drops_it() {
    let (fixture, map) = (
        Fixture::new().await,
        config_map(json!({"kept": "1", "dropped": "2"})),
    );
    fixture
        .create_as(
            "kubectl-create",
            &config_map(json!({"kept": "1", "dropped": "2", "theirs": "3"})),
        )
        .await;
    fixture.apply(&map).await;
    fixture.apply(&config_map(json!({"kept": "1"}))).await;
    assert_eq!(
        fixture.live(&map).await["data"],
        json!({"kept": "1", "theirs": "3"})
    );
}
