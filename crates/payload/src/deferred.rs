//! Templates that only a release's own operator can render.

use plimsoll_manifest::{Error, ObjectId};

/// A file of `manifests/` whose template uses a field or a function that this program does not
/// know. See [`Payload::load_target`](crate::Payload::load_target).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deferred {
    file: String,
    error: Error,
    /// The template without its actions.
    outline: String,
}

impl Deferred {
    pub(crate) fn new(file: &str, bytes: &[u8], error: Error) -> Self {
        let text = plimsoll_manifest::decode_text(file, bytes).unwrap_or_default();
        let mut parts = text.split("{{");
        let start = parts.next().unwrap_or_default().to_owned();
        let outline = parts.fold(start, |outline, part| {
            outline + part.split_once("}}").map_or("", |(_, after)| after)
        });
        Self {
            file: file.into(),
            error,
            outline,
        }
    }

    /// Its path from the payload's root.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// Why it cannot be rendered, with the line.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// Whether it seems to hold an object of this kind and name, in any namespace.
    pub fn may_hold(&self, id: &ObjectId) -> bool {
        if let Ok(manifests) = plimsoll_manifest::parse(&self.file, self.outline.as_bytes()) {
            let is_it = |other: &ObjectId| other.kind() == id.kind() && other.name() == id.name();
            return manifests.iter().any(|manifest| is_it(manifest.id()));
        }
        // Without its actions the text may not parse: it has both branches of each condition, and
        // may lack a name. Search its words instead.
        self.outline.split("\n---").any(|document| {
            let words = document.split(|c: char| !c.is_alphanumeric() && c != '-');
            let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
            let has = |pair: [&str; 2]| words.windows(2).any(|window| window == pair);
            has(["kind", id.kind()]) && has(["name", id.name()])
        })
    }
}
