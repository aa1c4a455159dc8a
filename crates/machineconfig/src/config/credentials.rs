//! The credentials with which nodes pull from the cluster's own registry.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde::Deserialize;
use serde_json::{Value, json};

use super::sources::Sources;

const INTERNAL_REGISTRY: &str = "image-registry.openshift-image-registry.svc:5000";

/// Each registry's credentials, by host.
type Auths = BTreeMap<String, Value>;

pub(super) fn merged(sources: &Sources) -> Result<Option<ByteString>, String> {
    // A pull secret that is being replaced takes no credentials from the nodes.
    let previous = (sources.previous.as_ref())
        .and_then(|config| config.spec.internal_registry_pull_secret.clone());
    if sources.pull_secret.is_none() && previous.is_some() {
        return Ok(previous);
    }
    let mut merged = Auths::new();
    for secret in sources.puller_secrets.iter().chain(&sources.pull_secret) {
        merged.extend(auths(secret)?);
    }
    let domain = sources
        .dns
        .as_ref()
        .and_then(|dns| dns.spec.get("baseDomain")?.as_str());
    if let (Some(entry), Some(domain)) = (merged.get(INTERNAL_REGISTRY), domain) {
        merged.insert(
            format!("default-route-openshift-image-registry.apps.{domain}"),
            entry.clone(),
        );
    }
    Ok((!merged.is_empty()).then(|| ByteString(json!({"auths": merged}).to_string().into_bytes())))
}

pub(crate) fn auths(secret: &Secret) -> Result<Auths, String> {
    #[derive(Deserialize)]
    struct Config {
        auths: Option<Auths>,
    }
    let value = |key: &str| {
        secret
            .data
            .as_ref()?
            .get(key)
            .filter(|value| !value.0.is_empty())
    };
    let parsed = match (value(".dockerconfigjson"), value(".dockercfg")) {
        (Some(config), _) => serde_json::from_slice(&config.0).map(|Config { auths }| auths),
        (None, Some(auths)) => serde_json::from_slice(&auths.0),
        (None, None) => Ok(None),
    };
    // The parser's own message may quote the secret.
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        let [namespace, name] = [&secret.metadata.namespace, &secret.metadata.name]
            .map(|part| part.as_deref().unwrap_or_default());
        format!(
            "Secret {namespace}/{name} is not a pull secret: see line {}, column {}",
            error.line(),
            error.column()
        )
    })
}
