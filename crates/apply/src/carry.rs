//! The cases in which what is sent depends on the live object, and so costs a read.

use plimsoll_runtime::{ApiError, Reply};
use serde_json::Value;

use crate::{
    LABEL,
    access::RBAC,
    fieldset::field_path,
    ownership::Owners,
    pod_spec::{pod_spec, pod_spec_path},
    recreate::Obstacle,
    shared_fields::{self, OWN_ENTRIES},
    write::Writer,
};

impl Writer<'_> {
    /// Whether an object that is known to be ours must be read before it is applied.
    pub(crate) fn depends_on_live(&self) -> bool {
        let (id, tree) = (self.manifest.id(), &self.body.tree);
        let drops = |holder: &Value, name| self.known.sticky.has(name) && holder[name].is_null();
        let pod = pod_spec_path(id.group(), id.kind()).map(|path| shared_fields::at(tree, path));
        !self.ignored.is_empty()
            || self.body.own_entries.is_some()
            || self.known.own_entries.is_some()
            || self.known.sticky.has(OWN_ENTRIES)
            || self.autoscaled && drops(&tree["spec"], "replicas")
            || pod.is_some_and(|pod| {
                drops(pod, "serviceAccountName")
                    || drops(pod, "serviceAccount") && pod["serviceAccountName"].is_null()
            })
            || id.is("", "Service")
                && (drops(&tree["spec"], "clusterIP") || drops(&tree["spec"], "ipFamilyPolicy"))
            || self.is_work_queue()
            || self.may_hold_our_access()
    }

    /// Whether [`carry_over`](Self::carry_over) looks at more than the metadata.
    pub(crate) fn reads_content(&self) -> bool {
        let id = self.manifest.id();
        self.depends_on_live()
            || self.autoscaled
            || id.is("", "Service")
            || pod_spec_path(id.group(), id.kind()).is_some()
    }

    /// Whether it is a Job that runs until any of its pods succeeds.
    fn is_work_queue(&self) -> bool {
        let spec = &self.body.tree["spec"];
        self.manifest.id().is("batch", "Job")
            && spec["completions"].is_null()
            && !spec["parallelism"].is_null()
    }

    fn may_hold_our_access(&self) -> bool {
        let id = self.manifest.id();
        id.is(RBAC, "ClusterRoleBinding") || id.is(RBAC, "ClusterRole")
    }

    /// Adapt the body to the live object. The result is what only recreating the object can change.
    pub(crate) async fn carry_over(&mut self, live: &Reply) -> Result<Option<Obstacle>, ApiError> {
        self.carry_over_as(live, false).await
    }

    /// With `adopting`, as if our predecessors' fields had been taken over.
    pub(crate) async fn carry_over_as(
        &mut self,
        reply: &Reply,
        adopting: bool,
    ) -> Result<Option<Obstacle>, ApiError> {
        if !self.reads_content() {
            return Ok(None);
        }
        let live: Value = reply.json()?;
        let mut body = self.body.clone();
        let mut owners = self.owners(reply)?;
        if adopting {
            owners.adopt(&owners.predecessors());
        }
        let (id, tree) = (self.manifest.id(), body.whole());
        let shared = shared_fields::fields(id.group(), id.kind());
        let remembered = self.known.own_entries.as_deref();
        shared_fields::merge(&shared, tree, &live, &owners, remembered);
        let label = tree["metadata"]["labels"][LABEL].clone();
        self.ignored.keep(tree, &live);
        if !label.is_null() {
            tree["metadata"]["labels"][LABEL] = label;
        }
        let obstacle = self.reset_dropped(tree, &live, &owners);
        if self.may_hold_our_access() {
            self.store.check_access(self.target, &live, tree).await?;
        }
        // What someone changes meanwhile must be a conflict, and not be lost.
        if !self.ignored.is_empty()
            || self.body.own_entries.is_some()
            || body.tree != self.body.tree
        {
            body.require_version(live["metadata"]["resourceVersion"].as_str());
        }
        self.plain = Some(std::mem::replace(&mut self.body, body));
        Ok(obstacle)
    }

    fn reset_dropped(
        &self,
        body: &mut Value,
        live: &Value,
        owners: &Owners<'_>,
    ) -> Option<Obstacle> {
        let id = self.manifest.id();
        let is_dropped = |body: &Value, path: &[&str]| {
            owners.ours().contains(&field_path(path)) && shared_fields::at(body, path).is_null()
        };
        // The server would fill the name in again from its old alias.
        if let Some(pod) = pod_spec_path(id.group(), id.kind())
            && let account = [pod, &["serviceAccountName"]].concat()
            && shared_fields::at(body, &account).is_null()
            && (is_dropped(body, &account)
                || is_dropped(body, &[pod, &["serviceAccount"]].concat()))
            && shared_fields::at(live, &account).is_string()
            && let Some(pod) = pod_spec(id.group(), id.kind(), body)
        {
            (pod["serviceAccountName"], pod["serviceAccount"]) = ("".into(), "".into());
        }
        if !body["spec"].is_object() {
            return None;
        }
        // The server would default it to 1 before the autoscaler sets it.
        if self.autoscaled && is_dropped(body, &["spec", "replicas"]) {
            body["spec"]["replicas"] = live["spec"]["replicas"].clone();
        }
        if self.is_work_queue()
            && live["spec"]["completions"] == 1
            && live["spec"]["parallelism"] != body["spec"]["parallelism"]
        {
            return Some(Obstacle::field("spec.completions", "it was defaulted to 1"));
        }
        if !id.is("", "Service") || body["spec"]["type"] == "ExternalName" {
            return None;
        }
        // The server keeps these two when an update leaves them out.
        if is_dropped(body, &["spec", "ipFamilyPolicy"]) {
            let spec = &mut body["spec"];
            let is_bare = spec["clusterIP"] == "None" && spec["selector"].is_null();
            spec["ipFamilyPolicy"] = if is_bare {
                "RequireDualStack"
            } else {
                "SingleStack"
            }
            .into();
        }
        let gains_address = is_dropped(body, &["spec", "clusterIP"])
            && body["spec"]["clusterIPs"].is_null()
            && live["spec"]["clusterIP"] == "None";
        gains_address.then(|| Obstacle::field("spec.clusterIP", "the Service is headless"))
    }
}
