//! Who owns which field, and which fields must become ours.
//!
//! An edit to a field that we applied takes it from our entry in `managedFields`, so that entry alone shows drift.
//! To remove a field that someone else added, we move it into our entry and apply again without it.

use plimsoll_runtime::Resource;
use serde::Serialize;
use serde_json::json;

use crate::{
    Settings,
    enforced::{Enforced, is_left_to_others},
    fieldset::{FieldSet, Path},
    ignore::Ignored,
    metadata::{Entry, Metadata},
};

/// The managers of programs that install whole manifests.
const INSTALLERS: [&str; 4] = [
    "helm",
    "kubectl",
    "kubectl-client-side-apply",
    "kubectl-last-applied",
];

/// An entry of `managedFields`, to be edited.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    manager: String,
    operation: String,
    api_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<String>,
    #[serde(skip_serializing_if = "String::is_empty")]
    subresource: String,
    fields_type: &'static str,
    #[serde(rename = "fieldsV1")]
    fields: FieldSet,
}

impl From<&Entry<'_>> for Owner {
    fn from(entry: &Entry<'_>) -> Self {
        Self {
            manager: entry.manager.to_string(),
            operation: entry.operation.to_string(),
            api_version: entry.api_version.to_string(),
            time: entry.time.map(str::to_owned),
            subresource: entry.subresource.to_owned(),
            fields_type: "FieldsV1",
            fields: entry.fields(),
        }
    }
}

/// An object's `managedFields`. Each method that edits them says whether it changed anything.
pub(crate) struct Owners<'a> {
    resource: &'a Resource,
    settings: &'a Settings,
    ignored: &'a Ignored,
    pub(crate) resource_version: String,
    ours: Owner,
    others: Vec<Owner>,
    /// The fields that have become ours and were not before, which the next apply removes.
    pub(crate) surplus: Vec<Path>,
}

impl<'a> Owners<'a> {
    pub(crate) fn new(
        metadata: &Metadata<'_>,
        resource: &'a Resource,
        settings: &'a Settings,
        ignored: &'a Ignored,
    ) -> Self {
        let ours = metadata.ours(settings).map_or_else(
            || Owner {
                manager: settings.manager.clone(),
                operation: "Apply".to_owned(),
                api_version: resource.api_version().to_owned(),
                time: None,
                subresource: String::new(),
                fields_type: "FieldsV1",
                fields: FieldSet::default(),
            },
            Owner::from,
        );
        let others = metadata.managed_fields.iter();
        Self {
            resource,
            settings,
            ignored,
            resource_version: metadata.resource_version.clone(),
            ours,
            others: Vec::from_iter(others.filter(|e| !e.is_ours(settings)).map(Owner::from)),
            surplus: Vec::new(),
        }
    }

    pub(crate) fn ours(&self) -> &FieldSet {
        &self.ours.fields
    }

    /// The fields of every manager.
    pub(crate) fn all(&self) -> FieldSet {
        let mut all = self.ours.fields.clone();
        self.others.iter().for_each(|other| all.add(&other.fields));
        all
    }

    /// Those who wrote the object itself, and not `/scale` or `/status`.
    fn editors(&self) -> impl Iterator<Item = &Owner> {
        (self.others.iter()).filter(|other| other.subresource.is_empty())
    }

    /// What others have added where the manifest gives the whole set.
    pub(crate) fn additions(&self) -> Vec<Path> {
        let enforced = Enforced::of(self.resource, self.settings);
        let all = self.all();
        let mut added = Vec::from_iter(self.editors().flat_map(|other| other.fields.members()));
        added.retain(|path| {
            enforced.covers(path) && !self.ours().touches(path) && !self.is_exempt(&all, path)
        });
        added
    }

    fn is_exempt(&self, all: &FieldSet, path: &[String]) -> bool {
        self.ignored.covers(path) || is_left_to_others(self.resource, self.ours(), all, path)
    }

    /// The managers whose fields came from an earlier manifest of this object.
    ///
    /// `kubectl` and Helm count only while no operator has applied it. After that, what they write is an
    /// administrator's addition.
    pub(crate) fn predecessors(&self) -> Vec<String> {
        let managers = || self.editors().map(|other| &other.manager);
        let is_ancestor = |name: &&String| {
            **name == self.settings.manager || self.settings.adopted.contains(name)
        };
        let ancestors = Vec::from_iter(managers().filter(is_ancestor).cloned());
        let is_shared = managers().any(|name| name.starts_with("plimsoll-"));
        if !ancestors.is_empty() || is_shared || !self.ours().is_empty() {
            return ancestors;
        }
        let installers = managers().filter(|name| INSTALLERS.contains(&name.as_str()));
        installers.cloned().collect()
    }

