//! An applier with a namespace and a user of its own.

use plimsoll_apply::{Action, Applied, Applier, Options, Settings};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Client, ConnectArgs, Trigger};
use plimsoll_sandbox::{Cluster, PATIENCE, Proxy, Sandbox};
use serde_json::{Value, json};

pub(crate) struct Fixture {
    pub(crate) cluster: Cluster,
    pub(crate) name: String,
    pub(crate) proxy: Proxy,
    pub(crate) client: Client,
    pub(crate) applier: Applier,
    pub(crate) trigger: Trigger,
    settings: Settings,
}

pub(crate) fn deployment() -> Value {
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "creationTimestamp": null},
        "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "main", "image": "web:1", "ports": [{"containerPort": 80}],
                "env": [{"name": "A", "value": "1"}], "resources": {"requests": {"cpu": "1000m"}}}]}}},
        "status": {}})
}

pub(crate) fn container(deployment: &mut Value) -> &mut Value {
    &mut deployment["spec"]["template"]["spec"]["containers"][0]
}

pub(crate) fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": data})
}

pub(crate) fn manifest(object: &Value) -> Manifest {
    plimsoll_manifest::parse("test.json", object.to_string().as_bytes())
        .unwrap()
        .remove(0)
}

impl Fixture {
    pub(crate) async fn new() -> Self {
        Self::with(|settings| settings).await
    }

    pub(crate) async fn with(change: impl FnOnce(Settings) -> Settings) -> Self {
        Self::on(Sandbox::shared().await.unwrap(), change).await
    }

    pub(crate) async fn on(cluster: Cluster, change: impl FnOnce(Settings) -> Settings) -> Self {
        let name = cluster.namespace("apply").await;
        let proxy = cluster.proxy(&cluster.kubeconfig_for(&name)).await;
        let client = ConnectArgs::default()
            .with_kubeconfig(proxy.kubeconfig())
            .connect()
            .await
            .unwrap();
        let trigger = Trigger::new();
        let settings = change(Settings::new(&name).default_namespace(&name));
        let applier = Applier::new(&client, settings.clone(), &trigger);
        Self {
            cluster,
            name,
            proxy,
            client,
            applier,
            trigger,
            settings,
        }
    }

    /// Go on with an applier that remembers nothing, as a new process does.
    pub(crate) fn restart(&mut self) {
        self.applier = Applier::new(&self.client, self.settings.clone(), &self.trigger);
    }

    pub(crate) async fn try_apply(&self, object: &Value) -> Result<Applied, ApiError> {
        self.applier.apply(&manifest(object), &Options::new()).await
    }

    pub(crate) async fn apply(&self, object: &Value) -> Action {
        self.try_apply(object).await.unwrap().action()
    }

    pub(crate) async fn path(&self, object: &Value) -> String {
        self.applier.locate(&manifest(object)).await.unwrap().path()
    }

    pub(crate) async fn live(&self, object: &Value) -> Value {
        self.cluster
            .request("GET", &self.path(object).await, None)
            .await
            .unwrap_or_default()
    }

    /// Read, change and update an object, as `kubectl edit` does.
    pub(crate) async fn edit(&self, object: &Value, change: impl FnOnce(&mut Value)) {
        let mut live = self.live(object).await;
        change(&mut live);
        self.cluster
            .request(
                "PUT",
                &format!("{}?fieldManager=admin", self.path(object).await),
                Some(&live),
            )
            .await
            .unwrap();
    }

    /// Create an object by update, as a Go operator does.
    pub(crate) async fn create_as(&self, manager: &str, object: &Value) {
        let path = self.path(object).await;
        let collection = path.rsplit_once('/').unwrap().0;
        self.cluster
            .request(
                "POST",
                &format!("{collection}?fieldManager={manager}"),
                Some(object),
            )
            .await
            .unwrap();
    }

    /// Apply on each event until something is written.
    pub(crate) async fn repair(&self, object: &Value) -> Action {
        loop {
            tokio::time::timeout(PATIENCE, self.trigger.fired())
                .await
                .expect("no drift was noticed");
            if self.applier.take_changed().contains(manifest(object).id()) {
                match self.apply(object).await {
                    Action::Unchanged => {}
                    action => return action,
                }
            }
        }
    }

    /// Whether the object counts as drifted, once its watch has shown all that happened so far.
    pub(crate) async fn has_drifted(&self, object: &Value) -> bool {
        let mut marker = object.clone();
        marker["metadata"]["name"] = json!(format!(
            "{}-marker",
            object["metadata"]["name"].as_str().unwrap()
        ));
        self.apply(&marker).await;
        self.cluster
            .request(
                "DELETE",
                &self.path(&marker).await,
                Some(&json!({"propagationPolicy": "Background"})),
            )
            .await
            .unwrap();
        self.repair(&marker).await;
        self.apply(object).await != Action::Unchanged
    }
}

/// A CRD with two versions, each of which defaults a field that the other lacks.
pub(crate) fn oven_crd(group: &str) -> Value {
    let version = |name, field: &str| {
        let rack = json!({"type": "object", "required": ["name"],
            "properties": {"name": {"type": "string"}, "level": {"type": "integer", "default": 1}}});
        let spec = json!({"type": "object", "properties": {"heat": {"type": "integer"}, field: {"type": "boolean", "default": true},
            "door": {"type": "object", "properties": {"open": {"type": "boolean"}}},
            "racks": {"type": "array", "items": rack, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}}});
        json!({"name": name, "served": true, "storage": name == "v2",
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}})
    };
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("ovens.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Oven", "plural": "ovens"},
            "versions": [version("v1", "light"), version("v2", "fan")]}})
}
