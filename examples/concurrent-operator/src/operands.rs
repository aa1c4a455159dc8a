//! What the two controllers do. Each applies its operand, or deletes it if the state is `Removed`.

use std::fmt::Debug;

use anyhow::Context as _;
use k8s_openapi::{
    NamespaceResourceScope,
    api::{apps::v1::Deployment, core::v1::ConfigMap},
};
use kube::{
    Api, Resource,
    api::{Patch, PatchParams},
};
use plimsoll_api::ManagementState;
use plimsoll_conditions::Update;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Context, Flag, NAME, notary::Notary, status};

/// Makes the signer's configuration from the administrator's policy and the feature gates.
pub(crate) async fn signer(notary: &Notary, context: &Context) -> anyhow::Result<Vec<Update>> {
    if is_removed(notary) {
        return delete::<ConfigMap>(context).await.map(|()| Vec::new());
    }
    let name = &notary.spec.policy_config_map;
    let policy = context.api::<ConfigMap>().get_opt(name).await?;
    let policy = policy.with_context(|| format!("the ConfigMap {name} does not exist"))?;
    let algorithm = if context.gates.is_on(&Flag::PostQuantum) {
        "ML-DSA-65"
    } else {
        "ES256"
    };
    let mut data = policy.data.unwrap_or_default();
    data.insert("algorithm".to_owned(), algorithm.to_owned());
    apply::<ConfigMap>(context, json!({"data": data})).await?;
    context.versions.set("signer", &context.args.version);
    Ok(Vec::new())
}

pub(crate) async fn server(notary: &Notary, context: &Context) -> anyhow::Result<Vec<Update>> {
    let mount = json!({"name": "config", "mountPath": "/etc/notary"});
    let deployment = json!({"spec": {
        "replicas": 2,
        "selector": {"matchLabels": {"app": NAME}},
        "template": {
            "metadata": {"labels": {"app": NAME}},
            "spec": {
                "containers": [{"name": "server", "image": context.args.server_image, "volumeMounts": [mount]}],
                "volumes": [{"name": "config", "configMap": {"name": NAME}}],
            },
        },
    }});
    let live = match is_removed(notary) {
        true => delete::<Deployment>(context).await.map(|()| None)?,
        false => Some(apply(context, deployment).await?),
    };
    Ok(status::of_server(context, live))
}

fn is_removed(notary: &Notary) -> bool {
    notary.spec.operator.management_state == ManagementState::Removed
}

/// A kind that the operator keeps in its namespace.
pub(crate) trait Operand:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + DeserializeOwned
    + Send
    + 'static
{
}

impl Operand for ConfigMap {}
impl Operand for Deployment {}

async fn apply<K: Operand>(context: &Context, mut object: Value) -> kube::Result<K> {
    object["apiVersion"] = K::api_version(&()).into();
    object["kind"] = K::kind(&()).into();
    object["metadata"] = json!({"name": NAME});
    let params = PatchParams::apply("notary-operator").force();
    context
        .api()
        .patch(NAME, &params, &Patch::Apply(object))
        .await
}

async fn delete<K: Operand>(context: &Context) -> anyhow::Result<()> {
    match context.api::<K>().delete(NAME, &Default::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        deleted => Ok(deleted.map(drop)?),
    }
}

impl Context {
    pub(crate) fn api<K: Operand>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.args.namespace)
    }
}
