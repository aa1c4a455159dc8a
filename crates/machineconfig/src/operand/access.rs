//! Each operand's identity, and what it may do.

use serde_json::{Value, json};

use crate::names::{BUILDER, GROUP, NAMESPACE, Operand, PULLER};

const RBAC: &str = "rbac.authorization.k8s.io";
const CONFIG: &str = "config.openshift.io";
const READ: &str = "get list watch";

pub(super) fn objects(operand: Operand) -> Vec<Value> {
    let name = operand.name();
    let mut objects = vec![service_account(name)];
    match operand {
        Operand::Daemon => {
            objects.extend(grant(name, "", name, daemon_rules()));
            objects.extend(grant(
                name,
                NAMESPACE,
                name,
                vec![rule("", "configmaps", "get patch")],
            ));
            objects.extend(events(name));
            objects.extend(metrics_role("mcd", name));
        }
        Operand::Controller => {
            let config_maps = rule("", "configmaps", "get list watch create update delete");
            let install_config = named("cluster-config-v1", rule("", "configmaps", "get"));
            objects.extend(grant(name, "", name, controller_rules()));
            objects.extend(grant(
                &format!("{name}-configmaps"),
                NAMESPACE,
                name,
                vec![config_maps],
            ));
            objects.extend(grant(
                &format!("{name}-install-config"),
                "kube-system",
                name,
                vec![install_config],
            ));
            objects.extend(events(name));
            objects.extend(metrics_role("mcc", name));
            // OpenShift links this account to a Secret for the cluster's own registry.
            objects.push(service_account(PULLER));
            objects.push(binding(
                &format!("{PULLER}-binding"),
                NAMESPACE,
                ("ClusterRole", "system:image-puller"),
                account(PULLER),
            ));
        }
        Operand::Server => {
            objects.extend(grant(name, "", name, server_rules()));
            objects.extend(node_bootstrap());
        }
    }
    objects
}

fn daemon_rules() -> Vec<Value> {
    let mut rules = vec![
        rule("", "nodes", READ),
        rule(CONFIG, "clusterversions featuregates", READ),
        rule(
            GROUP,
            "controllerconfigs internalreleaseimages machineconfigpools machineconfigs pinnedimagesets",
            READ,
        ),
        rule(
            GROUP,
            "machineconfignodes machineconfignodes/status",
            "get list watch create update patch",
        ),
        rule("operator.openshift.io", "machineconfigurations", READ),
        security_context("privileged"),
    ];
    rules.extend(metrics_reviews());
    rules
}

fn controller_rules() -> Vec<Value> {
    let owned = "containerruntimeconfigs controllerconfigs internalreleaseimages kubeletconfigs machineconfigpools \
                 machineosbuilds machineosconfigs";
    let kept = format!("{owned} machineconfignodes machineconfigs osimagestreams");
    let part = |resources: &str, part| {
        resources
            .split(' ')
            .map(|resource| format!("{resource}/{part} "))
            .collect::<String>()
    };
    let settings = "apiservers clusterimagepolicies clusterversions criocredentialproviderconfigs featuregates \
                    imagedigestmirrorsets imagepolicies images imagetagmirrorsets infrastructures nodes pkis schedulers";
    let mut rules = vec![
        rule(
            GROUP,
            &format!("{kept} pinnedimagesets {}", part(&kept, "status")),
            "get list watch create update patch delete",
        ),
        rule(GROUP, &part(owned, "finalizers"), "update"),
        rule(CONFIG, settings, READ),
        rule(
            CONFIG,
            "criocredentialproviderconfigs/status imagepolicies/status",
            "get list watch update",
        ),
        rule(
            "operator.openshift.io",
            "etcds imagecontentsourcepolicies machineconfigurations",
            READ,
        ),
        rule(
            "operator.openshift.io",
            "machineconfigurations/status",
            "get update",
        ),
        rule("", "secrets", "get list watch create update delete"),
        rule("coordination.k8s.io", "leases", "get create update"),
        // To drain a node.
        rule("", "nodes", "get list watch update patch"),
        rule("", "pods", READ),
        rule("", "pods/eviction", "create"),
        rule("apps", "daemonsets", "get"),
        // To keep boot images current.
        rule(
            "machine.openshift.io",
            "controlplanemachinesets machines machinesets",
            "get list watch patch",
        ),
        rule("aro.openshift.io", "clusters", "get"),
    ];
    rules.extend(metrics_reviews());
    rules
}

fn server_rules() -> Vec<Value> {
    vec![
        rule(
            GROUP,
            "controllerconfigs machineconfigpools machineconfigs machineosbuilds machineosconfigs",
            READ,
        ),
        rule("", "configmaps", READ),
        rule("", "services", "get list"),
        rule("route.openshift.io", "routes", "get list"),
        security_context("hostnetwork"),
    ]
}

