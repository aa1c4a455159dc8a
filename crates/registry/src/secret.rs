//! Credentials for registries.

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

use crate::reference::{canonical_registry, specificity, within};
use crate::{InvalidInput, Reference};

/// The content of a pull secret's `.dockerconfigjson`. It never prints a password.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PullSecret {
    /// The login of each scope, or `None` where it is malformed: a bad entry fails only the pulls
    /// that need it.
    entries: BTreeMap<String, Option<Login>>,
}

/// What one entry offers a registry.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Login {
    /// The value of a basic `Authorization` header.
    pub(crate) basic: Option<String>,
    /// An OAuth 2 refresh token.
    pub(crate) identity_token: Option<String>,
}

impl PullSecret {
    /// Reads `{"auths": {SCOPE: {"auth": ...}}}`. An entry may have `username` and `password`
    /// instead, and an `identitytoken`. A scope is a registry, a path within one, or `*.` and a domain.
    pub fn parse(json: &[u8]) -> Result<Self, InvalidInput> {
        let invalid = |cause: &str| InvalidInput(format!("the pull secret {cause}"));
        let text = plimsoll_manifest::decode_text("", json).map_err(|e| invalid(e.cause()))?;
        // Reading into a `Value` keeps the content out of serde's messages.
        let config: Value = serde_json::from_str(&text)
            .map_err(|error| invalid(&format!("is not valid JSON: {error}")))?;
        let auths = match config.as_object().map(|config| config.get("auths")) {
            Some(Some(Value::Object(auths))) => auths,
            Some(None | Some(Value::Null)) => return Ok(Self::default()),
            _ => return Err(invalid("must be a map with a map under \"auths\"")),
        };
        let entries = auths.iter().filter_map(|(key, entry)| {
            let field = |name| entry.get(name)?.as_str().filter(|text| !text.is_empty());
            let identity_token = field("identitytoken").map(str::to_owned);
            let pair = match (field("auth"), field("username")) {
                (Some(auth), _) => (STANDARD_NO_PAD
                    .decode(auth.trim().trim_end_matches('='))
                    .ok())
                .filter(|pair| pair.contains(&b':')),
                (None, Some(user)) => {
                    Some(format!("{user}:{}", field("password").unwrap_or_default()).into())
                }
                (None, None) if identity_token.is_some() => None,
                (None, None) => return None,
            };
            let login = (pair.is_some() || identity_token.is_some()).then(|| Login {
                basic: pair.map(|pair| format!("Basic {}", STANDARD.encode(pair))),
                identity_token,
            });
            Some((scope(key), login))
        });
        Ok(Self {
            entries: entries.collect(),
        })
    }

    /// The scope of the entry that is used for `image`.
    pub fn scope_for(&self, image: &Reference) -> Option<&str> {
        let name = image.name();
        (self.entries.keys().map(String::as_str))
            .filter(|scope| within(&name, scope).is_some())
            .max_by_key(|scope| specificity(scope))
    }

    pub(crate) fn login(&self, image: &Reference) -> Result<Option<Login>, InvalidInput> {
        let Some(scope) = self.scope_for(image) else {
            return Ok(None);
        };
        match self.entries.get(scope) {
            Some(Some(login)) => Ok(Some(login.clone())),
            _ => Err(InvalidInput(format!(
                "the pull secret's auth for {scope} is not the base64 of USER:PASSWORD"
            ))),
        }
    }
}

impl fmt::Debug for PullSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_tuple("PullSecret").field(&self.entries.keys())).finish()
    }
}

/// `docker login` writes keys such as `https://HOST/v1/`, whose path means nothing.
fn scope(key: &str) -> String {
    let (key, is_url) = (key.split_once("://")).map_or((key, false), |(_, rest)| (rest, true));
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let (host, path) = (canonical_registry(host), path.trim_end_matches('/'));
    if path.is_empty() || (is_url && matches!(path, "v1" | "v2")) {
        host
    } else {
        format!("{host}/{path}")
    }
}
