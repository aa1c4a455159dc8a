//! The rustdoc JSON of a workspace's crates, with references between them resolved.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Context;
use serde_json::Value;

/// One side of a comparison.
pub(super) struct Docs {
    crates: BTreeMap<String, Value>,
    /// The id of each item in its own crate, by its kind and the path at which it is defined.
    ids: BTreeMap<(String, String), Value>,
}

/// An item, and the JSON of the crate to which its ids refer.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) doc: &'a Value,
    pub(super) json: &'a Value,
}

/// What a public path leads to.
pub(super) enum Target<'a> {
    Ours(Item<'a>),
    /// An item of a third-party crate, by the path at which it is defined.
    Foreign(String),
}

impl Docs {
    /// Reads `NAME.json` from `folder` for each of the crates.
    pub(super) fn read<'a>(
        folder: &Path,
        names: impl IntoIterator<Item = &'a str>,
    ) -> anyhow::Result<Self> {
        let (mut crates, mut ids) = (BTreeMap::new(), BTreeMap::new());
        for name in names {
            let path = folder.join(format!("{name}.json"));
            let doc = (|| anyhow::Ok(fs::read_to_string(&path)?.parse::<Value>()?))()
                .with_context(|| format!("cannot read {}", path.display()))?;
            for (id, summary) in doc["paths"].as_object().into_iter().flatten() {
                if summary["crate_id"] == 0 {
                    ids.insert(summary_key(summary), id.parse()?);
                }
            }
            crates.insert(name.to_owned(), doc);
        }
        Ok(Self { crates, ids })
    }

    pub(super) fn crate_names(&self) -> impl Iterator<Item = &str> {
        self.crates.keys().map(String::as_str)
    }

    /// Every item that a crate defines and documents.
    pub(super) fn items_of(&self, name: &str) -> impl Iterator<Item = Item<'_>> {
        self.crates.get(name).into_iter().flat_map(|doc| {
            let index = doc["index"].as_object().into_iter().flatten();
            let own = index.filter(|(_, json)| json["crate_id"] == 0);
            own.map(move |(_, json)| Item { doc, json })
        })
    }

    /// The item to which `id` in `doc` refers, in whichever of our crates defines it.
    pub(super) fn find<'a>(&'a self, doc: &'a Value, id: &Value) -> Option<Item<'a>> {
        let local = Item::in_crate(doc, id).filter(|item| item.json["crate_id"] == 0);
        local.or_else(|| {
            let summary = &doc["paths"][id.to_string()];
            let home = self.crates.get(text(&summary["path"][0]))?;
            Item::in_crate(home, self.ids.get(&summary_key(summary))?)
        })
    }

    /// Every path by which another crate can name an item of this one, re-exports included.
    pub(super) fn public_paths(&self, name: &str) -> Vec<(String, Target<'_>)> {
        let mut paths = Vec::new();
        let doc = self.crates.get(name);
        if let Some(root) = doc.and_then(|doc| Item::in_crate(doc, &doc["root"])) {
            self.walk(root, name, &[], &mut paths);
        }
        paths
    }

    /// `parent` is a module, or an enum whose variants are imported by a glob.
    fn walk<'a>(
        &'a self,
        parent: Item<'a>,
        prefix: &str,
        ancestors: &[&Value],
        paths: &mut Vec<(String, Target<'a>)>,
    ) {
        if (ancestors.iter()).any(|ancestor| std::ptr::eq(*ancestor, parent.json)) {
            return;
        }
        let ancestors = [ancestors, &[parent.json]].concat();
        for child in parent.children("items").chain(parent.children("variants")) {
            let (name, target) = match child.kind() {
                ("use", import) => match self.find(child.doc, &import["id"]) {
                    Some(source) if import["is_glob"] == true => {
                        self.walk(source, prefix, &ancestors, paths);
                        continue;
                    }
                    Some(item) => (text(&import["name"]), Target::Ours(item)),
                    None => (
                        text(&import["name"]),
                        Target::Foreign(definition(child.doc, &import["id"])),
                    ),
                },
                ("impl", _) => continue,
                _ => (child.name(), Target::Ours(child)),
            };
            let path = format!("{prefix}::{name}");
            let target = match target {
                Target::Ours(item) => Target::Ours(self.through_aliases(item)),
                foreign @ Target::Foreign(_) => foreign,
            };
            if let Target::Ours(item) = target
                && item.kind().0 == "module"
            {
                self.walk(item, &path, &ancestors, paths);
            }
            paths.push((path, target));
        }
    }

    /// `New`, for `type Old = New`.
    fn through_aliases<'a>(&'a self, item: Item<'a>) -> Item<'a> {
        let path = item.aliased().map(|aliased| &aliased["resolved_path"]);
        (path.filter(|path| path["args"].is_null()))
            .and_then(|path| self.find(item.doc, &path["id"]))
            .map_or(item, |item| self.through_aliases(item))
    }
}

impl<'a> Item<'a> {
    fn in_crate(doc: &'a Value, id: &Value) -> Option<Self> {
        let json = doc["index"].get(id.to_string())?;
        Some(Self { doc, json })
    }

    pub(super) fn name(self) -> &'a str {
        text(&self.json["name"])
    }

    /// Such as `struct`, and the details that go with that kind.
    pub(super) fn kind(self) -> (&'a str, &'a Value) {
        variant(&self.json["inner"])
    }

    /// The items whose ids the details list under `key`.
    pub(super) fn children(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.resolve(&self.kind().1[key])
    }

    /// The items with these ids. Private ones are not in the JSON, and are left out.
    pub(super) fn resolve(self, ids: &'a Value) -> impl Iterator<Item = Self> + use<'a> {
        (items(ids).iter()).filter_map(move |id| Self::in_crate(self.doc, id))
    }

    pub(super) fn is_exhaustive(self) -> bool {
        !(items(&self.json["attrs"]).iter()).any(|attribute| attribute == "non_exhaustive")
    }

    /// The type that this stands for, if it is an alias without parameters.
    pub(super) fn aliased(self) -> Option<&'a Value> {
        let (kind, alias) = self.kind();
        (kind == "type_alias" && items(&alias["generics"]["params"]).is_empty())
            .then(|| &alias["type"])
    }

    pub(super) fn definition(self) -> String {
        definition(self.doc, &self.json["id"])
    }
}

/// The path at which an item is defined, which may lead through private modules.
pub(super) fn definition(doc: &Value, id: &Value) -> String {
    summary_key(&doc["paths"][id.to_string()]).1
}

fn summary_key(summary: &Value) -> (String, String) {
    let path = Vec::from_iter(items(&summary["path"]).iter().map(text));
    (text(&summary["kind"]).to_owned(), path.join("::"))
}

/// The tag and content of one of rustdoc's enums.
pub(super) fn variant(value: &Value) -> (&str, &Value) {
    match value.as_object().and_then(|object| object.iter().next()) {
        Some((tag, content)) => (tag, content),
        None => (text(value), &Value::Null),
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
