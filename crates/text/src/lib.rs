#![doc = include_str!("../README.md")]

use std::borrow::Cow;

/// Whether `c` can control a terminal, start a new line or reorder the text around it.
pub fn needs_escape(c: char) -> bool {
    let separator = matches!(c, '\u{2028}' | '\u{2029}');
    let bidirectional = matches!(
        c,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    );
    c.is_control() || separator || bidirectional
}

/// `text` on one line. Each character that [needs it](needs_escape) becomes an escape sequence,
/// such as `\n` or `\u{1b}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_where(text, needs_escape)
}

/// Like [`escape`], but line feeds are kept.
pub fn escape_lines(text: &str) -> Cow<'_, str> {
    escape_where(text, |c| c != '\n' && needs_escape(c))
}

fn escape_where(text: &str, matches: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&matches) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if matches(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}
