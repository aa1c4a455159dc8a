//! Keeps a template from taking much memory, which the engine does not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use gotmpl::{Template, TemplateError, Value};

use crate::limits;

/// The functions that make new text.
const MAKERS: [&str; 7] = [
    "print", "println", "printf", "html", "js", "urlquery", "slice",
];

/// The most that the engine pads one `printf` verb to.
const WIDEST: usize = 1 << 16;

/// How much of `text` is between `{{` and `}}`. Parsing takes hundreds of times that in memory.
pub(super) fn action_bytes(text: &str) -> usize {
    let (mut rest, mut total) = (text.as_bytes(), 0);
    let past = |bytes: &[u8], end: &[u8]| {
        let at = bytes.windows(end.len()).position(|window| window == end);
        at.map_or(bytes.len(), |at| at + end.len())
    };
    while total <= limits::TEMPLATE_ACTION_BYTES {
        rest = &rest[past(rest, b"{{")..];
        if rest.is_empty() {
            break;
        }
        let (before, mut quote) = (rest.len(), None);
        loop {
            rest = match (quote, rest) {
                (_, []) => break,
                (None, [b'}', b'}', ..]) => break,
                (None, [b'/', b'*', tail @ ..]) => &tail[past(tail, b"*/")..],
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
    let made = Arc::new(AtomicUsize::new(0));
    MAKERS.into_iter().fold(template, |template, name| {
        let made = made.clone();
        template.func(name, move |arguments| {
            let mut taken: usize = arguments.iter().map(size).sum();
            if let ("printf", Some(Value::String(format))) = (name, arguments.first()) {
                // A verb may pad, or take an argument again by its number.
                let again = if format.contains('[') { taken } else { 0 };
                let verbs = format.matches('%').count();
                taken = taken.saturating_add(verbs.saturating_mul(WIDEST + again));
            }
            if taken > limits::TEMPLATE_CALL_BYTES {
                return Err(past_limit(name, limits::TEMPLATE_CALL_BYTES));
            }
            let value = builtin(name, arguments)?;
            if made.fetch_add(size(&value), Ordering::Relaxed) > limits::FILE_BYTES {
                return Err(past_limit(name, limits::FILE_BYTES));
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

fn past_limit(name: &str, bytes: usize) -> TemplateError {
    TemplateError::Exec(format!("{name} passes the limit of {} MiB", bytes >> 20))
}
