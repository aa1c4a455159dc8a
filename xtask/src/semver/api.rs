//! Lists what a caller may rely on in a crate, and finds what a later version no longer offers.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    docs::{Docs, Item, Target, items, variant},
    signature::Printer,
};

/// The compiler implements these by itself, and stable code cannot name them.
const UNSTABLE_TRAITS: [&str; 4] = [
    "core::marker::Freeze",
    "core::marker::StructuralPartialEq",
    "core::marker::UnsafeUnpin",
    "core::clone::TrivialClone",
];

/// For each public path or trait implementation, the statements that hold of it.
type Facts = BTreeMap<String, BTreeSet<String>>;

pub(super) struct Comparison<'a> {
    old: &'a Docs,
    /// Where each old definition is now, going by the public paths that lead to it.
    moves: BTreeMap<String, String>,
    /// Of all the new crates, since a trait implementation moves with its type.
    new_facts: Facts,
}

pub(super) struct Outcome {
    /// How many statements about the old crate were checked.
    pub(super) checked: usize,
    /// A description of each that no longer holds.
    pub(super) breaks: Vec<String>,
}

impl<'a> Comparison<'a> {
    pub(super) fn new(old: &'a Docs, new: &Docs) -> Self {
        let now = definitions(new);
        let moves = (definitions(old).into_iter())
            .filter_map(|(path, before)| Some((before, now.get(&path)?.clone())));
        let unmoved = BTreeMap::new();
        let mut lister = Lister::new(new, &unmoved);
        new.crate_names().for_each(|name| lister.add_crate(name));
        Self {
            old,
            moves: moves.collect(),
            new_facts: lister.facts,
        }
    }

    pub(super) fn of_crate(&self, name: &str) -> Outcome {
        let mut lister = Lister::new(self.old, &self.moves);
        lister.add_crate(name);
        let mut breaks = Vec::new();
        for (subject, before) in &lister.facts {
            let Some(now) = self.new_facts.get(subject) else {
                breaks.push(format!("{subject} is gone"));
                continue;
            };
            if !before.is_subset(now) {
                let was = before
                    .difference(now)
                    .map(|fact| format!("\n    was: {fact}"));
                let is = now
                    .difference(before)
                    .map(|fact| format!("\n    now: {fact}"));
                let details = String::from_iter(was.chain(is));
                breaks.push(format!("{subject} has changed{details}"));
            }
        }
        Outcome {
            checked: lister.facts.values().map(BTreeSet::len).sum(),
            breaks,
        }
    }
}

/// For each public path of a type or trait, the path at which it is defined.
fn definitions(docs: &Docs) -> BTreeMap<String, String> {
    let paths = docs.crate_names().flat_map(|name| docs.public_paths(name));
    let types = paths.filter_map(|(path, target)| match target {
        Target::Ours(item) => matches!(item.kind().0, "struct" | "enum" | "trait" | "type_alias")
            .then(|| (path, item.definition())),
        Target::Foreign(_) => None,
    });
    types.collect()
}

struct Lister<'a> {
    docs: &'a Docs,
    moves: &'a BTreeMap<String, String>,
    facts: Facts,
}

impl<'a> Lister<'a> {
    fn new(docs: &'a Docs, moves: &'a BTreeMap<String, String>) -> Self {
        let facts = Facts::new();
        Self { docs, moves, facts }
    }

    fn add(&mut self, subject: &str, fact: impl Into<String>) {
        let facts = self.facts.entry(subject.to_owned()).or_default();
        facts.insert(fact.into());
    }

