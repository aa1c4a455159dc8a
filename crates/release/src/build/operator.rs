//! The cluster-version operator's objects, and what a release adds to every operator's pod.

use plimsoll_clusterversion::{NAME, NAMESPACE, prepare::INJECT_PULL_SECRET};
use plimsoll_image::PROGRAM;
use plimsoll_rollout::{Packaging, Permissions};
use serde_json::{Value, json};

use super::config::OperatorConfig;

/// The annotation from which the cluster-version operator's pod learns its own image.
pub const RELEASE_IMAGE: &str = "plimsoll.dev/release-image";
/// A placeholder for the release's own pull spec, which the image cannot contain. It is replaced by
/// a template action.
pub(super) const IMAGE: &str = "plimsoll.invalid/release";
/// The base64 of `{"auths":{}}`.
const NO_CREDENTIALS: &str = "eyJhdXRocyI6e319";
const RUN_FOLDER: &str = "/run/plimsoll";

/// The objects that run the cluster-version operator from the release `image`.
///
/// A release may hold any object and grant any permission, so the operator needs `cluster-admin`.
pub fn operator(image: &str) -> Vec<Value> {
    let args = [
        "cluster-version",
        "start",
        "--release-image=$(RELEASE_IMAGE)",
        "--payload-cache=/var/cache/payloads",
        "--metrics-client-name=",
    ];
    let field =
        |name, path: &str| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("plimsoll:{NAME}")},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE}],
    });
    let mut objects = Packaging::new(NAME, NAMESPACE, image, &args)
        .env(field(
            "RELEASE_IMAGE",
            &format!("metadata.annotations['{RELEASE_IMAGE}']"),
        ))
        .env(field("NODE_NAME", "spec.nodeName"))
        .mount(
            "/var/cache/payloads",
            json!({"name": "payloads", "emptyDir": {}}),
        )
        .memory("50Mi")
        .objects(&Permissions::default(), [binding]);
    for deployment in (objects.iter_mut()).filter(|object| object["kind"] == "Deployment") {
        deployment["spec"]["template"]["metadata"]["annotations"] = json!({RELEASE_IMAGE: image});
    }
    objects
}

/// Gives the Deployment among an operator's objects a pull secret, and the release's settings.
pub(super) fn configure(objects: Vec<Value>, config: &OperatorConfig) -> Vec<Value> {
    let mut configured = Vec::new();
    for mut object in objects {
        if object["kind"] == "Deployment" {
            let metadata = &object["metadata"];
            let name = format!(
                "{}-pull-secret",
                metadata["name"].as_str().unwrap_or_default()
            );
            configured.push(json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": metadata["namespace"], "annotations": {INJECT_PULL_SECRET: "true"}},
                "type": "kubernetes.io/dockerconfigjson",
                "data": {".dockerconfigjson": NO_CREDENTIALS},
            }));
            let pod = &mut object["spec"]["template"]["spec"];
            pod["imagePullSecrets"] = json!([{"name": name}]);
            if config.has_host_network() {
                use_host_network(pod);
            }
            if let Some((host, port)) = config.api_server() {
                for (name, value) in [("HOST", host), ("PORT", port.to_string())] {
                    let variable =
                        json!({"name": format!("KUBERNETES_SERVICE_{name}"), "value": value});
                    push(&mut pod["containers"][0]["env"], variable);
                }
            }
        }
        configured.push(object);
    }
    configured
}

/// No fixed port is safe there, since an old pod runs until its successor is ready. So the kernel chooses one, and
/// the probes run in the container.
fn use_host_network(pod: &mut Value) {
    pod["hostNetwork"] = true.into();
    pod["tolerations"] = (["not-ready", "network-unavailable"].iter())
        .map(|key| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists"}))
        .collect();
    push(&mut pod["volumes"], json!({"name": "run", "emptyDir": {}}));
    let (container, file) = (&mut pod["containers"][0], format!("{RUN_FOLDER}/address"));
    let mount = json!({"name": "run", "mountPath": RUN_FOLDER});
    push(&mut container["volumeMounts"], mount);
    if let Some(args) = container["args"].as_array_mut() {
        args.retain(|arg| !arg.as_str().unwrap_or_default().starts_with("--listen="));
        args.push("--listen=127.0.0.1:0".into());
        args.push(format!("--address-file={file}").into());
    }
    take(container, "ports");
    for probe in ["livenessProbe", "readinessProbe"] {
        let path = take(&mut container[probe], "httpGet")["path"].take();
        container[probe]["exec"] = json!({"command": [PROGRAM, "probe", file, path]});
    }
}

fn take(object: &mut Value, key: &str) -> Value {
    (object.as_object_mut().and_then(|map| map.remove(key))).unwrap_or_default()
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}
