//! Removing a component.

use std::{collections::HashSet, fmt};

use jiff::Timestamp;
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Request, Resource};
use serde_json::json;

use crate::{
    Contents, Fate, Inventory, Leftover, Owner,
    fate::{Purpose, holds_data},
    format::Entry,
    removal,
    reply::is_not_found,
};

/// How long a restarted operator cannot become the leader, unless the Lease is deleted.
const LEASE_SECONDS: u32 = 600;

/// A component that is being removed. Every step can be repeated after an interruption.
pub struct Uninstall {
    client: Client,
    inventory: Inventory,
    purpose: Purpose,
}

impl fmt::Debug for Uninstall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Uninstall")
            .field("component", &self.inventory.operator)
            .field("namespace", &self.inventory.namespace)
            .field("purpose", &self.purpose)
            .finish_non_exhaustive()
    }
}

impl Uninstall {
    /// Reads the component's inventory, in `namespace` or else wherever it is. `None` if it has none.
    pub async fn find(
        client: &Client,
        name: &str,
        namespace: Option<&str>,
        delete_data: bool,
    ) -> Result<Option<Self>, ApiError> {
        let refuse = |why: String| Err(ApiError::new(ErrorKind::Invalid, why));
        let found = match namespace {
            Some(namespace) => vec![namespace.to_owned()],
            None => Inventory::find(client, name).await?,
        };
        let inventory = match found.as_slice() {
            [] => None,
            [namespace] => Inventory::read(client, name, namespace).await?,
            _ => {
                let all = found.join(", ");
                return refuse(format!(
                    "{name} has an inventory in each of the namespaces {all}"
                ));
            }
        };
        match inventory {
            None => Ok(None),
            Some(inventory) if inventory.owner != Owner::Component => {
                refuse(format!("{name} is not a component"))
            }
            Some(inventory) => Ok(Some(Self {
                client: client.clone(),
                inventory,
                purpose: Purpose::Uninstall { delete_data },
            })),
        }
    }

    /// The namespace of its operator.
    pub fn namespace(&self) -> &str {
        &self.inventory.namespace
    }

    /// What would become of each object, in the order of removal. It only reads.
    pub async fn survey(&self) -> Vec<Leftover> {
        let mut all = self.survey_all().await;
        all.retain(|leftover| leftover.fate != Fate::Gone);
        all
    }

    async fn survey_all(&self) -> Vec<Leftover> {
        let (client, nothing) = (&self.client, Contents::default());
        let mut all = (self.inventory.survey_for(client, &nothing, self.purpose)).await;
        removal::sort(&mut all);
        // The operator's namespace goes last, since it holds the inventory.
        all.sort_by_key(|leftover| self.is_own_namespace(leftover.id()));
        all
    }

    fn is_own_namespace(&self, id: &ObjectId) -> bool {
        id.is("", "Namespace") && id.name() == self.namespace()
    }

    /// Deletes its operator's Deployment and takes over its Lease, which stops the leader wherever
    /// it runs.
    pub async fn stop_operator(&self) -> Result<(), ApiError> {
        let deployments = Resource::new("apps/v1", "Deployment", "deployments");
        let path = deployments.path(self.namespace(), &self.inventory.deployment());
        self.delete(path).await?;
        let spec = json!({
            "holderIdentity": "plimsoll component uninstall",
            "leaseDurationSeconds": LEASE_SECONDS,
            "renewTime": format!("{:.6}", Timestamp::now()),
        });
        let patch = json!({"spec": spec}).to_string();
        self.send(Request::merge_patch(self.lease(), patch)).await
    }

    /// Deletes what can be deleted now, and returns every object that still exists.
    pub async fn advance(&mut self) -> Vec<Leftover> {
        let mut all = self.survey_all().await;
        let rest = all.partition_point(|leftover| !self.is_own_namespace(leftover.id()));
        (self.inventory.remove(&self.client, &mut all[..rest])).await;
        let done = all.iter().filter(|leftover| leftover.fate.is_final());
        let done: HashSet<_> = done.map(|leftover| leftover.listed.clone()).collect();
        (self.inventory.entries).retain(|entry| !done.contains(&entry.id));
        all.retain(|leftover| leftover.fate != Fate::Gone);
        all
    }

    /// Whether [`finish`](Self::finish) must wait for this object. It does not wait for data, whose
    /// deletion takes as long as that of its pods and volumes.
    pub fn waits_for(&self, leftover: &Leftover) -> bool {
        match leftover.fate {
            Fate::Delete => !self.is_own_namespace(leftover.id()),
            Fate::Deleting(_) => !holds_data(leftover.id()),
            Fate::Unknown(_) => true,
            _ => false,
        }
    }

    /// Deletes the ClusterOperator and the Lease. `remaining` is what [`advance`](Self::advance) last gave. If some of
    /// it is left on purpose, the inventory stays too, and lists just that.
    pub async fn finish(&mut self, remaining: &mut Vec<Leftover>) -> Result<(), ApiError> {
        let version = "config.openshift.io/v1";
        let operators = Resource::new(version, "ClusterOperator", "clusteroperators");
        (self.delete(operators.path("", &self.inventory.operator))).await?;
        self.delete(self.lease()).await?;
        match (remaining.iter()).any(|leftover| matches!(leftover.fate, Fate::Leave(_))) {
            true => self.inventory.write(&self.client).await?,
            false => self.delete(self.inventory.path()).await?,
        }
        let rest = remaining.partition_point(|leftover| !self.is_own_namespace(leftover.id()));
        (self.inventory.remove(&self.client, &mut remaining[rest..])).await;
        remaining.retain(|leftover| leftover.fate != Fate::Gone);
        Ok(())
    }

    /// Entries for a release's inventory, so that it keeps reporting the objects that were left on
    /// purpose.
    pub(crate) fn entries_left_behind(&self, remaining: &[Leftover]) -> Vec<Entry> {
        let left = remaining
            .iter()
            .filter(|l| matches!(l.fate, Fate::Leave(_)));
        let entry = |leftover: &Leftover| {
            let mut entries = self.inventory.entries.iter();
            Some(Entry {
                id: leftover.id().clone(),
                proof: None,
                left_by: Some(self.inventory.operator.as_str().into()),
                ..entries.find(|entry| entry.id == leftover.listed)?.clone()
            })
        };
        left.filter_map(entry).collect()
    }

    fn lease(&self) -> String {
        let leases = Resource::new("coordination.k8s.io/v1", "Lease", "leases");
        leases.path(self.namespace(), &self.inventory.operator)
    }

    /// Deletes the object at `path`, which need not be there.
    pub async fn delete(&self, path: String) -> Result<(), ApiError> {
        let options = r#"{"propagationPolicy":"Background"}"#;
        self.send(Request::delete(path, options)).await
    }

    async fn send(&self, request: Request) -> Result<(), ApiError> {
        match self.client.send(&request).await {
            Err(error) if !is_not_found(&error) && error.kind() != ErrorKind::NoSuchKind => {
                Err(error)
            }
            _ => Ok(()),
        }
    }
}
