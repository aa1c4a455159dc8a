//! `release.yaml`: its shape, and what its values must satisfy.

use plimsoll_manifest::{Errors, typed::Place};
use serde::Deserialize;

pub(super) const FILE: &str = "release.yaml";
pub(super) const API_VERSION: &str = "plimsoll.dev/v1";
pub(super) const DEFAULT_RUN_LEVEL: u8 = 50;

/// Components that are installed and updated together.
#[derive(Debug, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "Release", deny_unknown_fields)
)]
#[serde(rename_all = "camelCase")]
pub(super) struct Config {
    /// The version of this format.
    #[cfg_attr(feature = "schema", schemars(extend("enum" = [API_VERSION])))]
    api_version: Option<String>,
    /// What this file describes.
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["Release"])))]
    kind: Option<String>,
    /// The components.
    #[cfg_attr(feature = "schema", schemars(length(min = 1)))]
    pub(super) components: Vec<ComponentConfig>,
    /// Files of cosign public keys, relative to this file. One of them must have signed the next release.
    pub(super) trust: Option<Vec<String>>,
    /// Uninstall the components that an earlier release had, and this one has not. The default is false.
    pub(super) prune: Option<bool>,
    /// The pod of every operator.
    pub(super) operator: Option<OperatorConfig>,
}

/// One component of the release.
#[derive(Debug, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "Component", deny_unknown_fields)
)]
#[serde(rename_all = "camelCase")]
pub(super) struct ComponentConfig {
    /// The folder that holds its component.yaml, relative to this file.
    pub(super) path: String,
    /// An update finishes the components of one run level before it starts the next. The default is 50.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 99)))]
    run_level: Option<i64>,
}

/// How the operators' pods reach the network.
#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(
    feature = "schema",
    derive(schemars::JsonSchema),
    schemars(rename = "Operator", deny_unknown_fields)
)]
#[serde(rename_all = "camelCase")]
pub(super) struct OperatorConfig {
    /// Run in the node's network, and on nodes that are not ready: for a release that brings the pod network.
    host_network: Option<bool>,
    /// The API server's address, such as `https://api.example.com:6443`, in place of the Service `kubernetes`.
    api_server: Option<String>,
}

impl Config {
    pub(super) fn check(&self, top: &Place, errors: &mut Errors) {
        let mut refuse = |place: Place, cause: &str| errors.push(place.error(cause));
        if (self.api_version.as_deref()).is_some_and(|found| found != API_VERSION) {
            let cause = format!("apiVersion must be {API_VERSION}");
            refuse(top.key("apiVersion"), &cause);
        }
        if self.kind.as_deref().is_some_and(|found| found != "Release") {
            refuse(top.key("kind"), "kind must be Release");
        }
        let list = top.key("components");
        if self.components.is_empty() {
            refuse(list.clone(), "there must be at least one component");
        }
        for (index, component) in self.components.iter().enumerate() {
            if component.run_level().is_none() {
                let cause = "a run level is from 1 to 99; 0 is the cluster-version operator's";
                refuse(list.item(index).key("runLevel"), cause);
            }
        }
        let operator = self.operator.clone().unwrap_or_default();
        if operator.api_server.is_some() && operator.api_server().is_none() {
            let cause = "apiServer must be https://HOST or https://HOST:PORT";
            refuse(top.key("operator").key("apiServer"), cause);
        }
    }
}

impl ComponentConfig {
    /// `None` if it is out of range.
    pub(super) fn run_level(&self) -> Option<u8> {
        let level = (self.run_level).map_or(Some(DEFAULT_RUN_LEVEL), |level| level.try_into().ok());
        level.filter(|level| (1..=99).contains(level))
    }
}

impl OperatorConfig {
    pub(super) fn has_host_network(&self) -> bool {
        self.host_network == Some(true)
    }

    /// The host and port.
    pub(super) fn api_server(&self) -> Option<(String, u16)> {
        let uri: http::Uri = self.api_server.as_ref()?.parse().ok()?;
        let (host, port) = (uri.host()?, uri.port_u16().unwrap_or(443));
        // This rules out a user, a path, and a port that is no number.
        let forms = [
            format!("https://{host}/"),
            format!("https://{host}:{port}/"),
        ];
        (!host.is_empty() && forms.contains(&uri.to_string()))
            .then(|| (host.trim_matches(['[', ']']).to_owned(), port))
    }
}

/// The JSON Schema of `release.yaml`, for editors.
#[cfg(feature = "schema")]
pub fn schema() -> serde_json::Value {
    schemars::schema_for!(Config).to_value()
}
