//! `--explain`: which rule includes or excludes a manifest.

use plimsoll_manifest::typed::closest;
use plimsoll_payload::{Selected, annotation, layout};
use plimsoll_term::{Line, Page, Style};
use serde::Serialize;

use crate::{basis::Basis, choose::Choice, item::Object, report::in_reading_order};

/// The manifests that match a name. This is the JSON output of `--explain`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Explanation {
    /// How the manifests were selected.
    #[serde(flatten)]
    pub basis: Basis,
    /// What was asked for.
    pub name: String,
    /// The manifests of that file or object, in order.
    pub matches: Vec<Match>,
    /// Files of that name that give no manifest.
    pub ignored_files: Vec<String>,
    /// If there is neither, the nearest name.
    pub suggestion: Option<String>,
}

/// The verdict on one manifest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// Its object.
    #[serde(flatten)]
    pub object: Object,
    /// Its file, from the payload's root.
    pub file: String,
    /// The line that it starts on.
    pub line: usize,
    /// Whether it passes every rule.
    pub included: bool,
    /// Whether it asks for its object to be deleted.
    pub deletes: bool,
    /// The rule that excludes it, or 7, the one that includes a manifest.
    pub rule: u8,
    /// What that rule found.
    pub reason: String,
}

impl Explanation {
    pub(crate) fn new(choice: &Choice, name: &str) -> Self {
        let all = Vec::from_iter(in_reading_order(&choice.selection));
        let matches = (all.iter())
            .filter(|selected| {
                is_file(selected.manifest().origin().file(), name) || is_object(selected, name)
            })
            .map(|selected| Match::new(selected, &choice.basis.profile));
        let ignored = choice.payload.ignored_files().iter();
        let mut explanation = Self {
            basis: choice.basis.clone(),
            name: name.into(),
            matches: matches.collect(),
            ignored_files: ignored
                .filter(|path| is_file(path, name))
                .cloned()
                .collect(),
            suggestion: None,
        };
        if !explanation.is_found() {
            let names =
                || (all.iter()).flat_map(|selected| [selected.id().name(), selected.file_name()]);
            let longer = || {
                names()
                    .filter(|known| known.contains(name))
                    .min_by_key(|known| known.len())
            };
            explanation.suggestion = closest(name, names()).or_else(longer).map(Into::into);
        }
        explanation
    }

    /// Whether the release has anything of that name.
    pub fn is_found(&self) -> bool {
        !(self.matches.is_empty() && self.ignored_files.is_empty())
    }

    /// The explanation for people.
    pub fn page(&self) -> Page {
        let mut page = Page::new();
        if !self.is_found() {
            let (version, name) = (&self.basis.release.version, &self.name);
            let hint = (self.suggestion.as_ref()).map(|near| format!("; did you mean {near:?}?"));
            page.line(format!(
                "{version} has no file or object named {name:?}{}",
                hint.unwrap_or_default()
            ));
            return page;
        }
        page.line(self.basis.selection());
        for found in &self.matches {
            let (style, verdict) = match (found.included, found.deletes) {
                (true, false) => (Style::Good, "included"),
                (true, true) => (Style::Good, "included, as a deletion,"),
                (false, _) => (Style::Warn, "left out"),
            };
            page.gap();
            page.line(Line::styled(Style::Bold, found.object.label()));
            page.hang(
                "  ",
                Line::styled(Style::Dim, format!("in {}:{}", found.file, found.line)),
            );
            let rule = format!(" by rule {}: {}", found.rule, found.reason);
            page.hang("  ", Line::styled(style, verdict).plain(rule));
        }
        for file in &self.ignored_files {
            page.gap();
            page.line(Line::styled(Style::Bold, file));
            page.hang(
                "  ",
                match layout::holds_manifests(file) {
                    true => "holds no manifest",
                    false => "is not read, since its name does not end in .yaml, .yml or .json",
                },
            );
        }
        page.gap();
        page.table(0, self.basis.note_rows());
        page
    }
}

impl Match {
    fn new(selected: &Selected, profile: &str) -> Self {
        let manifest = selected.manifest();
        let (rule, reason) = match selected.exclusion() {
            Some(exclusion) => (exclusion.rule(), exclusion.to_string()),
            None => {
                use annotation::*;
                let met = [FEATURE_SET, FEATURE_GATE, MAJOR_VERSION, CAPABILITY].into_iter();
                let met = met.filter_map(|key| {
                    Some(format!(
                        ", and {key} {:?} is met",
                        manifest.annotation(key)?
                    ))
                });
                (
                    7,
                    format!(
                        "{INCLUDE_PREFIX}{profile} is \"true\"{}",
                        String::from_iter(met)
                    ),
                )
            }
        };
        Self {
            object: Object::new(selected.id()),
            file: manifest.origin().file().into(),
            line: manifest.origin().line(),
            included: selected.is_included(),
            deletes: selected.is_deletion(),
            rule,
            reason,
        }
    }
}

/// By its name, with or without the extension, or by any path that ends in it.
fn is_file(path: &str, name: &str) -> bool {
    let file = path.rsplit('/').next().unwrap_or(path);
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    [path, file, stem].contains(&name) || name.ends_with(&format!("/{path}"))
}

/// By `NAME`, `NAMESPACE/NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`; a space may follow the kind.
fn is_object(selected: &Selected, name: &str) -> bool {
    let id = selected.id();
    let is_kind = |text: &str| {
        let (kind, group) = text.split_once('.').unwrap_or((text, id.group()));
        kind.eq_ignore_ascii_case(id.kind()) && group == id.group()
    };
    match Vec::from_iter(name.split(['/', ' ']))[..] {
        _ if name == id.name() => true,
        [first, name] => name == id.name() && (first == id.namespace() || is_kind(first)),
        [kind, namespace, name] => {
            name == id.name() && namespace == id.namespace() && is_kind(kind)
        }
        _ => false,
    }
}
