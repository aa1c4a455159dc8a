//! Changed fields, for people.

use plimsoll_term::{Line, Page, Style, count, shorten};
use serde_json::Value;
use similar::{Algorithm, ChangeTag};

use crate::diff::FieldChange;

/// Without `--details`: the most fields of an object, lines of a field, and characters of a value.
const FIELDS: usize = 8;
const LINES: usize = 10;
const WIDTH: usize = 200;

pub(crate) const FIELD_INDENT: &str = "              ";

/// Returns whether anything was cut short.
pub(crate) fn write(page: &mut Page, changes: &[FieldChange], details: bool) -> bool {
    let mut fields = Shortener {
        details,
        cut: false,
    };
    let (shown, rest) = fields.split(changes, FIELDS, "field");
    shown.iter().for_each(|change| fields.write(page, change));
    rest.into_iter()
        .for_each(|rest| page.hang(FIELD_INDENT, rest));
    fields.cut
}

struct Shortener {
    details: bool,
    cut: bool,
}

impl Shortener {
    fn split<'a, T>(&mut self, all: &'a [T], most: usize, noun: &str) -> (&'a [T], Option<Line>) {
        if self.details || all.len() <= most {
            return (all, None);
        }
        self.cut = true;
        let rest = count(all.len() - most, &format!("more {noun}"));
        (
            &all[..most],
            Some(Line::styled(Style::Dim, format!("and {rest}"))),
        )
    }

    fn short(&mut self, text: &str) -> String {
        let short = shorten(text, WIDTH).filter(|_| !self.details);
        self.cut |= short.is_some();
        short.unwrap_or_else(|| text.into())
    }

    fn write(&mut self, page: &mut Page, change: &FieldChange) {
        let (from, to) = (change.from.as_ref(), change.to.as_ref());
        let (style, sign) = match (from, to) {
            (None, _) => (Style::Good, "+ "),
            (_, None) => (Style::Bad, "- "),
            _ => (Style::Busy, "~ "),
        };
        let label = Line::from(FIELD_INDENT).with(style, sign);
        if change.hidden {
            return page.hang(
                label,
                Line::from(&change.path).with(Style::Dim, "  (hidden)"),
            );
        }
        let (old, new) = (from.and_then(parts), to.and_then(parts));
        if old.is_none() && new.is_none() || from.is_none() || to.is_none() {
            let values = from
                .into_iter()
                .chain(to)
                .map(|value| self.short(&value.to_string()));
            return page.hang(
                label,
                format!("{}: {}", change.path, Vec::from_iter(values).join(" → ")),
            );
        }
        page.hang(label, format!("{}:", change.path));
        let whole = |value: Option<&Value>| Vec::from_iter(value.map(text));
        let (old, new) = (
            old.unwrap_or_else(|| whole(from)),
            new.unwrap_or_else(|| whole(to)),
        );
        let operations = similar::capture_diff_slices(Algorithm::Patience, &old, &new);
        let lines = (operations
            .iter()
            .flat_map(|operation| operation.iter_changes(&old, &new)))
        .filter(|line| line.tag() != ChangeTag::Equal);
        let lines = Vec::from_iter(lines);
        let (shown, rest) = self.split(&lines, LINES, "line");
        let indent = || Line::from(FIELD_INDENT).plain("    ");
        for line in shown {
            let style = if line.tag() == ChangeTag::Insert {
                Style::Good
            } else {
                Style::Bad
            };
            page.hang(
                indent().with(style, format!("{} ", line.tag())),
                self.short(line.value_ref()),
            );
        }
        rest.into_iter().for_each(|rest| page.hang(indent(), rest));
    }
}

/// The items of a list or the lines of a long text, which are shown as lines added and removed.
fn parts(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(items) => Some(items.iter().map(text).collect()),
        Value::String(text) if text.trim_end().contains('\n') => {
            Some(text.split('\n').map(Into::into).collect())
        }
        _ => None,
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
