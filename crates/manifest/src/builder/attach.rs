//! Puts a finished value into the list or map that holds it: keys, merges and repeats.

use super::{Builder, Children, Key};
use crate::error::excerpt;
use crate::node::{Data, Entry, Node};
use crate::{Error, scalar};

impl<'a> Builder<'a, '_> {
    pub(super) fn keep_last_of_each_key(
        &mut self,
        mut entries: Vec<Entry<'a>>,
        merged: bool,
    ) -> Vec<Entry<'a>> {
        if entries.is_sorted_by(|a, b| a.key < b.key) {
            return entries;
        }
        entries.sort_by(|a, b| a.key.cmp(&b.key));
        entries.dedup_by(|later, kept| {
            if later.key != kept.key {
                return false;
            }
            if !merged {
                let cause = format!(
                    "{:?} is already set on line {}",
                    excerpt(&kept.key),
                    kept.at.line
                );
                self.parsed
                    .repeated_keys
                    .push(Error::located(self.file, later.at, cause));
            }
            std::mem::swap(later, kept);
            true
        });
        entries
    }

    pub(super) fn attach(&mut self, node: Node<'a>, height: usize) {
        let Some(parent) = self.open.last_mut() else {
            if !std::mem::take(&mut self.document_failed) && !node.is_null() {
                self.parsed.documents.push(node);
            }
            self.anchors.clear();
            return;
        };
        parent.height = parent.height.max(height + 1);
        let (entries, key) = match &mut parent.children {
            Children::List(items) => return items.push(node),
            Children::Map { entries, key, .. } => (entries, key),
        };
        match key.take() {
            Some(Key::Named(key, at)) => entries.push(Entry {
                key,
                at,
                value: node,
            }),
            Some(Key::Invalid) => {}
            Some(Key::Merge) => {
                let sources = match &node.data {
                    Data::List(sources) => sources,
                    _ => std::slice::from_ref(&node),
                };
                // Kubernetes merges in place, so `<<` overrides the keys above it. Within a list
                // of maps, the first wins.
                entries.extend(sources.iter().rev().flat_map(Node::entries).cloned());
                if !sources
                    .iter()
                    .all(|source| matches!(source.data, Data::Map(_)))
                {
                    self.problem(
                        node.at,
                        "<< merges a map or a list of maps, and nothing else".into(),
                    );
                }
            }
            None => match scalar::key(node.data) {
                Ok(name) => *key = Some(Key::Named(name, node.at)),
                Err(cause) => {
                    *key = Some(Key::Invalid);
                    self.problem(node.at, cause);
                }
            },
        }
    }
}
