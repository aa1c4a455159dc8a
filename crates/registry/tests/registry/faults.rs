//! Damaged content, a bad network and mirrors.

use std::time::Duration;

use plimsoll_registry::ErrorKind::{DigestMismatch, NotFound, Unavailable};
use plimsoll_registry::{Mirrors, Puller};
use plimsoll_sandbox::Registry;
use serde_json::json;

use crate::front::{Front, Reply, Request};
use crate::release::{digest_of, metadata, refused, release};

async fn registry() -> (Registry, String) {
    let registry = Registry::start().await;
    let image = registry.push("ocp/release:1", &release("one")).await;
    let name = format!("ocp/release@{}", digest_of(&image));
    (registry, name)
}

#[tokio::test]
async fn a_layer_that_differs_from_its_digest_is_refused_and_not_cached() {
    let ((registry, name), cache) = (registry().await, tempfile::tempdir().unwrap());
    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, _); 4] = [
        // The time in the gzip header, which no other check would notice.
        (|body| body[4] ^= 1, "the content has the digest sha256:"),
        (|body| body[20] ^= 1, "the content has the digest sha256:"),
        (|body| body.push(0), "longer than its stated"),
        (|body| body.truncate(30), "shorter than its stated"),
    ];
    for (damage, text) in damages {
        let front = Front::start(&registry, move |request: &Request, mut reply: Reply| {
            if request.is_blob() {
                damage(&mut reply.body);
            }
            reply
        });
        let puller = Puller::new().with_cache(cache.path());
        refused(&puller, &front.await.pull_spec(&name), DigestMismatch, text).await;
    }
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn a_manifest_is_checked_against_every_digest_that_names_it() {
    let (registry, name) = registry().await;
    let index = [("arm64", &release("arm"))];
    registry.push_index("multi:1", &index).await;
    let puller = Puller::new().with_architecture("arm64");
    for (name, keep_header) in [(&*name, false), ("ocp/release:1", true), ("multi:1", false)] {
        let front = Front::start(&registry, move |request: &Request, mut reply: Reply| {
            if !request.is_blob() {
                reply.body.push(b' ');
                reply.headers.retain(|_| keep_header);
            }
            reply
        });
        let image = front.await.pull_spec(name);
        refused(&puller, &image, DigestMismatch, "has the digest").await;
    }
}

