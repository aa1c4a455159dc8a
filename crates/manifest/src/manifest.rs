//! One object to apply.

use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;
use sha2::{Digest as _, Sha256};

use crate::error::{Position, excerpt};
use crate::node::{Data, Node};
use crate::{
    DefinedKind, Error, Errors, ObjectId, Origin, builder, decode_text, document, limits,
    read_bytes,
};

/// A Kubernetes object with a type and a name, held as compact JSON. It is cheap to clone.
///
/// Two manifests are equal if their content is, wherever they came from.
#[derive(Clone)]
pub struct Manifest(Arc<Inner>);

struct Inner {
    id: ObjectId,
    api_version: Box<str>,
    origin: Origin,
    annotations: Box<[(Box<str>, Box<str>)]>,
    json: Box<str>,
    digest: OnceLock<u64>,
    defined_kind: OnceLock<Option<Box<DefinedKind>>>,
}

/// Reads the manifests of a YAML or JSON file. `file` names it in origins and errors.
///
/// Lists give their items, and empty documents are skipped, so a file of comments gives none.
pub fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Errors> {
    parse_text(file, &decode_text(file, bytes)?, |line| line)
}

/// Reads the manifests of the file at `path`, as [`parse`] does.
pub fn read(path: impl AsRef<Path>) -> Result<Vec<Manifest>, Errors> {
    let path = path.as_ref();
    parse(&path.to_string_lossy(), &read_bytes(path)?)
}

/// `source_line` gives the line for the origin of a manifest that starts on a line of `text`.
pub(crate) fn parse_text(
    file: &str,
    text: &str,
    source_line: impl Fn(usize) -> usize,
) -> Result<Vec<Manifest>, Errors> {
    let (objects, mut errors) = document::object_nodes(file, text);
    let file = Arc::<str>::from(file);
    let mut manifests = Vec::with_capacity(objects.len());
    for object in objects {
        let origin = Origin::new(file.clone(), source_line(object.at.line as usize));
        match Manifest::from_node(&object, origin) {
            Ok(manifest) => manifests.push(manifest),
            Err(problems) => errors.append(problems),
        }
    }
    errors.sorted().into_result(manifests)
}

impl Manifest {
    /// Makes a manifest of a JSON object, with the checks of [`parse`].
    pub fn from_value(
        value: impl std::borrow::Borrow<Value>,
        origin: Origin,
    ) -> Result<Self, Errors> {
        let node = Node::from_value(
            value.borrow(),
            Position::new(origin.line(), 0),
            limits::DEPTH,
        )
        .ok_or_else(|| origin.error(builder::too_deep()))?;
        Self::from_node(&node, origin)
    }

    fn from_node(node: &Node<'_>, origin: Origin) -> Result<Self, Errors> {
        if !matches!(node.data, Data::Map(_)) {
            let cause = format!(
                "a manifest is a map with apiVersion, kind and metadata, not {}",
                node.describe()
            );
            return Err(Error::located(origin.file(), node.at, cause).into());
        }
        let mut check = Checker {
            file: origin.file(),
            object: node,
            errors: Errors::new(),
        };
        let api_version = check.api_version();
        let kind = check.required(node.get("kind"), "kind");
        let metadata = check.map(node.get("metadata"), "metadata");
        let field = |key| metadata.and_then(|metadata| metadata.get(key));
        let name = check.required(field("name"), "metadata.name");
        let namespace = check.optional(field("namespace"), "metadata.namespace");
        check.path_segment(field("name"), "metadata.name");
        check.path_segment(field("namespace"), "metadata.namespace");
        check.text_map(field("labels"), "label");
        let annotations = check.text_map(field("annotations"), "annotation");
        check.errors.into_result(())?;

        let mut json = Vec::new();
        node.write_json(&mut json)
            .map_err(|error| origin.error(error.to_string()))?;
        let json = std::str::from_utf8(&json).map_err(|error| origin.error(error.to_string()))?;
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Ok(Self(Arc::new(Inner {
            id: ObjectId::new(group, kind, namespace, name),
            api_version: api_version.into(),
            origin,
            annotations: annotations
                .into_iter()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            json: json.into(),
            digest: OnceLock::new(),
            defined_kind: OnceLock::new(),
        })))
    }

    /// The object's group, kind, namespace and name.
    pub fn id(&self) -> &ObjectId {
        &self.0.id
    }

