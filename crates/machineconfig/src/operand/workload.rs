//! The operands' pods.

use plimsoll_api::ProxyStatus;
use serde_json::{Value, json};

use super::{Operand, access::object};
use crate::{images::Images, names::NAMESPACE};

const METRICS_PROXY: &str = "kube-rbac-proxy";

/// All that the workloads depend on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) version: String,
    pub(crate) images: Images,
    pub(crate) proxy: Option<ProxyStatus>,
    /// Where new nodes reach the API server.
    pub(crate) api_server_url: String,
}

pub(super) fn objects(operand: Operand, settings: &Settings) -> Vec<Value> {
    match operand {
        // The controller's sidecar reads the same ConfigMap, and the daemon rolls out first.
        Operand::Daemon => vec![metrics_policy(), daemon(settings)],
        Operand::Controller => vec![controller(settings)],
        Operand::Server => vec![server(settings)],
    }
}

fn daemon(settings: &Settings) -> Value {
    let mut pod = Pod::new(Operand::Daemon, settings, &[]);
    let node_name = json!({"name": "NODE_NAME", "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}}});
    push(&mut pod.main["env"], node_name);
    pod.follow_proxy();
    pod.main["securityContext"] = json!({"privileged": true, "readOnlyRootFilesystem": false});
    push(
        &mut pod.main["volumeMounts"],
        json!({"name": "rootfs", "mountPath": "/rootfs", "mountPropagation": "HostToContainer"}),
    );
    pod.spec = json!({
        "hostNetwork": true,
        "hostPID": true,
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "priorityClassName": "system-node-critical",
        // An update of the node that is under way must not be cut short.
        "terminationGracePeriodSeconds": 600,
        "tolerations": [{"operator": "Exists"}],
        "volumes": [{"name": "rootfs", "hostPath": {"path": "/"}}],
    });
    pod.guard_metrics("proxy-tls", "mcd-auth-proxy-config");
    let mut workload = pod.into_workload("DaemonSet", "privileged");
    workload["spec"]["updateStrategy"] =
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "10%"}});
    workload
}

fn controller(settings: &Settings) -> Value {
    let mut pod = Pod::new(
        Operand::Controller,
        settings,
        &[format!("--resourcelock-namespace={NAMESPACE}")],
    );
    pod.follow_proxy();
    pod.spec = on_control_plane();
    for trouble in ["unreachable", "not-ready"] {
        let key = format!("node.kubernetes.io/{trouble}");
        push(
            &mut pod.spec["tolerations"],
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 120}),
        );
    }
    pod.guard_metrics("mcc-proxy-tls", "mcc-auth-proxy-config");
    let mut workload = pod.into_workload("Deployment", "restricted-v2");
    workload["spec"]["replicas"] = 1.into();
    workload
}

fn server(settings: &Settings) -> Value {
    let mut pod = Pod::new(
        Operand::Server,
        settings,
        &[format!("--apiserver-url={}", settings.api_server_url)],
    );
    pod.main["ports"] = json!([port("https", 22623), port("http", 22624)]);
    pod.spec = on_control_plane();
    pod.spec["hostNetwork"] = true.into();
    push(&mut pod.spec["tolerations"], tolerate_role("etcd"));
    for (name, secret, path) in [
        ("certs", "machine-config-server-tls", "/etc/ssl/mcs"),
        (
            "node-bootstrap-token",
            "node-bootstrapper-token",
            "/etc/mcs/bootstrap-token",
        ),
    ] {
        push(
            &mut pod.spec["volumes"],
            json!({"name": name, "secret": {"secretName": secret}}),
        );
        push(
            &mut pod.main["volumeMounts"],
            json!({"name": name, "mountPath": path}),
        );
    }
    pod.into_workload("DaemonSet", "hostnetwork")
}

/// Lets in whoever the release's Role for Prometheus lets in.
fn metrics_policy() -> Value {
    let attributes = json!({"apiVersion": "v1", "namespace": NAMESPACE, "resource": "namespace", "subresource": "metrics"});
    let mut config_map = object("v1", "ConfigMap", NAMESPACE, METRICS_PROXY);
    config_map["data"] = json!({"config-file.yaml": format!("{:#}\n", json!({"authorization": {"resourceAttributes": attributes}}))});
    config_map
}

