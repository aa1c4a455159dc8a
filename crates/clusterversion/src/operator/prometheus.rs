//! Reaching the cluster's Prometheus.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Service;
use plimsoll_registry::{Get, Http};
use plimsoll_runtime::Client;
use plimsoll_updates::Risk;
use url::Url;

use crate::StartArgs;

const URL: &str = "https://thanos-querier.openshift-monitoring.svc.cluster.local:9091";
const SERVICE: (&str, &str) = ("openshift-monitoring", "thanos-querier");
const CA_FILE: &str = "/etc/tls/service-ca/service-ca.crt";
const TOKEN_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
const MAX_QUERY_REPLY_BYTES: usize = 1 << 20;
const MAX_ALERTS_REPLY_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(super) struct Prometheus {
    client: Client,
    args: Arc<StartArgs>,
    cluster_id: String,
}

impl Prometheus {
    pub(super) fn new(client: &Client, args: &Arc<StartArgs>, cluster_id: &str) -> Self {
        Self {
            client: client.clone(),
            args: args.clone(),
            cluster_id: cluster_id.into(),
        }
    }

    /// Whether the risk that `query` describes applies.
    pub(super) async fn query(&self, query: &str) -> Result<bool, String> {
        // Hosted control planes share one Prometheus.
        let query = match self.args.hypershift {
            Some(true) => query.replace("_id=\"\"", &format!("_id=\"{}\"", self.cluster_id)),
            _ => query.into(),
        };
        let time = Timestamp::now().to_string();
        let pairs = [("query", &*query), ("time", &*time)];
        let time_limit = self.client.request_timeout() * 10;
        let reply = self.get("query", &pairs, MAX_QUERY_REPLY_BYTES, time_limit);
        plimsoll_updates::read_query(reply.await)
    }

    pub(super) async fn alerts(&self) -> Result<Vec<Risk>, String> {
        let time_limit = self.client.request_timeout();
        let reply = self.get("alerts", &[], MAX_ALERTS_REPLY_BYTES, time_limit);
        plimsoll_updates::read_alerts(&reply.await?)
    }

    /// The address, token and certificate authorities can all change, so each request reads them.
    async fn get(
        &self,
        endpoint: &str,
        pairs: &[(&str, &str)],
        limit: usize,
        time_limit: Duration,
    ) -> Result<Vec<u8>, String> {
        let flags = &self.args.graph;
        let mut url = Url::parse(flags.metrics_url.as_deref().unwrap_or(URL))
            .map_err(|error| format!("--metrics-url is not a URL: {error}"))?;
        url.set_path(&format!(
            "{}/api/v1/{endpoint}",
            url.path().trim_end_matches('/')
        ));
        let mut http = Http::new().with_proxies("", "", "");
        if let Some(address) = self.cluster_ip().await? {
            let host = url.host_str().unwrap_or_default();
            http = http.with_address(host, SocketAddr::new(address, 0));
        }
        let is_secure = url.scheme() == "https";
        if let Some(pem) = read(&flags.metrics_ca_bundle_file, is_secure.then_some(CA_FILE))? {
            http = http.with_authorities(pem).without_system_authorities();
        }
        let mut request = (pairs.iter()).fold(Get::new(url, limit, time_limit), |get, (k, v)| {
            get.query(k, v)
        });
        // The operator's own token is an administrator's, and is never sent in the clear.
        if let Some(token) = read(&flags.metrics_token_file, is_secure.then_some(TOKEN_FILE))? {
            request = request.header("Authorization", format!("Bearer {}", token.trim()));
        }
        http.get(request).await.map_err(|error| error.to_string())
    }

    /// The operator runs on the host's network, where the names of Services do not resolve.
    async fn cluster_ip(&self) -> Result<Option<IpAddr>, String> {
        let flags = &self.args.graph;
        let (namespace, name) = (&flags.metrics_namespace, &flags.metrics_service);
        let only_a_url = flags.metrics_url.is_some() && namespace.is_none() && name.is_none();
        if only_a_url || flags.use_dns_for_services == Some(true) {
            return Ok(None);
        }
        let namespace = namespace.as_deref().unwrap_or(SERVICE.0);
        let name = name.as_deref().unwrap_or(SERVICE.1);
        let service = self.client.get::<Service>(namespace, name).await;
        let service = service.map_err(|error| error.to_string())?.ok_or_else(|| {
            format!("there is no Service {namespace}/{name}, and --metrics-url names no other")
        })?;
        let address = service.spec.and_then(|spec| spec.cluster_ip?.parse().ok());
        (address.map(Some))
            .ok_or_else(|| format!("the Service {namespace}/{name} has no ClusterIP"))
    }
}

/// The file that a flag names, or else the default file if there is one. An empty flag means none.
fn read(named: &Option<String>, default: Option<&str>) -> Result<Option<String>, String> {
    let Some(path) = named.as_deref().or(default).filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    match std::fs::read_to_string(path) {
        Err(error) if named.is_none() && error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => (read.map(Some)).map_err(|error| format!("{path}: {error}")),
    }
}
