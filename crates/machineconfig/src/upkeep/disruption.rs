//! What a node does, in place of a reboot, when one of its files or units changes.

use serde_json::{Value, json};

use crate::json::items;

/// The defaults, with the administrator's `policy` over them.
pub(super) fn cluster_policies(policy: &Value) -> Value {
    let plain = |action| json!({"type": action});
    let restart = |service| json!({"type": "Restart", "restart": {"serviceName": service}});
    let reload_crio = json!([{"type": "Reload", "reload": {"serviceName": "crio.service"}}]);
    let (nothing, registry) = (json!([plain("None")]), "iri-registry.service");
    let (trust, kubelet) = (
        restart("coreos-update-ca-trust.service"),
        restart("kubelet.service"),
    );
    let files = [
        ("/var/lib/kubelet/config.json", nothing.clone()),
        (
            "/etc/machine-config-daemon/no-reboot/containers-gpg.pub",
            reload_crio.clone(),
        ),
        ("/etc/containers/policy.json", reload_crio.clone()),
        ("/etc/containers/registries.conf", json!([plain("Special")])),
        ("/etc/containers/registries.d", reload_crio.clone()),
        ("/etc/crio/policies", reload_crio),
        ("/etc/nmstate/openshift", nothing.clone()),
        (
            "/etc/pki/ca-trust/source/anchors/openshift-config-user-ca-bundle.crt",
            json!([trust, restart("crio.service")]),
        ),
        ("/etc/kubernetes/credential-providers", json!([kubelet])),
        (
            "/etc/systemd/system/kubelet.service.d/40-kubelet-crio-image-credential-provider.conf",
            json!([plain("DaemonReload"), kubelet]),
        ),
        ("/etc/iri-registry", json!([restart(registry)])),
        (
            "/usr/local/bin/load-registry-image.sh",
            json!([restart(registry)]),
        ),
        (
            "/etc/pki/ca-trust/source/anchors/iri-root-ca.crt",
            json!([trust]),
        ),
    ];
    let units = [(registry, json!([plain("DaemonReload"), restart(registry)]))];
    let keys = &policy["sshkey"]["actions"];
    json!({
        "files": merge("path", &files, &policy["files"]),
        "units": merge("name", &units, &policy["units"]),
        "sshkey": {"actions": if items(keys).is_empty() { &nothing } else { keys }},
    })
}

fn merge(key: &str, defaults: &[(&str, Value)], own: &Value) -> Vec<Value> {
    let mut merged = Vec::from_iter(
        defaults
            .iter()
            .map(|(name, actions)| json!({key: name, "actions": actions})),
    );
    for entry in items(own) {
        match merged.iter_mut().find(|default| default[key] == entry[key]) {
            Some(default) => default.clone_from(entry),
            None => merged.push(entry.clone()),
        }
    }
    merged
}
