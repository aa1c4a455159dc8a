//! The permissions to prune, which the next version needs though its manifests no longer name the
//! objects.
//!
//! A version's roles name only its own objects. But an account may grant what it holds, so the operator copies those
//! permissions into roles that `render` leaves empty, and takes each out when its object has left the inventory.

use std::collections::BTreeSet;

use plimsoll_apply::CREATE_ONLY;
use plimsoll_inventory::{Keeper, PRUNE, may_delete};
use plimsoll_manifest::Manifest;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Request, Resource};
use serde_json::{Value, json};

use crate::{
    Permissions,
    batch::is_deletion,
    kinds::Kinds,
    permissions::{RBAC, role_and_binding},
};

/// `patch` is for handing an object over to another operator, and the watch for seeing it go.
const VERBS: [&str; 5] = ["get", "list", "watch", "patch", "delete"];

/// The roles in which an operator keeps its permissions to prune.
#[derive(Clone, Debug)]
pub struct KeptRoles {
    account: String,
    namespace: String,
    wanted: Permissions,
    /// The namespaces, and under the empty name the whole cluster.
    scopes: BTreeSet<String>,
}

impl KeptRoles {
    /// For the ServiceAccount `namespace/account`, which rolls these manifests out. `crds` are another operator's.
    pub fn new(account: &str, namespace: &str, manifests: &[Manifest], crds: &[Manifest]) -> Self {
        Self::of(
            account,
            namespace,
            manifests,
            &Kinds::new(&[crds, manifests].concat()),
        )
    }

    /// The same, as a running operator works it out. The objects of a kind that is not served yet are left out.
    pub(crate) async fn discover(
        client: &Client,
        account: &str,
        namespace: &str,
        manifests: &[Manifest],
    ) -> Result<Self, ApiError> {
        let (mut kinds, mut known) = (Kinds::new(manifests), Vec::new());
        for manifest in manifests {
            known.extend((kinds.learn(client, manifest).await?).then(|| manifest.clone()));
        }
        Ok(Self::of(account, namespace, &known, &kinds))
    }

    fn of(account: &str, namespace: &str, manifests: &[Manifest], kinds: &Kinds) -> Self {
        let mut wanted = Permissions::default();
        for manifest in manifests.iter().filter(|manifest| !is_deletion(manifest)) {
            let id = manifest.id();
            let (plural, scope) = kinds.locate(id, namespace);
            let verbs = match may_delete(id, manifest.annotation(PRUNE)) {
                true => &VERBS[..],
                false => &VERBS[..VERBS.len() - 1],
            };
            wanted = wanted.allow(scope, id.group(), &plural, id.name(), verbs);
        }
        let mut scopes = BTreeSet::from_iter(wanted.rules().into_keys());
        scopes.extend([String::new(), namespace.to_owned()]);
        Self {
            account: account.to_owned(),
            namespace: namespace.to_owned(),
            wanted,
            scopes,
        }
    }

    fn name(&self) -> String {
        format!("plimsoll:{}:prune", self.account)
    }

    /// Adds the permissions to prune this version's objects, and to write the roles.
    pub fn allow(&self, permissions: Permissions) -> Permissions {
        let own = |permissions: Permissions, scope: &String| {
            let (roles, name) = (roles(scope), self.name());
            permissions.allow(scope, RBAC, roles.plural(), &name, &["get", "patch"])
        };
        (self.scopes.iter()).fold(permissions.merge(&self.wanted), own)
    }

    /// The empty roles, and their bindings.
    pub fn objects(&self) -> Vec<Value> {
        let pair = |scope: &String| own_role(&self.name(), scope, &self.namespace, &self.account);
        self.scopes.iter().flat_map(pair).collect()
    }

    /// A missing role is skipped: the operator was then not deployed by `render`, and has other
    /// permissions.
    pub(crate) async fn update(&self, client: &Client, keeper: &Keeper) -> Result<(), ApiError> {
        for scope in &self.scopes {
            let path = roles(scope).path(scope, &self.name());
            let role: Value = match client.send(&Request::get(&path)).await {
                Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NamespaceMissing) => {
                    continue;
                }
                reply => reply?.json()?,
            };
            let mut kept = self.wanted.clone();
            for rule in role["rules"].as_array().into_iter().flatten() {
                let list = |key: &str| {
                    let items = rule[key].as_array().into_iter().flatten();
                    Vec::from_iter(items.filter_map(Value::as_str))
                };
                let ([group], [plural]) = (&list("apiGroups")[..], &list("resources")[..]) else {
                    continue;
                };
                let verbs = VERBS
                    .into_iter()
                    .filter(|verb| list("verbs").contains(verb));
                let verbs = Vec::from_iter(verbs);
                for name in list("resourceNames") {
                    let is_current = self.wanted.names(scope, group, plural, name);
                    if !is_current && !name.is_empty() && keeper.may_list(group, name) {
                        kept = kept.allow(scope, group, plural, name, &verbs);
                    }
                }
            }
            let rules = json!(kept.rules().remove(scope));
            if rules != role["rules"] {
                let patch = json!({"rules": rules}).to_string();
                client.send(&Request::merge_patch(path, patch)).await?;
            }
        }
        Ok(())
    }
}

fn roles(scope: &str) -> Resource {
    match scope {
        "" => Resource::new(format!("{RBAC}/v1"), "ClusterRole", "clusterroles"),
        _ => Resource::new(format!("{RBAC}/v1"), "Role", "roles"),
    }
}

/// A role whose rules the operator writes, and its binding to the ServiceAccount `namespace/account`. It has no rules
/// here, so that applying it again keeps them. An empty `scope` gives a ClusterRole.
pub fn own_role(name: &str, scope: &str, namespace: &str, account: &str) -> [Value; 2] {
    let [mut role, binding] = role_and_binding(name, scope, namespace, account);
    role["metadata"]["annotations"] = json!({CREATE_ONLY: "true"});
    [role, binding]
}
