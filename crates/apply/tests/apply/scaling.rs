//! Replicas that a manifest leaves to an autoscaler.

use serde_json::{Value, json};

use crate::fixture::*;

async fn scale(fixture: &Fixture, replicas: u32) {
    let path = format!(
        "{}/scale?fieldManager=autoscaler",
        fixture.path(&deployment()).await
    );
    let patch = json!({"spec": {"replicas": replicas}});
    fixture
        .cluster
        .request("PATCH", &path, Some(&patch))
        .await
        .unwrap();
}

async fn replicas(fixture: &Fixture) -> Value {
    fixture.live(&deployment()).await["spec"]["replicas"].take()
}

#[tokio::test]
async fn dropped_replicas_stay_only_if_an_autoscaler_takes_over() {
    let autoscaler = |version, kind, target| {
        manifest(
            &json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": {"scaleTargetRef": target}}),
        )
    };
    let target = |name| json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    for (by_helm, autoscaler, left) in [
        (
            false,
            autoscaler("autoscaling/v2", "HorizontalPodAutoscaler", target("web")),
            6,
        ),
        (
            true,
            autoscaler("autoscaling/v2", "HorizontalPodAutoscaler", target("web")),
            6,
        ),
        (
            false,
            autoscaler("keda.sh/v1alpha1", "ScaledObject", json!({"name": "web"})),
            6,
        ),
        (
            false,
            autoscaler("autoscaling/v2", "HorizontalPodAutoscaler", target("other")),
            1,
        ),
    ] {
        let (mut fixture, mut six) = (Fixture::new().await, deployment());
        six["spec"]["replicas"] = json!(6);
        match by_helm {
            true => fixture.create_as("helm", &six).await,
            false => drop(fixture.apply(&six).await),
        }
        let history = fixture
            .cluster
            .record("Deployment", &format!("{}/web", fixture.name))
            .await;
        fixture.restart();
        fixture.applier.expect([&autoscaler]);
        fixture.apply(&deployment()).await;
        let seen = history.changes(|web| web["spec"]["replicas"].clone()).await;
        assert_eq!(seen, if left == 6 { vec![6] } else { vec![6, 1] });

        scale(&fixture, 9).await;
        fixture.has_drifted(&deployment()).await;
        assert_eq!(replicas(&fixture).await, 9);
    }
}

#[tokio::test]
async fn scaling_to_zero_holds_unless_workloads_must_always_run() {
    for (always, left) in [(false, 0), (true, 1)] {
        let mut fixture = Fixture::with(|it| if always { it.always_running() } else { it }).await;
        fixture.apply(&deployment()).await;
        for _ in 0..2 {
            scale(&fixture, 3).await;
            scale(&fixture, 0).await;
            assert_eq!(fixture.has_drifted(&deployment()).await, always);
            assert_eq!(replicas(&fixture).await, left);
        }
        fixture.restart();
        fixture.apply(&deployment()).await;
        assert_eq!(replicas(&fixture).await, left);
    }
}
