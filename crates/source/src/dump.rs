//! Objects saved from a cluster.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    path::Path,
};

use jiff::Timestamp;
use plimsoll_manifest::{Errors, ObjectId, Origin};
use plimsoll_runtime::Key;
use serde_json::Value;

use crate::{
    clock::{COLLECTION_TIME, Clock, newest_time},
    files::{self, Scope},
    kind::Kind,
    snapshot::Snapshot,
};

/// The objects of saved `oc get -o yaml` or `-o json` files, or of a must-gather.
#[derive(Clone, Debug)]
pub struct Dump {
    objects: BTreeMap<ObjectId, Saved>,
    clock: Clock,
    taken: Option<Timestamp>,
}

#[derive(Clone, Debug)]
struct Saved {
    value: Value,
    origin: Origin,
}

impl Dump {
    /// Reads a folder and those below it, or one file. Of an object saved twice, the later
    /// revision counts.
    ///
    /// # Errors
    ///
    /// Every file that does not parse; a folder with nothing recognisable in it, or with the
    /// ClusterVersions of two clusters.
    pub fn read(root: &Path, scope: Scope) -> Result<Self, Errors> {
        let mut dump = Self {
            objects: BTreeMap::new(),
            clock: Clock::default(),
            taken: None,
        };
        let mut errors = Errors::new();
        for path in files::find(root, scope, &mut errors) {
            let file = path.to_string_lossy();
            let bytes = plimsoll_manifest::read_bytes(&path).map_err(Errors::from);
            match bytes.and_then(|bytes| plimsoll_manifest::objects(&file, &bytes)) {
                Ok(documents) => {
                    for document in documents {
                        let origin = Origin::new(&*file, document.line());
                        errors.extend(dump.add(document.into_value(), origin, scope).err());
                    }
                }
                Err(problems) => errors.append(problems),
            }
        }
        let is_only_a_lease = |id: &ObjectId| {
            scope == Scope::Release && Kind::of(id.group(), id.kind()) == Some(Kind::Lease)
        };
        if errors.is_empty() && dump.objects.keys().all(is_only_a_lease) {
            errors.push(plimsoll_manifest::Error::new(
                root.to_string_lossy(),
                "holds no ClusterVersion, ClusterOperator, FeatureGate, MachineConfigPool or Node; \
                 give it the output of `oc get -o yaml` or `-o json`, or an unpacked must-gather",
            ));
        }
        errors.into_result(dump)
    }

    fn add(
        &mut self,
        value: Value,
        origin: Origin,
        scope: Scope,
    ) -> Result<(), plimsoll_manifest::Error> {
        if let Value::Array(items) = value {
            // What `jq .items` leaves.
            return items
                .into_iter()
                .try_for_each(|item| self.add(item, origin.clone(), scope));
        }
        let Some(id) = identify(&value).map_err(|cause| origin.error(cause))? else {
            return Ok(());
        };
        let kind = Kind::of(id.group(), id.kind());
        self.clock.add(kind, &value);
        if scope == Scope::Release && kind.is_none() {
            return Ok(());
        }
        let mut new = Saved { value, origin };
        requote_statuses(&mut new.value);
        match self.objects.entry(id) {
            Entry::Vacant(entry) => drop(entry.insert(new)),
            Entry::Occupied(mut entry) => {
                let old = entry.get();
                let ids = [old, &new].map(|saved| saved.value["spec"]["clusterID"].as_str());
                if kind == Some(Kind::ClusterVersion) && ids[0] != ids[1] {
                    return Err(new.origin.error(format!(
                        "is of another cluster than {}; give the folder of one cluster",
                        old.origin
                    )));
                }
                if new.revision() >= old.revision() {
                    entry.insert(new);
                }
            }
        }
        Ok(())
    }

    /// Sets when the files were saved, in place of the time that their timestamps suggest.
    #[must_use]
    pub fn taken_at(mut self, time: Option<Timestamp>) -> Self {
        self.taken = time.or(self.taken);
        self
    }

