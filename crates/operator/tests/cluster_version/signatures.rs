//! Updates that need no force: signatures by `gpg` and `cosign`, waivers and the window.

use std::fs;

use base64::{Engine, engine::general_purpose::STANDARD};
use plimsoll_sandbox::{Cosign, Gpg, Registry, data_or_skip, eventually};
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, config_map, object, with},
    servers::{Reply, Server},
    site::{NAMESPACE, Site, describe, history, stop},
};

const UNSIGNED: &str = "False ImageVerificationFailed";

/// A release whose ConfigMap `first` holds its version, and whose verification ConfigMap `trust`.
pub(crate) fn trusting(version: &str, trust: Value) -> Release {
    let map = object("v1", "ConfigMap", "shop/release-verification");
    let map = annotated(map, "release.openshift.io/verification-config-map", "");
    Release::new(version)
        .with("10_first_config", config_map("first", version))
        .with("90_keys_config", with(map, "data", trust))
}

/// Waits for an event that gives `cause` for a refusal.
async fn explains(site: &Site, cause: &str) {
    let find = async || {
        let mut events = site.list("Event", NAMESPACE).await.into_iter();
        events.find(|event| event["message"].as_str().unwrap().contains(cause))
    };
    let event = eventually(cause, find).await;
    assert_eq!(event["reason"], "RetrievePayloadFailed");
}

/// Makes the request anew, so that an earlier refusal is not mistaken for the answer.
async fn is_refused(site: &Site, image: &str, cause: &str) {
    site.edit_spec(json!({"desiredUpdate": null})).await;
    site.reports("ReleaseAccepted", "True").await;
    site.request_update(image, false).await;
    site.reports("ReleaseAccepted", UNSIGNED).await;
    explains(site, cause).await;
}

/// What must not change while a request is refused or waits.
fn progress(version: &Value) -> [String; 3] {
    [
        history(version),
        describe(version, "Failing"),
        describe(version, "Progressing"),
    ]
}

async fn annotate(site: &Site, key: &str, value: impl Into<Value>) {
    let patch = json!({"metadata": {"annotations": {key: value.into()}}});
    site.patch("ClusterVersion", "version", patch).await;
}

#[tokio::test]
async fn a_bad_openpgp_signature_or_store_starts_no_update() {
    let Some((ours, stranger)) = Gpg::generate("ed25519").zip(Gpg::generate("ed25519")) else {
        return;
    };
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let store = Server::new(Reply::Status(404));
    let trust = |gpg: &Gpg| json!({"verifier-public-key-ours": gpg.public_key(), "store-b": format!("{}/b/", store.url)});
    let old = trusting("1.0.0", trust(&ours));
    let new = trusting("1.2.0", trust(&stranger));
    let image = registry.push_release("release:1.2.0", new.path()).await;
    let _operator = site.start(&old);
    site.completes("1.0.0").await;
    let revisions = site.record("ClusterVersion", "version").await;

    let good = ours.sign(&image);
    let elsewhere = format!("example.com/x@sha256:{}", "0".repeat(64));
    for (signature, cause) in [
        (Reply::Status(404), "it has no signature"),
        // This is also the key that only the target ships.
        (
            Reply::Body(stranger.sign(&image)),
            "not made by a trusted key",
        ),
        (Reply::Body(ours.sign(&elsewhere)), "is for another image"),
        (Reply::Body(good[..good.len() / 2].into()), "cannot be read"),
        (Reply::Flood(100), "passes the limit of 51200 bytes"),
    ] {
        store.store(&image, vec![signature]);
        is_refused(&site, &image, cause).await;
    }
    let refusal = describe(&site.version().await, "ReleaseAccepted");
    assert!(
        refusal.ends_with("against keyrings: verifier-public-key-ours"),
        "{refusal}"
    );
    let tag = registry.pull_spec("release:1.2.0");
    is_refused(&site, &tag, "not accessed via digest").await;

    // OpenShift's default CRD lacks the field.
    if plimsoll_sandbox::real_inputs().is_none() {
        the_specs_stores_replace_the_releases(&site, &image, &store, &stranger).await;
    }
    assert!(
        !registry.process().logs().contains("GET /v2/release/"),
        "it was read unverified"
    );

    assert_eq!(revisions.changes(progress).await.len(), 1);
}

