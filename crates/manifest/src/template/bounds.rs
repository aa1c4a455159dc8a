//! Limits the memory that a template takes. The engine limits only nesting and the iterations of
//! `range`, so a short loop can double a string until memory runs out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use gotmpl::{Template, TemplateError, Value};

use crate::limits;

/// The functions that make new text.
const TEXT_FUNCTIONS: [&str; 7] = [
    "print", "println", "printf", "html", "js", "urlquery", "slice",
];

/// The most that the engine pads one `printf` verb to.
const MAX_PADDING: usize = 1 << 16;

/// How much of `text` is between `{{` and `}}`. Parsing takes hundreds of times that in memory.
pub(super) fn action_bytes(text: &str) -> usize {
    let (mut rest, mut total) = (text.as_bytes(), 0);
    let end_of = |bytes: &[u8], end: &[u8]| {
        let at = bytes.windows(end.len()).position(|window| window == end);
        at.map_or(bytes.len(), |at| at + end.len())
    };
    while total <= limits::TEMPLATE_ACTION_BYTES {
        rest = &rest[end_of(rest, b"{{")..];
        if rest.is_empty() {
            break;
        }
        let (before, mut quote) = (rest.len(), None);
        loop {
            rest = match (quote, rest) {
                (_, []) => break,
                (None, [b'}', b'}', ..]) => break,
                (None, [b'/', b'*', tail @ ..]) => &tail[end_of(tail, b"*/")..],
                (Some(b'"' | b'\''), [b'\\', _, tail @ ..]) => tail,
                (_, [byte, tail @ ..]) => {
                    quote = match quote {
                        None => b"\"'`".contains(byte).then_some(*byte),
                        Some(open) => (open != *byte).then_some(open),
                    };
                    tail
                }
            };
        }
        total += before - rest.len() + "{{}}".len();
    }
    total
}

/// Limits what each function that makes text takes, and what they all give together.
pub(super) fn bounded(template: Template) -> Template {
    let produced = Arc::new(AtomicUsize::new(0));
    TEXT_FUNCTIONS.into_iter().fold(template, |template, name| {
        let produced = produced.clone();
        template.func(name, move |arguments| {
            let mut input_bytes: usize = arguments.iter().map(size).sum();
            if let ("printf", Some(Value::String(format))) = (name, arguments.first()) {
                // A verb may pad, or take an argument again by its number.
                let again = if format.contains('[') { input_bytes } else { 0 };
                let verbs = format.matches('%').count();
                input_bytes = input_bytes.saturating_add(verbs.saturating_mul(MAX_PADDING + again));
            }
            if input_bytes > limits::TEMPLATE_CALL_BYTES {
                return Err(limit_exceeded(name, limits::TEMPLATE_CALL_BYTES));
            }
            let value = builtin(name, arguments)?;
            if produced.fetch_add(size(&value), Ordering::Relaxed) > limits::FILE_BYTES {
                return Err(limit_exceeded(name, limits::FILE_BYTES));
            }
            Ok(value)
        })
    })
}

/// The engine does not export its functions, so a template of one action calls them.
fn builtin(name: &str, arguments: &[Value]) -> gotmpl::Result<Value> {
    let (sender, result) = mpsc::channel();
    let operands: String = (0..arguments.len())
        .map(|n| format!(" (index . {n})"))
        .collect();
    Template::new(name)
        .func("keep", move |value| {
            let _ = sender.send(value.first().cloned());
            Ok(Value::Nil)
        })
        .parse(&format!("{{{{ keep ({name}{operands}) }}}}"))?
        .execute_to_string(&Value::List(arguments.into()))?;
    Ok(result.try_recv().ok().flatten().unwrap_or(Value::Nil))
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        other => other.to_string().len(),
    }
}

fn limit_exceeded(name: &str, bytes: usize) -> TemplateError {
    TemplateError::Exec(format!("{name} passes the limit of {} MiB", bytes >> 20))
}