#[tokio::test]
async fn a_busy_registry_is_asked_again_but_not_for_ever() {
    let (registry, name) = registry().await;
    let mut statuses = vec![429, 503, 500];
    let front = Front::start(&registry, move |_: &Request, reply| {
        (statuses.pop()).map_or(reply, |status| Reply::new(status, "retry-after: 0", ""))
    });
    assert_eq!(
        metadata(&Puller::new(), &front.await.pull_spec(&name)).await,
        "one"
    );

    for (header, requests) in [("retry-after: 0", 4), ("retry-after: 3600", 1)] {
        let busy = move |_: &Request, _| Reply::new(429, header, "");
        let front = Front::start(&registry, busy).await;
        let text = "429 Too Many Requests";
        refused(&Puller::new(), &front.pull_spec(&name), Unavailable, text).await;
        assert_eq!(front.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_broken_download_goes_on_whether_or_not_ranges_are_served() {
    let (registry, name) = registry().await;
    for ranges in [true, false] {
        let front = Front::start(&registry, move |request: &Request, mut reply: Reply| {
            match request.header("range") {
                None if request.is_blob() => reply.cut = Some(25),
                Some("bytes=25-") if ranges => reply = Reply::new(206, "", &reply.body[25..]),
                _ => {}
            }
            reply
        })
        .await;
        assert_eq!(
            metadata(&Puller::new(), &front.pull_spec(&name)).await,
            "one"
        );
        assert_eq!(front.requests()[2].header("range"), Some("bytes=25-"));
    }
    let front = Front::start(&registry, |request: &Request, reply| Reply {
        cut: request.is_blob().then_some(25),
        ..reply
    });
    refused(
        &Puller::new(),
        &front.await.pull_spec(&name),
        Unavailable,
        "broke",
    )
    .await;
}

#[tokio::test]
async fn a_download_that_keeps_ending_early_but_gains_ground_completes() {
    let (registry, name) = registry().await;
    for looks_whole in [true, false] {
        let front = Front::start(&registry, move |request: &Request, reply: Reply| {
            if !request.is_blob() {
                return reply;
            }
            let range = request.header("range").unwrap_or("bytes=0-");
            let start = range.trim_matches(|c: char| !c.is_ascii_digit());
            let rest = &reply.body[start.parse().unwrap()..];
            let piece = rest.len().min(8);
            Reply {
                cut: Some(piece),
                ..Reply::new(206, "", if looks_whole { &rest[..piece] } else { rest })
            }
        })
        .await;
        assert_eq!(
            metadata(&Puller::new(), &front.pull_spec(&name)).await,
            "one"
        );
        assert!(front.requests().len() > 10);
    }
}

#[tokio::test]
async fn a_registry_that_is_down_or_silent_is_named() {
    // Bound and not listening, so the port is ours and refuses.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = closed.local_addr().unwrap();
    let text =
        format!("cannot pull {address}/a:1: cannot connect to {address}: Connection refused");
    refused(
        &Puller::new(),
        &format!("{address}/a:1"),
        Unavailable,
        &text,
    )
    .await;

    let (registry, name) = registry().await;
    let front = Front::start(&registry, |_: &Request, reply| Reply {
        silent: true,
        ..reply
    });
    let puller = Puller::new().with_timeout(Duration::from_millis(200));
    let text = "did not answer in time";
    refused(&puller, &front.await.pull_spec(&name), Unavailable, text).await;
}

#[tokio::test]
async fn a_registrys_message_is_shortened_and_escaped() {
    let (registry, name) = registry().await;
    let front = Front::start(&registry, |_: &Request, _| {
        let message = format!("\u{1b}[2J\n{}", "é".repeat(9000));
        Reply::new(
            404,
            "",
            json!({"errors": [{"message": message}]}).to_string(),
        )
    });
    let image = front.await.pull_spec(&name);
    let message = refused(&Puller::new(), &image, NotFound, "\\u{1b}[2J\\né").await;
    assert!(message.len() < 1500);
}

#[tokio::test]
async fn mirrors_are_tried_in_order_and_the_source_last_if_allowed() {
    let (registry, name) = registry().await;
    let source = Front::start(&registry, |_: &Request, reply| reply).await;
    let liar = Front::start(&registry, |_: &Request, _| Reply::new(200, "", "{}")).await;
    let image = source.pull_spec(&name);
    let puller = |mirrors: &[&String], policy: &str| {
        let source = source.pull_spec("ocp");
        let rule = json!({"source": source, "mirrors": mirrors, "mirrorSourcePolicy": policy});
        let set = json!({"spec": {"imageDigestMirrors": [rule]}});
        Puller::new().with_mirrors(Mirrors::from_sets([set]).unwrap())
    };
    let (empty, good) = (registry.pull_spec("empty"), registry.pull_spec("ocp"));
    let liar = liar.pull_spec("ocp");

    let through_mirror = puller(&[&empty, &liar, &good], "AllowContactingSource");
    assert_eq!(metadata(&through_mirror, &image).await, "one");
    let never = puller(&[&liar, &empty], "NeverContactSource");
    let message = refused(&never, &image, NotFound, "NeverContactSource").await;
    assert!(message.contains(&format!("from the mirror {liar}/release: the content has")));
    assert!(message.contains(&format!("from the mirror {empty}/release: ")));
    refused(
        &never,
        &source.pull_spec("ocp/release:1"),
        NotFound,
        "NeverContact",
    )
    .await;
    assert!(source.requests().is_empty());

    assert_eq!(metadata(&puller(&[&empty], ""), &image).await, "one");
    assert_eq!(source.requests().len(), 2);
}