/// The token with which a new node asks for its first certificate, and the permission to renew that.
fn node_bootstrap() -> [Value; 4] {
    let name = "node-bootstrapper";
    let mut token = object("v1", "Secret", NAMESPACE, &format!("{name}-token"));
    token["metadata"]["annotations"] = json!({"kubernetes.io/service-account.name": name});
    token["type"] = "kubernetes.io/service-account-token".into();
    let renewal = "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient";
    let nodes = json!({"apiGroup": RBAC, "kind": "Group", "name": "system:nodes"});
    [
        service_account(name),
        bootstrapper_binding(),
        binding(
            "system-bootstrap-node-renewal",
            "",
            ("ClusterRole", renewal),
            nodes,
        ),
        token,
    ]
}

pub(crate) fn bootstrapper_binding() -> Value {
    let role = ("ClusterRole", "system:node-bootstrapper");
    binding(
        "system-bootstrap-node-bootstrapper",
        "",
        role,
        account("node-bootstrapper"),
    )
}

/// The builder runs a Job for each image, and keeps that Job's inputs in ConfigMaps and Secrets.
pub(crate) fn builder_access() -> Vec<Value> {
    const WRITE: &str = "get list watch create update patch delete";
    let settings = "apiservers clusterversions featuregates imagedigestmirrorsets images imagetagmirrorsets \
                    infrastructures nodes schedulers";
    let mut rules = vec![
        rule(GROUP, "*", WRITE),
        rule(CONFIG, settings, READ),
        rule(
            "operator.openshift.io",
            "etcds imagecontentsourcepolicies",
            READ,
        ),
        rule("", "configmaps secrets", WRITE),
        rule("", "nodes", "get list watch patch"),
        rule("", "pods", "get list watch create delete"),
        rule("", "services", READ),
        rule("batch", "jobs jobs/finalizers", WRITE),
        rule("coordination.k8s.io", "leases", "get create update"),
        // To find the cluster's own registry, and to remove old images from it.
        rule("route.openshift.io", "routes", READ),
        rule(
            "image.openshift.io",
            "images imagestreams imagestreamtags",
            WRITE,
        ),
    ];
    rules.extend(metrics_reviews());
    let any_user = ("ClusterRole", "system:openshift:scc:anyuid");
    let any_user = binding(&format!("{BUILDER}-anyuid"), "", any_user, account(BUILDER));
    [
        &[service_account(BUILDER), any_user][..],
        &grant(BUILDER, "", BUILDER, rules),
        &events(BUILDER),
    ]
    .concat()
}

fn metrics_role(prefix: &str, operand: &str) -> [Value; 2] {
    let rules = vec![
        rule("", "namespace/metrics", "get"),
        rule("", "endpoints pods services", READ),
    ];
    grant(
        &format!("{prefix}-prometheus-k8s"),
        NAMESPACE,
        operand,
        rules,
    )
}

/// Events about objects that have no namespace go to `default`.
fn events(operand: &str) -> [Value; 3] {
    let name = format!("{operand}-events");
    let bind = |namespace| binding(&name, namespace, ("ClusterRole", &name), account(operand));
    [
        role(&name, "", vec![rule("", "events", "create patch")]),
        bind("default"),
        bind(NAMESPACE),
    ]
}

/// The sidecar asks the API server who is scraping.
fn metrics_reviews() -> [Value; 2] {
    [
        rule("authentication.k8s.io", "tokenreviews", "create"),
        rule("authorization.k8s.io", "subjectaccessreviews", "create"),
    ]
}

fn security_context(name: &str) -> Value {
    named(
        name,
        rule("security.openshift.io", "securitycontextconstraints", "use"),
    )
}

fn rule(group: &str, resources: &str, verbs: &str) -> Value {
    let words = |text: &str| text.split_whitespace().collect::<Value>();
    json!({"apiGroups": [group], "resources": words(resources), "verbs": words(verbs)})
}

fn named(name: &str, mut rule: Value) -> Value {
    rule["resourceNames"] = json!([name]);
    rule
}

/// A role and its binding to a ServiceAccount; cluster-wide if `namespace` is empty.
fn grant(name: &str, namespace: &str, holder: &str, rules: Vec<Value>) -> [Value; 2] {
    [
        role(name, namespace, rules),
        binding(
            name,
            namespace,
            (&scoped("Role", namespace), name),
            account(holder),
        ),
    ]
}

fn role(name: &str, namespace: &str, rules: Vec<Value>) -> Value {
    let mut role = object(
        &format!("{RBAC}/v1"),
        &scoped("Role", namespace),
        namespace,
        name,
    );
    role["rules"] = rules.into();
    role
}

fn binding(name: &str, namespace: &str, (kind, role): (&str, &str), subject: Value) -> Value {
    let mut binding = object(
        &format!("{RBAC}/v1"),
        &scoped("RoleBinding", namespace),
        namespace,
        name,
    );
    binding["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": role});
    binding["subjects"] = json!([subject]);
    binding
}

fn scoped(kind: &str, namespace: &str) -> String {
    if namespace.is_empty() {
        format!("Cluster{kind}")
    } else {
        kind.to_owned()
    }
}

fn account(name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": NAMESPACE, "name": name})
}

fn service_account(name: &str) -> Value {
    object("v1", "ServiceAccount", NAMESPACE, name)
}

pub(crate) fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = namespace.into();
    }
    object
}
