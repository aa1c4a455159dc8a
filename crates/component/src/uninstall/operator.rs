//! Finding the objects that `render` made to run a component's operator.

use std::collections::BTreeSet;

use plimsoll_apply::LABEL;
use plimsoll_inventory::LEFT_BEHIND;
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Query, Resource};
use serde_json::Value;

use crate::{
    mounted::role_name,
    old_files::{listed_in, mounted_by},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

pub(super) struct Deployed {
    /// Each object with its API path.
    pub(super) objects: Vec<(ObjectId, String)>,
}

impl Deployed {
    /// Fails if another operator would recreate the objects.
    pub(super) async fn find(
        client: &Client,
        component: &str,
        namespace: &str,
    ) -> Result<Self, ApiError> {
        let operator = format!("{component}-operator");
        let named = async |resource: &Resource, namespace: &str, name: &str| {
            let query = Query::new(resource.clone()).namespace(namespace).name(name);
            match client.list::<Value>(&query).await {
                Err(error) if error.kind() == ErrorKind::NoSuchKind => Ok(Vec::new()),
                found => found,
            }
        };
        let deployments = Resource::new("apps/v1", "Deployment", "deployments");
        let deployment = named(&deployments, namespace, &operator).await?.pop();
        if let Some(owner) =
            (deployment.as_ref()).and_then(|d| d["metadata"]["labels"][LABEL].as_str())
        {
            let version = "config.openshift.io/v1";
            let reports = Resource::new(version, "ClusterOperator", "clusteroperators");
            let report = named(&reports, "", component).await?.pop();
            if report.unwrap_or_default()["metadata"]["annotations"][LEFT_BEHIND] != "true" {
                let why = format!(
                    "the operator {owner} would install it again; drop it from that release first"
                );
                return Err(ApiError::new(ErrorKind::Invalid, why));
            }
        }

        let mut deployed = Self {
            objects: Vec::new(),
        };
        deployed.add(&deployments, &deployment);
        let roles = Resource::new(RBAC, "Role", "roles");
        let files_role = named(&roles, namespace, &role_name(&operator)).await?;
        let mut files = BTreeSet::from_iter(deployment.as_ref().and_then(mounted_by));
        files.extend(
            files_role
                .iter()
                .flat_map(|role| listed_in(role, &operator)),
        );
        for mounted in files {
            let resource = mounted.resource();
            deployed.add(
                &resource,
                &named(&resource, namespace, &mounted.name).await?,
            );
        }
        for (kind, plural) in [
            ("RoleBinding", "rolebindings"),
            ("ClusterRoleBinding", "clusterrolebindings"),
            ("Role", "roles"),
            ("ClusterRole", "clusterroles"),
        ] {
            let resource = Resource::new(RBAC, kind, plural);
            for suffix in ["", ":files", ":prune"] {
                let name = format!("plimsoll:{operator}{suffix}");
                deployed.add(&resource, &named(&resource, "", &name).await?);
            }
        }
        // A ServiceAccount of that name is ours only if other rendered objects exist.
        if !deployed.objects.is_empty() {
            let accounts = Resource::new("v1", "ServiceAccount", "serviceaccounts");
            deployed.add(&accounts, &named(&accounts, namespace, &operator).await?);
        }
        Ok(deployed)
    }

    fn add<'v>(&mut self, resource: &Resource, objects: impl IntoIterator<Item = &'v Value>) {
        for object in objects {
            let field = |key: &str| object["metadata"][key].as_str().unwrap_or_default();
            let (namespace, name) = (field("namespace"), field("name"));
            let id = ObjectId::new(resource.group(), resource.kind(), namespace, name);
            self.objects.push((id, resource.path(namespace, name)));
        }
    }
}
