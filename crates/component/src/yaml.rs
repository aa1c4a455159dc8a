//! Writes objects as YAML that `kubectl` reads back unchanged.

use plimsoll_runtime::Error;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// The objects as one YAML stream.
pub fn to_yaml(objects: &[Value]) -> Result<String, Error> {
    let documents = objects
        .iter()
        .map(|object| serde_saphyr::to_string(&QuoteLeadingTabs(object)))
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::failed)?;
    Ok(documents.join("---\n"))
}

/// serde-saphyr 2 writes text whose first line starts with a tab as a block scalar with no
/// indentation indicator, which `kubectl` rejects.
struct QuoteLeadingTabs<'a>(&'a Value);

impl Serialize for QuoteLeadingTabs<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.trim_start_matches('\n').starts_with('\t') => {
                DoubleQuoted(text).serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(QuoteLeadingTabs)),
            Value::Object(map) => {
                let entries = map
                    .iter()
                    .map(|(key, value)| (key, QuoteLeadingTabs(value)));
                serializer.collect_map(entries)
            }
            other => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_text_that_starts_with_a_tab_loses_its_block_style() {
        let object = json!({"a": ["\tb\n", "\n\tb\n"], "c": {"d": "e\n\tf\n"}, "g": [], "h": {}});
        let expected =
            "a:\n- \"\\tb\\n\"\n- \"\\n\\tb\\n\"\nc:\n  d: |\n    e\n    \tf\ng: []\nh: {}\n";
        assert_eq!(to_yaml(&[object]).unwrap(), expected);
    }
}
