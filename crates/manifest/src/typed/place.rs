//! Where things are in a typed file, for checks that come after reading it.

use std::sync::Arc;

use crate::error::Position;
use crate::node::{Data, Node};
use crate::{Error, Origin};

/// The position of a key or list item in a file. An absent one has the position of its parent.
#[derive(Clone, Debug)]
pub struct Place {
    file: Arc<str>,
    outline: Outline,
}

#[derive(Clone, Debug)]
struct Outline {
    at: Position,
    /// The keys of a map, sorted, or the items of a list, unnamed.
    children: Option<Arc<[Child]>>,
}

type Child = (Box<str>, Outline);

impl Outline {
    fn new(at: Position, node: &Node<'_>) -> Self {
        let children = match &node.data {
            Data::List(items) => Some(
                items
                    .iter()
                    .map(|item| (Box::default(), Self::new(item.at, item)))
                    .collect(),
            ),
            Data::Map(entries) => Some(
                entries
                    .iter()
                    .map(|entry| (entry.key.as_ref().into(), Self::new(entry.at, &entry.value)))
                    .collect(),
            ),
            _ => None,
        };
        Self { at, children }
    }
}

impl Place {
    pub(super) fn new(file: &str, document: &Node<'_>) -> Self {
        Self {
            file: file.into(),
            outline: Outline::new(document.at, document),
        }
    }

    /// The place of a key of this map.
    #[must_use]
    pub fn key(&self, key: &str) -> Self {
        self.child(
            self.children()
                .binary_search_by(|(name, _)| (**name).cmp(key))
                .ok(),
        )
    }

    /// The place of an item of this list, counted from 0.
    #[must_use]
    pub fn item(&self, index: usize) -> Self {
        self.child(Some(index))
    }

    /// The line, counted from 1.
    pub fn line(&self) -> usize {
        self.outline.at.line as usize
    }

    /// The file and line.
    pub fn origin(&self) -> Origin {
        Origin::new(self.file.clone(), self.line())
    }

    /// A problem at this place.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::located(&self.file, self.outline.at, cause)
    }

    fn children(&self) -> &[(Box<str>, Outline)] {
        self.outline.children.as_deref().unwrap_or_default()
    }

    fn child(&self, index: Option<usize>) -> Self {
        let outline = match index.and_then(|index| self.children().get(index)) {
            Some((_, outline)) => outline.clone(),
            None => Outline {
                at: self.outline.at,
                children: None,
            },
        };
        Self {
            file: self.file.clone(),
            outline,
        }
    }
}
