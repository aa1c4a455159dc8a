//! What an install puts on a cluster.

use k8s_openapi::ByteString;
use plimsoll_clusterversion::{
    NAME, NAMESPACE,
    prepare::{PULL_SECRET, Settings, prepare},
};
use plimsoll_inspect::Error;
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_payload::{Entry, Payload};
use plimsoll_registry::PullSecret;
use serde_json::{Value, json};

/// What the command line gives for reaching the registry.
pub(super) struct Credentials {
    /// The file's text, and its entries.
    pub(super) pull_secret: Option<(String, PullSecret)>,
    pub(super) authorities: Option<String>,
}

/// In the order of their creation.
pub(super) struct Objects {
    /// The pull secret and the certificate authorities, which belong to the cluster and not to a
    /// release.
    pub(super) settings: Vec<Value>,
    operator: Vec<Manifest>,
    pub(super) cluster_version: Value,
}

pub(super) fn is_plimsoll_deployment(deployment: &Value) -> bool {
    deployment["metadata"]["labels"]["app.kubernetes.io/part-of"] == "plimsoll"
}

impl Objects {
    pub(super) fn new(payload: &Payload, credentials: &Credentials) -> Result<Self, Error> {
        let own = ObjectId::new("apps", "Deployment", NAMESPACE, NAME);
        let is_own = |entry: &&Entry| entry.component() == Some(NAME);
        let operator = payload.entries().iter().filter(is_own);
        let operator = Vec::from_iter(operator.map(|entry| entry.manifest().clone()));
        if !(operator.iter()).any(|one| *one.id() == own && is_plimsoll_deployment(&one.to_value()))
        {
            return Err(Error::Usage(format!(
                "{} was not made by `plimsoll release build`: it does not hold Plimsoll's {NAME}",
                payload.image()
            )));
        }

        let (namespace, name) = PULL_SECRET;
        let secret = credentials.pull_secret.iter().map(|(text, _)| {
            json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": namespace},
                "type": "kubernetes.io/dockerconfigjson",
                "data": {".dockerconfigjson": ByteString(text.clone().into())},
            })
        });
        let bundle = credentials.authorities.iter().map(|pem| {
            json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"name": "user-ca-bundle", "namespace": namespace},
                "data": {"ca-bundle.crt": pem},
            })
        });
        let config_namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
        let mut settings = Vec::from_iter(secret.chain(bundle));
        if !settings.is_empty() {
            settings.insert(0, config_namespace);
        }
        Ok(Self {
            settings,
            operator,
            cluster_version: json!({
                "apiVersion": "config.openshift.io/v1",
                "kind": "ClusterVersion",
                "metadata": {"name": "version"},
                "spec": {"clusterID": uuid::Uuid::new_v4().to_string()},
            }),
        })
    }

    /// The CRDs and the operator, as the operator itself will apply them.
    pub(super) fn operator(&self, settings: &Settings) -> Result<Vec<Value>, Error> {
        let prepared = |manifest: &Manifest| {
            (prepare(manifest, settings).map(|manifest| manifest.to_value()))
                .map_err(|error| Error::Usage(format!("{}: {error}", manifest.origin())))
        };
        self.operator.iter().map(prepared).collect()
    }

    pub(super) fn for_empty_cluster(&self) -> Result<Vec<Value>, Error> {
        let secret = (self.settings.iter()).find(|object| object["kind"] == "Secret");
        let secret = secret.and_then(|secret| serde_json::from_value(secret.clone()).ok());
        let operator = self.operator(&Settings::default().with_pull_secret(secret.as_ref()))?;
        let last = vec![self.cluster_version.clone()];
        Ok([self.settings.clone(), operator, last].concat())
    }
}
