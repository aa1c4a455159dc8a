//! What other components read: the user data of new machines, and the registries' CAs.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::ByteString;
use plimsoll_api::{ControllerConfigSpec, MachineConfigPool as Pool};
use serde_json::{Value, json};

use crate::{
    config::sources::MANAGED,
    names::{API_VERSION, GROUP, MACHINE_API_NAMESPACE},
    operand::object,
};

/// The Secret that sends a new machine to the machine-config server at `address` for its pool's configuration.
pub(crate) fn user_data(pool: &Pool, address: &str, root_ca: &[u8]) -> Value {
    let name = pool.name();
    let ca = format!(
        "data:text/plain;charset=utf-8;base64,{}",
        BASE64_STANDARD.encode(root_ca)
    );
    let ignition = json!({"ignition": {
        "config": {"merge": [{"source": format!("https://{address}/config/{name}")}]},
        "security": {"tls": {"certificateAuthorities": [{"source": ca}]}},
        "version": "3.5.0",
    }});
    let mut secret = object(
        "v1",
        "Secret",
        MACHINE_API_NAMESPACE,
        &format!("{name}-user-data-managed"),
    );
    secret["metadata"]["labels"] =
        json!({format!("{GROUP}/managed-ca-bundle-derived-from-configmap"): ""});
    secret["metadata"]["ownerReferences"] = owned_by(pool);
    secret["type"] = "Opaque".into();
    secret["data"] = json!({"disableTemplating": ByteString("true\n".into()), "userData": ByteString(ignition.to_string().into())});
    secret
}

pub(super) fn owned_by(pool: &Pool) -> Value {
    json!([{"apiVersion": API_VERSION, "kind": "MachineConfigPool", "name": pool.name(), "uid": pool.metadata.uid}])
}

/// Where both name a registry, the administrator's CA wins.
pub(crate) fn registry_cas(spec: &ControllerConfigSpec) -> Value {
    let mut data = BTreeMap::new();
    for bundle in spec
        .image_registry_bundle_data
        .iter()
        .chain(&spec.image_registry_bundle_user_data)
    {
        data.insert(&bundle.file, String::from_utf8_lossy(&bundle.data.0));
    }
    let mut config_map = object(
        "v1",
        "ConfigMap",
        MANAGED,
        "merged-trusted-image-registry-ca",
    );
    config_map["metadata"]["annotations"] = owning_component();
    config_map["data"] = json!(data);
    config_map
}

/// The annotation by which OpenShift's inventory of certificates knows whom to ask.
pub(crate) fn owning_component() -> Value {
    json!({"openshift.io/owning-component": "Machine Config Operator"})
}