    /// For an `impl` block, `Self` is the type that it is for.
    fn printer(&self, item: Item<'a>) -> Printer<'a> {
        let mut printer = Printer {
            docs: self.docs,
            doc: item.doc,
            moves: self.moves,
            self_type: "Self".to_owned(),
        };
        if let ("impl", block) = item.kind() {
            printer.self_type = printer.type_(&block["for"]);
        }
        printer
    }

    fn add_crate(&mut self, name: &str) {
        for (path, target) in self.docs.public_paths(name) {
            match target {
                Target::Ours(item) => self.add_item(&path, item, &self.printer(item)),
                Target::Foreign(definition) => self.add(&path, format!("use {definition}")),
            }
        }
        for item in self.docs.items_of(name) {
            if item.kind().0 == "impl" {
                self.add_trait_impl(item);
            }
        }
    }

    fn add_item(&mut self, path: &str, item: Item<'a>, printer: &Printer) {
        let (kind, details) = item.kind();
        let generics = printer.generics(&details["generics"]);
        let fact = match kind {
            "function" => printer.function(details),
            "struct_field" => format!("field: {}", printer.type_(details)),
            "constant" | "static" | "assoc_const" | "type_alias" => {
                format!("{kind}{generics}: {}", printer.type_(&details["type"]))
            }
            "trait" | "assoc_type" => {
                format!("{kind}{generics}: {}", printer.bounds(&details["bounds"]))
            }
            _ => format!("{kind}{generics}"),
        };
        self.add(path, fact);
        match kind {
            "function" if details["header"]["is_const"] == true => self.add(path, "const"),
            "struct" | "variant" => self.add_fields(path, item, printer),
            "enum" => self.add_variants(path, item, printer),
            "trait" => self.add_trait_items(path, item, printer),
            _ => {}
        }
        for block in item.children("impls") {
            if block.kind().1["trait"].is_null() {
                self.add_methods(path, block);
            }
        }
    }

    /// Returns the members' names.
    fn add_members(
        &mut self,
        path: &str,
        members: impl Iterator<Item = Item<'a>>,
        printer: &Printer,
    ) -> BTreeSet<&'a str> {
        let names = members.map(|member| {
            self.add_item(&format!("{path}::{}", member.name()), member, printer);
            member.name()
        });
        names.collect()
    }

    fn add_fields(&mut self, path: &str, item: Item<'a>, printer: &Printer) {
        let (shape, content) = variant(&item.kind().1["kind"]);
        let ids = content.get("fields").unwrap_or(content);
        let names = self.add_members(path, item.resolve(ids), printer);
        let all_public = content["has_stripped_fields"] != true && names.len() == items(ids).len();
        if item.is_exhaustive() && all_public {
            self.add(path, format!("{shape}, with exactly the fields {names:?}"));
        }
    }

    fn add_variants(&mut self, path: &str, item: Item<'a>, printer: &Printer) {
        let names = self.add_members(path, item.children("variants"), printer);
        if item.is_exhaustive() && item.kind().1["has_stripped_variants"] != true {
            self.add(path, format!("has exactly the variants {names:?}"));
        }
    }

    fn add_trait_items(&mut self, path: &str, item: Item<'a>, printer: &Printer) {
        self.add_members(path, item.children("items"), printer);
        let required = item.children("items").filter(|member| match member.kind() {
            ("function", function) => function["has_body"] != true,
            ("assoc_const", constant) => constant["value"].is_null(),
            _ => true,
        });
        let required = BTreeSet::from_iter(required.map(Item::name));
        self.add(path, format!("requires exactly {required:?}"));
        if item.kind().1["is_dyn_compatible"] == true {
            self.add(path, "can be a trait object");
        }
    }

    fn add_methods(&mut self, path: &str, block: Item<'a>) {
        let printer = self.printer(block);
        let generics = printer.generics(&block.kind().1["generics"]);
        for name in self.add_members(path, block.children("items"), &printer) {
            if !generics.is_empty() {
                let fact = format!("in impl{generics} {}", printer.self_type);
                self.add(&format!("{path}::{name}"), fact);
            }
        }
    }

    /// Blanket implementations of other crates follow from the rest, and are left out.
    fn add_trait_impl(&mut self, block: Item<'a>) {
        let details = block.kind().1;
        if details["trait"].is_null()
            || details["is_negative"] == true
            || !details["blanket_impl"].is_null()
        {
            return;
        }
        let printer = self.printer(block);
        let name = printer.path(&details["trait"]);
        if UNSTABLE_TRAITS.contains(&name.as_str()) {
            return;
        }
        let subject = format!("impl {name} for {}", printer.self_type);
        let generics = printer.generics(&details["generics"]);
        self.add(&subject, format!("impl{generics}"));
        for member in block.children("items") {
            if let ("assoc_type", associated) = member.kind() {
                let type_ = printer.type_(&associated["type"]);
                self.add(&subject, format!("type {} = {type_}", member.name()));
            }
        }
    }
}
