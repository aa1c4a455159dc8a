//! An operator's resource on a real API server, and a syncer for it.

use jiff::{SignedDuration, Timestamp};
use kube::{CustomResource, CustomResourceExt};
use plimsoll_api::{OperatorSpec, OperatorStatus};
use plimsoll_clusteroperator::{StatusWriter, Syncer};
use plimsoll_runtime::{Client, ConnectArgs, Recorder};
use plimsoll_sandbox::{Cluster, Proxy, Sandbox, condition};
use plimsoll_versionstore::VersionStore;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::JoinSet;

#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "tests.plimsoll.dev",
    version = "v1",
    kind = "Shop",
    status = "ShopStatus"
)]
pub(crate) struct ShopSpec {
    #[serde(flatten)]
    operator: OperatorSpec,
    currency: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub(crate) struct ShopStatus {
    #[serde(flatten)]
    operator: OperatorStatus,
    orders: Option<i64>,
}

/// A Shop and a ClusterOperator of one name, and a client whose requests go through a proxy.
pub(crate) struct Site {
    pub(crate) cluster: Cluster,
    pub(crate) proxy: Proxy,
    pub(crate) client: Client,
    pub(crate) name: String,
}

impl Site {
    pub(crate) async fn new() -> Self {
        let cluster = Sandbox::shared().await.unwrap();
        cluster.install_openshift_crds(&["clusteroperators"]).await;
        cluster
            .install_crd(&serde_json::to_value(Shop::crd()).unwrap())
            .await;
        let name = cluster.namespace("shop").await;
        let proxy = cluster.proxy(&cluster.kubeconfig_for(&name)).await;
        let client = ConnectArgs::default().with_kubeconfig(proxy.kubeconfig());
        let site = Self {
            client: client.connect().await.unwrap(),
            cluster,
            proxy,
            name,
        };
        site.set_state("Managed").await;
        site
    }

    pub(crate) async fn set_state(&self, state: &str) {
        let (metadata, spec) = (
            json!({"name": self.name}),
            json!({"managementState": state}),
        );
        let shop = json!({"apiVersion": "tests.plimsoll.dev/v1", "kind": "Shop", "metadata": metadata, "spec": spec});
        self.cluster.apply(&shop).await;
    }

    /// Replaces the Shop's conditions. Each is `Type=Status/Reason: message`, and is an hour old unless it starts with `+`.
    pub(crate) async fn set_conditions(&self, conditions: &[&str]) {
        let entry = |text: &&str| {
            let age = SignedDuration::from_hours((!text.starts_with('+')).into());
            let (r#type, rest) = text.trim_start_matches('+').split_once('=').unwrap();
            let (status, rest) = rest.split_once('/').unwrap_or((rest, ""));
            let (reason, message) = rest.split_once(": ").unwrap_or((rest, ""));
            let time = format!("{:.0}", Timestamp::now() - age);
            json!({"type": r#type, "status": status, "reason": reason, "message": message, "lastTransitionTime": time})
        };
        let conditions: Vec<_> = conditions.iter().map(entry).collect();
        self.cluster
            .patch_status("Shop", &self.name, json!({"conditions": conditions}))
            .await;
    }

    pub(crate) fn writer(&self) -> StatusWriter {
        StatusWriter::new::<Shop>(&self.client, "", &self.name)
    }

    pub(crate) fn syncer(&self, version: &str, store: &VersionStore) -> Syncer {
        Syncer::new(
            &self.name,
            version,
            self.writer(),
            store,
            &Recorder::new(&self.client, "shop"),
        )
    }

    /// Waits until the ClusterOperator has the condition `Type=Status/Reason: message`.
    pub(crate) async fn shows(&self, expected: &str) -> Value {
        let (r#type, _) = expected.split_once('=').unwrap();
        let test = |operator: &Value| text_of(operator, r#type) == expected;
        self.cluster
            .wait_for("ClusterOperator", &self.name, expected, test)
            .await
    }
}

/// Runs the syncer until the result is dropped, which is as abrupt as a crash.
pub(crate) fn run(syncer: Syncer) -> JoinSet<()> {
    let mut task = JoinSet::new();
    task.spawn(async { syncer.run(std::future::pending::<()>()).await.unwrap() });
    task
}

pub(crate) fn text_of(object: &Value, r#type: &str) -> String {
    let field = |name: &str| condition(object, r#type)[name].as_str().unwrap_or_default();
    format!(
        "{type}={}/{}: {}",
        field("status"),
        field("reason"),
        field("message")
    )
}

/// Such as `operator=1 web=1`.
pub(crate) fn versions_of(operator: &Value) -> String {
    let entries = operator["status"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    let text = |entry: &Value| {
        ["name", "version"]
            .map(|field| entry[field].as_str().unwrap())
            .join("=")
    };
    entries.map(text).collect::<Vec<_>>().join(" ")
}
