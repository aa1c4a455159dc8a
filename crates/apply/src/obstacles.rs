//! Removing what makes a valid manifest invalid once it is merged with the live object.

use plimsoll_runtime::{ApiError, ErrorKind, Reply, Request};
use serde_json::{Value, json};

use crate::{
    Action,
    fieldset::{FieldSet, Path, field_path, is_entry},
    recreate::Obstacle,
    shared_fields,
    write::Writer,
};

/// Others allocate these fields, and they never make a manifest invalid.
const ALLOCATED: [&str; 4] = ["f:clusterIP", "f:clusterIPs", "f:replicas", "f:volumeName"];

impl Writer<'_> {
    /// Remove one obstacle, or give the error back.
    pub(crate) async fn remove_obstacle(&mut self, error: ApiError) -> Result<Action, ApiError> {
        // Only validation names fields, and only validation sees the live object.
        if error.kind() != ErrorKind::Invalid || error.causes().is_empty() {
            return Err(error);
        }
        if (error.causes().iter()).any(|cause| cause.field.starts_with("status.storedVersions")) {
            let message = format!(
                "{error}; keep that version in the manifest with served: false, \
                 or migrate its objects and remove it from status.storedVersions"
            );
            return Err(error.with_message(message));
        }
        let Some(live) = self.read(true).await? else {
            return Err(error);
        };
        let obstacle = Obstacle::refusal(error);
        if self.claim(&live).await?
            || !obstacle.is_immutable() && self.drop_leftovers(&obstacle.error, &live).await?
        {
            return Ok(Action::Applied);
        }
        self.delete_to_recreate(&obstacle, &live).await?;
        Ok(Action::Recreated)
    }

    pub(crate) async fn forget_versions(&self, error: ApiError) -> Result<(), ApiError> {
        let Some(live) = self.read(false).await? else {
            return Err(error);
        };
        let mut owners = self.owners(&live)?;
        match owners.forget_versions() {
            true => self.save_owners(owners, false).await.map(drop),
            false => Err(error),
        }
    }

    /// Take ownership of the fields, nearest to those that the server's error names, that the
    /// manifest lacks and no apply removes: defaults and injections for a choice that it no longer
    /// makes, such as a `rollingUpdate` beside `OnDelete`.
    async fn drop_leftovers(&mut self, error: &ApiError, reply: &Reply) -> Result<bool, ApiError> {
        let live: Value = reply.json()?;
        if self.try_alone(&live).await?.is_none() {
            return Ok(false);
        }
        let mut owners = self.owners(reply)?;
        let mut found = Vec::new();
        leftovers(
            &live,
            &self.body.tree,
            &owners.all(),
            &mut Vec::new(),
            &mut found,
        );
        found.retain(|path| {
            !matches!(path[0].as_str(), "f:metadata" | "f:status")
                && !path
                    .last()
                    .is_some_and(|key| ALLOCATED.contains(&key.as_str()))
                && !self.ignored.covers(path)
        });
        let mut changed = false;
        for cause in error.causes() {
            // An index counts the merged list, which we have not seen.
            let field = cause.field.split('[').next().unwrap_or_default();
            let names = Vec::from_iter(field.split('.').map(|name| format!("f:{name}")));
            changed |= (1..=names.len()).rev().any(|depth| {
                let is_near = |path: &&Path| {
                    let mut pairs = path.iter().zip(&names[..depth]);
                    pairs.all(|(key, name)| key.eq_ignore_ascii_case(name))
                        && (depth > 1 || names.len() == 1 || path.len() <= 2)
                };
                owners.take_recursively(&Vec::from_iter(found.iter().filter(is_near).cloned()))
            });
        }
        if !changed {
            return self.overwrite(error, &live).await;
        }
        self.save_owners(owners, false).await.map(|_| true)
    }

    /// Set the fields that the server objects to by a patch. When an apply takes the last key from a map, the server
    /// drops the map too, even if the manifest gives it as `{}`.
    async fn overwrite(&self, error: &ApiError, live: &Value) -> Result<bool, ApiError> {
        let (mut steps, mut paths) = (Vec::new(), Vec::new());
        for cause in error.causes() {
            let field = cause.field.split('[').next().unwrap_or_default();
            let names = Vec::from_iter(field.split('.'));
            let (value, old) = (
                shared_fields::at(&self.body.tree, &names),
                shared_fields::at(live, &names),
            );
            if !old.is_null() && value != old && has_empty_map(value) && names[0] != "metadata" {
                let path = format!("/{}", names.join("/"));
                steps.push(json!({"op": "replace", "path": path, "value": value}));
                paths.push(field_path(&names));
            }
        }
        if steps.is_empty() {
            return Ok(false);
        }
        let version = &live["metadata"]["resourceVersion"];
        steps.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}));
        let request = Request::json_patch(self.target.path(), Value::from(steps).to_string());
        let reply = self.request(request, false).await?;
        // What is inside now is the manifest's or a default, and the next apply must take none of it away.
        let mut owners = self.owners(&reply)?;
        if owners.release(&paths) {
            return self.save_owners(owners, false).await.map(|_| true);
        }
        Ok(*version != *owners.resource_version)
    }

    /// Take the defaulted parameters of a rolling update that the server accepts, but a new object would not have.
    pub(crate) async fn drop_unused_strategy(&self, reply: &Reply) -> Result<bool, ApiError> {
        let wanted = &self.body.tree["spec"]["updateStrategy"];
        let has_none = match self.target.resource.kind() {
            "DaemonSet" => *wanted == json!({"type": "OnDelete"}),
            "StatefulSet" => *wanted == json!({"type": "RollingUpdate"}),
            _ => false,
        };
        let names = ["spec", "updateStrategy", "rollingUpdate"];
        if !has_none || shared_fields::at(&reply.json()?, &names).is_null() {
            return Ok(false);
        }
        let (mut owners, path) = (self.owners(reply)?, field_path(&names));
        if owners.all().touches(&path) || !owners.take_recursively(&[path]) {
            return Ok(false);
        }
        self.save_owners(owners, false).await.map(|_| true)
    }

    /// The object as it would be with the manifest's content and nothing else, if the server would accept that.
    pub(crate) async fn try_alone(&mut self, live: &Value) -> Result<Option<Reply>, ApiError> {
        let wanted = self.body.whole();
        let names = [live, wanted].into_iter().filter_map(Value::as_object);
        let names = std::collections::BTreeSet::from_iter(names.flat_map(|map| map.keys()));
        let is_content = |name: &&String| !matches!(name.as_str(), "metadata" | "status");
        let steps = Value::from_iter(names.into_iter().filter(is_content).map(|name| {
            let path = format!("/{}", name.replace('~', "~0").replace('/', "~1"));
            match wanted.get(name) {
                Some(value) => json!({"op": "add", "path": path, "value": value}),
                None => json!({"op": "remove", "path": path}),
            }
        }));
        let request = Request::json_patch(self.target.path(), steps.to_string());
        match self.send(request.dry_run()).await {
            Err(error) if !error.is_transient() => Ok(None),
            reply => reply.map(Some),
        }
    }
}

fn has_empty_map(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.is_empty() || map.values().any(has_empty_map),
        Value::Array(items) => items.iter().any(has_empty_map),
        _ => false,
    }
}

/// What `live` has and `wanted` lacks. `keys` tells which lists have keys, and what they are.
fn leftovers(live: &Value, wanted: &Value, keys: &FieldSet, at: &mut Path, found: &mut Vec<Path>) {
    let children: Vec<(String, &Value, Option<&Value>)> = match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => (live.iter())
            .map(|(name, value)| (format!("f:{name}"), value, wanted.get(name)))
            .collect(),
        (Value::Array(live), Value::Array(wanted)) => (keys.keys(at))
            .filter_map(|key| {
                let is_it = |entry: &&Value| is_entry(entry, key);
                Some((
                    key.clone(),
                    live.iter().find(is_it)?,
                    wanted.iter().find(is_it),
                ))
            })
            .collect(),
        _ => return,
    };
    for (key, live, wanted) in children {
        at.push(key);
        match wanted {
            Some(wanted) => leftovers(live, wanted, keys, at, found),
            None => found.push(at.clone()),
        }
        at.pop();
    }
}
