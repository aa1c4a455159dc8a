//! From a payload to what is sent to the API server: which manifests, what is done with each, and
//! what the cluster's settings add to them.

mod constraints;
mod environment;
mod error;
mod pull_secret;
mod select;
mod steps;
mod tls;

use k8s_openapi::api::core::v1::Secret;
use plimsoll_api::{ApiServer, Infrastructure, Proxy};
use plimsoll_manifest::Manifest;

pub use error::PrepareError;
pub use select::Policy;
pub use steps::{Action, Step, check_deferred, contents, pruning, steps};
pub(crate) use steps::{awaiting, check_awaiting};

/// Lists the containers that get the cluster's proxy settings.
pub const INJECT_PROXY: &str = "config.openshift.io/inject-proxy";
/// `true` gives the operator configurations in a ConfigMap the cluster's TLS settings.
pub const INJECT_TLS: &str = "config.openshift.io/inject-tls";

/// `true` gives a Secret the content of the cluster's pull secret.
pub const INJECT_PULL_SECRET: &str = "plimsoll.dev/inject-pull-secret";
/// The namespace and name of the cluster's pull secret.
pub const PULL_SECRET: (&str, &str) = ("openshift-config", "pull-secret");

/// One of the cluster's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// The Proxy's status.
    Proxy,
    /// The APIServer's TLS profile.
    Tls,
    /// The Infrastructure's internal API server address.
    InternalAddress,
    /// The cluster's pull secret.
    PullSecret,
}

/// The settings that go into manifests. The default is a cluster that has none of the objects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Settings {
    proxy: Option<[String; 3]>,
    tls: tls::Profile,
    internal_address: String,
    pull_secret: pull_secret::Content,
}

impl Settings {
    /// Takes the proxy variables from the Proxy `cluster`.
    pub fn with_proxy(mut self, proxy: Option<&Proxy>) -> Self {
        let status = proxy.map(|proxy| &proxy.status).filter(|s| !s.is_empty());
        self.proxy = status.map(|s| [&s.http_proxy, &s.https_proxy, &s.no_proxy].map(Clone::clone));
        self
    }

    /// Takes the TLS profile from the APIServer `cluster`.
    pub fn with_api_server(mut self, api_server: Option<&ApiServer>) -> Self {
        let profile = api_server.and_then(|server| server.spec.tls_security_profile.as_ref());
        self.tls = profile.map(tls::Profile::new).unwrap_or_default();
        self
    }

    /// Takes the credentials from the cluster's [`PULL_SECRET`].
    pub fn with_pull_secret(mut self, secret: Option<&Secret>) -> Self {
        self.pull_secret = pull_secret::Content::of(secret);
        self
    }

    /// Takes the API server's internal address from the Infrastructure `cluster`.
    pub fn with_infrastructure(mut self, infrastructure: Option<&Infrastructure>) -> Self {
        let address = infrastructure.map(|found| found.status.api_server_internal_uri.clone());
        self.internal_address = address.unwrap_or_default();
        self
    }
}

/// The settings on which [`prepare`] of `manifest` depends.
pub fn settings_used(manifest: &Manifest) -> impl Iterator<Item = Setting> + use<> {
    let id = manifest.id();
    let is_deployment = id.is("apps", "Deployment");
    let proxy = (is_deployment || id.is("apps", "DaemonSet"))
        && (manifest.annotation(INJECT_PROXY)).is_some_and(|names| !names.is_empty());
    let tls = id.is("", "ConfigMap") && manifest.annotation(INJECT_TLS) == Some("true");
    let own = is_deployment && id.namespace() == crate::NAMESPACE && id.name() == crate::NAME;
    let secret = id.is("", "Secret") && manifest.annotation(INJECT_PULL_SECRET) == Some("true");
    [
        secret.then_some(Setting::PullSecret),
        proxy.then_some(Setting::Proxy),
        tls.then_some(Setting::Tls),
        own.then_some(Setting::InternalAddress),
    ]
    .into_iter()
    .flatten()
}

/// The manifest with the cluster's settings in it. Most need none, and are returned as they are.
pub fn prepare(manifest: &Manifest, settings: &Settings) -> Result<Manifest, PrepareError> {
    let mut used = settings_used(manifest).peekable();
    let is_constraints = manifest
        .id()
        .is("security.openshift.io", "SecurityContextConstraints");
    if used.peek().is_none() && !is_constraints {
        return Ok(manifest.clone());
    }
    let mut object = manifest.to_value();
    if is_constraints {
        constraints::complete(&mut object);
    }
    for setting in used {
        match setting {
            Setting::Proxy => {
                let containers = manifest.annotation(INJECT_PROXY).unwrap_or_default();
                environment::proxy(&mut object, containers, settings.proxy.as_ref())?;
            }
            Setting::Tls => tls::inject(&mut object, &settings.tls),
            Setting::PullSecret => settings.pull_secret.inject(&mut object),
            Setting::InternalAddress => {
                environment::api_server(&mut object, &settings.internal_address)?;
            }
        }
    }
    Ok(Manifest::from_value(object, manifest.origin().clone())?)
}
