//! The operator's own user, and the bindings that name it.

use serde::Deserialize;
use serde_json::Value;

/// The user and groups as which the API server authenticates us.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    pub(crate) username: String,
    pub(crate) groups: Vec<String>,
}

impl Identity {
    pub(crate) fn account(&self) -> Option<(&str, &str)> {
        (self.username.strip_prefix("system:serviceaccount:"))?.split_once(':')
    }

    pub(crate) fn is_named_by(&self, binding: &Value) -> bool {
        items(&binding["subjects"]).iter().any(|subject| {
            let home = [&subject["namespace"], &binding["metadata"]["namespace"]];
            let home = home.into_iter().map(text).find(|name| !name.is_empty());
            match text(&subject["kind"]) {
                "User" => subject["name"] == *self.username,
                "ServiceAccount" => {
                    self.account() == Some((home.unwrap_or(""), text(&subject["name"])))
                }
                _ => false,
            }
        })
    }

    fn is_in_group_of(&self, binding: &Value) -> bool {
        (items(&binding["subjects"]).iter()).any(|subject| {
            subject["kind"] == "Group" && self.groups.iter().any(|name| subject["name"] == **name)
        })
    }

    pub(crate) fn is_bound_by(&self, binding: &Value) -> bool {
        self.is_named_by(binding) || self.is_in_group_of(binding)
    }
}

pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
