//! Which manifests need which others to exist first.

use std::collections::{BTreeMap, HashMap, HashSet};

use plimsoll_manifest::Manifest;
use serde::Deserialize;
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
    /// The index of the one that brings it.
    pub provider: usize,
    /// The manifest that needs it.
    pub needing: &'a Manifest,
    /// The manifest that brings it.
    pub providing: &'a Manifest,
    /// Whether the need is beyond doubt. A pod, for one, may well run without a role of its account.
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

/// The group and kind that a manifest defines, if it is a CRD.
pub(crate) fn defined_kind(manifest: &Manifest) -> Option<(String, String)> {
    // Typed, so that the schema is skipped and not built.
    #[derive(Deserialize)]
    struct Part {
        spec: Option<Box<Part>>,
        names: Option<Box<Part>>,
        group: Option<String>,
        kind: Option<String>,
    }
    if !(manifest.id()).is("apiextensions.k8s.io", "CustomResourceDefinition") {
        return None;
    }
    let spec = serde_json::from_str::<Part>(manifest.json()).ok()?.spec?;
    Some((spec.group?, spec.names?.kind?))
}

fn object(kind: &str, namespace: &str, name: &str) -> Need {
    let is_global = matches!(kind, "Namespace" | "ClusterRole" | "PriorityClass");
    let namespace = if is_global { "" } else { namespace };
    Need::Object(kind.to_owned(), namespace.to_owned(), name.to_owned())
}

pub(crate) fn home<'a>(manifest: &'a Manifest, default: &'a str) -> &'a str {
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
        let namespace = (subject["namespace"].as_str()).unwrap_or(home(manifest, default));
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
        .chain(defined_kind(manifest).map(|(group, kind)| Need::Kind(group, kind)))
        .chain([object(id.kind(), home(manifest, default), id.name())])
        .collect()
}

/// Each need, and whether it is certain.
fn needed(manifest: &Manifest, default: &str) -> Vec<(Need, bool)> {
    let (id, home) = (manifest.id(), home(manifest, default));
    let mut needs = vec![(Need::Kind(id.group().into(), id.kind().into()), true)];
    if !id.namespace().is_empty() {
        // An operator creates its own namespace.
        needs.push((object("Namespace", "", home), home != default));
    }
    let pod = match (id.group(), id.kind()) {
        ("", "Pod") => "/spec",
        ("apps", _) | ("batch", "Job") => "/spec/template/spec",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec",
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => {
            references(&manifest.to_value(), home, &mut needs);
            return needs;
        }
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => {
            let role = manifest.to_value()["roleRef"].take();
            let role = role["kind"].as_str().zip(role["name"].as_str());
            needs.extend(role.map(|(kind, name)| (object(kind, home, name), false)));
            return needs;
        }
        _ => return needs,
    };
    let workload = manifest.to_value();
    let pod = workload.pointer(pod).unwrap_or(&Value::Null);
    if let Some(account) = pod["serviceAccountName"].as_str() {
        needs.push((object("ServiceAccount", home, account), true));
        needs.push((Need::Access(home.into(), account.into()), false));
    }
    if let Some(class) = pod["priorityClassName"].as_str() {
        needs.push((object("PriorityClass", "", class), true));
    }
    references(pod, home, &mut needs);
    needs
}

fn references(value: &Value, home: &str, needs: &mut Vec<(Need, bool)>) {
    for (key, kind, field) in REFERENCES {
        let target = &value[key];
        if let Some(name) = target[field].as_str() {
            let namespace = target["namespace"].as_str().unwrap_or(home);
            let is_certain = target["optional"] != true && kind != "Service";
            needs.push((object(kind, namespace, name), is_certain));
        }
    }
    let items = value.as_array().into_iter().flatten();
    let fields = value.as_object().into_iter().flat_map(|map| map.values());
    for inner in items.chain(fields) {
        references(inner, home, needs);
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
            for (need, is_certain) in needed(needing, group.namespace) {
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
