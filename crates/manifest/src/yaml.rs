//! Reads a stream of YAML documents.

use granit_parser::{ErrorKind, Event, Marker, Options, Parser, ScalarStyle, ScanError};

use crate::builder::{self, Builder, Parsed, Refused};
use crate::error::Position;
use crate::node::Data;
use crate::{limits, scalar};

pub(crate) fn parse<'a>(file: &str, text: &'a str) -> Parsed<'a> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut parser = Parser::new_from_str_with_options(text, options);
    let mut builder = Builder::new(file);
    let mut broken_documents = 0;
    while let Some(next) = parser.next_event() {
        match next {
            Ok((event, span)) => {
                if feed(&mut builder, event, position(&span.start)).is_err() {
                    break;
                }
            }
            Err(error) => {
                builder.abandon_document(position(error.marker()), explain(&error, text));
                broken_documents += 1;
                if broken_documents == limits::ERRORS
                    || !matches!(parser.proceed_next_document(), Ok(true))
                {
                    break;
                }
            }
        }
    }
    builder.finish()
}

fn feed<'a>(builder: &mut Builder<'a, '_>, event: Event<'a>, at: Position) -> Result<(), Refused> {
    match event {
        Event::Scalar(value, style, anchor_id, tag) => {
            let data = match (
                tag.as_deref()
                    .map(|tag| tag.core_suffix().unwrap_or(tag.suffix())),
                style,
            ) {
                (None, ScalarStyle::Plain) | (Some("merge"), _)
                    if value == "<<" && anchor_id == 0 =>
                {
                    return builder.merge_key(at);
                }
                (None, ScalarStyle::Plain) => scalar::plain(value),
                (None, _) => Ok(Data::Text(value)),
                (Some(tag), _) => scalar::tagged(value, tag),
            };
            builder.scalar(at, data, anchor_id)
        }
        Event::Alias(anchor_id) => builder.alias(at, anchor_id),
        Event::SequenceStart(_, anchor_id, _) => builder.start_list(at, anchor_id),
        Event::MappingStart(_, anchor_id, _) => builder.start_map(at, anchor_id),
        Event::SequenceEnd | Event::MappingEnd => {
            builder.end();
            Ok(())
        }
        _ => Ok(()),
    }
}

fn position(marker: &Marker) -> Position {
    Position::new(marker.line(), marker.col() + 1)
}

/// The parser's message, with the likely cause where the line shows one.
fn explain(error: &ScanError, text: &str) -> String {
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return builder::too_deep();
    }
    // The parser may notice a mistake only a line or two after it.
    let line = error.marker().line();
    let near = (text.lines().zip(1..=line)).skip(line.saturating_sub(3));
    let hint = near.filter_map(|(text, at)| {
        let which = if at == line {
            "this line"
        } else {
            "a line just above"
        };
        Some(format!(" ({which} {})", likely_cause(text)?))
    });
    let hint = hint.last().unwrap_or_default();
    format!("not valid YAML: {}{hint}", error.info())
}

fn likely_cause(line: &str) -> Option<&'static str> {
    let starts = |marks: &[&str]| marks.iter().any(|mark| line.starts_with(mark));
    let content = line.trim_start_matches(' ');
    Some(if starts(&["<<<<<<<", "=======", ">>>>>>>"]) {
        "marks an unresolved merge conflict"
    } else if starts(&["```"]) {
        "is a Markdown code fence; remove it"
    } else if line.contains('\u{1b}') {
        "holds terminal colour codes; save the output without colour"
    } else if content.starts_with('\t') {
        "is indented with a tab; YAML needs spaces"
    } else if content.starts_with('\u{a0}') || content.contains(":\u{a0}") {
        "has a no-break space; YAML needs plain ones"
    } else if content.starts_with("//") || content.starts_with("/*") {
        "is a comment of a kind that neither JSON nor YAML has"
    } else {
        return None;
    })
}