#[tokio::test]
async fn a_signed_update_waits_for_its_waiver_and_window_and_stays_verified() {
    let Some(ours) = Gpg::generate("rsa2048") else {
        return;
    };
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    // One store never answers, and the other has the signature in third place.
    let (silent, store) = (Server::new(Reply::Hang), Server::new(Reply::Status(404)));
    let trust = json!({"verifier-public-key-ours": ours.public_key(), "store-a": silent.url, "store-b": store.url});
    let [old, new] = ["1.0.0", "1.2.0"].map(|version| trusting(version, trust.clone()));
    let image = registry.push_release("release:1.2.0", new.path()).await;
    let good = Reply::Body(ours.sign(&image));
    store.store(
        &image,
        vec![Reply::Status(500), Reply::Body(Vec::new()), good],
    );
    let operator = site.start(&old);
    site.completes("1.0.0").await;
    let revisions = site.record("ClusterVersion", "version").await;

    site.request_update(&image, false).await;
    site.reports("ReleaseAccepted", "MultipleMinorVersionsUpdate")
        .await;
    annotate(&site, "plimsoll.dev/maintenance-window", "Sundays").await;
    annotate(&site, "plimsoll.dev/waive", format!("{image}=GiantHop")).await;
    site.reports("ReleaseAccepted", "maintenance-window is invalid")
        .await;
    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(48);
    let window = format!("{} 02:00-06:00 Europe/Berlin", later.strftime("%a"));
    annotate(&site, "plimsoll.dev/maintenance-window", window).await;
    let waiting = "Unknown WaitingForMaintenanceWindow";
    site.reports("ReleaseAccepted", waiting).await;
    assert_eq!(revisions.changes(progress).await.len(), 1);
    assert_eq!(site.value("first").await, "1.0.0");

    // It stays verified across a restart, with every store gone.
    stop(operator).await;
    store.reply(Reply::Hang);
    let asked = store.requests().len();
    annotate(&site, "plimsoll.dev/maintenance-window", "00:00-24:00").await;
    let _operator = site.start(&old);
    let version = site.completes("1.2.0").await;
    assert_eq!(store.requests().len(), asked);
    let entries = &version["status"]["history"];
    assert_eq!(
        [&entries[0]["verified"], &entries[1]["verified"]],
        [true, false]
    );
    let risks = entries[0]["acceptedRisks"].as_str().unwrap();
    let waived = "Waived by plimsoll.dev/waive: Precondition \"ClusterVersionGiantHop\"";
    assert!(risks.starts_with(waived), "{risks}");
}

#[tokio::test]
async fn cosign_signs_updates_in_both_formats() {
    let (site, registry, ours, stranger) = tokio::join!(
        Site::new(),
        Registry::start(),
        Cosign::generate(),
        Cosign::generate()
    );
    let trust = json!({"cosign-public-key-ours": ours.public_key()});
    let [old, bundled, simple, forced] =
        ["1.0.0", "1.0.1", "1.0.2", "1.0.3"].map(|version| trusting(version, trust.clone()));
    let image = registry.push_release("release:1.0.1", bundled.path()).await;
    let _operator = site.start(&old);
    site.completes("1.0.0").await;

    is_refused(&site, &image, "it has no signature").await;
    stranger.sign(&image).await;
    stranger.sign_simple(&image).await;
    is_refused(&site, &image, "not made by a trusted key").await;
    ours.attest(&image).await;
    is_refused(&site, &image, "it is an attestation").await;
    assert_eq!(history(&site.version().await), "1.0.0 Completed");
    // The request stands, and goes ahead once the signature is there.
    ours.sign(&image).await;
    let version = site.completes("1.0.1").await;
    assert_eq!(version["status"]["history"][0]["verified"], true);

    // The image and its signature are only in a mirror.
    let mirrored = registry.push_release("mirror:1.0.2", simple.path()).await;
    ours.sign_simple(&mirrored).await;
    let (mirror, digest) = mirrored.split_once('@').unwrap();
    site.install_openshift_crds(&["imagedigestmirrorsets"])
        .await;
    let mirrors = json!([{"source": "127.0.0.1:1/release", "mirrors": [mirror]}]);
    let set = object("config.openshift.io/v1", "ImageDigestMirrorSet", "local");
    site.apply(&with(set, "spec", json!({"imageDigestMirrors": mirrors})))
        .await;
    site.request_update(&format!("127.0.0.1:1/release@{digest}"), false)
        .await;
    let version = site.completes("1.0.2").await;
    assert_eq!(version["status"]["history"][0]["verified"], true);
    let kept = site
        .get("ConfigMap", &format!("{NAMESPACE}/signatures-managed"))
        .await;
    assert_eq!(kept["binaryData"].as_object().unwrap().len(), 2);

    // Force passes a missing signature and the window, and the history says so.
    annotate(&site, "plimsoll.dev/maintenance-window", "Sundays").await;
    let image = registry.push_release("release:1.0.3", forced.path()).await;
    site.request_update(&image, true).await;
    let entry = site.completes("1.0.3").await["status"]["history"][0].take();
    assert_eq!(entry["verified"], false);
    let risks = entry["acceptedRisks"].as_str().unwrap();
    assert!(
        risks.contains("was forced: unable to verify sha256:"),
        "{risks}"
    );
}

