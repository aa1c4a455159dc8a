use std::{collections::BTreeMap, fs, io::Write};

use flate2::{Compression, write::DeflateEncoder};
use jiff::{SignedDuration, Timestamp};
use plimsoll_sandbox::{Gpg, damaged, data_or_skip};
use plimsoll_verify::{Rejected, Signature, Trust};
use serde_json::{Value, json};

use crate::{cosign, data, image, judge, trust};

const KEY: &str = "verifier-public-key-a";

#[test]
fn the_real_signatures_verify_with_their_own_keys_only() {
    let folder = data_or_skip!().join("signatures");
    let map = plimsoll_manifest::read(folder.join("configmap-redhat.yaml")).unwrap();
    let entries: BTreeMap<String, String> =
        serde_json::from_value(map[0].to_value()["data"].take()).unwrap();
    let of_file = |name| trust(&[(KEY, &fs::read_to_string(folder.join(name)).unwrap())]);
    let trusts = [
        (Trust::parse(&entries).unwrap(), true),
        (of_file("keys/redhat-release.asc"), true),
        (of_file("keys/redhat-release-sha1.asc"), true),
        (of_file("keys/openshift-ci-2019.asc"), false),
    ];
    let stored = Vec::from_iter(fs::read_dir(folder.join("store")).unwrap().flatten());
    assert_eq!(stored.len(), 3);
    for entry in stored {
        let digest = entry.file_name().to_str().unwrap().replace('=', ":");
        let signature = Signature::OpenPgp(fs::read(entry.path().join("signature-1")).unwrap());
        let by_red_hat = !digest.starts_with("sha256:edd9824f");
        for (trust, is_red_hat) in &trusts {
            let found = judge(trust, &format!("mirror.example.com/x@{digest}"), &signature);
            if *is_red_hat == by_red_hat {
                assert_eq!(found, Ok(()), "{digest}");
                let other = judge(trust, &image('a'), &signature);
                assert_eq!(other, Err(Rejected::OtherDigest(digest.clone())));
            } else {
                assert_eq!(found, Err(Rejected::Untrusted), "{digest}");
            }
        }
    }
}

#[test]
fn every_keyring_and_one_cosign_key_must_sign() {
    let Some((a, b)) = Gpg::generate("rsa2048").zip(Gpg::generate("ed25519")) else {
        return;
    };
    let (key, image) = (cosign::Key::new(), image('a'));
    let trust = trust(&[
        (KEY, &a.public_key()),
        ("verifier-public-key-b", &b.public_key()),
        ("cosign-public-key-c", &key.pem()),
    ]);
    let [by_a, by_b] = [&a, &b].map(|gpg| Signature::OpenPgp(gpg.sign(&image)));
    let by_c = key.bundle(&image);
    for (offered, missing) in [
        (vec![&by_a, &by_b, &by_c], None),
        (vec![&by_a, &by_a, &by_c], Some("verifier-public-key-b")),
        (vec![&by_b, &by_a], Some("cosign-public-key-c")),
    ] {
        let mut verification = trust.verification(&image).unwrap();
        for signature in offered {
            let _ = verification.offer(signature.clone(), Timestamp::now());
        }
        let error = verification.finish().err().map(|error| error.to_string());
        let found = error.as_ref().and_then(|e| e.split("keyrings: ").nth(1));
        assert_eq!(found, missing);
    }

    // One keyring may be several armoured blocks, and any of its keys will do.
    let both = crate::trust(&[(KEY, &(a.public_key() + &b.public_key()))]);
    assert_eq!(judge(&both, &image, &by_a), Ok(()));
    assert_eq!(judge(&both, &image, &by_b), Ok(()));
}

fn claim(image: &str) -> Value {
    json!({"critical": {
        "type": "atomic container signature",
        "image": {"docker-manifest-digest": image.split('@').nth(1)},
        "identity": {"docker-reference": "x"},
    }})
}

#[test]
fn a_claim_is_read_strictly() {
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };
    let (image, trust) = (image('a'), trust(&[(KEY, &gpg.public_key())]));
    for (pointer, key, value, is_good) in [
        (
            "",
            "optional",
            json!({"creator": "x", "timestamp": 1}),
            true,
        ),
        ("", "optional", json!({"timestamp": "1"}), false),
        ("", "optional", json!({"other": 1}), false),
        ("", "other", json!(1), false),
        ("/critical", "other", json!(1), false),
        ("/critical", "type", json!("other"), false),
        ("/critical/identity", "docker-reference", json!(""), false),
    ] {
        let mut claim = claim(&image);
        claim.pointer_mut(pointer).unwrap()[key] = value;
        let signature = Signature::OpenPgp(gpg.sign_text(&claim.to_string(), &[]));
        match judge(&trust, &image, &signature) {
            Ok(()) => assert!(is_good, "{claim}"),
            Err(error) => assert!(!is_good && matches!(error, Rejected::OtherClaim(_))),
        }
    }
}

