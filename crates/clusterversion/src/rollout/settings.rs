//! Watches on the cluster's settings: only on those that some manifest uses.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use plimsoll_api::{ApiServer, Infrastructure, Proxy};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Client, Object, Query, Watch};

use super::signals::{Signals, Topic};
use crate::prepare::{Action, PULL_SECRET, Setting, Settings, Step, settings_used};

/// The namespace and name of most settings.
const CLUSTER: (&str, &str) = ("", "cluster");

pub(super) struct SettingsWatch {
    proxy: Option<Watch<Proxy>>,
    api_server: Option<Watch<ApiServer>>,
    infrastructure: Option<Watch<Infrastructure>>,
    pull_secret: Option<Watch<Secret>>,
}

impl SettingsWatch {
    pub(super) fn new(client: &Client, steps: &[Step], signals: &Signals) -> Self {
        let applied = steps.iter().filter(|step| step.action != Action::Skip);
        let used = Vec::from_iter(applied.flat_map(|step| settings_used(&step.manifest)));
        Self {
            proxy: (used.contains(&Setting::Proxy)).then(|| watch(client, CLUSTER, signals)),
            api_server: (used.contains(&Setting::Tls)).then(|| watch(client, CLUSTER, signals)),
            infrastructure: (used.contains(&Setting::InternalAddress))
                .then(|| watch(client, CLUSTER, signals)),
            pull_secret: (used.contains(&Setting::PullSecret))
                .then(|| watch(client, PULL_SECRET, signals)),
        }
    }

    /// The settings that `manifest` uses. One that cannot be read is an error, never a default.
    pub(super) async fn read(&self, manifest: &Manifest) -> Result<Settings, ApiError> {
        let mut settings = Settings::default();
        for setting in settings_used(manifest) {
            settings = match setting {
                Setting::Proxy => settings.with_proxy(read(&self.proxy, CLUSTER).await?.as_deref()),
                Setting::Tls => {
                    settings.with_api_server(read(&self.api_server, CLUSTER).await?.as_deref())
                }
                Setting::PullSecret => settings
                    .with_pull_secret(read(&self.pull_secret, PULL_SECRET).await?.as_deref()),
                Setting::InternalAddress => settings
                    .with_infrastructure(read(&self.infrastructure, CLUSTER).await?.as_deref()),
            };
        }
        Ok(settings)
    }
}

fn watch<K: Object>(client: &Client, id: (&str, &str), signals: &Signals) -> Watch<K> {
    let signals = signals.clone();
    let query = Query::of::<K>().namespace(id.0).name(id.1);
    Watch::observe(client, query, move |_| signals.announce(Topic::Settings))
}

async fn read<K>(watch: &Option<Watch<K>>, id: (&str, &str)) -> Result<Option<Arc<K>>, ApiError> {
    let Some(watch) = watch else {
        return Ok(None);
    };
    watch.settled().await;
    watch.get(id.0, id.1)
}
