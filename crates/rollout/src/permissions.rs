//! The least RBAC with which an operator can run.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_apply::{CREATE_ONLY, may_recreate};
use plimsoll_health::Kind;
use plimsoll_inventory::Inventory;
use plimsoll_manifest::Manifest;
use serde_json::{Value, json};

use crate::{batch::is_deletion, kinds::Kinds};

pub(crate) const RBAC: &str = "rbac.authorization.k8s.io";

/// Namespace (empty for the whole cluster), group, resource and verb; then the names, where none means any.
type Grants = BTreeMap<(String, String, String, &'static str), Option<BTreeSet<String>>>;

/// A set of RBAC permissions, worked out without a cluster.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Permissions(Grants);

impl Permissions {
    /// What a [`Runner`](crate::Runner) needs for its ClusterOperator `name`, its events, its inventory and the lease
    /// `namespace/lease`.
    pub fn for_runner(name: &str, namespace: &str, lease: &str) -> Self {
        let (config, crds) = ("config.openshift.io", "customresourcedefinitions");
        Self::default()
            .allow(namespace, "coordination.k8s.io", "leases", "", &["create"])
            .allow(
                namespace,
                "coordination.k8s.io",
                "leases",
                lease,
                &["get", "list", "watch", "update"],
            )
            .allow(
                namespace,
                "",
                "configmaps",
                &Inventory::name_for(name),
                &["get", "create", "patch"],
            )
            .allow("default", "", "events", "", &["create"])
            .allow("", config, "clusteroperators", "", &["create"])
            .allow(
                "",
                config,
                "clusteroperators",
                name,
                &["get", "list", "watch"],
            )
            .allow("", config, "clusteroperators/status", name, &["update"])
            .allow(
                "",
                "apiextensions.k8s.io",
                crds,
                "clusteroperators.config.openshift.io",
                &["watch"],
            )
    }

    /// Add verbs on one object, or with an empty name on all. An empty namespace means the whole cluster.
    pub fn allow(
        mut self,
        namespace: &str,
        group: &str,
        resource: &str,
        name: &str,
        verbs: &[&'static str],
    ) -> Self {
        for verb in verbs {
            let key = (
                namespace.to_owned(),
                group.to_owned(),
                resource.to_owned(),
                *verb,
            );
            let names = self.0.entry(key).or_insert_with(|| Some(BTreeSet::new()));
            match names {
                Some(names) if !name.is_empty() => drop(names.insert(name.to_owned())),
                _ => *names = None,
            }
        }
        self
    }

    pub(crate) fn merge(mut self, other: &Self) -> Self {
        for ((namespace, group, resource, verb), names) in &other.0 {
            let any = BTreeSet::from([String::new()]);
            for name in names.as_ref().unwrap_or(&any) {
                self = self.allow(namespace, group, resource, name, &[verb]);
            }
        }
        self
    }

    /// Whether the object may be read by its name.
    pub(crate) fn names(&self, namespace: &str, group: &str, resource: &str, name: &str) -> bool {
        let names = self
            .0
            .get(&(namespace.into(), group.into(), resource.into(), "get"));
        names.is_some_and(|names| names.as_ref().is_some_and(|names| names.contains(name)))
    }

    /// Add what it takes to roll these manifests out. `namespace` is that of manifests that name none.
    ///
    /// The plural of a custom resource whose CRD is not among them is guessed from its kind.
    pub fn allow_manifests(self, manifests: &[Manifest], namespace: &str) -> Self {
        self.allow_manifests_beside(manifests, namespace, &[])
    }

    /// Like [`allow_manifests`](Self::allow_manifests), knowing the kinds of `crds`, which another operator applies.
    pub fn allow_manifests_beside(
        mut self,
        manifests: &[Manifest],
        namespace: &str,
        crds: &[Manifest],
    ) -> Self {
        let kinds = Kinds::new(&[crds, manifests].concat());
        for manifest in manifests {
            let id = manifest.id();
            let ((plural, scope), group, name) =
                (kinds.locate(id, namespace), id.group(), id.name());
            if is_deletion(manifest) {
                self = self.allow(
                    scope,
                    group,
                    &plural,
                    name,
                    &["get", "list", "watch", "delete"],
                );
                continue;
            }
            // An apply that creates names its object, so even `create` can be restricted to that
            // name. A plain create cannot.
            self = self
                .allow(scope, group, &plural, "", &["list", "watch"])
                .allow(scope, group, &plural, name, &["get", "create", "patch"]);
            let (create_only, recreatable) = (
                manifest.annotation(CREATE_ONLY).is_some(),
                may_recreate(manifest),
            );
            if create_only || recreatable {
                self = self.allow(scope, group, &plural, "", &["create"]);
            }
            if recreatable {
                self = self.allow(scope, group, &plural, name, &["delete"]);
            }
            // These are needed to explain why a workload's pods do not run. A Deployment reports in
            // its status what the other kinds report only in events.
            let kind = Kind::of(group, id.kind());
            if kind.has_pods() && !create_only {
                self = self.allow(scope, "", "pods", "", &["list", "watch"]);
                if kind != Kind::Deployment {
                    self = self.allow(scope, "", "events", "", &["list", "watch"]);
                }
            }
            // Without these, the API server requires the operator itself to hold every permission
            // that it grants.
            match (group, id.kind()) {
                (RBAC, "Role" | "ClusterRole") => {
                    self = self.allow(
                        scope,
                        RBAC,
                        &plural,
                        if create_only { "" } else { name },
                        &["escalate"],
                    )
                }
                (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
                    let role = manifest.to_value()["roleRef"].take();
                    let roles = if role["kind"] == "Role" {
                        "roles"
                    } else {
                        "clusterroles"
                    };
                    self = self.allow(
                        scope,
                        RBAC,
                        roles,
                        role["name"].as_str().unwrap_or(name),
                        &["bind"],
                    );
                }
                _ => {}
            }
        }
        self
    }

    /// The `PolicyRule`s of a Role in each namespace, and under the empty name those of a ClusterRole.
    pub fn rules(&self) -> BTreeMap<String, Vec<Value>> {
        let mut verbs = BTreeMap::<_, Vec<_>>::new();
        for ((namespace, group, resource, verb), names) in &self.0 {
            verbs
                .entry((namespace, group, resource, names))
                .or_default()
                .push(*verb);
        }
        let mut rules = BTreeMap::<_, Vec<_>>::new();
        for ((namespace, group, resource, names), verbs) in verbs {
            let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
            if let Some(names) = names {
                rule["resourceNames"] = json!(names);
            }
            rules.entry(namespace.clone()).or_default().push(rule);
        }
        rules
    }

    /// Roles, and bindings that give them to the ServiceAccount `namespace/account`. All are named `role`.
    pub fn objects(&self, role: &str, namespace: &str, account: &str) -> Vec<Value> {
        let mut objects = Vec::new();
        for (scope, rules) in self.rules() {
            let [mut role, binding] = role_and_binding(role, &scope, namespace, account);
            role["rules"] = rules.into();
            objects.extend([role, binding]);
        }
        objects
    }
}

/// A role with no rules in the namespace `scope`, or a ClusterRole, and its binding to a ServiceAccount.
pub(crate) fn role_and_binding(
    name: &str,
    scope: &str,
    namespace: &str,
    account: &str,
) -> [Value; 2] {
    let (kind, metadata) = match scope {
        "" => ("ClusterRole", json!({"name": name})),
        scope => ("Role", json!({"name": name, "namespace": scope})),
    };
    let api_version = format!("{RBAC}/v1");
    [
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}),
        json!({
            "apiVersion": api_version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }),
    ]
}
