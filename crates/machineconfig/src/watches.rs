//! What the operator watches besides the objects that it applies. Nodes are not among them.

use std::sync::Arc;

use k8s_openapi::api::{
    apps::v1::{DaemonSet, Deployment},
    core::v1::{ConfigMap, Secret, ServiceAccount},
};
use plimsoll_api::{
    ClusterVersion, ControllerConfig, Dns, Image, Infrastructure, MachineConfig, MachineConfigPool,
    Network, Proxy,
};
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Client, Object, Query, Resource, Trigger, Watch};
use serde::Deserialize;

use crate::{
    config::sources::{CONFIG_MAPS, PULL_SECRET, Place, Release, Sources, USER_NAMESPACE},
    names::{CONTROLLER_CONFIG, NAMESPACE, PULLER},
    operand::Running,
    pools::Stamps,
};

const CLUSTER: &str = "cluster";
const VERSION: &str = "version";

pub(crate) struct Watches {
    pub(crate) controller_config: Watch<ControllerConfig>,
    pub(crate) pools: Watch<MachineConfigPool>,
    pub(crate) machine_configs: Watch<Stamps>,
    deployments: Watch<Running>,
    daemon_sets: Watch<Running>,
    infrastructure: Watch<Infrastructure>,
    network: Watch<Network>,
    dns: Watch<Dns>,
    proxy: Watch<Proxy>,
    image: Watch<Image>,
    cluster_version: Watch<Desired>,
    config_maps: Vec<Watch<ConfigMap>>,
    puller: Watch<ServiceAccount>,
    own_secrets: Watch<Secret>,
    pull_secret: Watch<Secret>,
}

/// A ClusterVersion without its history.
#[derive(Deserialize)]
struct Desired {
    status: Option<DesiredStatus>,
}

#[derive(Deserialize)]
struct DesiredStatus {
    desired: Option<Release>,
}

impl Watches {
    pub(crate) fn start(client: &Client, trigger: &Trigger) -> Self {
        fn one<K: Object>(
            client: &Client,
            trigger: &Trigger,
            namespace: &str,
            name: &str,
        ) -> Watch<K> {
            Watch::start(
                client,
                Query::of::<K>().namespace(namespace).name(name),
                trigger,
            )
        }
        let users = Watch::start(
            client,
            Query::of::<ConfigMap>().namespace(USER_NAMESPACE),
            trigger,
        );
        let named = CONFIG_MAPS.map(|Place(namespace, name)| one(client, trigger, namespace, name));
        Self {
            controller_config: one(client, trigger, "", CONTROLLER_CONFIG),
            pools: Watch::start(client, Query::of::<MachineConfigPool>(), trigger),
            // Rendered ones are large, and pile up with every change to a pool.
            machine_configs: Watch::start(
                client,
                Query::of::<MachineConfig>().page_size(25),
                trigger,
            ),
            deployments: Watch::start(
                client,
                Query::of::<Deployment>().namespace(NAMESPACE),
                trigger,
            ),
            daemon_sets: Watch::start(
                client,
                Query::of::<DaemonSet>().namespace(NAMESPACE),
                trigger,
            ),
            infrastructure: one(client, trigger, "", CLUSTER),
            network: one(client, trigger, "", CLUSTER),
            dns: one(client, trigger, "", CLUSTER),
            proxy: one(client, trigger, "", CLUSTER),
            image: one(client, trigger, "", CLUSTER),
            cluster_version: Watch::start(
                client,
                Query::of::<ClusterVersion>().name(VERSION),
                trigger,
            ),
            config_maps: named.into_iter().chain([users]).collect(),
            puller: one(client, trigger, NAMESPACE, PULLER),
            own_secrets: Watch::start(client, Query::of::<Secret>().namespace(NAMESPACE), trigger),
            pull_secret: one(client, trigger, USER_NAMESPACE, PULL_SECRET),
        }
    }

    /// Waits until each watch has listed its objects or failed to.
    pub(crate) async fn settled(&self) {
        tokio::join!(
            self.controller_config.settled(),
            self.pools.settled(),
            self.machine_configs.settled(),
            self.deployments.settled(),
            self.daemon_sets.settled(),
            self.infrastructure.settled(),
            self.network.settled(),
            self.dns.settled(),
            self.proxy.settled(),
            self.image.settled(),
            self.cluster_version.settled(),
            self.puller.settled(),
            self.own_secrets.settled(),
            self.pull_secret.settled(),
        );
        for watch in &self.config_maps {
            watch.settled().await;
        }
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

    /// A source that cannot be read is an error, never an absence.
    pub(crate) fn sources(&self) -> Result<Sources, ApiError> {
        let config_maps: Vec<_> = self.config_maps.iter().map(all).collect::<Result<_, _>>()?;
        let cluster_version = self.cluster_version.get("", VERSION)?;
        Ok(Sources {
            infrastructure: self.infrastructure.get("", CLUSTER)?,
            network: self.network.get("", CLUSTER)?,
            dns: self.dns.get("", CLUSTER)?,
            proxy: self.proxy.get("", CLUSTER)?,
            image: self.image.get("", CLUSTER)?,
            release: cluster_version
                .and_then(|object| object.status.as_ref()?.desired.clone())
                .unwrap_or_default(),
            config_maps: config_maps.concat(),
            pull_secrets: self.pull_secrets()?,
        })
    }

    fn pull_secrets(&self) -> Result<Vec<Arc<Secret>>, ApiError> {
        let puller = self.puller.get(NAMESPACE, PULLER)?;
        let linked = puller
            .iter()
            .flat_map(|account| account.image_pull_secrets.iter().flatten());
        let linked = linked.map(|secret| self.own_secrets.get(NAMESPACE, &secret.name));
        linked
            .chain([self.pull_secret.get(USER_NAMESPACE, PULL_SECRET)])
            .filter_map(Result::transpose)
            .collect()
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
