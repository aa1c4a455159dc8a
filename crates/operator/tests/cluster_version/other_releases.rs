//! Releases that were made for an older or a newer operator than this one.

use plimsoll_sandbox::Registry;
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, config_map, deployment},
    site::{NAMESPACE, Site, USER, describe, history, stop},
};

const CRD: &str = "clusterversions.config.openshift.io";

fn with_template(release: Release, object: Value) -> Release {
    let profile = "include.release.openshift.io/self-managed-high-availability";
    let text = annotated(object, profile, "true").to_string();
    release.write("manifests/0000_00_operator_new.json", &text);
    release
}

#[tokio::test]
async fn a_template_that_only_the_new_operator_can_fill_in_is_left_to_it() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let of = |version| Release::new(version).with("50_a_map", config_map("a", version));
    let mut own = deployment("cluster-version-operator", json!([{"name": "{{ .New }}"}]));
    own["metadata"]["namespace"] = NAMESPACE.into();
    let unusable = with_template(of("1.0.1"), own);
    let unusable = registry
        .push_release("release:hopeless", unusable.path())
        .await;
    let new = with_template(of("1.0.1"), config_map("new", "{{ .New }}"));
    let image = registry.push_release("release:new", new.path()).await;
    let old = of("1.0.0");
    let operator = site.start(&old);
    site.completes("1.0.0").await;

    site.request_update(&unusable, true).await;
    let version = site.reports("ReleaseAccepted", "False LoadPayload").await;
    assert!(describe(&version, "ReleaseAccepted").contains("the operator's own Deployment"));

    site.request_update(&image, true).await;
    let waiting =
        "2 of 3 done (66% complete), waiting on file \"manifests/0000_00_operator_new.json\"";
    let version = site.reports("Progressing", waiting).await;
    let risks = version["status"]["history"][0]["acceptedRisks"].to_string();
    assert!(
        risks.contains("left to the release's own operator"),
        "{risks}"
    );
    assert_eq!(site.event("LoadPayloadWarning").await, "Warning");
    assert_eq!(site.value("a").await, "1.0.1");
    stop(operator).await;
    assert_eq!(
        history(&site.version().await),
        "1.0.1 Partial, 1.0.0 Completed"
    );

    // This stands in for an operator that knows the field.
    let mut filled = with_template(of("1.0.1"), config_map("new", "known"));
    filled.image = image;
    let _operator = site.start(&filled);
    site.completes("1.0.1").await;
    assert_eq!(site.value("new").await, "known");
}

#[tokio::test]
async fn the_capabilities_are_those_that_the_crd_lists() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let installed = site.get("CustomResourceDefinition", CRD).await;
    let listing = |names: Value| {
        let mut crd = installed.clone();
        (crd["metadata"], crd["status"]) = (json!({"name": CRD}), json!({}));
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let lists = &mut schema["properties"]["status"]["properties"]["capabilities"]["properties"];
        for list in ["knownCapabilities", "enabledCapabilities"] {
            lists[list]["items"]["enum"] = names.clone();
        }
        crd
    };
    let knows = async |names: Value| {
        let expected = json!({"enabledCapabilities": names, "knownCapabilities": names});
        let test = |version: &Value| version["status"]["capabilities"] == expected;
        site.wait_for("ClusterVersion", "version", "its capabilities", test)
            .await;
    };

    // The cluster's CRD is older than the built-in list, and the release brings none.
    let older = json!({"spec": listing(json!(["Build", "Console"]))["spec"]});
    site.patch("CustomResourceDefinition", CRD, older).await;
    let old = Release::new("1.0.0").with("10_a_map", config_map("a", "1"));
    let operator = site.start(&old);
    site.completes("1.0.0").await;
    knows(json!(["Build", "Console"])).await;

    // Each of these changes makes it decide the status again.
    let mut audit = site.audit(USER).await;
    for _ in 0..3 {
        let edit = json!({"data": {"value": "edited"}});
        site.patch("ConfigMap", "shop/a", edit).await;
        site.gets_value("a", "1").await;
        let touch = json!({"metadata": {"labels": {"at": site.version().await["metadata"]["resourceVersion"]}}});
        site.patch("ClusterVersion", "version", touch).await;
    }
    site.edit_spec(json!({"overrides": []})).await;
    site.completes("1.0.0").await;
    let requests = audit.take().await;
    let writes = requests
        .iter()
        .filter(|r| r.resource == "clusterversions" && r.is_write());
    // Only the new generation is written: once refused, and once with the names that are allowed.
    assert_eq!(Vec::from_iter(writes.map(|r| r.code)), [422, 200]);

    let novel = annotated(
        config_map("novel", "on"),
        "capability.openshift.io/name",
        "Novel",
    );
    let new = Release::new("1.0.1")
        .with("00_base_crd", listing(json!(["Console", "Novel"])))
        .with("50_novel_map", novel);
    let image = registry.push_release("release:new", new.path()).await;
    site.request_update(&image, true).await;
    site.completes("1.0.1").await;
    knows(json!(["Console", "Novel"])).await;
    assert_eq!(site.value("novel").await, "on");
    assert!(describe(&site.version().await, "Failing").starts_with("False"));
    stop(operator).await;
}
