//! Who may sign the next release, as a release's verification ConfigMap says.

use std::{collections::BTreeMap, sync::Arc};

use url::Url;

use crate::{cosign, openpgp::Keyring};

/// The annotation that marks a release's verification ConfigMap. Its value is ignored.
pub const CONFIG_MAP_ANNOTATION: &str = "release.openshift.io/verification-config-map";
/// How the name of an entry that holds a cosign public key starts.
pub const COSIGN_KEY_PREFIX: &str = "cosign-public-key-";
const KEYRING_PREFIX: &str = "verifier-public-key-";
const STORE_PREFIX: &str = "store-";

/// The keys and signature stores of a verification ConfigMap. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Trust(pub(crate) Arc<Entries>);

#[derive(Debug, Default)]
pub(crate) struct Entries {
    pub(crate) keyrings: Vec<(String, Keyring)>,
    pub(crate) cosign_keys: Vec<cosign::Key>,
    pub(crate) cosign_names: Vec<String>,
    stores: Vec<String>,
}

/// Everything that is wrong with a verification ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct InvalidTrust(Vec<String>);

impl Trust {
    /// Reads the ConfigMap's `data`. Entries with other names are ignored.
    pub fn parse(data: &BTreeMap<String, String>) -> Result<Self, InvalidTrust> {
        let (mut entries, mut problems) = (Entries::default(), Vec::new());
        for (name, text) in data {
            if let Err(problem) = entries.add(name, text) {
                problems.push(format!("{name}: {problem}"));
            }
        }
        let has = |prefix| data.keys().any(|name| name.starts_with(prefix));
        if !has(KEYRING_PREFIX) && !has(COSIGN_KEY_PREFIX) {
            problems.push(format!(
                "there is no entry {KEYRING_PREFIX}* or {COSIGN_KEY_PREFIX}*"
            ));
        }
        if has(KEYRING_PREFIX) && !has(STORE_PREFIX) {
            problems.push(format!("OpenPGP keys need an entry {STORE_PREFIX}*"));
        }
        match problems.is_empty() {
            true => Ok(Self(Arc::new(entries))),
            false => Err(InvalidTrust(problems)),
        }
    }

    /// The `http`, `https` and `file` URLs at which OpenPGP signatures are kept.
    pub fn stores(&self) -> &[String] {
        &self.0.stores
    }
}

impl Entries {
    fn add(&mut self, name: &str, text: &str) -> Result<(), String> {
        // A pasted key may have a byte-order mark, carriage returns and indentation.
        let lines = text.trim_start_matches('\u{feff}').lines();
        let text = String::from_iter(lines.flat_map(|line| [line.trim(), "\n"]));
        if name.starts_with(KEYRING_PREFIX) {
            self.keyrings.push((name.into(), Keyring::parse(&text)?));
        } else if name.starts_with(COSIGN_KEY_PREFIX) {
            self.cosign_keys.extend(cosign::Key::parse_all(&text)?);
            self.cosign_names.push(name.into());
        } else if name.starts_with(STORE_PREFIX) {
            let url = Url::parse(text.trim()).ok();
            let url = url.filter(|url| ["http", "https", "file"].contains(&url.scheme()));
            let url = url.ok_or("it is not an http, https or file URL")?;
            self.stores.push(url.into());
        }
        Ok(())
    }
}