    /// The object of this group, kind, namespace and name.
    pub fn get(&self, id: &ObjectId) -> Option<&Value> {
        Some(&self.objects.get(id)?.value)
    }

    /// Every object, sorted by identity.
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectId, &Value)> {
        self.objects.iter().map(|(id, saved)| (id, &saved.value))
    }

    /// The cluster as it was when the release's own objects were saved.
    ///
    /// # Errors
    ///
    /// Every object that does not decode, with its file, line and field.
    pub fn snapshot(&self) -> Result<Snapshot, Errors> {
        let mut snapshot = Snapshot::new(self.taken.or(self.clock.newest()).unwrap_or_default());
        snapshot.saved = true;
        let mut errors = Errors::new();
        for (id, saved) in &self.objects {
            let Some(kind) = Kind::of(id.group(), id.kind()) else {
                continue;
            };
            if let Err(cause) = snapshot.put(kind, &saved.value) {
                errors.push(saved.origin.error(format!("{id}: {cause}")));
            }
            if kind == Kind::Lease
                && self.taken.is_none()
                && files::is_gathered(Path::new(saved.origin.file()))
            {
                let key = Key::new(id.namespace(), id.name());
                snapshot.leases.set_leeway(&key, COLLECTION_TIME);
            }
        }
        if self.taken.is_none() {
            (snapshot.now, snapshot.time_gap) = self.clock.read(snapshot.last_renewal());
            snapshot.leases.read_at = self.clock.newest_of(Kind::Lease);
        }
        errors.into_result(snapshot)
    }
}

impl Saved {
    fn revision(&self) -> (Option<u64>, Option<Timestamp>) {
        let version = self.value["metadata"]["resourceVersion"].as_str();
        (
            version.and_then(|text| text.parse().ok()),
            newest_time(&self.value),
        )
    }
}

/// Returns `None` for data that is not a Kubernetes object, and an error for a damaged object.
fn identify(value: &Value) -> Result<Option<ObjectId>, String> {
    if value.is_string() {
        return Err("is text, not objects; save them with `oc get -o yaml` or `-o json`".into());
    }
    let metadata = &value["metadata"];
    match (
        value["apiVersion"].as_str(),
        value["kind"].as_str(),
        metadata["name"].as_str(),
    ) {
        (Some(api_version), Some(kind), Some(name)) => {
            let group = api_version.split_once('/').map_or("", |(group, _)| group);
            let known = Kind::ALL.iter().find(|known| {
                known.group() == group && known.to_string().eq_ignore_ascii_case(kind)
            });
            if let Some(known) = known.filter(|known| known.to_string() != kind) {
                return Err(format!("kind {kind:?} must be spelt {known}"));
            }
            if !kind
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
            {
                return Err(format!(
                    "kind {kind:?} may hold only ASCII letters, digits and hyphens"
                ));
            }
            let namespace = metadata["namespace"].as_str().unwrap_or_default();
            Ok(Some(ObjectId::new(group, kind, namespace, name)))
        }
        // `oc` writes the kind of a list after its items.
        (_, None, _) if value["items"].is_array() && value["apiVersion"].is_string() => {
            Err("is a list with no kind; was the file cut short?".into())
        }
        (api_version, Some(kind), _) if Kind::ALL.iter().any(|known| known.to_string() == kind) => {
            let field = api_version.map_or("apiVersion", |_| "metadata.name");
            Err(format!("a {kind} has no {field}"))
        }
        _ => Ok(None),
    }
}

/// Editors drop the quotes of `status: "True"`, which makes it a boolean.
fn requote_statuses(object: &mut Value) {
    let conditions = object
        .pointer_mut("/status/conditions")
        .and_then(Value::as_array_mut);
    for status in conditions
        .into_iter()
        .flatten()
        .filter_map(|c| c.get_mut("status"))
    {
        if let Value::Bool(holds) = *status {
            *status = if holds { "True" } else { "False" }.into();
        }
    }
}
