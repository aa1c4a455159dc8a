//! What the operator watches besides the objects that it applies.

use std::sync::{Arc, OnceLock};

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment},
    core::v1::{ConfigMap, Node, Secret, ServiceAccount},
};
use plimsoll_api::{
    ApiServer, ClusterVersion, ControllerConfig, Dns, Image, Infrastructure, MachineConfig,
    MachineConfigPool, Network, Proxy,
};
use plimsoll_featuregates::{FeatureGate, Gates};
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Change, Client, Object, Query, Resource, Trigger, Watch};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    config::sources::{
        API_SERVER_CA, CONFIG_MAPS, ConfigMapName, KUBECONFIG_DATA, MANAGED, PULL_SECRET, Release,
        Sources, USER_NAMESPACE,
    },
    gates::Gate,
    names::{API_VERSION, CLUSTER, CONTROLLER_CONFIG, ENTITLEMENT, NAMESPACE, PULLER},
    nodes::{ConfigNodeSummary, NodeSummary},
    operand::Running,
    pools::{ConfigSummary, Streams},
};

const VERSION: &str = "version";

/// Objects that are watched. An empty namespace or name means all.
pub(crate) struct Input {
    pub(crate) resource: Resource,
    pub(crate) namespace: &'static str,
    pub(crate) name: &'static str,
    page_size: u32,
}

impl Input {
    fn new(resource: Resource) -> Self {
        Self {
            resource,
            namespace: "",
            name: "",
            page_size: 500,
        }
    }

    fn of<K: Object>() -> Self {
        Self::new(Resource::of::<K>())
    }

    fn custom(api_version: &str, kind: &str) -> Self {
        Self::new(Resource::new(
            api_version,
            kind,
            format!("{}s", kind.to_lowercase()),
        ))
    }

    fn config_map(ConfigMapName(namespace, name): ConfigMapName<'static>) -> Self {
        Self::of::<ConfigMap>().within(namespace).named(name)
    }

    fn nodes() -> Self {
        Self::of::<Node>().paged(50)
    }

    fn within(self, namespace: &'static str) -> Self {
        Self { namespace, ..self }
    }

    fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// A page is held whole, so large objects are listed a few at a time.
    fn paged(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Only a change to the fields that `T` keeps starts a pass.
    fn watch<T>(self, client: &Client, trigger: &Trigger) -> Watch<T>
    where
        T: DeserializeOwned + PartialEq + Send + Sync + 'static,
    {
        let mut query = Query::new(self.resource)
            .namespace(self.namespace)
            .page_size(self.page_size);
        if !self.name.is_empty() {
            query = query.name(self.name);
        }
        let trigger = trigger.clone();
        Watch::observe(client, query, move |change: Change<T>| match change {
            Change::Object {
                before: Some(before),
                after: Some(after),
                ..
            } if before == after => {}
            _ => trigger.fire(),
        })
    }
}

pub(crate) fn machine_configurations() -> Resource {
    Input::custom("operator.openshift.io/v1", "MachineConfiguration").resource
}

pub(crate) fn machine_config_nodes() -> Resource {
    Input::custom(API_VERSION, "MachineConfigNode").resource
}

/// Declares each input once: its cache, its watch and the permission to read it all come from that line.
macro_rules! watches {
    ($($field:ident: $kept:ty = $input:expr;)*) => {
        pub(crate) struct Watches {
            $(pub(crate) $field: Watch<$kept>,)*
            config_maps: Vec<Watch<ConfigMap>>,
            nodes: OnceLock<Watch<NodeSummary>>,
        }

        impl Watches {
            pub(crate) fn start(client: &Client, trigger: &Trigger) -> Self {
                Self {
                    $($field: $input.watch(client, trigger),)*
                    config_maps: CONFIG_MAPS.map(|place| Input::config_map(place).watch(client, trigger)).into(),
                    nodes: OnceLock::new(),
                }
            }

            /// Waits until each watch has listed its objects or failed to.
            pub(crate) async fn settled(&self) {
                $(self.$field.settled().await;)*
                for watch in &self.config_maps {
                    watch.settled().await;
                }
            }

            pub(crate) fn inputs() -> impl Iterator<Item = Input> {
                [$($input,)* Input::nodes()].into_iter().chain(CONFIG_MAPS.map(Input::config_map))
            }
        }
    };
}

watches! {
    controller_config: ControllerConfig = Input::of::<ControllerConfig>().named(CONTROLLER_CONFIG);
    pools: MachineConfigPool = Input::of::<MachineConfigPool>();
    machine_configs: ConfigSummary = Input::of::<MachineConfig>().paged(25);
    deployments: Running = Input::of::<Deployment>().within(NAMESPACE);
    daemon_sets: Running = Input::of::<DaemonSet>().within(NAMESPACE);
    infrastructure: Infrastructure = Input::of::<Infrastructure>().named(CLUSTER);
    network: Network = Input::of::<Network>().named(CLUSTER);
    dns: Dns = Input::of::<Dns>().named(CLUSTER);
    proxy: Proxy = Input::of::<Proxy>().named(CLUSTER);
    image: Image = Input::of::<Image>().named(CLUSTER);
    api_server: ApiServer = Input::of::<ApiServer>().named(CLUSTER);
    feature_gate: FeatureGate = Input::custom("config.openshift.io/v1", "FeatureGate").named(CLUSTER);
    cluster_version: Versions = Input::of::<ClusterVersion>().named(VERSION);
    puller: ServiceAccount = Input::of::<ServiceAccount>().within(NAMESPACE).named(PULLER);
    own_secrets: Secret = Input::of::<Secret>().within(NAMESPACE);
    pull_secret: Secret = Input::of::<Secret>().within(USER_NAMESPACE).named(PULL_SECRET);
    entitlement: Secret = Input::of::<Secret>().within(MANAGED).named(ENTITLEMENT);
    api_server_ca: ConfigMap = Input::config_map(API_SERVER_CA);
    kubeconfig_data: ConfigMap = Input::config_map(KUBECONFIG_DATA);
    configuration: Value = Input::new(machine_configurations()).named(CLUSTER);
    config_nodes: ConfigNodeSummary = Input::new(machine_config_nodes()).paged(100);
    streams: Streams = Input::custom(API_VERSION, "OSImageStream").named(CLUSTER);
    os_configs: Value = Input::custom(API_VERSION, "MachineOSConfig");
    internal_release: Value = Input::custom(API_VERSION, "InternalReleaseImage").named(CLUSTER);
    kubelet_configs: Value = Input::custom(API_VERSION, "KubeletConfig");
    runtime_configs: Value = Input::custom(API_VERSION, "ContainerRuntimeConfig");
    provisioning: Value = Input::custom("metal3.io/v1alpha1", "Provisioning").named("provisioning-configuration");
}

/// The few fields that are needed of the ClusterVersion, whose status changes all through an update.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Versions {
    status: VersionsStatus,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct VersionsStatus {
    desired: Option<Release>,
    history: Option<Vec<HistoryEntry>>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct HistoryEntry {
    state: String,
    version: String,
}

impl Watches {
    /// Nodes are many, so they are watched only from when a task first needs them.
    pub(crate) async fn nodes(
        &self,
        client: &Client,
        trigger: &Trigger,
    ) -> Result<Vec<Arc<NodeSummary>>, ApiError> {
        let watch = self
            .nodes
            .get_or_init(|| Input::nodes().watch(client, trigger));
        watch.settled().await;
        all(watch)
    }

    /// The machine-config kinds that the release has yet to define.
    pub(crate) fn missing_crds(&self) -> Vec<String> {
        let kinds = [
            (
                Resource::of::<ControllerConfig>(),
                self.controller_config.is_served(),
            ),
            (Resource::of::<MachineConfigPool>(), self.pools.is_served()),
            (
                Resource::of::<MachineConfig>(),
                self.machine_configs.is_served(),
            ),
        ];
        kinds
            .into_iter()
            .filter(|(_, served)| !served)
            .map(|(resource, _)| resource.to_string())
            .collect()
    }

    pub(crate) fn workload(&self, id: &ObjectId) -> Result<Option<Arc<Running>>, ApiError> {
        let watch = if id.kind() == "Deployment" {
            &self.deployments
        } else {
            &self.daemon_sets
        };
        watch.get(id.namespace(), id.name())
    }

    pub(crate) fn gates(&self, version: &str) -> Result<Gates, ApiError> {
        Ok(Gates::resolve(
            self.feature_gate.get("", CLUSTER)?.as_deref(),
            version,
        ))
    }

    /// The version at which the cluster was installed, as far as its history tells.
    pub(crate) fn first_version(&self) -> Result<String, ApiError> {
        let versions = self.cluster_version.get("", VERSION)?.unwrap_or_default();
        let oldest_first = || versions.status.history.iter().flatten().rev();
        let completed = oldest_first().find(|entry| entry.state == "Completed");
        let entry = completed.or_else(|| oldest_first().next());
        Ok(entry.map(|entry| entry.version.clone()).unwrap_or_default())
    }

    /// A source that cannot be read is an error, never an absence.
    pub(crate) fn sources(&self, version: &str) -> Result<Sources, ApiError> {
        let config_maps: Vec<_> = self.config_maps.iter().map(all).collect::<Result<_, _>>()?;
        let versions = self.cluster_version.get("", VERSION)?;
        let has_streams = self.streams.get("", CLUSTER)?.is_some();
        Ok(Sources {
            infrastructure: self.infrastructure.get("", CLUSTER)?,
            network: self.network.get("", CLUSTER)?,
            dns: self.dns.get("", CLUSTER)?,
            proxy: self.proxy.get("", CLUSTER)?,
            image: self.image.get("", CLUSTER)?,
            api_server: self.api_server.get("", CLUSTER)?,
            configuration: self.configuration.get("", CLUSTER)?,
            previous: self.controller_config.get("", CONTROLLER_CONFIG)?,
            os_streams: self.streams.is_served()
                && Gate::OsStreams.is_on(&self.gates(version)?, has_streams),
            release: versions
                .and_then(|versions| versions.status.desired.clone())
                .unwrap_or_default(),
            config_maps: config_maps.concat(),
            puller_secrets: self.puller_secrets()?,
            pull_secret: self.pull_secret.get(USER_NAMESPACE, PULL_SECRET)?,
        })
    }

    fn puller_secrets(&self) -> Result<Vec<Arc<Secret>>, ApiError> {
        let puller = self.puller.get(NAMESPACE, PULLER)?;
        let linked = puller
            .iter()
            .flat_map(|account| account.image_pull_secrets.iter().flatten());
        let linked = linked.map(|secret| self.own_secrets.get(NAMESPACE, &secret.name));
        linked.filter_map(Result::transpose).collect()
    }
}

/// Every object of a watch. One that does not decode is an error, since it may be the one that matters.
pub(crate) fn all<T>(watch: &Watch<T>) -> Result<Vec<Arc<T>>, ApiError> {
    watch
        .undecodable()
        .into_iter()
        .next()
        .map_or_else(|| watch.list(), |(_, error)| Err(error))
}
