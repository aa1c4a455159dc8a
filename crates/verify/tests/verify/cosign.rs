use base64::{Engine, engine::general_purpose::STANDARD};
use plimsoll_sandbox::damaged;
use plimsoll_verify::{Rejected, Signature, Trust};
use rcgen::{KeyPair, SigningKey};
use serde_json::json;

use crate::{data, image, judge, trust};

const SIGN: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE: &str = "cosign container image signature";

pub(crate) struct Key(KeyPair);

impl Key {
    pub(crate) fn new() -> Self {
        Self(KeyPair::generate().unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.public_key_pem()
    }

    fn sign(&self, message: &str) -> String {
        STANDARD.encode(self.0.sign(message.as_bytes()).unwrap())
    }

    fn simple(&self, image: &str, type_: &str) -> Signature {
        let (name, digest) = image.split_once('@').unwrap();
        let critical = json!({"type": type_, "image": {"docker-manifest-digest": digest}, "identity": {"docker-reference": name}});
        let payload = json!({"critical": critical, "optional": {"any": ["thing"]}}).to_string();
        Signature::CosignSimple {
            signature: self.sign(&payload),
            payload: payload.into(),
        }
    }

    pub(crate) fn bundle(&self, image: &str) -> Signature {
        self.statement(image, SIGN)
    }

    fn statement(&self, image: &str, predicate: &str) -> Signature {
        let subject = json!([{"digest": {"sha256": image.rsplit(':').next()}}]);
        let payload = json!({"predicateType": predicate, "subject": subject}).to_string();
        let type_ = "application/vnd.in-toto+json";
        let sig = self.sign(&format!("DSSEv1 28 {type_} {} {payload}", payload.len()));
        let envelope = json!({"payload": STANDARD.encode(payload), "payloadType": type_, "signatures": [{"sig": sig}]});
        Signature::CosignBundle(json!({"dsseEnvelope": envelope}).to_string().into())
    }
}

#[test]
fn any_one_key_verifies_in_either_format_and_only_for_what_it_signed() {
    let (ours, other) = (image('a'), image('b'));
    let algorithms = [
        &rcgen::PKCS_ECDSA_P256_SHA256,
        &rcgen::PKCS_ECDSA_P384_SHA384,
        &rcgen::PKCS_ED25519,
    ];
    for algorithm in algorithms {
        let (key, untrusted) = (Key(KeyPair::generate_for(algorithm).unwrap()), Key::new());
        let pasted = format!("\u{feff}{}", key.pem().replace('\n', "\r\n  "));
        let trust = trust(&[
            ("cosign-public-key-old", &Key::new().pem()),
            ("cosign-public-key-new", &pasted),
        ]);
        let another = "the signature is for another image";
        for (signature, expected) in [
            (key.bundle(&ours), ""),
            (key.simple(&ours, SIMPLE), ""),
            (key.bundle(&other), another),
            (key.simple(&other, SIMPLE), another),
            (untrusted.bundle(&ours), "not made by a trusted key"),
            (untrusted.simple(&ours, SIMPLE), "not made by a trusted key"),
            (key.statement(&ours, "https://spdx.dev"), "an attestation"),
            (key.simple(&ours, "other"), "its type is \"other\""),
            (Signature::CosignBundle(b"{\"ds".into()), "cannot be read"),
            (Signature::CosignBundle(vec![b'{'; 60_000]), "larger than"),
        ] {
            let found = judge(&trust, &ours, &signature).err();
            let found = found.as_ref().map(Rejected::to_string).unwrap_or_default();
            assert!(
                found.contains(expected) && found.is_empty() == expected.is_empty(),
                "{found:?} is not {expected:?}"
            );
        }
    }
}

#[test]
fn any_damage_to_a_cosign_signature_or_key_verifies_no_other_image() {
    let key = Key::new();
    let trust = trust(&[("cosign-public-key-a", &key.pem())]);
    let samples = [key.bundle(&image('a')), key.simple(&image('a'), SIMPLE)];
    for bytes in damaged(&samples.map(|signature| signature.to_bytes()), 500) {
        assert!(judge(&trust, &image('b'), &Signature::from_bytes(bytes)).is_err());
    }
    let untrusted = Key::new().bundle(&image('a'));
    for bytes in damaged(&[key.pem().into()], 500) {
        let text = String::from_utf8_lossy(&bytes);
        if let Ok(trust) = Trust::parse(&data(&[("cosign-public-key-a", &text)])) {
            assert!(judge(&trust, &image('a'), &untrusted).is_err());
        }
    }
}
