//! The JSON that OpenPGP signatures and cosign's simple signing format sign.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::Rejected;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Claim<Optional> {
    critical: Critical,
    #[serde(rename = "optional")]
    _optional: Option<Optional>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Critical {
    #[serde(rename = "type")]
    type_: String,
    image: Image,
    identity: Identity,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Image {
    docker_manifest_digest: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Identity {
    docker_reference: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AtomicOptional {
    #[serde(rename = "creator")]
    _creator: Option<String>,
    #[serde(rename = "timestamp")]
    _timestamp: Option<i64>,
}

pub(crate) fn check_atomic(json: &[u8], digest: &str) -> Result<(), Rejected> {
    check::<AtomicOptional>(json, "atomic container signature", digest)
}

pub(crate) fn check_cosign(json: &[u8], digest: &str) -> Result<(), Rejected> {
    check::<Value>(json, "cosign container image signature", digest)
}

/// The identity's value is not compared, so that a mirror of the image verifies too.
fn check<O: DeserializeOwned>(json: &[u8], type_: &str, digest: &str) -> Result<(), Rejected> {
    let other = |cause: serde_json::Error| Rejected::OtherClaim(cause.to_string());
    // As in Go, the last of two equal keys counts, and what follows the value is ignored.
    let value = Value::deserialize(&mut serde_json::Deserializer::from_slice(json));
    let Claim::<O> { critical, .. } = value.and_then(serde_json::from_value).map_err(other)?;
    if critical.type_ != type_ {
        let found = critical.type_;
        return Err(Rejected::OtherClaim(format!("its type is {found:?}")));
    }
    if critical.identity.docker_reference.is_empty() {
        return Err(Rejected::OtherClaim("its identity is empty".into()));
    }
    match critical.image.docker_manifest_digest {
        signed if signed == digest => Ok(()),
        signed => Err(Rejected::OtherDigest(signed)),
    }
}
