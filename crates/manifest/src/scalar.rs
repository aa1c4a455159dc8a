//! What an unquoted or tagged scalar means to Kubernetes, which reads a dialect of YAML 1.1.

use std::borrow::Cow;

use base64::Engine as _;
use serde_json::Number;

use crate::error::excerpt;
use crate::node::Data;

/// Resolves an unquoted scalar. Dates, `=` and base-60 numbers such as `1:30` stay text.
pub(crate) fn plain(text: Cow<'_, str>) -> Result<Data<'_>, String> {
    if text.len() <= 5 {
        match &*text {
            "" | "~" | "null" | "Null" | "NULL" => return Ok(Data::Null),
            "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
                return Ok(Data::Bool(true, text.into()));
            }
            "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off"
            | "OFF" => {
                return Ok(Data::Bool(false, text.into()));
            }
            ".nan" | ".NaN" | ".NAN" | ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF"
            | "-.inf" | "-.Inf" | "-.INF" => {
                return Err(format!(
                    "{text} is not a number that JSON can hold; quote it if it is text"
                ));
            }
            _ => {}
        }
    }
    let number = match text.as_bytes().first() {
        Some(b'0'..=b'9' | b'+' | b'-') => number(&text.replace('_', "")),
        Some(b'.') if underscores_join_digits(&text) => float(&text.replace('_', "")),
        _ => None,
    };
    Ok(match number {
        Some(number) => Data::Number(Box::new((number, text))),
        None => Data::Text(text),
    })
}

/// Resolves a scalar tagged `!!{tag}`.
pub(crate) fn tagged<'a>(text: Cow<'a, str>, tag: &str) -> Result<Data<'a>, String> {
    match tag {
        "null" | "bool" | "int" | "float" => match (tag, plain(text)?) {
            ("null", data @ Data::Null)
            | ("bool", data @ Data::Bool(..))
            | ("float", data @ Data::Number(_)) => Ok(data),
            ("int", Data::Number(number)) if !number.0.is_f64() => Ok(Data::Number(number)),
            _ => Err(format!("the value does not fit its tag !!{tag}")),
        },
        "binary" => base64::engine::general_purpose::STANDARD
            .decode(text.split_whitespace().collect::<String>())
            .map(|bytes| Data::Text(String::from_utf8_lossy(&bytes).into_owned().into()))
            .map_err(|_| "the value tagged !!binary is not base64".into()),
        _ => Ok(Data::Text(text)),
    }
}

/// Resolves a JSON number.
pub(crate) fn json_number(text: &str) -> Result<Data<'_>, String> {
    number(text)
        .map(|number| Data::Number(Box::new((number, text.into()))))
        .ok_or_else(|| format!("the number {} is too large", excerpt(text)))
}

/// The text that a boolean or a number becomes when it is a key.
pub(crate) fn key(data: Data<'_>) -> Result<Cow<'_, str>, String> {
    match data {
        Data::Text(text) => Ok(text),
        Data::Bool(value, _) => Ok(if value { "true" } else { "false" }.into()),
        Data::Number(number) => Ok(match number.0.as_f64().filter(|_| number.0.is_f64()) {
            // Kubernetes prints a fractional key at single precision.
            Some(float) => (float as f32).to_string().into(),
            None => number.0.to_string().into(),
        }),
        Data::Null => Err("a key is empty or null; quote it if it is text".into()),
        Data::List(_) | Data::Map(_) => Err(
            "a map or a list cannot be a key; if this is an unfilled {{ placeholder }}, fill it or quote it".into(),
        ),
    }
}

/// After a leading dot Kubernetes is stricter about underscores: `.7_09` is a number, `._5` is not.
fn underscores_join_digits(text: &str) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    (text.match_indices('_'))
        .all(|(at, _)| text[..at].ends_with(digit) && text[at + 1..].starts_with(digit))
}

fn number(text: &str) -> Option<Number> {
    integer(text).or_else(|| float(text))
}

fn integer(text: &str) -> Option<Number> {
    // Kubernetes takes a sign after this one prefix, too.
    if let Some(signed) = text
        .strip_prefix("0b")
        .filter(|rest| rest.starts_with(['+', '-']))
    {
        return i64::from_str_radix(signed, 2).ok().map(Number::from);
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0i64.checked_sub_unsigned(magnitude).map(Number::from)
    } else {
        Some(magnitude.into())
    }
}

fn float(text: &str) -> Option<Number> {
    // Rust also parses the words "inf" and "nan"; `from_f64` refuses what they give.
    let value: f64 = text.parse().ok()?;
    // `2.0` and `1e3` reach the API server as integers, so they fit an integer field.
    if value.fract() == 0.0 && value.abs() < 9e15 {
        Some((value as i64).into())
    } else {
        Number::from_f64(value)
    }
}