    /// Take all that these managers wrote.
    pub(crate) fn adopt(&mut self, managers: &[String]) -> bool {
        let (all, mut theirs) = (self.all(), FieldSet::default());
        for other in &self.others {
            if !other.subresource.is_empty() || !managers.contains(&other.manager) {
                theirs.add(&other.fields);
            } else if self.ours.fields.is_empty() {
                // The server reads an entry's paths in its own version of the API.
                self.ours.api_version.clone_from(&other.api_version);
            }
        }
        // Dropping a map would take with it the keys that others have added. A list's entry goes whole.
        let is_shared = |path: &Path| {
            theirs.touches(path) && path.last().is_none_or(|key| !key.starts_with("k:"))
        };
        let adopted = self.editors().filter(|e| managers.contains(&e.manager));
        let mut paths = Vec::from_iter(adopted.flat_map(|other| other.fields.members()));
        paths.retain(|path| !is_shared(path) && !self.is_exempt(&all, path));
        let changed = self.take(&paths);
        // The server stores a Secret's `stringData` under `data`, where nobody owns it.
        for path in paths.iter().filter(|_| self.resource.kind() == "Secret") {
            if let [field, key] = path.as_slice()
                && field == "f:stringData"
            {
                self.take(&[vec!["f:data".to_owned(), key.clone()]]);
            }
        }
        changed
    }

    /// Take the [`additions`](Self::additions), and the fields that we share with an update or an installer, which
    /// would outlive their removal from the manifest.
    pub(crate) fn claim(&mut self) -> bool {
        let (all, mut paths) = (self.all(), self.additions());
        let outlives_manifest = |other: &Owner| {
            other.subresource.is_empty()
                && (other.operation == "Update" || INSTALLERS.contains(&other.manager.as_str()))
        };
        let mut changed = false;
        for index in 0..self.others.len() {
            if outlives_manifest(&self.others[index]) {
                let mut shared = self.others[index].fields.members();
                shared.retain(|path| self.ours().contains(path) && !self.is_exempt(&all, path));
                changed |= self.others[index].fields.remove(&shared);
            }
        }
        paths.dedup();
        self.take(&paths) || changed
    }

    fn take(&mut self, paths: &[Path]) -> bool {
        for other in &mut self.others {
            if other.subresource.is_empty() {
                other.fields.remove(paths);
            }
        }
        let new = paths.iter().filter(|path| !self.ours.fields.touches(path));
        self.surplus.extend(new.cloned());
        paths.iter().for_each(|path| self.ours.fields.insert(path));
        !paths.is_empty()
    }

    /// Take these fields with everything inside them, whoever owns them, and also if nobody does.
    pub(crate) fn take_recursively(&mut self, paths: &[Path]) -> bool {
        let mut inside = Vec::from_iter(self.editors().flat_map(|other| other.fields.members()));
        inside.retain(|member| paths.iter().any(|path| member.starts_with(path)));
        let new = paths.iter().filter(|path| !self.ours().contains(path));
        inside.extend(new.cloned());
        self.take(&inside)
    }

    /// Leave everything inside these fields with no owner.
    pub(crate) fn release(&mut self, paths: &[Path]) -> bool {
        let mut inside = self.all().members();
        inside
            .retain(|member| (paths.iter()).any(|path| member != path && member.starts_with(path)));
        for owner in self.others.iter_mut().chain([&mut self.ours]) {
            owner.fields.remove(&inside);
        }
        !inside.is_empty()
    }

    /// Move every entry to the version that we apply. The server converts the object to each entry's version, and
    /// refuses the write if one is gone or does not fit.
    pub(crate) fn forget_versions(&mut self) -> bool {
        let version = self.resource.api_version();
        let mut changed = false;
        for owner in self.others.iter_mut().chain([&mut self.ours]) {
            changed |= owner.api_version != version;
            version.clone_into(&mut owner.api_version);
        }
        // A manager has one entry for each version that it has updated.
        for other in std::mem::take(&mut self.others) {
            let is_same = |kept: &&mut Owner| {
                (&kept.manager, &kept.operation, &kept.subresource)
                    == (&other.manager, &other.operation, &other.subresource)
            };
            match self.others.iter_mut().find(is_same) {
                Some(kept) => kept.fields.add(&other.fields),
                None => self.others.push(other),
            }
        }
        changed
    }

    /// The merge patch that stores the edits.
    pub(crate) fn patch(&self) -> String {
        let entries = self.others.iter().chain([&self.ours]);
        let entries = Vec::from_iter(entries.filter(|owner| !owner.fields.is_empty()));
        json!({"metadata": {"resourceVersion": self.resource_version, "managedFields": entries}})
            .to_string()
    }
}