#[tokio::test]
async fn red_hats_signatures_verify_with_the_real_config_map() {
    let data = data_or_skip!().join("signatures");
    let site = Site::new().await;
    let text = fs::read_to_string(data.join("configmap-redhat.yaml")).unwrap();
    // Its stores are replaced by a folder that lacks the newer signature.
    let (in_store, in_map) = (
        "sha256=e3f12513a4b22a2d7c0e7c9207f52128113758d9d68c7d06b11a0ac7672966f7",
        "sha256=0da6316466d60a3a4535d5fed3589feb0391989982fba59d47d4c729912d6363",
    );
    let signature = |name| fs::read(data.join("store").join(name).join("signature-1")).unwrap();
    let store = site.dir().join("store");
    fs::create_dir_all(store.join(in_store)).unwrap();
    fs::write(
        store.join(in_store).join("signature-1"),
        signature(in_store),
    )
    .unwrap();
    let lines = text
        .lines()
        .map(|line| match line.split_once(": https://") {
            Some((key, _)) => format!("{key}: file://{}\n", store.display()),
            None => format!("{line}\n"),
        });
    let text = String::from_iter(lines);
    assert!(!text.contains("http"));
    let managed = object("v1", "Namespace", "openshift-config-managed");
    let release = Release::new("4.14.0").with("00_base_managed", managed);
    let file = "release-manifests/0000_90_cluster-update-keys_configmap.yaml";

    release.write(file, &text.replace("file://", "gopher://"));
    let operator = site.start(&release);
    assert_eq!(operator.wait().await.code(), Some(2));
    let cause = "update-keys_configmap.yaml: the verification ConfigMap is invalid: store-";
    assert!(operator.logs().contains(cause), "{}", operator.logs());
    release.write(file, &text);
    let _operator = site.start(&release);
    site.completes("4.14.0").await;

    // The images do not exist, so a request that is verified fails at the pull.
    let image = |name: &str| format!("127.0.0.1:1/release@{}", name.replace('=', ":"));
    site.request_update(&image(in_store), false).await;
    site.reports("ReleaseAccepted", "False RetrievePayload")
        .await;
    is_refused(&site, &image(in_map), "verifier-public-key-redhat").await;
    let mut map = object("v1", "ConfigMap", "openshift-config-managed/mirrored");
    map["metadata"]["labels"] = json!({"release.openshift.io/verification-signatures": ""});
    map["binaryData"][in_map.replace('=', "-") + "-1"] = STANDARD.encode(signature(in_map)).into();
    site.apply(&map).await;
    site.reports("ReleaseAccepted", "False RetrievePayload")
        .await;
}

async fn the_specs_stores_replace_the_releases(
    site: &Site,
    image: &str,
    store: &Server,
    stranger: &Gpg,
) {
    let custom = |stores: Value| site.edit_spec(json!({"signatureStores": stores}));
    custom(json!([{"url": store.url, "ca": {"name": "absent"}}])).await;
    is_refused(
        site,
        image,
        "no ca.crt in ConfigMap openshift-config/absent",
    )
    .await;
    let (secure, ca) = Server::secure(Reply::Body(stranger.sign(image)));
    site.apply(&object("v1", "Namespace", "openshift-config"))
        .await;
    let map = object("v1", "ConfigMap", "openshift-config/store");
    site.apply(&with(map, "data", json!({"ca.crt": ca}))).await;
    custom(json!([{"url": secure.url, "ca": {"name": "store"}}])).await;
    explains(
        site,
        &format!("{}/: the signature was not made", secure.url),
    )
    .await;
    custom(json!([])).await;
    explains(site, "spec.signatureStores is empty").await;
}
