//! A sorted snapshot of versions.

use std::{collections::BTreeMap, fmt};

/// Versions by operand name, sorted by name.
///
/// It prints as OpenShift's events and messages do: `[{name version} {name version}]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(transparent)
)]
pub struct Versions(pub(crate) BTreeMap<String, String>);

impl Versions {
    /// The version of one operand.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Each name with its version, sorted by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, version)| (name.as_str(), version.as_str()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every entry here appears in `reported`. Its order and its extras do not matter.
    pub fn matches(
        &self,
        reported: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> bool {
        let reported: Vec<_> = reported.into_iter().collect();
        self.iter().all(|ours| {
            reported
                .iter()
                .any(|(name, version)| (name.as_ref(), version.as_ref()) == ours)
        })
    }
}

/// The last entry of a name wins.
impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Versions {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(entries: I) -> Self {
        Self(
            entries
                .into_iter()
                .map(|(name, version)| (name.into(), version.into()))
                .collect(),
        )
    }
}

impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<_> = self
            .iter()
            .map(|(name, version)| format!("{{{name} {version}}}"))
            .collect();
        write!(f, "[{}]", entries.join(" "))
    }
}
