//! Go's `%q`, which upstream's messages use.

use std::fmt::{self, Write};

/// Prints text in double quotes, with everything invisible escaped.
pub(crate) struct Quoted<'a>(pub(crate) &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '\x07'..='\r' => write!(f, "\\{}", char::from(b"abtnvfr"[c as usize - 7]))?,
                ' '..='~' => f.write_char(c)?,
                '\0'..='\x7f' => write!(f, "\\x{:02x}", u32::from(c))?,
                _ if is_printable(c) => f.write_char(c)?,
                '\u{80}'..='\u{ffff}' => write!(f, "\\u{:04x}", u32::from(c))?,
                _ => write!(f, "\\U{:08x}", u32::from(c))?,
            }
        }
        f.write_char('"')
    }
}

/// Behind a letter, because Rust escapes a combining mark at the start of a string.
fn is_printable(c: char) -> bool {
    format!("a{c}").escape_debug().count() == 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_quoted_as_go_quotes_it() {
        for (text, quoted) in [
            ("", r#""""#),
            (r#"it's "C:\""#, r#""it's \"C:\\\"""#),
            ("\x07\x08\t\n\x0b\x0c\r", r#""\a\b\t\n\v\f\r""#),
            ("\x1b[2J\0\x7f", r#""\x1b[2J\x00\x7f""#),
            ("nœud e\u{301} 节点", "\"nœud e\u{301} 节点\""),
            ("\u{85}\u{202e}\u{e0001}", r#""\u0085\u202e\U000e0001""#),
        ] {
            assert_eq!(Quoted(text).to_string(), quoted);
        }
    }
}
