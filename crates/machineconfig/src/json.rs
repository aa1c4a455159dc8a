//! Reading objects that have no Rust type.

use serde_json::Value;

/// The items of a list in an object that has no Rust type.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
