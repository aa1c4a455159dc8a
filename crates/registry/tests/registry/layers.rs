//! What a stack of layers leaves of the two folders.

use std::io::Write;

use plimsoll_registry::{ErrorKind, Puller};
use plimsoll_sandbox::{Image, Layer, Registry};
use tar::{EntryType, Header};

use crate::release::{METADATA, files, metadata, refused, release};

/// A header that the `tar` builder would refuse to write.
fn header(name: &str, kind: EntryType, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[tokio::test]
async fn upper_layers_replace_and_hide_what_is_below() {
    let registry = Registry::start().await;
    let layer = |paths: &[&str], content: &str| {
        (paths.iter()).fold(Layer::new(), |layer, path| layer.file(path, content))
    };
    let below = ["manifests/a", "manifests/b", "manifests/sub/c", "etc/a"];
    for (above, left) in [
        (&["manifests/a"][..], &["a=new", "b=old"][..]),
        (&["manifests/.wh.a"], &["b=old"]),
        (&["manifests/a", "manifests/.wh.a"], &["a=new", "b=old"]),
        (&["manifests/c", "manifests/.wh..wh..opq"], &["c=new"]),
        (&["manifests/.wh..wh..opq", "manifests/c"], &["c=new"]),
        (&[".wh.manifests"], &[]),
        (&[".wh..wh..opq"], &[]),
        (&["manifests/sub/.wh..wh..opq"], &["a=old", "b=old"]),
        (&["etc/.wh.a", ".wh.manifest"], &["a=old", "b=old"]),
        (&["manifests2/c", "x/manifests/c"], &["a=old", "b=old"]),
    ] {
        let image = (Image::new().layer(layer(&below, "old")))
            .layer(layer(above, "new").file(METADATA, ""));
        let image = registry.push("layers:1", &image).await;
        let found = files(&Puller::new().pull(&image).await.unwrap());
        let found: Vec<_> = (found.iter().filter_map(|f| f.strip_prefix("manifests/"))).collect();
        assert_eq!(found, left, "{above:?}");
    }
}

#[tokio::test]
async fn links_within_the_payload_become_copies() {
    let registry = Registry::start().await;
    let links = Layer::new()
        .file("manifests/a.yaml", "old")
        .hard_link("manifests/hard.yaml", "manifests/a.yaml")
        .symlink("manifests/near.yaml", "a.yaml")
        .symlink("manifests/notes.txt", "/nowhere")
        .symlink("release-manifests/far.yaml", "/manifests/near.yaml");
    let image = (release("").layer(links)).layer(Layer::new().file("manifests/a.yaml", "new"));
    let image = registry.push("links:1", &image).await;
    assert_eq!(
        files(&Puller::new().pull(&image).await.unwrap()),
        [
            "manifests/a.yaml=new",
            "manifests/hard.yaml=old",
            "manifests/near.yaml=new",
            "release-manifests/far.yaml=new",
            "release-manifests/release-metadata=",
        ]
    );
}

#[tokio::test]
async fn no_entry_reaches_outside_the_cache() {
    let (registry, dir) = (Registry::start().await, tempfile::tempdir().unwrap());
    let outside = dir.path().join("outside.yaml");
    std::fs::write(&outside, "untouched").unwrap();
    let (outside, folder) = (outside.to_str().unwrap(), dir.path().to_str().unwrap());
    let puller = Puller::new().with_cache(dir.path().join("cache"));

    let link = "a link that leads to no file of the payload";
    let layer = Layer::new;
    for (layer, text) in [
        (
            header("../../outside.yaml", EntryType::Regular, 0),
            "leaves",
        ),
        (header("manifests/../../x", EntryType::Regular, 0), "leaves"),
        (header("manifests/a.yaml", EntryType::Fifo, 0), "special"),
        (layer().symlink("manifests/a.yaml", outside).tar(), link),
        (layer().symlink("manifests/a.yaml", "a.yaml").tar(), link),
        (layer().hard_link("manifests/a.yaml", outside).tar(), link),
        (
            (layer().symlink("manifests", folder))
                .file("manifests/outside.yaml", "changed")
                .tar(),
            link,
        ),
    ] {
        let image = registry.push("odd:1", &release("").raw_layer(layer)).await;
        refused(&puller, &image, ErrorKind::InvalidImage, text).await;
    }
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "untouched");
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), 1);
}

#[tokio::test]
async fn layers_may_be_plain_empty_zstd_or_several_gzip_members() {
    let registry = Registry::start().await;
    let tar = Layer::new().file(METADATA, "top").tar();
    let gzip = |bytes: &[u8]| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let named = |prefix| header(&format!("{prefix}{METADATA}"), EntryType::Regular, 0);
    for (layer, expected) in [
        (tar.clone(), "top"),
        (zstd(&tar), "top"),
        ([gzip(&tar[..300]), gzip(&tar[300..])].concat(), "top"),
        (Layer::new().tar(), "base"),
        (named("./"), ""),
        (named("/"), ""),
    ] {
        let image = release("base").raw_layer(layer);
        let image = registry.push("packed:1", &image).await;
        assert_eq!(metadata(&Puller::new(), &image).await, expected);
    }
    for broken in [tar[..513].to_vec(), gzip(&tar)[..40].to_vec(), vec![7; 600]] {
        let image = registry.push("bad:1", &release("").raw_layer(broken)).await;
        let text = "not a readable tar archive";
        refused(&Puller::new(), &image, ErrorKind::InvalidImage, text).await;
    }
}

#[tokio::test]
async fn an_image_that_unpacks_past_a_limit_is_refused() {
    let registry = Registry::start().await;
    let mebibyte = zstd(&vec![b'a'; 1 << 20]);
    let entry = |name: &str, kind, mebibytes: usize| {
        let header = zstd(&header(name, kind, (mebibytes as u64) << 20));
        [header, mebibyte.repeat(mebibytes)].concat()
    };
    let file = |name: &str, mebibytes| entry(name, EntryType::Regular, mebibytes);
    for (layer, text) in [
        (file("usr/bin/huge", 5000), "limit of 4 GiB"),
        (file("manifests/a.yaml", 33), "limit of 32 MiB for one file"),
        (entry("@", EntryType::GNULongName, 500), "limit of 1 MiB"),
        (
            (0..200)
                .flat_map(|n| file(&format!("manifests/{n}"), 1))
                .collect(),
            "limit of 128 MiB",
        ),
    ] {
        let image = registry.push("big:1", &release("").raw_layer(layer)).await;
        refused(&Puller::new(), &image, ErrorKind::TooLarge, text).await;
    }
    // What is not kept is only streamed, so it may be larger than the payload's limits.
    let image = release("fine").raw_layer(file("usr/bin/large", 140));
    let image = registry.push("big:2", &image).await;
    assert_eq!(metadata(&Puller::new(), &image).await, "fine");
}
