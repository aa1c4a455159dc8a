//! The operands' pods.
//!
//! Each template equals upstream's, down to the order of its lists: any difference would restart the pods when one
//! operator takes over from the other.

use plimsoll_api::{ProxyStatus, TlsSecurityProfile};
use serde_json::{Value, json};

use super::access::object;
use crate::{
    images::Images,
    names::{BUILDER, NAMESPACE, Operand},
    platform::{IGNITION_PORT, Platform},
};

const METRICS_PROXY: &str = "kube-rbac-proxy";
/// The annotation that moves a pod to the CPUs that are reserved for the platform.
const MANAGEMENT: &str = "target.workload.openshift.io/management";
const PREFERRED: &str = r#"{"effect": "PreferredDuringScheduling"}"#;

/// All that the workloads depend on.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Settings {
    pub(crate) version: String,
    pub(crate) images: Images,
    pub(crate) proxy: Option<ProxyStatus>,
    pub(crate) platform: Platform,
    pub(crate) tls: TlsSecurityProfile,
    pub(crate) log_level: u8,
}

impl Settings {
    fn version_flag(&self) -> String {
        format!("--payload-version={}", self.version)
    }

    fn log_flag(&self) -> String {
        format!("--v={}", self.log_level)
    }

    fn tls_flags(&self) -> [String; 2] {
        [
            format!("--tls-cipher-suites={}", self.tls.cipher_suites().join(",")),
            format!("--tls-min-version={}", self.tls.min_version()),
        ]
    }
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
    let [suites, oldest] = settings.tls_flags();
    let flags = [settings.version_flag(), settings.log_flag(), suites, oldest];
    let mut pod = Pod::of(Operand::Daemon, settings, &flags);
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
    const CACHE: &str = "/var/cache/mcc";
    let [suites, oldest] = settings.tls_flags();
    let flags = [
        format!("--resourcelock-namespace={NAMESPACE}"),
        settings.log_flag(),
        settings.version_flag(),
        suites,
        oldest,
        format!("--streams-cache={CACHE}"),
    ];
    let mut pod = Pod::of(Operand::Controller, settings, &flags);
    pod.follow_proxy();
    pod.spec = on_control_plane();
    tolerate_brief_outages(&mut pod.spec);
    pod.spec["volumes"] =
        json!([{"name": "image-inspection-cache", "emptyDir": {"sizeLimit": "128Mi"}}]);
    pod.main["volumeMounts"] = json!([{"name": "image-inspection-cache", "mountPath": CACHE}]);
    pod.guard_metrics("mcc-proxy-tls", "mcc-auth-proxy-config");
    let mut workload = pod.into_workload("Deployment", "restricted-v2");
    workload["spec"]["replicas"] = 1.into();
    workload
}

fn server(settings: &Settings) -> Value {
    let [suites, oldest] = settings.tls_flags();
    let url = format!("--apiserver-url={}", settings.platform.api_server_url);
    let flags = [
        url,
        settings.version_flag(),
        suites,
        oldest,
        settings.log_flag(),
    ];
    let mut pod = Pod::of(Operand::Server, settings, &flags);
    pod.main["ports"] = json!([port("https", IGNITION_PORT), port("http", 22624)]);
    pod.spec = on_control_plane();
    pod.spec["hostNetwork"] = true.into();
    push(&mut pod.spec["tolerations"], tolerate_role("etcd"));
    pod.spec["volumes"] = json!([
        {"name": "node-bootstrap-token", "secret": {"secretName": "node-bootstrapper-token"}},
        {"name": "certs", "secret": {"secretName": "machine-config-server-tls"}},
    ]);
    pod.main["volumeMounts"] = json!([
        {"name": "certs", "mountPath": "/etc/ssl/mcs"},
        {"name": "node-bootstrap-token", "mountPath": "/etc/mcs/bootstrap-token"},
    ]);
    pod.into_workload("DaemonSet", "hostnetwork")
}

/// The Deployment that builds the images of layered pools.
pub(crate) fn builder(settings: &Settings) -> Value {
    let mut pod = Pod::new(
        BUILDER,
        settings.images.shared(),
        settings,
        &[settings.log_flag()],
    );
    pod.spec = json!({"priorityClassName": "system-cluster-critical", "tolerations": control_plane_tolerations()});
    tolerate_brief_outages(&mut pod.spec);
    let mut workload = pod.into_workload("Deployment", "anyuid");
    workload["spec"]["replicas"] = 1.into();
    workload
}

