//! Assembles the events of a parser into documents, within the limits.

mod attach;

use std::borrow::Cow;
use std::collections::HashMap;

use crate::error::Position;
use crate::node::{Data, Entry, Node};
use crate::{Error, Errors, limits};

/// The non-empty documents of a file, and what was wrong with it.
#[derive(Default)]
pub(crate) struct Parsed<'a> {
    /// Only the documents that had no problem.
    pub(crate) documents: Vec<Node<'a>>,
    pub(crate) errors: Errors,
    /// Keys given twice. Kubernetes takes the last, so only a strict reader reports them.
    pub(crate) repeated_keys: Errors,
}

/// A limit was exceeded, so reading stops. The error is already recorded.
pub(crate) struct Refused;

/// Running totals. The difference between two is the size of what was read between them.
#[derive(Clone, Copy, Default)]
struct Size {
    nodes: usize,
    bytes: usize,
}

struct Anchored<'a> {
    node: Node<'a>,
    size: Size,
    height: usize,
}

enum Key<'a> {
    Named(Cow<'a, str>, Position),
    Merge,
    Invalid,
}

enum Children<'a> {
    List(Vec<Node<'a>>),
    Map {
        entries: Vec<Entry<'a>>,
        key: Option<Key<'a>>,
        merged: bool,
    },
}

/// A collection that has started and not ended.
struct Open<'a> {
    at: Position,
    anchor: usize,
    before: Size,
    height: usize,
    children: Children<'a>,
}

pub(crate) struct Builder<'a, 'f> {
    file: &'f str,
    open: Vec<Open<'a>>,
    anchors: HashMap<usize, Anchored<'a>>,
    size: Size,
    alias_bytes: usize,
    document_failed: bool,
    parsed: Parsed<'a>,
}

impl<'a, 'f> Builder<'a, 'f> {
    pub(crate) fn new(file: &'f str) -> Self {
        Self {
            file,
            open: Vec::new(),
            anchors: HashMap::new(),
            size: Size::default(),
            alias_bytes: 0,
            document_failed: false,
            parsed: Parsed::default(),
        }
    }

