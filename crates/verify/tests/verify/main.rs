//! Signatures made by Red Hat, by `gpg` and by the tests. Those of the real `cosign` are tested
//! with the operator, since they come from a registry.
#![cfg(test)]

mod cosign;
mod openpgp;

use std::collections::BTreeMap;

use jiff::Timestamp;
use plimsoll_verify::{Rejected, Signature, Trust, Unverified};

fn image(digit: char) -> String {
    format!(
        "example.com/release@sha256:{}",
        digit.to_string().repeat(64)
    )
}

/// The entries, and a store.
fn data(entries: &[(&str, &str)]) -> BTreeMap<String, String> {
    let entries = [("store-a", "http://127.0.0.1:1/")].iter().chain(entries);
    entries.map(|&(k, v)| (k.into(), v.into())).collect()
}

fn trust(entries: &[(&str, &str)]) -> Trust {
    Trust::parse(&data(entries)).unwrap()
}

/// Whether one signature is enough for `image`, as it is read back from a ConfigMap.
fn judge(trust: &Trust, image: &str, signature: &Signature) -> Result<(), Rejected> {
    let mut verification = trust.verification(image).unwrap();
    let stored = Signature::from_bytes(signature.to_bytes());
    let offered = verification.offer(stored, Timestamp::now());
    assert_eq!(verification.finish().is_ok(), offered.is_ok());
    offered
}

#[test]
fn only_a_well_formed_digest_can_be_verified() {
    let trust = trust(&[("cosign-public-key-a", &cosign::Key::new().pem())]);
    let error = |image| trust.verification(image).unwrap_err();
    assert_eq!(error("example.com/release:1"), Unverified::Tag);
    for digest in ["", "sha256", "sha256:", ":a", "sha256:../x", "sha256:a:b"] {
        let image = format!("example.com/release@{digest}");
        let error = trust.verification(&image).unwrap_err();
        assert_eq!(error, Unverified::InvalidDigest(digest.into()));
    }
}

#[test]
fn every_fault_of_a_config_map_is_named() {
    let error = |data| Trust::parse(&data).unwrap_err().to_string();
    assert_eq!(
        error(data(&[("note", "x")])),
        "there is no entry verifier-public-key-* or cosign-public-key-*"
    );
    let broken = "-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----";
    let text = error(data(&[
        ("cosign-public-key-a", "x"),
        ("cosign-public-key-b", broken),
        ("store-b", "ftp://example.com"),
        ("verifier-public-key-c", ""),
    ]));
    let names = Vec::from_iter(text.split("; ").filter_map(|p| p.split(':').next()));
    let expected = "cosign-public-key-a cosign-public-key-b store-b verifier-public-key-c";
    assert_eq!(names.join(" "), expected, "{text}");
    let alone = BTreeMap::from([("verifier-public-key-c".into(), String::new())]);
    assert!(error(alone).ends_with("OpenPGP keys need an entry store-*"));
}