/// The static pod that renders the first configurations on the installer's bootstrap machine, and serves them.
pub(crate) fn bootstrap_pod(settings: &Settings) -> Value {
    let (inputs, rendered) = ("/etc/mcc/bootstrap", "/etc/mcs/bootstrap");
    let mut volumes = Vec::new();
    let mut step = |operand: Operand, flags: &[String], mounts: &[(&str, &str, &str)]| {
        let mut step = Pod::of(
            operand,
            settings,
            &[flags, &[settings.version_flag()]].concat(),
        )
        .main;
        step["args"][0] = "bootstrap".into();
        step["securityContext"] = json!({"privileged": true, "readOnlyRootFilesystem": false});
        for (name, host, path) in mounts {
            push(
                &mut step["volumeMounts"],
                json!({"name": name, "mountPath": path, "mountPropagation": "HostToContainer"}),
            );
            let volume = json!({"name": name, "hostPath": {"path": host}});
            if !volumes.contains(&volume) {
                volumes.push(volume);
            }
        }
        step
    };
    let flags = [
        format!("--manifest-dir={inputs}"),
        format!("--dest-dir={rendered}"),
        format!("--pull-secret={inputs}/machineconfigcontroller-pull-secret"),
    ];
    let shared = ("rendered", rendered, rendered);
    let render = step(
        Operand::Controller,
        &flags,
        &[("inputs", inputs, inputs), shared],
    );
    let kubeconfig = (
        "kubeconfig",
        "/etc/mcs/kubeconfig",
        "/etc/kubernetes/kubeconfig",
    );
    let serve = step(
        Operand::Server,
        &[],
        &[
            ("certs", "/etc/ssl/mcs", "/etc/ssl/mcs"),
            kubeconfig,
            shared,
        ],
    );
    let mut pod = object("v1", "Pod", NAMESPACE, "bootstrap-machine-config-operator");
    pod["metadata"]["annotations"] = json!({MANAGEMENT: PREFERRED});
    pod["spec"] = json!({
        "initContainers": [render],
        "containers": [serve],
        "hostNetwork": true,
        "tolerations": control_plane_tolerations(),
        "volumes": volumes,
    });
    pod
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
    fn of(operand: Operand, settings: &'a Settings, flags: &[String]) -> Self {
        Self::new(operand.name(), settings.images.of(operand), settings, flags)
    }

    fn new(name: &'static str, image: &str, settings: &'a Settings, flags: &[String]) -> Self {
        let mut main = container(name, image);
        main["command"] = json!([format!("/usr/bin/{name}")]);
        main["args"] = [&["start".to_owned()], flags].concat().into();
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
                let is_expanded = value.contains("$(") || value.contains("$$");
                let value = if is_expanded {
                    value.replace('$', "$$")
                } else {
                    value.clone()
                };
                push(&mut self.main["env"], json!({"name": name, "value": value}));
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
        let [suites, oldest] = self.settings.tls_flags();
        sidecar["args"] = json!([
            "--secure-listen-address=0.0.0.0:9001",
            "--config-file=/etc/kube-rbac-proxy/config-file.yaml",
            suites,
            oldest,
            "--upstream=http://127.0.0.1:8797",
            "--logtostderr=true",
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
            MANAGEMENT: PREFERRED,
        });
        let mut workload = object("apps/v1", kind, NAMESPACE, self.name);
        workload["spec"] = json!({
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels, "annotations": annotations}, "spec": self.spec},
        });
        if kind == "DaemonSet" {
            workload["spec"]["template"]["metadata"]["name"] = self.name.into();
        }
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
        "tolerations": control_plane_tolerations(),
    })
}

fn control_plane_tolerations() -> [Value; 2] {
    ["master", "control-plane"].map(tolerate_role)
}

fn tolerate_brief_outages(spec: &mut Value) {
    for problem in ["unreachable", "not-ready"] {
        let key = format!("node.kubernetes.io/{problem}");
        push(
            &mut spec["tolerations"],
            json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 120}),
        );
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::{items, text};

    #[test]
    fn arguments_and_volumes_keep_the_order_that_a_takeover_relies_on() {
        let images = br#"{"machineConfigOperator": "a", "kubeRbacProxy": "b"}"#;
        let settings = Settings {
            images: Images::parse("", images).unwrap(),
            ..Settings::default()
        };
        let outline = |workload: Value| {
            let pod = &workload["spec"]["template"]["spec"];
            let args = items(&pod["containers"])
                .iter()
                .flat_map(|container| items(&container["args"]));
            let flags =
                args.filter_map(|arg| Some(text(arg).strip_prefix("--")?.split_once('=')?.0));
            let volumes = items(&pod["volumes"])
                .iter()
                .map(|volume| text(&volume["name"]));
            Vec::from_iter(flags.chain(volumes)).join(" ")
        };
        let tls = "tls-cipher-suites tls-min-version";
        let sidecar = format!(
            "secure-listen-address config-file {tls} upstream logtostderr tls-cert-file tls-private-key-file"
        );
        assert_eq!(
            [daemon, controller, server].map(|workload| outline(workload(&settings))),
            [
                format!("payload-version v {tls} {sidecar} rootfs proxy-tls mcd-auth-proxy-config"),
                format!(
                    "resourcelock-namespace v payload-version {tls} streams-cache {sidecar} image-inspection-cache proxy-tls mcc-auth-proxy-config"
                ),
                format!("apiserver-url payload-version {tls} v node-bootstrap-token certs"),
            ]
        );
    }
}
