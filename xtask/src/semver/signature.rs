//! Prints types and signatures so that two spellings of the same one give the same text.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::docs::{Docs, definition, items, text, variant};

#[derive(Clone)]
pub(super) struct Printer<'a> {
    pub(super) docs: &'a Docs,
    /// The JSON of the crate to which ids refer.
    pub(super) doc: &'a Value,
    /// Where each definition that has moved is now.
    pub(super) moves: &'a BTreeMap<String, String>,
    /// What `Self` stands for.
    pub(super) self_type: String,
}

impl Printer<'_> {
    /// Parameter names are left out, since no caller depends on them.
    pub(super) fn function(&self, function: &Value) -> String {
        let header = ["async", "unsafe"].into_iter();
        let header = header.filter(|word| function["header"][format!("is_{word}")] == true);
        format!(
            "{}fn{}{}",
            String::from_iter(header.flat_map(|word| [word, " "])),
            self.generics(&function["generics"]),
            self.inputs_and_output(&function["sig"])
        )
    }

    fn inputs_and_output(&self, signature: &Value) -> String {
        let inputs = list(&signature["inputs"], |input| match text(&input[0]) {
            "self" => format!("self: {}", self.type_(&input[1])),
            _ => self.type_(&input[1]),
        });
        format!("({inputs}) -> {}", self.type_(&signature["output"]))
    }

    /// The parameters in order, and then all bounds, whether they are inline or follow `where`.
    pub(super) fn generics(&self, generics: &Value) -> String {
        let (mut names, mut bounds) = (Vec::new(), BTreeSet::new());
        let mut bind = |subject: &str, list: &Value| {
            let list = items(list).iter();
            bounds.extend(list.map(|bound| format!("{subject}: {}", self.bound(bound))));
        };
        for parameter in items(&generics["params"]) {
            let (name, details) = (text(&parameter["name"]), variant(&parameter["kind"]).1);
            // An `impl Trait` argument is printed where it stands.
            if details["is_synthetic"] != true {
                bind(name, &details["bounds"]);
                names.push(match &details["default"] {
                    Value::Null => name.to_owned(),
                    default => format!("{name} = {}", self.type_(default)),
                });
            }
        }
        for predicate in items(&generics["where_predicates"]) {
            let details = variant(predicate).1;
            bind(&self.type_(&details["type"]), &details["bounds"]);
        }
        names.extend(bounds);
        bracketed(&names)
    }

    pub(super) fn bounds(&self, bounds: &Value) -> String {
        sum(items(bounds).iter().map(|bound| self.bound(bound)))
    }

    fn bound(&self, bound: &Value) -> String {
        match variant(bound) {
            ("trait_bound", bound) if bound["modifier"] == "maybe" => {
                format!("?{}", self.path(&bound["trait"]))
            }
            ("trait_bound", bound) => self.path(&bound["trait"]),
            ("outlives", lifetime) => text(lifetime).to_owned(),
            _ => bound.to_string(),
        }
    }

    pub(super) fn type_(&self, type_: &Value) -> String {
        let each = |types| list(types, |type_| self.type_(type_));
        match variant(type_) {
            // The output of a function that returns nothing.
            ("", _) => "()".to_owned(),
            ("generic", name) if name == "Self" => self.self_type.clone(),
            ("generic" | "primitive", name) => text(name).to_owned(),
            ("resolved_path", path) => self.path(path),
            ("tuple", types) => format!("({})", each(types)),
            ("slice", element) => format!("[{}]", self.type_(element)),
            ("array", array) => {
                format!("[{}; {}]", self.type_(&array["type"]), text(&array["len"]))
            }
            ("borrowed_ref", reference) => {
                let lifetime = named_lifetime(&reference["lifetime"]);
                let mutable = (reference["is_mutable"] == true).then_some("mut");
                let words = lifetime.into_iter().chain(mutable);
                let words = String::from_iter(words.flat_map(|word| [word, " "]));
                format!("&{words}{}", self.type_(&reference["type"]))
            }
            ("impl_trait", bounds) => format!("impl {}", self.bounds(bounds)),
            ("dyn_trait", object) => {
                let traits = items(&object["traits"]).iter();
                let traits = traits.map(|bound| self.path(&bound["trait"]));
                let lifetime = named_lifetime(&object["lifetime"]).map(str::to_owned);
                format!("dyn {}", sum(traits.chain(lifetime)))
            }
            ("function_pointer", pointer) => {
                format!("fn{}", self.inputs_and_output(&pointer["sig"]))
            }
            ("qualified_path", path) => format!(
                "{}::{}{}",
                self.type_(&path["self_type"]),
                text(&path["name"]),
                self.arguments(&path["args"])
            ),
            _ => type_.to_string(),
        }
    }

    /// A type or trait by where it is defined now, and an alias by what it stands for.
    pub(super) fn path(&self, path: &Value) -> String {
        if let Some(item) = self.docs.find(self.doc, &path["id"])
            && let Some(aliased) = item.aliased()
        {
            let doc = item.doc;
            return Printer {
                doc,
                ..self.clone()
            }
            .type_(aliased);
        }
        let defined_at = definition(self.doc, &path["id"]);
        let name = self.moves.get(&defined_at).unwrap_or(&defined_at);
        format!("{name}{}", self.arguments(&path["args"]))
    }

    fn arguments(&self, arguments: &Value) -> String {
        match variant(arguments) {
            ("angle_bracketed", arguments) => {
                let given = items(&arguments["args"]).iter();
                let given = given.filter_map(|argument| match variant(argument) {
                    ("type", type_) => Some(self.type_(type_)),
                    ("lifetime", lifetime) => named_lifetime(lifetime).map(str::to_owned),
                    _ => Some(argument.to_string()),
                });
                let constraints = items(&arguments["constraints"]).iter().map(|constraint| {
                    let name = text(&constraint["name"]);
                    match variant(&constraint["binding"]) {
                        ("equality", term) => format!("{name} = {}", self.type_(&term["type"])),
                        (_, bounds) => format!("{name}: {}", self.bounds(bounds)),
                    }
                });
                bracketed(&Vec::from_iter(given.chain(constraints)))
            }
            ("parenthesized", call) => format!(
                "({}) -> {}",
                list(&call["inputs"], |input| self.type_(input)),
                self.type_(&call["output"])
            ),
            _ => String::new(),
        }
    }
}

fn named_lifetime(lifetime: &Value) -> Option<&str> {
    lifetime.as_str().filter(|name| *name != "'_")
}

fn list(values: &Value, print: impl FnMut(&Value) -> String) -> String {
    Vec::from_iter(items(values).iter().map(print)).join(", ")
}

fn sum(bounds: impl Iterator<Item = String>) -> String {
    Vec::from_iter(BTreeSet::from_iter(bounds)).join(" + ")
}

fn bracketed(parts: &[String]) -> String {
    match parts {
        [] => String::new(),
        _ => format!("<{}>", parts.join(", ")),
    }
}
