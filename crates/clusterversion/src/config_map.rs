//! A watch on one ConfigMap's data.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::api::core::v1::ConfigMap;
use plimsoll_runtime::{ApiError, Client, Query, Trigger, Watch};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
struct Data {
    #[serde(default)]
    data: Arc<BTreeMap<String, String>>,
}

/// The data of one ConfigMap.
pub(crate) struct ConfigMapWatch(Watch<Data>, (&'static str, &'static str));

impl ConfigMapWatch {
    pub(crate) fn new(
        client: &Client,
        id: (&'static str, &'static str),
        trigger: &Trigger,
    ) -> Self {
        let query = Query::of::<ConfigMap>().namespace(id.0).name(id.1);
        Self(Watch::start(client, query, trigger), id)
    }

    /// Waits until the ConfigMap has been listed, or the list has failed.
    pub(crate) async fn settled(&self) {
        self.0.settled().await;
    }

    pub(crate) fn get(&self) -> Result<Option<Arc<BTreeMap<String, String>>>, ApiError> {
        let (namespace, name) = self.1;
        Ok(self.0.get(namespace, name)?.map(|map| map.data.clone()))
    }
}
