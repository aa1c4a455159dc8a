//! Finds where a kind is served.

use std::time::{Duration, Instant};

use crate::{
    Cluster, Error, PATIENCE,
    cluster::{items, text},
    error::must,
};

const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// Where a kind is served.
#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub(crate) api_version: String,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
}

impl Served {
    pub(crate) fn collection(&self, namespace: &str) -> String {
        let Self {
            api_version,
            plural,
            namespaced,
        } = self;
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        if *namespaced && !namespace.is_empty() {
            format!("/{root}/{api_version}/namespaces/{namespace}/{plural}")
        } else {
            format!("/{root}/{api_version}/{plural}")
        }
    }

    pub(crate) fn object(&self, name: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        format!("{}/{name}", self.collection(namespace))
    }
}

impl Cluster {
    /// The URL path of an object, for [`request`](Self::request).
    pub async fn path(&self, kind: &str, name: &str) -> String {
        must(self.served(kind).await).object(name)
    }

    /// Waits for the kind: discovery trails a new CRD.
    pub(crate) async fn served(&self, kind: &str) -> Result<Served, Error> {
        let (key, deadline) = (kind.to_lowercase(), Instant::now() + PATIENCE);
        let known = || self.kinds.lock().get(&key).cloned();
        if let Some(served) = known() {
            return Ok(served);
        }
        loop {
            let discovered = self.discover().await;
            if let Some(served) = known() {
                return Ok(served);
            }
            if Instant::now() > deadline {
                return Err(discovered
                    .err()
                    .unwrap_or_else(|| Error::NotServed(kind.to_owned())));
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// The core group and preferred versions come first, and the first to claim a name keeps it.
    async fn discover(&self) -> Result<(), Error> {
        for path in ["/api", "/apis"] {
            let request = http::Request::get(path).header("accept", DISCOVERY);
            let groups = self.exchange(request, None, format!("GET {path}")).await?;
            let mut kinds = self.kinds.lock();
            for group in items(&groups["items"]) {
                let name = text(&group["metadata"]["name"]);
                for version in items(&group["versions"]) {
                    let api_version = format!("{name}/{}", text(&version["version"]))
                        .trim_start_matches('/')
                        .to_owned();
                    for resource in items(&version["resources"]) {
                        let served = Served {
                            api_version: api_version.clone(),
                            plural: text(&resource["resource"]).to_owned(),
                            namespaced: resource["scope"] == "Namespaced",
                        };
                        for short in [
                            text(&resource["responseKind"]["kind"]).to_lowercase(),
                            served.plural.clone(),
                        ] {
                            for key in [format!("{short}.{name}"), short] {
                                kinds.entry(key).or_insert_with(|| served.clone());
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
