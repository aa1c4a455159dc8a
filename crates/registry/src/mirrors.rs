//! Other places that hold an image.

use std::borrow::Borrow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::reference::{specificity, within};
use crate::{InvalidInput, Reference};

const TAG_MIRRORS: &str = "imageTagMirrors";

/// The mirrors of ImageDigestMirrorSets, which serve pulls by digest only, and of
/// ImageTagMirrorSets, which serve pulls by tag only.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mirrors {
    sources: BTreeMap<String, Mirrored>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Mirrored {
    by_digest: Vec<String>,
    by_tag: Vec<String>,
    never_contact_source: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    source: String,
    mirrors: Option<Vec<String>>,
    mirror_source_policy: Option<String>,
}

impl Mirrors {
    /// Reads ImageDigestMirrorSets, ImageTagMirrorSets and the older ImageContentSourcePolicies.
    /// Where several name one source, their mirrors are joined in the order given.
    pub fn from_sets(
        sets: impl IntoIterator<Item = impl Borrow<Value>>,
    ) -> Result<Self, InvalidInput> {
        let mut sources = BTreeMap::<_, Mirrored>::new();
        for set in sets {
            let set = set.borrow();
            for field in ["imageDigestMirrors", "repositoryDigestMirrors", TAG_MIRRORS] {
                let rules = Option::<Vec<Rule>>::deserialize(&set["spec"][field]);
                let rules = rules.map_err(|error| {
                    let name = &set["metadata"]["name"];
                    InvalidInput(format!("the mirror set {name}: spec.{field}: {error}"))
                })?;
                for rule in rules.into_iter().flatten() {
                    // A rule with no mirrors has no effect, whatever its policy.
                    for mirror in rule.mirrors.into_iter().flatten() {
                        let known = sources.entry(rule.source.clone()).or_default();
                        known.never_contact_source |=
                            rule.mirror_source_policy.as_deref() == Some("NeverContactSource");
                        let list = match field {
                            TAG_MIRRORS => &mut known.by_tag,
                            _ => &mut known.by_digest,
                        };
                        if !list.contains(&mirror) {
                            list.push(mirror);
                        }
                    }
                }
            }
        }
        Ok(Self { sources })
    }

    /// The pull specs to try before `image` itself, in order.
    pub fn locations(&self, image: &Reference) -> Vec<String> {
        let name = image.name();
        let Some((mirrored, rest)) = self.find(&name) else {
            return Vec::new();
        };
        let (mirrors, end) = match (image.digest(), image.tag()) {
            (Some(digest), _) => (&mirrored.by_digest, format!("@{digest}")),
            (None, tag) => (&mirrored.by_tag, format!(":{}", tag.unwrap_or("latest"))),
        };
        (mirrors.iter())
            .map(|mirror| format!("{mirror}{rest}{end}"))
            .collect()
    }

    /// Whether the registry that `image` names may be contacted.
    pub fn allows_source(&self, image: &Reference) -> bool {
        (self.find(&image.name())).is_none_or(|(mirrored, _)| !mirrored.never_contact_source)
    }

    fn find<'a>(&self, name: &'a str) -> Option<(&Mirrored, &'a str)> {
        (self.sources.iter())
            .filter_map(|(source, mirrored)| Some((source, mirrored, within(name, source)?)))
            .max_by_key(|(source, ..)| specificity(source))
            .map(|(_, mirrored, rest)| (mirrored, rest))
    }
}
