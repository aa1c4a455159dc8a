//! What a cluster's configuration says of registries, and what its nodes can run.

use plimsoll_registry::ErrorKind::{Blocked, NotFound, Unavailable, Untrusted, WrongArchitecture};
use plimsoll_registry::{Http, Mirrors, Puller, RegistrySources};
use plimsoll_sandbox::Registry;
use serde_json::{Value, json};

use crate::front::{Front, REMOTE, Request};
use crate::release::{digest_of, metadata, refused, release};

fn under(puller: &Puller, sources: Value) -> Puller {
    let config = json!({"spec": {"registrySources": sources}});
    (puller.clone()).with_registry_sources(RegistrySources::from_image_config(&config).unwrap())
}

pub(crate) fn mirrored(field: &str, source: &str, mirrors: &[&str]) -> Puller {
    let set = json!({"spec": {field: [{"source": source, "mirrors": mirrors}]}});
    Puller::new().with_mirrors(Mirrors::from_sets([set]).unwrap())
}

#[tokio::test]
async fn a_blocked_location_is_skipped_and_an_image_with_none_left_is_refused() {
    let registry = Registry::start().await;
    let pushed = registry.push("ocp/release:1", &release("one")).await;
    let front = Front::start(&registry, |_: &Request, reply| reply).await;
    let (source, mirror) = (&front.address, registry.address());
    let image = front.pull_spec(&format!("ocp/release@{}", digest_of(&pushed)));
    let cache = tempfile::tempdir().unwrap();
    let puller = mirrored("imageDigestMirrors", source, &[mirror]);

    for sources in [
        json!({"blockedRegistries": [source]}),
        json!({"allowedRegistries": [format!("{mirror}/ocp")]}),
    ] {
        let puller = under(&puller, sources).with_cache(cache.path());
        assert_eq!(metadata(&puller, &image).await, "one");
        let absent = front.pull_spec(&format!("ocp/release@sha256:{}", "0".repeat(64)));
        refused(&puller, &absent, NotFound, "Image configuration").await;
    }
    let cached = puller.with_cache(cache.path());
    for (sources, text) in [
        (
            json!({"blockedRegistries": [source, mirror]}),
            "is in blockedRegistries",
        ),
        (
            json!({"blockedRegistries": [&image, &pushed]}),
            "is in blockedRegistries",
        ),
        (
            json!({"allowedRegistries": [format!("{source}/oc")]}),
            "not in allowedRegistries",
        ),
    ] {
        let puller = under(&cached, sources);
        refused(&puller, &image, Blocked, text).await;
        let error = puller.find_cosign_signature(&image, |_| Ok(())).await;
        assert_eq!(error.unwrap_err().kind(), Blocked);
    }
    assert!(front.requests().is_empty());

    let by_tag = front.pull_spec("ocp/release:1");
    let one_tag = under(&Puller::new(), json!({"allowedRegistries": [&by_tag]}));
    assert_eq!(metadata(&one_tag, &by_tag).await, "one");
    refused(&one_tag, &format!("{by_tag}0"), Blocked, "not in allowed").await;
    assert!(RegistrySources::from_image_config(&json!({"spec": {"registrySources": 1}})).is_err());
}

#[tokio::test]
async fn only_an_insecure_registry_may_have_any_certificate_or_none() {
    let registry = Registry::start().await;
    registry.push("ocp/release:1", &release("one")).await;
    let tls = Front::start_tls(&registry, |_: &Request, reply| reply).await;

    for (address, kind) in [
        (&*tls.address, Untrusted),
        (registry.address(), Unavailable),
    ] {
        let http =
            (Http::new().with_proxies("", "", "")).with_address(REMOTE, address.parse().unwrap());
        let puller = Puller::new().with_http(http);
        let host = address.replace("127.0.0.1", REMOTE);
        let image = format!("{host}/ocp/release:1");
        for scope in [&host, "*.test", &format!("{host}/ocp")] {
            let puller = under(&puller, json!({"insecureRegistries": [scope]}));
            assert_eq!(metadata(&puller, &image).await, "one");
        }
        let other = json!({"insecureRegistries": [format!("{host}/other"), "*.other.test"]});
        refused(&under(&puller, other), &image, kind, "cannot connect").await;
    }
}

#[tokio::test]
async fn a_tag_mirror_serves_and_resolves_tags_only() {
    let registry = Registry::start().await;
    let copy = registry.push("mirror/release:1", &release("copy")).await;
    let original = registry.push("ocp/release:2", &release("two")).await;
    let (source, mirror) = (registry.pull_spec("ocp"), registry.pull_spec("mirror"));
    let puller = mirrored("imageTagMirrors", &source, &[&mirror]);

    assert_eq!(
        metadata(&puller, &format!("{source}/release:1")).await,
        "copy"
    );
    let resolved = puller
        .resolve(&format!("{source}/release:1"))
        .await
        .unwrap();
    assert_eq!(resolved, copy.replace("/mirror/", "/ocp/"));
    refused(&puller, &resolved, NotFound, "404").await;
    assert_eq!(
        puller.resolve(&format!("{source}/release:2")).await,
        Ok(original)
    );
    let error = puller
        .resolve(&format!("{source}/release:3"))
        .await
        .unwrap_err();
    assert!(error.to_string().starts_with("cannot resolve "), "{error}");
}

#[tokio::test]
async fn an_image_for_another_architecture_is_refused_if_it_is_to_run() {
    let registry = Registry::start().await;
    let images = [("s390x", &release("z")), ("arm64", &release("arm"))];
    let index = registry.push_index("multi:1", &images).await;
    let single = registry.push("single:1", &release("amd")).await;
    let on = |architecture| Puller::new().with_architecture(architecture);
    let running_on = |architecture| on(architecture).with_architecture_check(true);

    assert_eq!(metadata(&running_on("s390x"), &index).await, "z");
    assert_eq!(metadata(&running_on("amd64"), &single).await, "amd");
    assert_eq!(metadata(&on("s390x"), &single).await, "amd");
    let text = "an image for linux/amd64, and cannot run on linux/s390x";
    refused(&running_on("s390x"), &single, WrongArchitecture, text).await;
}
