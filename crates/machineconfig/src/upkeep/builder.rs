//! Layered pools, whose nodes run an image that is built for them: the task `MachineOSBuilder`, and prebuilt images.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use plimsoll_api::MachineConfigPool as Pool;
use plimsoll_runtime::ApiError;
use serde_json::{Value, json};

use super::published::owned_by;
use crate::{
    config::{
        credentials,
        sources::{MANAGED, PULL_SECRET, USER_NAMESPACE},
    },
    json::text,
    names::{API_VERSION, BUILDER, ENTITLEMENT, NAMESPACE, ROLE},
    nodes::NodeSummary,
    operand::{self, Settings, deletion, object},
    quote::Quoted,
    watches::{Watches, all},
};

const PULL_SECRET_COPY: &str = "global-pull-secret-copy";
const LAYERING_ENABLED: &str = "machineconfiguration.openshift.io/layering-enabled";
const PREBUILT_IMAGE: &str = "machineconfiguration.openshift.io/pre-built-image";
const PREBUILT_PREFIX: &str = "10-prebuiltimage-osimageurl-";

fn pool_of(os_config: &Value) -> &str {
    text(&os_config["spec"]["machineConfigPool"]["name"])
}

/// The MachineConfigs to create for images that were built before the installation, and those to delete.
pub(crate) fn prebuilt_images(watches: &Watches) -> Result<Vec<Value>, ApiError> {
    if !watches.os_configs.is_served() {
        return Ok(Vec::new());
    }
    let (os_configs, configs) = (all(&watches.os_configs)?, watches.machine_configs.list()?);
    let existing = Vec::from_iter(
        configs
            .iter()
            .filter_map(|config| config.name.strip_prefix(PREBUILT_PREFIX)),
    );
    let name = |pool: &str| format!("{PREBUILT_PREFIX}{pool}");
    let new = os_configs.iter().filter_map(|os_config| {
        let (pool, image) = (
            pool_of(os_config),
            text(&os_config["metadata"]["annotations"][PREBUILT_IMAGE]),
        );
        let mut config = object(API_VERSION, "MachineConfig", "", &name(pool));
        config["metadata"]["labels"] = json!({ROLE: pool});
        config["metadata"]["annotations"] = json!({PREBUILT_IMAGE: image});
        config["spec"] = json!({"osImageURL": image});
        (!image.is_empty() && !existing.contains(&pool)).then_some(config)
    });
    let orphans = existing.iter().filter(|pool| {
        os_configs
            .iter()
            .all(|os_config| pool_of(os_config) != **pool)
    });
    Ok(new
        .chain(orphans.map(|pool| deletion(API_VERSION, "MachineConfig", "", &name(pool))))
        .collect())
}

/// What the builder's task is decided from.
pub(crate) struct Layering {
    layered: Vec<Arc<Pool>>,
    pools: Vec<Arc<Pool>>,
    os_configs: Vec<Arc<Value>>,
    secrets: Vec<Arc<Secret>>,
    pull_secret: Option<Arc<Secret>>,
    entitlement: Option<Arc<Secret>>,
    is_deployed: bool,
}

impl Layering {
    pub(crate) fn read(watches: &Watches) -> Result<Self, ApiError> {
        let (pools, os_configs) = (all(&watches.pools)?, all(&watches.os_configs)?);
        let is_labelled = |pool: &Pool| pool.label(LAYERING_ENABLED).is_some();
        let by_label = pools.iter().any(|pool| is_labelled(pool));
        let is_layered = |pool: &&Arc<Pool>| match by_label {
            true => is_labelled(pool),
            false => os_configs
                .iter()
                .any(|os_config| pool_of(os_config) == pool.name()),
        };
        Ok(Self {
            layered: pools.iter().filter(is_layered).cloned().collect(),
            pools,
            os_configs,
            secrets: all(&watches.own_secrets)?,
            pull_secret: watches.pull_secret.get(USER_NAMESPACE, PULL_SECRET)?,
            entitlement: watches.entitlement.get(MANAGED, ENTITLEMENT)?,
            is_deployed: watches.deployments.get(NAMESPACE, BUILDER)?.is_some(),
        })
    }

    pub(crate) fn is_used(&self) -> bool {
        !self.layered.is_empty()
    }

