//! The RBAC that `component render` works out: enough for every kind of step, and little more.

use plimsoll_sandbox::{Cluster, Sandbox};
use serde_json::{Value, json};

use crate::{
    folder::Folder,
    pod::{Pod, reports},
};

const CONFIG: &str = "
name: shop
tasks:
  - {name: Access, manifests: [access.yaml.gotmpl]}
  - {name: Kinds, manifests: [kinds.yaml]}
  - {name: Work, manifests: [work.yaml.gotmpl]}
  - {name: Gated, manifests: [gated.yaml], featureGate: Checkout}
";

/// The binding's `roleRef` changes with the version, which takes a new object.
const ACCESS: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: annex}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}, imagePullSecrets: [{name: registry}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: web, namespace: annex}
rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web, namespace: annex}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: web}
subjects: [{kind: ServiceAccount, name: web, namespace: shop}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: 'shop-{{ .Version }}'}
rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: 'shop-{{ .Version }}'}
subjects: [{kind: ServiceAccount, name: web, namespace: shop}]
";

const KINDS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: geese.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Goose, plural: geese}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: example.com/v1, kind: Goose, metadata: {name: first}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web}, spec: {podSelector: {}}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: shop}, value: 1}
---
{apiVersion: v1, kind: Endpoints, metadata: {name: outside}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: tunable, annotations: {release.openshift.io/create-only: 'true'}}
";

const WORK: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: 'web-{{ .Version }}'}}
  template:
    metadata: {labels: {app: 'web-{{ .Version }}'}}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Secret
metadata:
  name: old
  {{ if eq .Version "2" }}annotations: {release.openshift.io/delete: 'true'}{{ end }}
"#;

#[tokio::test]
async fn a_component_installs_repairs_and_updates_with_its_rendered_permissions() {
    let cluster = Sandbox::start().await.unwrap();
    let _kubelet = cluster.kubelet("shop");
    let folder = Folder::new(&[
        ("component.yaml", CONFIG),
        ("access.yaml.gotmpl", ACCESS),
        ("kinds.yaml", KINDS),
        ("work.yaml.gotmpl", WORK),
        (
            "gated.yaml",
            "{apiVersion: v1, kind: Service, metadata: {name: checkout}, spec: {ports: [{port: 80}]}}",
        ),
    ]);
    folder.deploy(&cluster, "1").await;
    let pod = Pod::start(&cluster, "shop/shop-operator", None).await;
    // The CRDs come late, so the permissions to wait for them are used too.
    pod.process.wait_for_log("Cluster version is 1").await;
    cluster
        .install_crds(plimsoll_sandbox::workspace_root().join("deploy/crds"))
        .await;
    reports(&cluster, "shop", "1").await;
    drift_is_repaired(&cluster).await;
    nothing_else_is_permitted(&cluster, &pod).await;
    pod.stop(&cluster).await;
    an_update_recreates_deletes_and_reads_gates(&cluster, &folder).await;
}

async fn drift_is_repaired(cluster: &Cluster) {
    for (kind, name) in [
        ("ConfigMap", "shop/tunable"),
        ("Goose", "shop/first"),
        ("Role", "annex/web"),
        ("ClusterOperator", "shop"),
    ] {
        cluster.delete(kind, name).await;
        cluster
            .wait_for(kind, name, "its return", Value::is_object)
            .await;
    }
    cluster
        .patch("Deployment", "shop/web", json!({"spec": {"replicas": 0}}))
        .await;
    cluster
        .wait_for("Deployment", "shop/web", "a replica", |web| {
            web["spec"]["replicas"] == 1
        })
        .await;
}

async fn nothing_else_is_permitted(cluster: &Cluster, pod: &Pod) {
    let rbac = "rbac.authorization.k8s.io";
    for (verb, group, resource, namespace, name, allowed) in [
        ("patch", "apps", "deployments", "shop", "web", true),
        (
            "patch",
            "apps",
            "deployments",
            "shop",
            "shop-operator",
            false,
        ),
        ("patch", "apps", "deployments", "annex", "web", false),
        ("list", "", "secrets", "kube-system", "", false),
        ("create", "", "pods", "shop", "", false),
        ("delete", "", "secrets", "shop", "old", false),
        ("delete", "", "namespaces", "", "annex", false),
        (
            "delete",
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            "",
            "geese.example.com",
            false,
        ),
        ("bind", rbac, "clusterroles", "", "cluster-admin", false),
        (
            "patch",
            rbac,
            "clusterroles",
            "",
            "plimsoll:shop-operator",
            false,
        ),
        (
            "update",
            "coordination.k8s.io",
            "leases",
            "shop",
            "other",
            false,
        ),
    ] {
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace, "name": name});
        assert_eq!(
            pod.may(cluster, attributes.clone()).await,
            allowed,
            "{attributes}"
        );
    }
}

async fn an_update_recreates_deletes_and_reads_gates(cluster: &Cluster, folder: &Folder) {
    cluster
        .install_schemaless_crd("featuregates.config.openshift.io", "FeatureGate")
        .await;
    let status = json!({"featureGates": [{"version": "2", "enabled": [{"name": "Checkout"}]}]});
    cluster.apply(&json!({"apiVersion": "config.openshift.io/v1", "kind": "FeatureGate", "metadata": {"name": "cluster"}, "spec": {}, "status": status})).await;
    folder.deploy(cluster, "2").await;
    let pod = Pod::start(cluster, "shop/shop-operator", None).await;
    reports(cluster, "shop", "2").await;
    assert_eq!(
        cluster.get("ClusterRoleBinding", "shop").await["roleRef"]["name"],
        "shop-2"
    );
    assert_eq!(
        cluster.get("Deployment", "shop/web").await["spec"]["selector"]["matchLabels"]["app"],
        "web-2"
    );
    assert!(cluster.get("Secret", "shop/old").await.is_null());
    assert!(cluster.get("Service", "shop/checkout").await.is_object());
    pod.stop(cluster).await;
}
