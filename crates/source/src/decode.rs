//! Decoding with errors that name the field.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// `within` is the path of `value` in its object.
pub(crate) fn decode<T: DeserializeOwned>(value: &Value, within: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = format!("{within}{}", error.path());
        format!("{}: {}", path.trim_end_matches('.'), error.inner())
    })
}
