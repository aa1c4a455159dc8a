//! The tasks. Each does its work, says how it ended, and never waits.

use std::{fmt::Debug, time::Duration};

use k8s_openapi::{
    NamespaceResourceScope,
    api::{apps::v1::Deployment, core::v1::ConfigMap},
};
use kube::{
    Api, Client, Resource,
    api::{Patch, PatchParams},
};
use plimsoll_tasks::{Failure, Outcome, Wait};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::greeter::Greeter;

pub(crate) const NAME: &str = "greeter";

pub(crate) async fn config(client: &Client, greeter: &Greeter, shout: bool) -> Outcome {
    let greeting = &greeter.spec.greeting;
    let greeting = if shout {
        greeting.to_uppercase()
    } else {
        greeting.clone()
    };
    let applied = apply::<ConfigMap>(client, greeter, json!({"data": {"greeting": greeting}}));
    applied.await.map_or_else(outcome_of, |_| Outcome::Done)
}

pub(crate) async fn server(client: &Client, greeter: &Greeter, image: &str) -> Outcome {
    let mount = json!({"name": "config", "mountPath": "/etc/greeter"});
    let deployment = json!({"spec": {
        "selector": {"matchLabels": {"app": NAME}},
        "template": {
            "metadata": {"labels": {"app": NAME}},
            "spec": {
                "containers": [{"name": "server", "image": image, "volumeMounts": [mount]}],
                "volumes": [{"name": "config", "configMap": {"name": NAME}}],
            },
        },
    }});
    apply(client, greeter, deployment)
        .await
        .map_or_else(outcome_of, rollout)
}

fn rollout(deployment: Deployment) -> Outcome {
    let wanted = deployment.spec.replicas;
    let status = deployment.status.unwrap_or_default();
    // Until the new generation is observed, the status is about the old pods.
    let observed = status.observed_generation >= deployment.metadata.generation;
    let counts = [
        status.replicas,
        status.updated_replicas,
        status.available_replicas,
    ];
    let mut conditions = status.conditions.iter().flatten();
    if observed
        && counts
            .iter()
            .all(|count| count.unwrap_or(0) == wanted.unwrap_or(1))
    {
        Outcome::Done
    } else if observed
        && conditions.any(|c| c.reason.as_deref() == Some("ProgressDeadlineExceeded"))
    {
        Failure::new("the server's new pods do not become ready").into()
    } else {
        let wait = Wait::new("the server is rolling out");
        wait.with_limit(Duration::from_secs(15 * 60)).into()
    }
}

async fn apply<K>(client: &Client, owner: &Greeter, mut object: Value) -> kube::Result<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned,
{
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"] = json!({"name": NAME, "labels": {"app": NAME}, "ownerReferences": [owner.controller_owner_ref(&())]});
    let api = Api::<K>::namespaced(client.clone(), &owner.spec.namespace);
    api.patch(
        NAME,
        &PatchParams::apply("greeter-operator").force(),
        &Patch::Apply(object),
    )
    .await
}

/// A refusal fails the task at once. Anything else is retried before it counts.
fn outcome_of(error: kube::Error) -> Outcome {
    match error {
        kube::Error::Api(status) if matches!(status.code, 400 | 403 | 404 | 422) => {
            Failure::new(&status.message).into()
        }
        transient => Wait::transient(transient.to_string()).into(),
    }
}