    pub(crate) fn finish(self) -> Parsed<'a> {
        self.parsed
    }

    /// Records a syntax error and forgets the document that it is in.
    pub(crate) fn abandon_document(&mut self, at: Position, cause: String) {
        self.problem(at, cause);
        self.open.clear();
        self.anchors.clear();
        self.document_failed = false;
    }

    /// An `anchor` of 0 is none.
    pub(crate) fn scalar(
        &mut self,
        at: Position,
        data: Result<Data<'a>, String>,
        anchor: usize,
    ) -> Result<(), Refused> {
        let data = data.unwrap_or_else(|cause| {
            self.problem(at, cause);
            Data::Text("".into())
        });
        let node = Node { at, data };
        let size = Size {
            nodes: 1,
            bytes: node.text().or(node.spelling()).map_or(0, str::len),
        };
        self.grow(at, size)?;
        self.check_anchors(at, anchor)?;
        if anchor != 0 {
            self.anchors.insert(
                anchor,
                Anchored {
                    node: node.clone(),
                    size,
                    height: 0,
                },
            );
        }
        self.attach(node, 0);
        Ok(())
    }

    /// An unquoted `<<`, which merges maps if it is a key.
    pub(crate) fn merge_key(&mut self, at: Position) -> Result<(), Refused> {
        match self.open.last_mut().map(|open| &mut open.children) {
            Some(Children::Map {
                key: key @ None,
                merged,
                ..
            }) => {
                *key = Some(Key::Merge);
                *merged = true;
                self.grow(at, Size { nodes: 1, bytes: 0 })
            }
            _ => self.scalar(at, Ok(Data::Text("<<".into())), 0),
        }
    }

    pub(crate) fn alias(&mut self, at: Position, anchor: usize) -> Result<(), Refused> {
        let Some(&Anchored {
            ref node,
            size,
            height,
        }) = self.anchors.get(&anchor)
        else {
            return self.scalar(
                at,
                Err("an alias refers to the value that holds it".into()),
                0,
            );
        };
        let node = Node {
            at,
            data: node.data.clone(),
        };
        self.alias_bytes += size.bytes;
        if self.alias_bytes > limits::ALIAS_BYTES || self.size.nodes + size.nodes > limits::NODES {
            let (bytes, nodes) = (limits::ALIAS_BYTES >> 20, limits::NODES);
            return self.refuse(
                at,
                format!("aliases expand past the limit of {bytes} MiB or {nodes} keys and values"),
            );
        }
        self.check_depth(at, height)?;
        self.grow(at, size)?;
        self.attach(node, height);
        Ok(())
    }

    pub(crate) fn start_list(&mut self, at: Position, anchor: usize) -> Result<(), Refused> {
        self.start(at, anchor, Children::List(Vec::new()))
    }

    pub(crate) fn start_map(&mut self, at: Position, anchor: usize) -> Result<(), Refused> {
        self.start(
            at,
            anchor,
            Children::Map {
                entries: Vec::new(),
                key: None,
                merged: false,
            },
        )
    }

    fn start(
        &mut self,
        at: Position,
        anchor: usize,
        children: Children<'a>,
    ) -> Result<(), Refused> {
        self.check_depth(at, 1)?;
        self.check_anchors(at, anchor)?;
        self.open.push(Open {
            at,
            anchor,
            before: self.size,
            height: 1,
            children,
        });
        self.grow(at, Size { nodes: 1, bytes: 0 })
    }

    /// Ends the innermost list or map.
    pub(crate) fn end(&mut self) {
        let Some(Open {
            at,
            anchor,
            before,
            height,
            children,
        }) = self.open.pop()
        else {
            return;
        };
        let data = match children {
            Children::List(items) => Data::List(items.into()),
            Children::Map {
                entries, merged, ..
            } => Data::Map(self.keep_last_of_each_key(entries, merged).into()),
        };
        let node = Node { at, data };
        if anchor != 0 {
            let size = Size {
                nodes: self.size.nodes - before.nodes,
                bytes: self.size.bytes - before.bytes,
            };
            self.anchors.insert(
                anchor,
                Anchored {
                    node: node.clone(),
                    size,
                    height,
                },
            );
        }
        self.attach(node, height);
    }

    fn grow(&mut self, at: Position, by: Size) -> Result<(), Refused> {
        self.size.nodes += by.nodes;
        self.size.bytes += by.bytes;
        if self.size.nodes > limits::NODES {
            return self.refuse(
                at,
                format!(
                    "the file passes the limit of {} keys and values",
                    limits::NODES
                ),
            );
        }
        Ok(())
    }

    fn check_depth(&mut self, at: Position, height: usize) -> Result<(), Refused> {
        if self.open.len() + height > limits::DEPTH {
            return self.refuse(at, too_deep());
        }
        Ok(())
    }

    fn check_anchors(&mut self, at: Position, anchor: usize) -> Result<(), Refused> {
        if anchor != 0 && self.anchors.len() >= limits::ANCHORS {
            let limit = limits::ANCHORS;
            return self.refuse(
                at,
                format!("the document passes the limit of {limit} anchors"),
            );
        }
        Ok(())
    }

    fn problem(&mut self, at: Position, cause: String) {
        self.document_failed = true;
        self.parsed
            .errors
            .push(Error::located(self.file, at, cause));
    }

    fn refuse(&mut self, at: Position, cause: String) -> Result<(), Refused> {
        self.problem(at, cause);
        self.parsed.documents.clear();
        Err(Refused)
    }
}

pub(crate) fn too_deep() -> String {
    format!(
        "maps and lists nest deeper than the limit of {} levels",
        limits::DEPTH
    )
}
