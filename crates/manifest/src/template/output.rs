//! A template's output, and which line of the template gave each line of it.

use std::fmt;

use gotmpl::parse::{ListNode, Node, TextNode};

use crate::limits;

/// The engine does not say where it failed, so we put marks that name a line before each node, and
/// take them out of the output. Decoded text holds no NUL.
const TEXT_MARK: &str = "\0text ";
const ACTION_MARK: &str = "\0action ";

#[derive(Default)]
pub(super) struct Output {
    pub(super) text: String,
    /// The template's line for each line of `text` that has begun.
    lines: Vec<u32>,
    /// The template's line that is running.
    pub(super) line: usize,
    in_text: bool,
    steps: usize,
}

impl Output {
    pub(super) fn source_line(&self, line: usize) -> usize {
        self.lines
            .get(line.saturating_sub(1))
            .map_or(self.line, |line| *line as usize)
    }
}

impl fmt::Write for Output {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        if let Some(line) = piece
            .strip_prefix(TEXT_MARK)
            .or_else(|| piece.strip_prefix(ACTION_MARK))
        {
            self.line = line.parse().unwrap_or(self.line);
            self.in_text = piece.starts_with(TEXT_MARK);
            self.steps += 1;
            return if self.steps > limits::TEMPLATE_STEPS {
                Err(fmt::Error)
            } else {
                Ok(())
            };
        }
        if self.text.len() + piece.len() > limits::FILE_BYTES {
            return Err(fmt::Error);
        }
        for part in piece.split_inclusive('\n') {
            if (self.text.is_empty() || self.text.ends_with('\n'))
                && self.lines.len() < limits::NODES
            {
                self.lines
                    .push(u32::try_from(self.line).unwrap_or(u32::MAX));
            }
            self.text.push_str(part);
            self.line += usize::from(self.in_text && part.ends_with('\n'));
        }
        Ok(())
    }
}

/// Puts a mark before each node of `list`, which was parsed from `source`.
pub(super) fn mark(list: &mut ListNode, source: &str) {
    for mut node in std::mem::take(&mut list.nodes) {
        let marked = match &mut node {
            Node::Text(text) => Some((TEXT_MARK, first_line(text, source))),
            Node::Action(action) => Some((ACTION_MARK, action.pos.line)),
            Node::Template(call) => Some((ACTION_MARK, call.pos.line)),
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                mark(&mut branch.body, source);
                (branch.else_body.iter_mut()).for_each(|body| mark(body, source));
                Some((ACTION_MARK, branch.pos.line))
            }
            Node::List(inner) => {
                mark(inner, source);
                None
            }
            Node::Define(_) | Node::Break(_) | Node::Continue(_) => None,
        };
        if let Some((mark, line)) = marked {
            list.nodes.push(Node::Text(TextNode {
                pos: list.pos,
                text: format!("{mark}{line}").into(),
            }));
        }
        list.nodes.push(node);
    }
}

/// The engine gives text the offset where it starts and the line where it ends, both untrimmed.
fn first_line(node: &TextNode, source: &str) -> usize {
    let rest = source.get(node.pos.offset..).unwrap_or_default();
    let after = (rest.strip_prefix(&*node.text))
        .or_else(|| rest.trim_start().strip_prefix(&*node.text))
        .unwrap_or_default();
    let trimmed = &after[..after.len() - after.trim_start().len()];
    let newlines = node.text.matches('\n').count() + trimmed.matches('\n').count();
    node.pos.line.saturating_sub(newlines)
}
