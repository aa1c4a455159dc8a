//! Reads the live objects that were removed from the manifests.

use futures::{StreamExt, stream};
use plimsoll_apply::{LABEL, Target};
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Key, Request, Served};
use serde_json::{Value, json};

use crate::{
    Contents, Fate, Inventory,
    fate::{Purpose, decide},
    format::Entry,
    reply::{is_not_found, items, text},
};

const CONCURRENT_READS: usize = 8;

/// An object that the inventory lists and the manifests do not.
#[derive(Clone, Debug)]
pub struct Leftover {
    /// The id as the inventory lists it, which may have no namespace.
    pub(crate) listed: ObjectId,
    id: ObjectId,
    pub(crate) fate: Fate,
    pub(crate) found: Option<Found>,
}

/// The live object.
#[derive(Clone, Debug)]
pub(crate) struct Found {
    pub(crate) target: Target,
    pub(crate) metadata: Value,
    /// For a CRD, the group and kind of its resources.
    defines: Option<(String, String)>,
}

impl Leftover {
    /// The object, with the namespace in which it was found.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// What is to be done with it.
    pub fn fate(&self) -> &Fate {
        &self.fate
    }

    /// Whether deleting it would also delete the object `other`.
    fn contains(&self, other: &ObjectId, default_namespace: &str) -> bool {
        match self.found.as_ref().and_then(|found| found.defines.as_ref()) {
            Some((group, kind)) => other.is(group, kind),
            None => {
                self.id.is("", "Namespace")
                    && self.id.name() == namespace_or(other.namespace(), default_namespace)
            }
        }
    }

    /// Records an error in reading or deleting it.
    pub(crate) fn fail(&mut self, error: &ApiError) {
        self.fate = match error.is_transient() {
            true => Fate::Unknown(error.to_string()),
            false => Fate::Leave(error.to_string()),
        };
    }
}

impl Inventory {
    /// What pruning would do once `contents` is rolled out. It only reads.
    pub async fn survey(&self, client: &Client, contents: &Contents) -> Vec<Leftover> {
        let mut found = self.survey_for(client, contents, Purpose::Prune).await;
        found.retain(|leftover| leftover.fate != Fate::Gone);
        found
    }

