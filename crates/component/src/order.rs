//! Which manifests need which others to exist first.

use std::collections::{BTreeMap, HashMap, HashSet};

use plimsoll_manifest::Manifest;
use serde_json::Value;

/// Manifests that are applied together, and the namespace of those that name none.
pub(crate) struct Group<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) manifests: Vec<&'a Manifest>,
}

/// A manifest that needs one from another task or component.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Dependency<'a> {
    /// The index of the task or component that needs it.
    pub user: usize,
    /// The index of the one that provides it.
    pub provider: usize,
    /// The manifest that needs it.
    pub needing: &'a Manifest,
    /// The manifest that provides it.
    pub providing: &'a Manifest,
    /// Whether the dependency is certain. A pod may, for example, run without a role of its
    /// ServiceAccount.
    pub is_certain: bool,
}

#[derive(PartialEq, Eq, Hash)]
enum Need {
    /// The CRD of a group and kind.
    Kind(String, String),
    /// An object by kind, namespace and name.
    Object(String, String, String),
    /// The bindings of a ServiceAccount, by its namespace and name.
    Access(String, String),
}

struct Requirement {
    need: Need,
    /// See [`Dependency::is_certain`].
    is_certain: bool,
}

impl Need {
    fn certain_if(self, is_certain: bool) -> Requirement {
        Requirement {
            need: self,
            is_certain,
        }
    }

    fn certain(self) -> Requirement {
        self.certain_if(true)
    }

    fn likely(self) -> Requirement {
        self.certain_if(false)
    }
}

/// The keys under which a pod, a webhook or an APIService names an object, its kind, and the key of its name.
const REFERENCES: [(&str, &str, &str); 9] = [
    ("configMap", "ConfigMap", "name"),
    ("configMapRef", "ConfigMap", "name"),
    ("configMapKeyRef", "ConfigMap", "name"),
    ("secret", "Secret", "name"),
    ("secret", "Secret", "secretName"),
    ("secretRef", "Secret", "name"),
    ("secretKeyRef", "Secret", "name"),
    (
        "persistentVolumeClaim",
        "PersistentVolumeClaim",
        "claimName",
    ),
    ("service", "Service", "name"),
];

fn object(kind: &str, namespace: &str, name: &str) -> Need {
    let is_global = matches!(kind, "Namespace" | "ClusterRole" | "PriorityClass");
    let namespace = if is_global { "" } else { namespace };
    Need::Object(kind.to_owned(), namespace.to_owned(), name.to_owned())
}

/// The manifest's namespace, or `default` if it has none.
pub(crate) fn namespace_of<'a>(manifest: &'a Manifest, default: &'a str) -> &'a str {
    Some(manifest.id().namespace())
        .filter(|namespace| !namespace.is_empty())
        .unwrap_or(default)
}

/// The namespace and name of each ServiceAccount that a binding names.
pub(crate) fn bound_accounts(manifest: &Manifest, default: &str) -> Vec<(String, String)> {
    if !matches!(manifest.id().kind(), "RoleBinding" | "ClusterRoleBinding") {
        return Vec::new();
    }
    let binding = manifest.to_value();
    let subjects = binding["subjects"].as_array().into_iter().flatten();
    let account = |subject: &Value| {
        let namespace = (subject["namespace"].as_str()).unwrap_or(namespace_of(manifest, default));
        Some((namespace.to_owned(), subject["name"].as_str()?.to_owned()))
    };
    (subjects.filter(|subject| subject["kind"] == "ServiceAccount"))
        .filter_map(account)
        .collect()
}

fn provided(manifest: &Manifest, default: &str) -> Vec<Need> {
    let id = manifest.id();
    let accounts = bound_accounts(manifest, default).into_iter();
    (accounts.map(|(namespace, name)| Need::Access(namespace, name)))
        .chain(
            (manifest.defined_kind()).map(|crd| Need::Kind(crd.group().into(), crd.kind().into())),
        )
        .chain([object(
            id.kind(),
            namespace_of(manifest, default),
            id.name(),
        )])
        .collect()
}

