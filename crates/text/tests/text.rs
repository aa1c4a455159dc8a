//! What is escaped, and what is left alone.

use std::borrow::Cow;

use plimsoll_text::{escape, escape_lines, needs_escape};

#[test]
fn each_kind_of_control_character_is_escaped() {
    for (text, expected) in [
        ("a\tb\r\n", r"a\tb\r\n"),
        ("\0\u{1b}[2J\u{7f}", r"\u{0}\u{1b}[2J\u{7f}"),
        ("\u{85}\u{9b}", r"\u{85}\u{9b}"),
        ("\u{2028}\u{2029}", r"\u{2028}\u{2029}"),
        ("\u{61c}\u{200e}\u{200f}", r"\u{61c}\u{200e}\u{200f}"),
        ("\u{202a}é\u{202e}", r"\u{202a}é\u{202e}"),
        ("\u{2066}\u{2069}", r"\u{2066}\u{2069}"),
    ] {
        assert_eq!(escape(text), expected);
    }
}

#[test]
fn ordinary_text_is_borrowed_unchanged() {
    for text in ["", r#"C:\new "a" 'b'"#, "é 界 שלום", "👩\u{200d}🔧"] {
        assert!(matches!(escape(text), Cow::Borrowed(same) if same == text));
    }
}

#[test]
fn escaping_lines_keeps_only_line_feeds() {
    assert_eq!(escape_lines("a\r\n\tb\n"), "a\\r\n\\tb\n");
}

#[test]
fn nothing_is_left_to_escape_afterwards() {
    let every_character: String = ('\0'..='\u{ffff}').collect();
    assert!(!escape(&every_character).contains(needs_escape));
}
