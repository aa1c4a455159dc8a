//! Which registries may be used, and which without TLS.

use serde::Deserialize;
use serde_json::Value;

use crate::error::Fault;
use crate::reference::{canonical_registry, within};
use crate::{ErrorKind, InvalidInput, Reference};

/// `spec.registrySources` of a cluster's Image configuration. An entry is a registry, a path within
/// one, a single image, or `*.` and a domain.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct RegistrySources {
    #[serde(rename = "allowedRegistries")]
    allowed: Option<Vec<String>>,
    #[serde(rename = "blockedRegistries")]
    blocked: Option<Vec<String>>,
    #[serde(rename = "insecureRegistries")]
    insecure: Option<Vec<String>>,
}

impl RegistrySources {
    /// Reads them from the whole Image object.
    pub fn from_image_config(config: &Value) -> Result<Self, InvalidInput> {
        let sources = Option::<Self>::deserialize(&config["spec"]["registrySources"]);
        sources.map(Option::unwrap_or_default).map_err(|error| {
            InvalidInput(format!(
                "the Image configuration: spec.registrySources: {error}"
            ))
        })
    }

    pub(crate) fn permit(&self, image: &Reference) -> Result<(), Fault> {
        let refused = |how: String| {
            Err(ErrorKind::Blocked.because(format!("{how} of the cluster's Image configuration")))
        };
        if let Some(scope) = find(self.blocked.as_deref(), image) {
            return refused(format!("{scope} is in blockedRegistries"));
        }
        let allowed = self.allowed.as_deref().filter(|list| !list.is_empty());
        if allowed.is_some() && find(allowed, image).is_none() {
            return refused(format!("{} is not in allowedRegistries", image.name()));
        }
        Ok(())
    }

    pub(crate) fn is_insecure(&self, image: &Reference) -> bool {
        find(self.insecure.as_deref(), image).is_some()
    }
}

fn find<'a>(scopes: Option<&'a [String]>, image: &Reference) -> Option<&'a String> {
    let name = image.name();
    let exact = match image.digest() {
        Some(digest) => format!("{name}@{digest}"),
        None => format!("{name}:{}", image.tag().unwrap_or("latest")),
    };
    scopes?.iter().find(|scope| {
        let scope = scope.trim().trim_end_matches('/');
        let (host, path) = scope.split_at(scope.find('/').unwrap_or(scope.len()));
        let scope = canonical_registry(host) + path;
        scope == exact || within(&name, &scope).is_some()
    })
}
