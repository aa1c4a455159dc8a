//! Deleting the files of earlier versions, once no pod needs them.
//!
//! A version's roles name only its own files. But an account may grant what it holds, so the operator copies that
//! permission into a Role that later versions keep. That Role is also the list of what there is to delete.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use plimsoll_health::{Kind, Live, Readiness};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Query, Request, Resource, Trigger, Watch};
use plimsoll_tasks::Backoff;
use serde_json::{Value, json};

use crate::{
    component::Component,
    config::FILE,
    mounted::{Mounted, VARIABLE, role_name},
};

/// A new permission takes a moment to reach the authorizer. After this many rejections in a row,
/// only an event causes a retry.
const MAX_REJECTIONS: usize = 6;

pub(crate) struct OldFiles {
    client: Client,
    namespace: String,
    operator: String,
    own: Mounted,
    shared: Vec<Mounted>,
    is_deployed: AtomicBool,
    changed: Trigger,
}

/// What has been read or done, so that no request is repeated.
#[derive(Default)]
struct Cache {
    listed: Option<BTreeSet<Mounted>>,
    shared_are_gone: bool,
}

impl OldFiles {
    pub(crate) fn new(client: &Client, component: &Component, own: Mounted) -> Self {
        Self {
            client: client.clone(),
            namespace: component.namespace.clone(),
            operator: component.operator_name(),
            own,
            shared: component.shared_files(),
            is_deployed: AtomicBool::new(false),
            changed: Trigger::new(),
        }
    }

    /// This version is rolled out. Until then the earlier files stay, for `kubectl rollout undo`.
    pub(crate) fn note_deployed(&self) {
        if !self.is_deployed.swap(true, Ordering::Relaxed) {
            self.changed.fire();
        }
    }

    /// Runs forever. Its errors are logged, and do not affect the status.
    pub(crate) async fn run(&self) {
        let deployments = Resource::new("apps/v1", "Deployment", "deployments");
        let query = Query::new(deployments).namespace(&self.namespace);
        let watch = Watch::<Value>::start(&self.client, query.name(&self.operator), &self.changed);
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
        let (mut cache, mut rejections) = (Cache::default(), 0);
        loop {
            let result = match watch.get(&self.namespace, &self.operator) {
                Ok(Some(deployment)) => self.step(&deployment, &mut cache).await,
                _ => Ok(()),
            };
            if let Err(error) = result {
                cache.listed = None;
                rejections += usize::from(!error.is_transient());
                if rejections < MAX_REJECTIONS {
                    tokio::time::sleep(backoff.next_delay()).await;
                    continue;
                }
                tracing::warn!("cannot delete the files of earlier versions: {error}");
            }
            rejections = 0;
            backoff.reset();
            self.changed.fired().await;
        }
    }

    async fn step(&self, deployment: &Value, cache: &mut Cache) -> Result<(), ApiError> {
        let Some(wanted) = mounted_by(deployment) else {
            return Ok(());
        };
        let listed = match cache.listed.take() {
            Some(listed) => listed,
            None => self.read_list().await?,
        };
        let listed = cache.listed.insert(listed);
        // These may be the next version's, whose pod may never start to list them itself.
        if listed.insert(wanted.clone()) {
            self.write_list(listed).await?;
        }
        let live = Live::parse(Kind::Deployment, deployment.to_string().as_bytes());
        let is_rolled_out =
            wanted == self.own && live.is_some_and(|l| l.readiness() == Readiness::Ready);
        if !is_rolled_out || !self.is_deployed.load(Ordering::Relaxed) {
            return Ok(());
        }
        if listed.len() > 1 {
            for old in listed.iter().filter(|files| **files != self.own) {
                self.delete(old, json!({})).await?;
            }
            listed.retain(|files| *files == self.own);
            self.write_list(listed).await?;
        }
        if !cache.shared_are_gone {
            for shared in &self.shared {
                self.delete_if_rendered(shared).await?;
            }
            cache.shared_are_gone = true;
        }
        Ok(())
    }

    fn role_path(&self) -> String {
        let roles = Resource::new("rbac.authorization.k8s.io/v1", "Role", "roles");
        roles.path(&self.namespace, &role_name(&self.operator))
    }

    async fn read_list(&self) -> Result<BTreeSet<Mounted>, ApiError> {
        let role: Value = (self.client.send(&Request::get(self.role_path())).await?).json()?;
        Ok(listed_in(&role, &self.operator))
    }

    async fn write_list(&self, listed: &BTreeSet<Mounted>) -> Result<(), ApiError> {
        let rule = |files: &Mounted| json!({"apiGroups": [""], "resources": [files.resource().plural()], "resourceNames": [files.name], "verbs": ["delete"]});
        let patch = json!({"rules": Vec::from_iter(listed.iter().map(rule))});
        let request = Request::merge_patch(self.role_path(), patch.to_string());
        self.client.send(&request).await.map(drop)
    }

    /// Its name alone does not show that it is ours.
    async fn delete_if_rendered(&self, files: &Mounted) -> Result<(), ApiError> {
        let path = files.resource().path(&self.namespace, &files.name);
        let object: Value = match self.client.send(&Request::get(path)).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            reply => reply?.json()?,
        };
        if object["data"][FILE].is_null() {
            return Ok(());
        }
        let options = json!({"preconditions": {"uid": object["metadata"]["uid"]}});
        self.delete(files, options).await
    }

    async fn delete(&self, files: &Mounted, options: Value) -> Result<(), ApiError> {
        let path = files.resource().path(&self.namespace, &files.name);
        let request = Request::delete(path, options.to_string());
        match self.client.send(&request).await {
            Ok(_) => tracing::info!("deleted {files}, which held an earlier version's files"),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// The files that an operator's own Role lets it delete.
pub(crate) fn listed_in(role: &Value, operator: &str) -> BTreeSet<Mounted> {
    let files = |rule: &Value| {
        let (plural, name) = (&rule["resources"][0], &rule["resourceNames"][0]);
        let text = format!("{}/{}", plural.as_str()?, name.as_str()?);
        text.parse::<Mounted>().ok()
    };
    let rules = role["rules"].as_array().into_iter().flatten();
    let prefix = format!("{operator}-");
    let is_ours = |files: &Mounted| files.name.starts_with(&prefix);
    rules.filter_map(files).filter(is_ours).collect()
}

pub(crate) fn mounted_by(deployment: &Value) -> Option<Mounted> {
    let containers = deployment["spec"]["template"]["spec"]["containers"].as_array()?;
    let mut variables = containers
        .iter()
        .filter_map(|c| c["env"].as_array())
        .flatten();
    let variable = variables.find(|variable| variable["name"] == VARIABLE)?;
    variable["value"].as_str()?.parse().ok()
}
