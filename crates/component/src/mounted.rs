//! The ConfigMap or Secret that carries a component's files to its operator's pod.

use std::{fmt, str::FromStr};

use plimsoll_runtime::Resource;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::UNKNOWN_VERSION;

/// The environment variable that names the mounted ConfigMap or Secret.
pub(crate) const VARIABLE: &str = "PLIMSOLL_COMPONENT_FILES";

/// It prints as `configmaps/NAME` or `secrets/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Mounted {
    pub(crate) secret: bool,
    pub(crate) name: String,
}

impl Mounted {
    /// Named by its content, so that no pod ever sees its files change.
    pub(crate) fn new(operator: &str, secret: bool, content: &Value, version: &str) -> Self {
        let digest = Sha256::digest(content.to_string());
        let hash = String::from_iter(digest.iter().take(5).map(|byte| format!("{byte:02x}")));
        // `oc adm release new` replaces this version, and pull specs, in the files. The name must change with them.
        let name = match version {
            UNKNOWN_VERSION => format!("{operator}-{hash}-{version}"),
            _ => format!("{operator}-{hash}"),
        };
        Self { secret, name }
    }

    /// The ones that Plimsoll 0.1.0 rendered, which have the operator's own name and were shared by
    /// all versions.
    pub(crate) fn shared(operator: &str) -> [Self; 2] {
        [false, true].map(|secret| Self {
            secret,
            name: operator.to_owned(),
        })
    }

    pub(crate) fn resource(&self) -> Resource {
        match self.secret {
            true => Resource::new("v1", "Secret", "secrets"),
            false => Resource::new("v1", "ConfigMap", "configmaps"),
        }
    }
}

/// The Role in which the operator keeps its permission to delete the files of earlier versions.
pub(crate) fn role_name(operator: &str) -> String {
    format!("plimsoll:{operator}:files")
}

impl fmt::Display for Mounted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.resource().plural(), self.name)
    }
}

impl FromStr for Mounted {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/') {
            Some((plural @ ("configmaps" | "secrets"), name)) if !name.is_empty() => Ok(Self {
                secret: plural == "secrets",
                name: name.to_owned(),
            }),
            _ => Err("it must be configmaps/NAME or secrets/NAME"),
        }
    }
}