    fn secret(&self, name: &str) -> Option<&Secret> {
        let mut secrets = self.secrets.iter().map(AsRef::as_ref);
        secrets.find(|secret: &&Secret| secret.metadata.name.as_deref() == Some(name))
    }

    /// The objects to apply and to delete, or everything that stands in the way of a build.
    pub(crate) fn objects(
        &self,
        settings: &Settings,
        nodes: &[Arc<NodeSummary>],
    ) -> Result<Vec<Value>, String> {
        let mut problems = Vec::from_iter(
            self.layered
                .iter()
                .flat_map(|pool| self.problems(pool.name(), nodes)),
        );
        if self.is_used() && self.pull_secret.is_none() {
            problems.push(format!("Secret {USER_NAMESPACE}/{PULL_SECRET} is missing"));
        }
        if !problems.is_empty() {
            return Err(problems.join("; "));
        }
        let mut objects = operand::builder_access();
        let mut keep = |name: &str, source: Option<&Secret>, owners: Option<Value>| match source {
            Some(source) => {
                let mut copy = object("v1", "Secret", NAMESPACE, name);
                (copy["type"], copy["data"]) = (json!(source.type_), json!(source.data));
                if let Some(owners) = owners {
                    copy["metadata"]["ownerReferences"] = owners;
                }
                objects.push(copy);
            }
            None => objects.extend(
                self.secret(name)
                    .map(|_| deletion("v1", "Secret", NAMESPACE, name)),
            ),
        };
        keep(
            PULL_SECRET_COPY,
            self.pull_secret.as_deref().filter(|_| self.is_used()),
            None,
        );
        for pool in &self.pools {
            let source = self
                .entitlement
                .as_deref()
                .filter(|_| self.layered.contains(pool));
            keep(
                &format!("{ENTITLEMENT}-{}", pool.name()),
                source,
                Some(owned_by(pool)),
            );
        }
        if self.is_used() {
            objects.push(operand::builder(settings));
        } else if self.is_deployed {
            objects.push(deletion("apps/v1", "Deployment", NAMESPACE, BUILDER));
        }
        Ok(objects)
    }

    fn problems(&self, pool: &str, nodes: &[Arc<NodeSummary>]) -> Vec<String> {
        let foreign = nodes
            .iter()
            .find(|node| !node.other_os.is_empty() && node.pool(&self.pools) == Some(pool));
        let mut problems = Vec::from_iter(foreign.map(|node| {
            format!(
                "node {} of the layered pool {pool} runs {}, not CoreOS",
                node.name,
                Quoted(&node.other_os)
            )
        }));
        let Some(os_config) = self
            .os_configs
            .iter()
            .find(|os_config| pool_of(os_config) == pool)
        else {
            problems.push(format!("the layered pool {pool} has no MachineOSConfig"));
            return problems;
        };
        let (name, spec) = (text(&os_config["metadata"]["name"]), &os_config["spec"]);
        let mut refuse =
            |field, why| problems.push(format!("{field} of MachineOSConfig {name}: {why}"));
        for field in ["renderedImagePushSecret", "baseImagePullSecret"] {
            let Some(secret) = spec[field]["name"].as_str() else {
                continue;
            };
            match self.secret(secret).map(credentials::auths) {
                None => refuse(field, format!("Secret {NAMESPACE}/{secret} is missing")),
                Some(Ok(auths)) if auths.is_empty() => refuse(
                    field,
                    format!("Secret {NAMESPACE}/{secret} holds no credentials"),
                ),
                Some(Err(error)) => refuse(field, error),
                Some(Ok(_)) => {}
            }
        }
        let target = text(&spec["renderedImagePushSpec"]);
        if !names_registry(target) {
            refuse(
                "renderedImagePushSpec",
                format!(
                    "{} is not a registry's host and a repository",
                    Quoted(target)
                ),
            );
        }
        problems
    }
}

/// The CRD checks the characters, but lets a name without a registry through.
fn names_registry(push_spec: &str) -> bool {
    push_spec.split_once('/').is_some_and(|(host, rest)| {
        let repository = rest.split([':', '@']).next().unwrap_or_default();
        (host.contains(['.', ':']) || host == "localhost")
            && repository
                .split('/')
                .all(|part| !part.is_empty() && !part.contains(char::is_uppercase))
    })
}
