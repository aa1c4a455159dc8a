//! Tags, digests and indexes.

use std::process::Command;

use plimsoll_payload::{DEFAULT_PROFILE, Payload, Source};
use plimsoll_registry::{ErrorKind, Puller};
use plimsoll_sandbox::{Image, Layer, Process, Program, Registry, data_or_skip};
use serde_json::json;

use crate::release::{METADATA, digest_of, files, metadata, refused, release};

#[tokio::test]
async fn a_tag_and_a_digest_give_the_same_payload() {
    let registry = Registry::start().await;
    let by_digest = registry.push("ocp/release:1", &release("one")).await;
    registry.push("ocp/release:latest", &release("two")).await;
    let both = registry.pull_spec(&format!("ocp/release:latest@{}", digest_of(&by_digest)));

    for image in [&by_digest, &registry.pull_spec("ocp/release:1"), &both] {
        let pulled = Puller::new().pull(image).await.unwrap();
        assert_eq!(files(&pulled), [format!("{METADATA}=one")]);
        assert_eq!(pulled.digest().as_str(), digest_of(&by_digest));
    }
    let untagged = registry.pull_spec("ocp/release");
    assert_eq!(metadata(&Puller::new(), &untagged).await, "two");
}

#[tokio::test]
async fn an_image_that_crane_built_is_read_in_both_formats() {
    let (registry, dir) = (Registry::start().await, tempfile::tempdir().unwrap());
    let layer = dir.path().join("layer.tar");
    std::fs::write(&layer, Layer::new().file(METADATA, "by crane").tar()).unwrap();
    let crane = Program::Crane.locate().await.unwrap();
    let run = async |arguments: &[&str]| {
        let mut command = Command::new(&crane);
        let process = Process::spawn(command.args(arguments).env("DOCKER_CONFIG", dir.path()));
        assert!(process.wait().await.success());
    };
    for (name, oci) in [("docker", false), ("oci", true)] {
        let image = registry.pull_spec(&format!("{name}:1"));
        let base = format!("--oci-empty-base={oci}");
        run(&["append", &base, "-f", layer.to_str().unwrap(), "-t", &image]).await;
        assert_eq!(metadata(&Puller::new(), &image).await, "by crane");
    }
}

#[tokio::test]
async fn an_index_gives_the_image_of_our_architecture_under_its_own_digest() {
    let registry = Registry::start().await;
    let images = [("s390x", &release("z")), ("arm64", &release("arm"))];
    let index = registry.push_index("multi:1", &images).await;
    let on = |architecture| Puller::new().with_architecture(architecture);

    assert_eq!(metadata(&on("s390x"), &index).await, "z");
    let pulled = on("arm64")
        .pull(&registry.pull_spec("multi:1"))
        .await
        .unwrap();
    assert_eq!(files(&pulled), [format!("{METADATA}=arm")]);
    assert_eq!(pulled.digest().as_str(), digest_of(&index));
    let text = "no image for linux/amd64, only for [linux/s390x, linux/arm64]";
    refused(&on("amd64"), &index, ErrorKind::InvalidImage, text).await;
}

#[tokio::test]
async fn what_is_no_release_image_is_refused_with_the_cause() {
    use ErrorKind::{InvalidImage, NotFound, TooLarge};
    let (registry, puller) = (Registry::start().await, Puller::new());
    let other = Image::new().layer(Layer::new().file("bin/sh", ""));
    let other = registry.push("other:1", &other).await;
    refused(&puller, &other, InvalidImage, "is not a release image").await;
    let absent = registry.pull_spec("other:2");
    refused(
        &puller,
        &absent,
        NotFound,
        "404 Not Found: MANIFEST_UNKNOWN",
    )
    .await;

    let zeros = format!("sha256:{}", "0".repeat(64));
    let layers = |digest: &str, size: u64, count| json!({"schemaVersion": 2, "layers": vec![json!({"digest": digest, "size": size}); count]});
    for (manifest, kind, text) in [
        (
            json!({"schemaVersion": 1}),
            InvalidImage,
            "schema version 1",
        ),
        (
            json!({"schemaVersion": 2}),
            InvalidImage,
            "either layers or",
        ),
        (json!("hello"), InvalidImage, "not an image manifest"),
        (layers("sha256:../x", 1, 1), InvalidImage, "\"sha256:../x\""),
        (layers(&zeros, 1, 1), NotFound, "BLOB_UNKNOWN"),
        (layers(&zeros, 1, 257), TooLarge, "limit of 256 layers"),
        (layers(&zeros, u64::MAX, 2), TooLarge, "limit of 4 GiB"),
        (json!("x".repeat(4 << 20)), TooLarge, "limit of 4 MiB"),
    ] {
        let image = registry.push_manifest("odd:1", &manifest).await;
        refused(&puller, &image, kind, text).await;
    }
}

#[tokio::test]
async fn the_real_payload_is_the_same_from_a_registry_as_from_its_folder() {
    let folder = data_or_skip!().join("payload");
    let registry = Registry::start().await;
    let image = registry.push_release("ocp/release:4.22.0", &folder).await;
    let pulled = Puller::new().pull(&image).await.unwrap();

    let load = |source| Payload::load(source, &image, DEFAULT_PROFILE).unwrap();
    let (pulled, local) = (load(pulled.into_source()), load(Source::folder(folder)));
    assert_eq!(pulled.entries().len(), 813);
    assert!(pulled.entries() == local.entries());
}
