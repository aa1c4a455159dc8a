//! Pulling as the cluster's configuration tells its nodes to.

use plimsoll_sandbox::{Image, Registry};
use serde_json::json;

use crate::{
    release::{Release, crd, object, with},
    site::{Site, history},
};

#[tokio::test]
async fn what_nodes_would_not_run_is_refused_even_with_force() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let [old, new] = ["1.0.0", "1.0.1"].map(Release::new);
    let _operator = site.start(&old);
    site.install_openshift_crds(&["images"]).await;
    let by_tag = crd("config.openshift.io", "v1", "ImageTagMirrorSet", "Cluster");
    site.apply(&by_tag).await;
    site.completes("1.0.0").await;

    let foreign = Image::release(new.path());
    let foreign = registry.push_for("foreign:1", &foreign, "s390x").await;
    site.request_update(&foreign, true).await;
    site.reports("ReleaseAccepted", "it is an image for linux/s390x")
        .await;

    // Nothing listens at the source, whose mirror comes later.
    registry.push_release("mirror:1.0.1", new.path()).await;
    let config = object("config.openshift.io/v1", "Image", "cluster");
    for (sources, image, cause) in [
        (
            json!({"allowedRegistries": ["127.0.0.1:1"]}),
            registry.pull_spec("mirror:1.0.1"),
            "is not in allowedRegistries",
        ),
        (
            json!({"blockedRegistries": ["127.0.0.1:1"]}),
            new.image.clone(),
            "127.0.0.1:1 is in blockedRegistries",
        ),
    ] {
        site.apply(&with(
            config.clone(),
            "spec",
            json!({"registrySources": sources}),
        ))
        .await;
        site.request_update(&image, true).await;
        let version = site.reports("ReleaseAccepted", cause).await;
        assert_eq!(history(&version), "1.0.0 Completed");
    }

    let rule = json!({"source": "127.0.0.1:1/release", "mirrors": [registry.pull_spec("mirror")]});
    let set = object("config.openshift.io/v1", "ImageTagMirrorSet", "local");
    site.apply(&with(set, "spec", json!({"imageTagMirrors": [rule]})))
        .await;
    site.completes("1.0.1").await;
}

#[tokio::test]
async fn a_mirror_is_trusted_by_the_bundle_that_an_installer_leaves() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let [old, new] = ["1.0.0", "1.0.1"].map(Release::new);
    let image = registry.push_release("release:1.0.1", new.path()).await;
    let (address, certificate) = registry.serve_tls().await;
    let _operator = site.start(&old);
    site.completes("1.0.0").await;

    site.request_update(&image.replace(registry.address(), &address), true)
        .await;
    site.reports("ReleaseAccepted", "UnknownIssuer").await;
    site.apply(&object("v1", "Namespace", "openshift-config"))
        .await;
    let bundle = object("v1", "ConfigMap", "openshift-config/user-ca-bundle");
    site.apply(&with(bundle, "data", json!({"ca-bundle.crt": certificate})))
        .await;
    site.completes("1.0.1").await;
}
