//! Reading the API server's replies.

use plimsoll_runtime::{ApiError, ErrorKind};
use serde_json::Value;

/// Whether the object, or its namespace, does not exist.
pub(crate) fn is_not_found(error: &ApiError) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::NamespaceMissing
    )
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
