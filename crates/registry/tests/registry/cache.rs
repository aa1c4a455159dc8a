//! The payload cache.

use std::fs;

use plimsoll_registry::Puller;
use plimsoll_sandbox::{Layer, Registry};

use crate::front::{Front, Request};
use crate::release::{digest_of, files, metadata, release};

#[tokio::test]
async fn a_cached_digest_costs_no_request_and_a_tag_costs_one() {
    let (registry, cache) = (Registry::start().await, tempfile::tempdir().unwrap());
    let image = registry.push("a:1", &release("one")).await;
    let front = Front::start(&registry, |_: &Request, reply| reply).await;
    let (by_tag, puller) = (
        front.pull_spec("a:1"),
        Puller::new().with_cache(cache.path()),
    );
    let by_digest = front.pull_spec(&format!("a@{}", digest_of(&image)));

    for (image, requests) in [(&by_tag, 2), (&by_digest, 2), (&by_tag, 3)] {
        assert_eq!(metadata(&puller, image).await, "one");
        assert_eq!(front.requests().len(), requests);
    }
    registry.push("a:1", &release("moved")).await;
    assert_eq!(metadata(&puller, &by_tag).await, "moved");
}

#[tokio::test]
async fn a_cache_entry_that_lost_gained_or_changed_a_file_is_pulled_again() {
    let (registry, cache) = (Registry::start().await, tempfile::tempdir().unwrap());
    let image = release("").layer(Layer::new().file("manifests/a.yaml", "a"));
    let image = registry.push("a:1", &image).await;
    let puller = Puller::new().with_cache(cache.path());
    let first = puller.pull(&image).await.unwrap();
    let (whole, folder) = (files(&first), first.source().path().unwrap());

    for (file, content) in [
        ("a.yaml", None),
        ("a.yaml", Some("b")),
        ("b.yaml", Some("")),
    ] {
        let file = folder.join("manifests").join(file);
        (content.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text))).unwrap();
        let again = puller.pull(&image).await.unwrap();
        assert_eq!(
            (files(&again), again.source().path()),
            (whole.clone(), Some(folder))
        );
    }
}

#[tokio::test]
async fn a_cache_that_cannot_be_written_leaves_the_payload_in_memory() {
    let (registry, file) = (
        Registry::start().await,
        tempfile::NamedTempFile::new().unwrap(),
    );
    let image = registry.push("a:1", &release("one")).await;
    let puller = Puller::new().with_cache(file.path().join("cache"));

    assert_eq!(puller.pull(&image).await.unwrap().source().path(), None);
    assert_eq!(metadata(&puller, &image).await, "one");
}

#[tokio::test]
async fn old_payloads_are_removed_and_nothing_else_is() {
    let (registry, cache) = (Registry::start().await, tempfile::tempdir().unwrap());
    let foreign = cache.path().join(format!("sha256-{}", "0".repeat(64)));
    fs::create_dir(&foreign).unwrap();
    for version in 0..6 {
        let image = registry.push("a:1", &release(&version.to_string())).await;
        let puller = Puller::new().with_cache(cache.path());
        assert_eq!(metadata(&puller, &image).await, version.to_string());
    }
    assert!(foreign.is_dir());
    assert_eq!(cache.path().read_dir().unwrap().count(), 5);
}
