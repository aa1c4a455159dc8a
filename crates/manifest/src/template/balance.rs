//! Refuses a template whose blocks and `end`s do not match, as Go does and the engine does not.
//!
//! The engine closes open blocks at the end of the file, and stops reading at a stray `end` or `else`. Either would
//! lose manifests in silence.

use gotmpl::TemplateError;
use gotmpl::parse::{ListNode, Node, Parser};

/// Decoded text holds no NUL.
const LAST_TEXT: &str = "\0";
const BAD_ACTION: &str = "{{ define 0 }}";

const STRAY: &str = "an `end` or `else` belongs to no block";
const OPEN: &str = "a block has no `end`";

/// `tree` is what `text` parses to.
pub(super) fn check(text: &str, tree: &ListNode) -> Result<(), TemplateError> {
    let followed_by = |tail: &str| {
        let longer = format!("{text}{tail}");
        Parser::new(&longer, "{{", "}}").and_then(Parser::parse)
    };
    let (longer, _) = followed_by(LAST_TEXT)?;
    if matches!(longer.nodes.last(), Some(Node::Text(last)) if last.text.ends_with(LAST_TEXT)) {
        return Ok(());
    }
    let (line, message) = match (tree.nodes.last(), followed_by(BAD_ACTION).is_ok()) {
        // The engine gives text the line on which it ends.
        (_, true) => {
            let text_end = |node: &Node| match node {
                Node::Text(text) => Some(text.pos.line),
                _ => None,
            };
            (
                tree.nodes.iter().rev().find_map(text_end).unwrap_or(1),
                STRAY,
            )
        }
        (Some(Node::If(block) | Node::Range(block) | Node::With(block)), false) => {
            (block.pos.line, OPEN)
        }
        (_, false) => (text.lines().count(), OPEN),
    };
    Err(TemplateError::Parse {
        name: None,
        line,
        col: 1,
        message: message.to_owned(),
    })
}