#[test]
fn a_truncated_oversized_or_unsigned_message_is_rejected() {
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };
    let (image, trust) = (image('a'), trust(&[(KEY, &gpg.public_key())]));
    let good = gpg.sign(&image);
    for length in 0..good.len() - 8 {
        let cut = Signature::OpenPgp(good[..length].into());
        assert!(judge(&trust, &image, &cut).is_err(), "{length}");
    }
    let bomb = Signature::OpenPgp(gpg.sign_text(&" ".repeat(5 << 20), &[]));
    assert_eq!(judge(&trust, &image, &bomb), Err(Rejected::TooLarge));
    // A ZIP packet that holds the message's first packet, of 15 bytes, many times over.
    let mut packets = DeflateEncoder::new(vec![0xa3, 1], Compression::best());
    (packets.write_all(&gpg.sign_text("{}", &["-z0"])[..15].repeat(100_000))).unwrap();
    let bomb = Signature::OpenPgp(packets.finish().unwrap());
    assert!(bomb.to_bytes().len() < 10_000);
    assert_eq!(judge(&trust, &image, &bomb), Err(Rejected::TooLarge));
    for mode in ["--detach-sign", "--store"] {
        let unsigned = Signature::OpenPgp(gpg.run(&["--output=-", mode, "message"]));
        assert!(judge(&trust, &image, &unsigned).is_err(), "{mode}");
    }
}

#[test]
fn a_signature_expires() {
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };
    let (image, trust) = (image('a'), trust(&[(KEY, &gpg.public_key())]));
    let for_a_day = gpg.sign_text(&claim(&image).to_string(), &["--default-sig-expire=1d"]);
    let for_a_day = Signature::OpenPgp(for_a_day);
    assert_eq!(judge(&trust, &image, &for_a_day), Ok(()));
    let later = Timestamp::now() + SignedDuration::from_hours(25);
    let late = trust.verification(&image).unwrap().offer(for_a_day, later);
    assert_eq!(late, Err(Rejected::Expired));
}

#[test]
fn a_subkey_signs_once_it_is_exported_and_a_revoked_key_does_not() {
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };
    let (image, trust) = (image('a'), trust(&[(KEY, &gpg.public_key())]));
    let current = || crate::trust(&[(KEY, &gpg.public_key())]);
    let good = gpg.sign(&image);
    // gpg prefers a subkey, which only the newer export holds.
    let listing = String::from_utf8(gpg.run(&["--with-colons", "--list-keys"])).unwrap();
    let line = listing.lines().find(|line| line.starts_with("fpr"));
    let fingerprint = line.unwrap().split(':').nth(9).unwrap();
    gpg.run(&["--quick-add-key", fingerprint, "ed25519", "sign"]);
    let by_subkey = Signature::OpenPgp(gpg.sign(&image));
    assert_eq!(judge(&trust, &image, &by_subkey), Err(Rejected::Untrusted));
    assert_eq!(judge(&current(), &image, &by_subkey), Ok(()));

    gpg.revoke();
    for signature in [by_subkey, Signature::OpenPgp(good)] {
        let found = judge(&current(), &image, &signature);
        assert_eq!(found, Err(Rejected::Untrusted));
    }
}

#[test]
fn any_damage_to_an_openpgp_signature_or_key_verifies_no_other_image() {
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };
    let (key, signature) = (gpg.public_key(), gpg.sign(&image('a')));
    let trust = trust(&[(KEY, &key)]);
    let samples = [signature.clone(), gpg.sign_text("{}", &["-z0"])];
    for bytes in damaged(&samples, 300) {
        assert!(judge(&trust, &image('b'), &Signature::OpenPgp(bytes)).is_err());
    }
    let signature = Signature::OpenPgp(signature);
    for bytes in damaged(&[key.into()], 100) {
        if let Ok(trust) = Trust::parse(&data(&[(KEY, &String::from_utf8_lossy(&bytes))])) {
            assert!(judge(&trust, &image('b'), &signature).is_err());
        }
    }
}
