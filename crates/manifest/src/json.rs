//! Reads a stream of JSON values with their lines and columns, which `serde_json` does not give.
//! The YAML parser cannot do this job: it rejects several values in a row, and some characters that
//! JSON allows in strings.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use crate::builder::{Builder, Parsed, Refused};
use crate::error::Position;
use crate::node::Data;
use crate::{Error, scalar};

/// Fails if `text` is not JSON at all, so that the caller may try it as YAML.
pub(crate) fn parse<'a>(file: &str, text: &'a str) -> Result<Parsed<'a>, Error> {
    for value in serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>() {
        value.map_err(|error| {
            Error::new(file, format!("not valid JSON: {}", cause(&error)))
                .at(error.line(), error.column())
        })?;
    }
    let mut builder = Builder::new(file);
    let (Ok(()) | Err(Refused)) = feed(&mut builder, text);
    Ok(builder.finish())
}

/// Walks text that is already known to be valid JSON, so commas and colons can be skipped.
fn feed<'a>(builder: &mut Builder<'a, '_>, text: &'a str) -> Result<(), Refused> {
    let bytes = text.as_bytes();
    let (mut start, mut line, mut line_start) = (0, 1, 0);
    while let Some(&byte) = bytes.get(start) {
        let mut end = start + 1;
        let at = || Position::new(line, start - line_start + 1);
        match byte {
            b' ' | b'\t' | b'\r' | b',' | b':' => {}
            b'\n' => (line, line_start) = (line + 1, end),
            b'{' => builder.start_map(at(), 0)?,
            b'[' => builder.start_list(at(), 0)?,
            b'}' | b']' => builder.end(),
            b'"' => {
                while let Some(&byte) = bytes.get(end).filter(|byte| **byte != b'"') {
                    end += if byte == b'\\' { 2 } else { 1 };
                }
                end += 1;
                builder.scalar(at(), string(text.get(start..end).unwrap_or_default()), 0)?;
            }
            _ => {
                while bytes
                    .get(end)
                    .is_some_and(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
                {
                    end += 1;
                }
                let data = match text.get(start..end).unwrap_or_default() {
                    word @ ("null" | "true" | "false") => scalar::plain(word.into()),
                    number => scalar::json_number(number),
                };
                builder.scalar(at(), data, 0)?;
            }
        }
        start = end;
    }
    Ok(())
}

fn string(quoted: &str) -> Result<Data<'_>, String> {
    serde_json::from_str::<&str>(quoted)
        .map(Cow::Borrowed)
        .or_else(|_| serde_json::from_str::<String>(quoted).map(Cow::Owned))
        .map(Data::Text)
        .map_err(|error| format!("not valid JSON: {}", cause(&error)))
}

/// The message without the position that `serde_json` appends.
fn cause(error: &serde_json::Error) -> String {
    if error.is_eof() {
        return "the file ends in the middle of a value".into();
    }
    let message = error.to_string();
    message
        .split(" at line ")
        .next()
        .unwrap_or_default()
        .to_owned()
}