struct Pod<'a> {
    name: &'static str,
    settings: &'a Settings,
    spec: Value,
    main: Value,
    sidecar: Option<Value>,
}

impl<'a> Pod<'a> {
    fn new(operand: Operand, settings: &'a Settings, flags: &[String]) -> Self {
        let name = operand.name();
        let mut main = container(name, settings.images.of(operand));
        main["command"] = json!([format!("/usr/bin/{name}")]);
        main["args"] = [
            &[
                "start".to_owned(),
                format!("--payload-version={}", settings.version),
            ],
            flags,
        ]
        .concat()
        .into();
        Self {
            name,
            settings,
            spec: Value::Null,
            main,
            sidecar: None,
        }
    }

    fn follow_proxy(&mut self) {
        let Some(proxy) = &self.settings.proxy else {
            return;
        };
        for (name, value) in [
            ("HTTP_PROXY", &proxy.http_proxy),
            ("HTTPS_PROXY", &proxy.https_proxy),
            ("NO_PROXY", &proxy.no_proxy),
        ] {
            if !value.is_empty() {
                // The kubelet would expand `$(NAME)` and halve `$$`, even in a password.
                push(
                    &mut self.main["env"],
                    json!({"name": name, "value": value.replace('$', "$$")}),
                );
            }
        }
    }

    /// The operand serves metrics on loopback only. The release's Service reaches them through this.
    fn guard_metrics(&mut self, certificate: &str, policy_volume: &str) {
        let Some(image) = self.settings.images.metrics_proxy() else {
            return;
        };
        let mut sidecar = container(METRICS_PROXY, image);
        sidecar["ports"] = json!([port("metrics", 9001)]);
        sidecar["args"] = json!([
            "--secure-listen-address=0.0.0.0:9001",
            "--upstream=http://127.0.0.1:8797",
            "--config-file=/etc/kube-rbac-proxy/config-file.yaml",
            "--tls-cert-file=/etc/tls/private/tls.crt",
            "--tls-private-key-file=/etc/tls/private/tls.key",
        ]);
        sidecar["volumeMounts"] = json!([
            {"name": "proxy-tls", "mountPath": "/etc/tls/private"},
            {"name": policy_volume, "mountPath": "/etc/kube-rbac-proxy"},
        ]);
        push(
            &mut self.spec["volumes"],
            json!({"name": "proxy-tls", "secret": {"secretName": certificate}}),
        );
        push(
            &mut self.spec["volumes"],
            json!({"name": policy_volume, "configMap": {"name": METRICS_PROXY}}),
        );
        self.sidecar = Some(sidecar);
    }

    fn into_workload(mut self, kind: &str, security_context: &str) -> Value {
        self.spec["serviceAccountName"] = self.name.into();
        self.spec["containers"] = std::iter::once(self.main).chain(self.sidecar).collect();
        let labels = json!({"k8s-app": self.name});
        let annotations = json!({
            "openshift.io/required-scc": security_context,
            "target.workload.openshift.io/management": r#"{"effect": "PreferredDuringScheduling"}"#,
        });
        let mut workload = object("apps/v1", kind, NAMESPACE, self.name);
        workload["spec"] = json!({
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": self.spec},
        });
        workload
    }
}

fn container(name: &str, image: &str) -> Value {
    json!({
        "name": name,
        "image": image,
        "resources": {"requests": {"cpu": "20m", "memory": "50Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    })
}

fn port(name: &str, number: u16) -> Value {
    json!({"name": name, "containerPort": number, "protocol": "TCP"})
}

fn on_control_plane() -> Value {
    json!({
        "nodeSelector": {"node-role.kubernetes.io/master": ""},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [tolerate_role("master"), tolerate_role("control-plane")],
    })
}

fn tolerate_role(role: &str) -> Value {
    json!({"key": format!("node-role.kubernetes.io/{role}"), "operator": "Exists", "effect": "NoSchedule"})
}

/// Appends to a list, or starts one.
fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
