//! Whether a write changed anything that someone could act on.

use plimsoll_api::ClusterOperator;
use serde_json::{Value, json};

use crate::rule::Rule;

/// Each write wakes every watcher of the cluster, so one that changes only order or timestamps
/// is a fault.
pub(crate) fn empty_write(old: &ClusterOperator, new: &ClusterOperator) -> Option<(Rule, String)> {
    let [old, new] = [old, new].map(|operator| {
        json!([
            operator.status,
            operator.spec,
            operator.metadata.labels,
            operator.metadata.annotations
        ])
    });
    // Only the rest of the metadata changed, which is as likely someone else's doing.
    if old == new {
        return None;
    }
    let what = if reduced(&old, false) == reduced(&new, false) {
        "the order of a list, or of a message's lines"
    } else if reduced(&old, true) == reduced(&new, true) {
        "timestamps"
    } else {
        return None;
    };
    Some((Rule::EmptyWrite, format!("a write changed only {what}")))
}

fn reduced(value: &Value, without_times: bool) -> Value {
    match value {
        Value::Array(items) => {
            let mut items: Vec<_> = items
                .iter()
                .map(|item| reduced(item, without_times))
                .collect();
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::Object(fields) => {
            let fields = fields
                .iter()
                .map(|(key, value)| (key.clone(), reduced(value, without_times)));
            Value::Object(fields.collect())
        }
        Value::String(text) => {
            let text = if without_times {
                &mask_times(text)
            } else {
                text
            };
            let mut lines: Vec<_> = text.lines().collect();
            lines.sort_unstable();
            lines.join("\n").into()
        }
        other => other.clone(),
    }
}

/// Drops each time of day with its date and fraction, as RFC 3339 and Go print them.
fn mask_times(text: &str) -> String {
    let starts_with = |text: &str, shape: &str| {
        let fits = |(byte, wanted): (u8, u8)| match wanted {
            b'9' => byte.is_ascii_digit(),
            b'T' => matches!(byte, b'T' | b' '),
            _ => byte == wanted,
        };
        text.len() >= shape.len() && text.bytes().zip(shape.bytes()).all(fits)
    };
    let (mut masked, mut rest) = (String::new(), text);
    while let Some(c) = rest.chars().next() {
        let shapes = ["9999-99-99T99:99:99", "99:99:99", "m=+9"];
        match shapes.iter().find(|shape| starts_with(rest, shape)) {
            Some(shape) => {
                rest =
                    rest[shape.len()..].trim_start_matches(|c: char| c == '.' || c.is_ascii_digit())
            }
            None => {
                masked.push(c);
                rest = &rest[c.len_utf8()..];
            }
        }
    }
    masked
}