    /// The objects that it lists and `contents` does not name, as their manifests named them.
    pub fn departed_ids<'a>(
        &'a self,
        contents: &'a Contents,
    ) -> impl Iterator<Item = &'a ObjectId> {
        self.departed(contents).map(|entry| &entry.id)
    }

    /// The entries that `contents` does not name.
    pub(crate) fn departed<'a>(
        &'a self,
        contents: &'a Contents,
    ) -> impl Iterator<Item = &'a Entry> {
        (self.entries.iter()).filter(|entry| !contents.holds(&entry.id))
    }

    /// The result is in the inventory's order. An entry that names an object of `contents` with a
    /// different but equivalent namespace is left out.
    pub(crate) async fn survey_for(
        &self,
        client: &Client,
        contents: &Contents,
        purpose: Purpose,
    ) -> Vec<Leftover> {
        let (held, home) = (contents.namespaces(), self.default_namespace());
        let reads = (self.departed(contents)).map(|entry| self.examine(client, entry, purpose));
        let reads = stream::iter(Vec::from_iter(reads)).buffered(CONCURRENT_READS);
        let mut all: Vec<Leftover> = reads.collect().await;

        // A manifest may leave its namespace out, or give one to a kind that has none.
        let is_held = |id: &ObjectId| {
            let given = held.get(&[id.group(), id.kind(), id.name()]);
            let is_same =
                |ns: &&str| id.namespace().is_empty() || namespace_or(ns, home) == id.namespace();
            given.is_some_and(|namespaces| namespaces.iter().any(is_same))
        };
        all.retain(|leftover| leftover.fate == Fate::Gone || !is_held(&leftover.id));

        let stays =
            |l: &&Leftover| !matches!(l.fate, Fate::Delete | Fate::Deleting(_) | Fate::Gone);
        let staying = Vec::from_iter(all.iter().filter(stays).map(|l| l.id.clone()));
        let may_contain = |l: &&mut Leftover| l.id.is_crd() || l.id.is("", "Namespace");
        for leftover in all.iter_mut().filter(may_contain) {
            let kept = staying.iter().map(|id| (id, ""));
            let inside = kept
                .chain(contents.ids().map(|id| (id, home)))
                .filter(|(id, home)| leftover.contains(id, home))
                .min();
            if let Some((inside, _)) = inside.filter(|_| leftover.fate == Fate::Delete) {
                leftover.fate = Fate::Leave(format!("it holds {inside}, which stays"));
            }
        }
        all
    }

    async fn examine(&self, client: &Client, entry: &Entry, purpose: Purpose) -> Leftover {
        let listed = &entry.id;
        let mut leftover = Leftover {
            listed: listed.clone(),
            id: listed.clone(),
            fate: Fate::Gone,
            found: None,
        };
        let read = async {
            let Some(served) = discover(client, entry).await? else {
                return Ok(None);
            };
            let namespace = match served.is_namespaced() {
                true => namespace_or(listed.namespace(), self.default_namespace()),
                false => "",
            };
            leftover.id = ObjectId::new(listed.group(), listed.kind(), namespace, listed.name());
            let key = Key::new(namespace, listed.name());
            let target = Target::new(served.resource().clone(), key);
            match client.send(&Request::get(target.path())).await {
                Ok(reply) => Ok(Some((target, reply.json::<Value>()?))),
                Err(error) if is_not_found(&error) => Ok(None),
                Err(error) => {
                    client.forget_discovery(served.resource().api_version());
                    Err(error)
                }
            }
        };
        match read.await {
            Ok(None) => {}
            Ok(Some((target, mut live))) => {
                leftover.fate = match &entry.left_by {
                    None => decide(self, &leftover.id, entry, &live, purpose),
                    Some(component) if live["metadata"]["labels"][LABEL] == **component => {
                        Fate::Leave(format!("it was kept when {component} was uninstalled"))
                    }
                    Some(_) => Fate::Gone,
                };
                let part = |at: &str| text(live.pointer(at).unwrap_or(&json!(""))).to_owned();
                let defines = listed
                    .is_crd()
                    .then(|| (part("/spec/group"), part("/spec/names/kind")));
                leftover.found = Some(Found {
                    target,
                    metadata: live
                        .get_mut("metadata")
                        .map(Value::take)
                        .unwrap_or_default(),
                    defines,
                });
            }
            Err(error) => leftover.fail(&error),
        }
        leftover
    }
}

/// The version that was applied may no longer be served. `None` if no version is.
async fn discover(client: &Client, entry: &Entry) -> Result<Option<Served>, ApiError> {
    let in_version = async |version: &str| match client.discover(version, entry.id.kind()).await {
        Err(error) if error.kind() == ErrorKind::NoSuchKind => Ok(None),
        served => served.map(Some),
    };
    let served = in_version(&entry.api_version).await?;
    if served.is_some() || entry.id.group().is_empty() {
        return Ok(served);
    }
    let request = Request::get(format!("/apis/{}", entry.id.group()));
    let group: Value = match client.send(&request).await {
        Err(error) if is_not_found(&error) || error.kind() == ErrorKind::NoSuchKind => Value::Null,
        reply => reply?.json()?,
    };
    for version in items(&group["versions"]) {
        if let Some(served) = in_version(text(&version["groupVersion"])).await? {
            return Ok(Some(served));
        }
    }
    Ok(None)
}

fn namespace_or<'a>(namespace: &'a str, default: &'a str) -> &'a str {
    if namespace.is_empty() {
        default
    } else {
        namespace
    }
}