fn needed(manifest: &Manifest, default: &str) -> Vec<Requirement> {
    let (id, own_namespace) = (manifest.id(), namespace_of(manifest, default));
    let mut needs = vec![Need::Kind(id.group().into(), id.kind().into()).certain()];
    if !id.namespace().is_empty() {
        // An operator creates its own namespace.
        needs.push(object("Namespace", "", own_namespace).certain_if(own_namespace != default));
    }
    let pod = match (id.group(), id.kind()) {
        ("", "Pod") => "/spec",
        ("apps", _) | ("batch", "Job") => "/spec/template/spec",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec",
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => {
            references(&manifest.to_value(), own_namespace, &mut needs);
            return needs;
        }
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            let role = manifest.to_value()["roleRef"].take();
            let role = role["kind"].as_str().zip(role["name"].as_str());
            needs.extend(role.map(|(kind, name)| object(kind, own_namespace, name).likely()));
            return needs;
        }
        _ => return needs,
    };
    let workload = manifest.to_value();
    let pod = workload.pointer(pod).unwrap_or(&Value::Null);
    if let Some(account) = pod["serviceAccountName"].as_str() {
        needs.push(object("ServiceAccount", own_namespace, account).certain());
        needs.push(Need::Access(own_namespace.into(), account.into()).likely());
    }
    if let Some(class) = pod["priorityClassName"].as_str() {
        needs.push(object("PriorityClass", "", class).certain());
    }
    references(pod, own_namespace, &mut needs);
    needs
}

fn references(value: &Value, own_namespace: &str, needs: &mut Vec<Requirement>) {
    for (key, kind, field) in REFERENCES {
        let target = &value[key];
        if let Some(name) = target[field].as_str() {
            let namespace = target["namespace"].as_str().unwrap_or(own_namespace);
            let is_certain = target["optional"] != true && kind != "Service";
            needs.push(object(kind, namespace, name).certain_if(is_certain));
        }
    }
    let items = value.as_array().into_iter().flatten();
    let fields = value.as_object().into_iter().flat_map(|map| map.values());
    for inner in items.chain(fields) {
        references(inner, own_namespace, needs);
    }
}

/// One dependency for each pair of groups that has any: a certain one, if there is one.
pub(crate) fn dependencies<'a>(groups: &[Group<'a>]) -> Vec<Dependency<'a>> {
    let applied = |group: &Group<'a>| {
        let is_kept = |manifest: &&Manifest| manifest.annotation(plimsoll_apply::DELETE).is_none();
        Vec::from_iter(group.manifests.iter().copied().filter(is_kept))
    };
    let mut providers = HashMap::<_, Vec<_>>::new();
    for (index, group) in groups.iter().enumerate() {
        for manifest in applied(group) {
            for need in provided(manifest, group.namespace) {
                providers.entry(need).or_default().push((index, manifest));
            }
        }
    }
    let mut found = BTreeMap::<_, Dependency<'a>>::new();
    for (user, group) in groups.iter().enumerate() {
        for needing in applied(group) {
            for Requirement { need, is_certain } in needed(needing, group.namespace) {
                let all = providers.get(&need).map_or(&[][..], Vec::as_slice);
                let is_met = all.iter().any(|(index, _)| *index == user);
                let Some(&(provider, providing)) = all.first().filter(|_| !is_met) else {
                    continue;
                };
                let new = Dependency {
                    user,
                    provider,
                    needing,
                    providing,
                    is_certain,
                };
                let known = found.entry((user, provider)).or_insert(new);
                if is_certain && !known.is_certain {
                    *known = new;
                }
            }
        }
    }
    found.into_values().collect()
}

/// The indices below `count`, each after those that it needs and otherwise in their own order. Those that need each
/// other share a step.
pub fn steps(count: usize, dependencies: &[Dependency<'_>]) -> Vec<Vec<usize>> {
    let reach = |start: usize| {
        let (mut seen, mut next) = (HashSet::from([start]), vec![start]);
        while let Some(user) = next.pop() {
            let direct = dependencies.iter().filter(|edge| edge.user == user);
            next.extend((direct.map(|edge| edge.provider)).filter(|index| seen.insert(*index)));
        }
        seen
    };
    let needs = Vec::from_iter((0..count).map(reach));
    let (mut left, mut steps) = (Vec::from_iter(0..count), Vec::new());
    loop {
        let waits = |a: &usize, b: &usize| needs[*a].contains(b) && !needs[*b].contains(a);
        let Some(&first) = (left.iter()).find(|a| !left.iter().any(|b| waits(a, b))) else {
            return steps;
        };
        let step: Vec<_>;
        (step, left) = left.iter().partition(|index| needs[first].contains(*index));
        steps.push(step);
    }
}
