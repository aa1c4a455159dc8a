//! The documents of a file, and the objects in them.

use serde_json::Value;

use crate::builder::Parsed;
use crate::node::{Data, Entry, Node};
use crate::{Error, Errors, decode_text, json, limits, yaml};

/// A JSON value and the line that it starts on.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    value: Value,
    line: usize,
}

impl Document {
    fn new(node: Node<'_>) -> Self {
        Self {
            value: node.to_value(),
            line: node.at.line as usize,
        }
    }

    /// The value.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The value, owned.
    pub fn into_value(self) -> Value {
        self.value
    }

    /// The line that the value starts on, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

/// Reads every non-empty document of a YAML or JSON file, whatever its shape.
pub fn documents(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Errors> {
    let text = decode_text(file, bytes)?;
    let Parsed {
        documents, errors, ..
    } = parse(file, &text);
    Ok(errors
        .into_result(documents)?
        .into_iter()
        .map(Document::new)
        .collect())
}

/// Like [`documents`], with each `kind: List` or typed list replaced by its items.
///
/// Unlike [`parse`](crate::parse), it does not require an object to have a type or a name.
pub fn objects(file: &str, bytes: &[u8]) -> Result<Vec<Document>, Errors> {
    let text = decode_text(file, bytes)?;
    let (objects, errors) = object_nodes(file, &text);
    Ok(errors
        .sorted()
        .into_result(objects)?
        .into_iter()
        .map(Document::new)
        .collect())
}

/// Reads `text` as JSON if it is JSON, and otherwise as YAML.
pub(crate) fn parse<'a>(file: &str, text: &'a str) -> Parsed<'a> {
    json::parse(file, text).unwrap_or_else(|not_json| {
        let parsed = yaml::parse(file, text);
        if parsed.errors.is_empty() || !has_json_layout(text) {
            return parsed;
        }
        Parsed {
            errors: not_json.into(),
            ..Parsed::default()
        }
    })
}

/// Whether `text` opens with `{"` and has no `---`. This only chooses which syntax error to report.
fn has_json_layout(text: &str) -> bool {
    let inside = text.trim_start().strip_prefix('{').unwrap_or_default();
    inside.trim_start().starts_with('"') && !text.contains("\n---")
}

pub(crate) fn object_nodes<'a>(file: &str, text: &'a str) -> (Vec<Node<'a>>, Errors) {
    let Parsed {
        documents,
        mut errors,
        ..
    } = parse(file, text);
    let mut objects = Vec::new();
    for document in documents {
        unwrap_lists(file, document, &mut objects, &mut errors);
    }
    if let Some(excess) = objects.get(limits::MANIFESTS) {
        let cause = format!("the file passes the limit of {} objects", limits::MANIFESTS);
        return (Vec::new(), Error::located(file, excess.at, cause).into());
    }
    (objects, errors)
}

fn unwrap_lists<'a>(file: &str, node: Node<'a>, objects: &mut Vec<Node<'a>>, errors: &mut Errors) {
    let item_kind = node
        .get("kind")
        .and_then(Node::text)
        .and_then(|kind| kind.strip_suffix("List"));
    let (Some(item_kind), Some(items)) = (item_kind, node.get("items")) else {
        return objects.push(node);
    };
    match &items.data {
        Data::Null => {}
        Data::List(items) => {
            for item in items.iter() {
                if objects.len() > limits::MANIFESTS {
                    return;
                }
                unwrap_lists(
                    file,
                    with_type(item, item_kind, node.get("apiVersion")),
                    objects,
                    errors,
                );
            }
        }
        _ => errors.push(Error::located(
            file,
            items.at,
            format!("items must be a list, not {}", items.describe()),
        )),
    }
}

/// The API server leaves the type off the items of a typed list, such as a `NodeList`.
fn with_type<'a>(item: &Node<'a>, kind: &str, api_version: Option<&Node<'a>>) -> Node<'a> {
    /// Longer than any real type, and short enough to copy into every item.
    const MAX_TYPE_BYTES: usize = 320;
    let fits = |text: &str| (1..=MAX_TYPE_BYTES).contains(&text.len());
    let untyped = matches!(item.data, Data::Map(_))
        && item.get("kind").is_none()
        && item.get("apiVersion").is_none();
    let Some(api_version) = api_version
        .and_then(Node::text)
        .filter(|version| untyped && fits(version) && fits(kind))
    else {
        return item.clone();
    };
    let at = item.at;
    let mut entries = item.entries().to_vec();
    for (key, text) in [("apiVersion", api_version), ("kind", kind)] {
        entries.push(Entry {
            key: key.into(),
            at,
            value: Node {
                at,
                data: Data::Text(text.to_owned().into()),
            },
        });
    }
    entries.sort_by(|a, b| a.key.cmp(&b.key));
    Node {
        at,
        data: Data::Map(entries.into()),
    }
}
