//! What follows from the Infrastructure.

use plimsoll_api::Infrastructure;
use serde_json::{Value, json};
use url::Url;

use crate::quote::Quoted;

/// Where the machine-config server gives new machines their configuration.
pub(crate) const IGNITION_PORT: u16 = 22623;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Platform {
    /// Such as `AWS`.
    pub(crate) name: String,
    /// Where nodes reach the API server.
    pub(crate) api_server_url: String,
    /// The `name` and `key` of the administrator's cloud configuration.
    pub(crate) cloud_config: Option<(String, String)>,
    topology: String,
    /// The platform's own part of `platformStatus`.
    details: Value,
}

impl Platform {
    pub(crate) fn of(infrastructure: &Infrastructure) -> Self {
        let status = &infrastructure.status;
        let newer = status
            .platform_status
            .as_ref()
            .map(|platform| &*platform.type_);
        let mut names = newer.into_iter().chain([&*status.platform]);
        let name = names.find(|name| !name.is_empty()).unwrap_or("None");
        let cloud = |field| {
            Some(
                infrastructure
                    .spec
                    .get("cloudConfig")?
                    .get(field)?
                    .as_str()?
                    .to_owned(),
            )
        };
        Self {
            name: name.to_owned(),
            api_server_url: status.api_server_internal_uri.clone(),
            cloud_config: cloud("name")
                .filter(|name| !name.is_empty())
                .map(|name| (name, cloud("key").unwrap_or_default())),
            topology: status.control_plane_topology.clone(),
            details: json!(status.platform_status)[name.to_lowercase()].clone(),
        }
    }

    fn is(&self, names: &[&str]) -> bool {
        names.contains(&self.name.as_str())
    }

    pub(crate) fn has_arbiter(&self) -> bool {
        self.topology == "HighlyAvailableArbiter"
    }

    pub(crate) fn is_single_node(&self) -> bool {
        self.topology == "SingleReplica"
    }

    /// Whether its kubelets cannot work without `cloud.conf`.
    pub(crate) fn needs_cloud_config(&self) -> bool {
        self.is(&["Azure", "GCP", "OpenStack", "VSphere"])
    }

    pub(crate) fn manages_boot_images(&self) -> bool {
        self.is(&["AWS", "Azure", "GCP", "VSphere"])
            && self.details["cloudName"] != "AzureStackCloud"
    }

    pub(crate) fn manages_control_plane_boot_images(&self) -> bool {
        self.manages_boot_images() && !self.is(&["VSphere"])
    }

    fn virtual_ip(&self) -> Option<&str> {
        self.details["apiServerInternalIPs"][0].as_str()
    }

    /// Whether its bootstrap machine must run CoreDNS or keepalived.
    pub(crate) fn needs_static_pods(&self) -> bool {
        let balances =
            self.virtual_ip().is_some() && self.details["loadBalancer"]["type"] != "UserManaged";
        self.is(&["BareMetal", "Nutanix", "OpenStack", "oVirt"])
            || self.is(&["VSphere"]) && balances
            || self.details["cloudLoadBalancerConfig"]["dnsType"] == "ClusterHosted"
    }

    /// The host and port of the machine-config server. On premises, a new machine cannot yet
    /// resolve the cluster's names.
    pub(crate) fn ignition_address(&self) -> Result<String, String> {
        let on_premises = self.is(&["BareMetal", "OpenStack", "oVirt", "VSphere"]);
        let host = match self.virtual_ip().filter(|_| on_premises) {
            Some(address) if address.contains(':') => Some(format!("[{address}]")),
            Some(address) => Some(address.to_owned()),
            None => Url::parse(&self.api_server_url)
                .ok()
                .and_then(|url| Some(url.host_str()?.to_owned())),
        };
        let url = Quoted(&self.api_server_url);
        let host = host.ok_or_else(|| {
            format!("apiServerInternalURI {url} of Infrastructure cluster names no host")
        })?;
        Ok(format!("{host}:{IGNITION_PORT}"))
    }
}

#[cfg(test)]
impl Platform {
    pub(crate) fn with_status(status: Value) -> Self {
        Self::of(&serde_json::from_value(json!({"status": status})).unwrap())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_platform_has_its_ignition_host_and_its_static_pods() {
        let ips = json!({"apiServerInternalIPs": ["fd00::5", "10.0.0.5"]});
        let own =
            json!({"apiServerInternalIPs": ["10.0.0.5"], "loadBalancer": {"type": "UserManaged"}});
        let hosted = json!({"cloudLoadBalancerConfig": {"dnsType": "ClusterHosted"}});
        for (name, details, host, static_pods) in [
            ("None", json!({}), "api.example", false),
            ("BareMetal", ips.clone(), "[fd00::5]", true),
            ("oVirt", ips.clone(), "[fd00::5]", true),
            ("Nutanix", ips.clone(), "api.example", true),
            ("VSphere", ips, "[fd00::5]", true),
            ("VSphere", own, "10.0.0.5", false),
            ("VSphere", json!({}), "api.example", false),
            ("GCP", hosted, "api.example", true),
        ] {
            let platform = Platform::with_status(json!({
                "apiServerInternalURI": "https://api.example:6443",
                "platformStatus": {"type": name, name.to_lowercase(): details},
            }));
            assert_eq!(
                platform.ignition_address(),
                Ok(format!("{host}:22623")),
                "{name}"
            );
            assert_eq!(platform.needs_static_pods(), static_pods, "{name}");
        }
        assert!(Platform::default().ignition_address().is_err());
    }
}
