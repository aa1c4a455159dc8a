//! Copies of the cluster's pull secret, since a pod can use only one in its own namespace.

use std::fmt;

use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::{Value, json};

const KEY: &str = ".dockerconfigjson";

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Content(Option<Vec<u8>>);

impl Content {
    pub(super) fn of(secret: Option<&Secret>) -> Self {
        Self(secret.and_then(|secret| Some(secret.data.as_ref()?.get(KEY)?.0.clone())))
    }

    /// On a cluster with no pull secret, the manifest's own content stands.
    pub(super) fn inject(&self, secret: &mut Value) {
        if let Some(bytes) = &self.0 {
            secret["data"] = json!({KEY: ByteString(bytes.clone())});
        }
    }
}

/// Leaves the credentials out.
impl fmt::Debug for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Content").finish_non_exhaustive()
    }
}