    /// The `apiVersion`, such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.0.api_version
    }

    /// Where the manifest starts.
    pub fn origin(&self) -> &Origin {
        &self.0.origin
    }

    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    /// Every annotation, sorted by key.
    pub fn annotations(&self) -> impl ExactSizeIterator<Item = (&str, &str)> + Clone {
        self.0
            .annotations
            .iter()
            .map(|(key, value)| (&**key, &**value))
    }

    /// The object as compact JSON with sorted keys.
    pub fn json(&self) -> &str {
        &self.0.json
    }

    /// The object as a tree, parsed again on each call. It takes many times the memory of the JSON.
    pub fn to_value(&self) -> Value {
        // We wrote this JSON, within a depth that serde_json reads.
        self.json().parse().unwrap_or_default()
    }

    /// The kind that it defines, if it is a CustomResourceDefinition with a group and a kind.
    pub fn defined_kind(&self) -> Option<&DefinedKind> {
        if !self.id().is_crd() {
            return None;
        }
        let parse = || DefinedKind::parse(self.json()).map(Box::new);
        self.0.defined_kind.get_or_init(parse).as_deref()
    }

    /// Whether it is the CustomResourceDefinition of the kind that the object `id` has.
    pub fn defines(&self, id: &ObjectId) -> bool {
        // A CRD's name ends with its group, which rules most out without reading them.
        self.id().name().ends_with(id.group())
            && (self.defined_kind()).is_some_and(|defined| id.is(defined.group(), defined.kind()))
    }

    /// The first 64 bits of the SHA-256 of [`json`](Self::json).
    pub fn digest(&self) -> u64 {
        *self.0.digest.get_or_init(|| {
            (Sha256::digest(self.json()).iter().take(8))
                .fold(0, |digest, byte| digest << 8 | u64::from(*byte))
        })
    }
}

impl PartialEq for Manifest {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.json() == other.json()
    }
}

impl Eq for Manifest {}

/// Leaves the content out, since it may be a Secret's.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({} from {})", self.id(), self.origin())
    }
}

/// Collects what is wrong with the fields that identify and describe an object.
struct Checker<'n> {
    file: &'n str,
    object: &'n Node<'n>,
    errors: Errors,
}

impl<'n> Checker<'n> {
    fn problem(&mut self, node: &Node<'_>, cause: String) {
        self.errors.push(Error::located(self.file, node.at, cause));
    }

    fn optional<'t>(&mut self, node: Option<&'t Node<'_>>, what: &str) -> &'t str {
        let Some(node) = node.filter(|node| !node.is_null()) else {
            return "";
        };
        node.text().unwrap_or_else(|| {
            self.problem(node, node.not_text(what));
            ""
        })
    }

    fn required<'t>(&mut self, node: Option<&'t Node<'_>>, what: &str) -> &'t str {
        if node.is_none_or(|node| node.is_null() || node.text() == Some("")) {
            self.problem(self.object, format!("{what} is missing"));
        }
        self.optional(node, what)
    }

    fn api_version(&mut self) -> &'n str {
        let node = self.object.get("apiVersion");
        let text = self.required(node, "apiVersion");
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-')
        };
        if let Some(node) = node.filter(|_| !text.is_empty() && !text.splitn(2, '/').all(is_name)) {
            self.problem(
                node,
                format!(
                    "apiVersion {:?} is neither VERSION nor GROUP/VERSION",
                    excerpt(text)
                ),
            );
        }
        text
    }

    /// Names become part of a URL, where these would address another object.
    fn path_segment(&mut self, node: Option<&Node<'_>>, what: &str) {
        if let Some(node) = node
            && let Some(text) = node.text()
            && (text == "." || text == ".." || text.contains(['/', '%']))
        {
            let text = excerpt(text);
            self.problem(
                node,
                format!("{what} {text:?} may not be \".\" or \"..\", or hold \"/\" or \"%\""),
            );
        }
    }

    fn map<'t, 'a>(&mut self, node: Option<&'t Node<'a>>, what: &str) -> Option<&'t Node<'a>> {
        let node = node.filter(|node| !node.is_null())?;
        if !matches!(node.data, Data::Map(_)) {
            self.problem(
                node,
                format!("{what} must be a map, not {}", node.describe()),
            );
        }
        Some(node)
    }

    fn text_map<'t>(&mut self, node: Option<&'t Node<'_>>, what: &str) -> Vec<(&'t str, &'t str)> {
        let entries = self
            .map(node, &format!("metadata.{what}s"))
            .map_or(&[][..], Node::entries);
        let pairs = entries.iter().map(|entry| {
            let value = entry.value.text().unwrap_or_else(|| {
                self.optional(
                    Some(&entry.value),
                    &format!("{what} {:?}", excerpt(&entry.key)),
                )
            });
            (&*entry.key, value)
        });
        pairs.collect()
    }
}
