//! Requests that are refused, and what frees them.

use plimsoll_sandbox::Registry;
use serde_json::{Value, json};

use crate::{
    release::{Release, annotated, create_only, object, with},
    site::{Site, describe, history, stop},
};

#[tokio::test]
async fn a_release_that_cannot_be_loaded_is_refused_and_the_running_one_is_untouched() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let operators = site.operators();
    operators.report_all("1.0.0");
    let old = Release::of_three_levels("1.0.0");
    let operator = site.start(&old);
    site.completes("1.0.0").await;
    let revisions = site.record("ClusterVersion", "version").await;

    for (update, [reason, cause, event]) in bad_requests(&registry).await {
        site.edit_spec(json!({"desiredUpdate": update})).await;
        let version = site
            .reports("ReleaseAccepted", &format!("False {reason}: "))
            .await;
        let text = describe(&version, "ReleaseAccepted");
        assert!(
            text.rsplit_once("failure=").unwrap().1.contains(cause),
            "{text}"
        );
        assert_eq!(site.event(event).await, "Warning");
    }
    let printed = site.oc(&["adm", "upgrade"]).await;
    assert!(
        printed.contains("ReleaseAccepted=False") && printed.contains("ImageVerificationFailed"),
        "{printed}"
    );

    // A restart does not let it through, and the running release is kept meanwhile.
    stop(operator).await;
    site.delete("ConfigMap", "shop/first").await;
    let _operator = site.start(&old);
    site.gets_value("first", "1.0.0").await;
    assert!(
        describe(&site.version().await, "ReleaseAccepted")
            .starts_with("False ImageVerificationFailed")
    );

    site.edit_spec(json!({"desiredUpdate": {"image": null, "version": "1.9.0"}}))
        .await;
    site.reports(
        "Invalid",
        "when image is empty the update must be an available update",
    )
    .await;
    site.oc(&["adm", "upgrade", "--clear"]).await;
    site.reports(
        "ReleaseAccepted",
        "True PayloadLoaded: Payload loaded version=\"1.0.0\"",
    )
    .await;
    let state = |v: &Value| {
        (
            history(v),
            describe(v, "Failing"),
            v["status"]["versionHash"].clone(),
        )
    };
    assert_eq!(revisions.changes(state).await.len(), 1);
}

#[tokio::test]
async fn a_refused_pull_is_retried_and_a_second_target_is_judged_against_the_first() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let operators = site.operators();
    operators.report_all("1.0.0");
    let [old, new, newer] = ["1.0.0", "1.1.0", "1.1.1"].map(Release::of_three_levels);
    let _operator = site.start(&old);
    site.completes("1.0.0").await;

    // The update starts by itself once the pull secret is fixed and the image is pushed.

    site.apply(&object("v1", "Namespace", "openshift-config"))
        .await;
    let secret = |text| {
        with(
            object("v1", "Secret", "openshift-config/pull-secret"),
            "stringData",
            json!({".dockerconfigjson": text}),
        )
    };
    site.apply(&secret("{")).await;
    site.request_update(&registry.pull_spec("release:late"), true)
        .await;
    site.reports("ReleaseAccepted", "failure=the pull secret")
        .await;
    site.apply(&secret(r#"{"auths": {}}"#)).await;
    registry.push_release("release:late", new.path()).await;
    site.reports("Progressing", "Working towards 1.1.0: 2 of 8 done")
        .await;

    // A second target is judged against the release being applied, not the last that completed.
    site.request_update(&old.image, false).await;
    site.reports(
        "ReleaseAccepted",
        "1.0.0 is less than the current target 1.1.0 and matches the cluster's previous version",
    )
    .await;
    // It is found in a mirror, since nothing listens where its pull spec points.
    let mirrored = registry.push_release("mirror:1.1.1", newer.path()).await;
    let (mirror, digest) = mirrored.split_once('@').unwrap();
    site.install_openshift_crds(&["imagedigestmirrorsets"])
        .await;
    let mirrors =
        json!({"imageDigestMirrors": [{"source": "127.0.0.1:1/release", "mirrors": [mirror]}]});
    site.apply(&with(
        object("config.openshift.io/v1", "ImageDigestMirrorSet", "local"),
        "spec",
        mirrors,
    ))
    .await;
    site.request_update(&format!("127.0.0.1:1/release@{digest}"), true)
        .await;
    site.reports("Progressing", "Working towards 1.1.1").await;
    operators.report_all("1.1.1");
    let version = site.completes("1.1.1").await;
    assert_eq!(
        history(&version),
        "1.1.1 Completed, 1.1.0 Partial, 1.0.0 Completed"
    );
    let risks = version["status"]["history"][0]["acceptedRisks"]
        .as_str()
        .unwrap();
    assert!(
        risks.contains("MinorVersionClusterUpdateInProgress"),
        "{risks}"
    );
}

#[tokio::test]
async fn a_precondition_holds_an_update_until_its_cause_goes() {
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let operators = site.operators();
    operators.report_all("4.21.0");

    let [mut old, new] = ["4.21.0", "4.22.0"].map(with_admin_gate);
    old.image = registry.push_release("release:4.21.0", old.path()).await;
    let operator = site.start(&old);
    site.reports(
        "Upgradeable",
        "False AdminAckRequired: Stop using the old APIs.",
    )
    .await;

    let upgradeable = async |name: &str, status: &str| {
        let mut conditions = site.get("ClusterOperator", name).await["status"]["conditions"].take();
        let list = conditions.as_array_mut().unwrap();
        list.retain(|condition| condition["type"] != "Upgradeable");
        list.push(json!({"type": "Upgradeable", "status": status, "reason": "Old", "message": "Migrate.", "lastTransitionTime": "2026-01-01T00:00:00Z"}));
        site.patch_status("ClusterOperator", name, json!({"conditions": conditions}))
            .await;
    };
    upgradeable("first", "False").await;
    upgradeable("second", "False").await;
    site.reports(
        "Upgradeable",
        "APIs.\n* Multiple cluster operators should not be upgraded",
    )
    .await;
    site.patch(
        "ConfigMap",
        "openshift-config/admin-acks",
        json!({"data": {"ack-4.21-apis": "true"}}),
    )
    .await;
    site.reports("Upgradeable", "False ClusterOperatorsNotUpgradeable")
        .await;

    // The new release's own operator needs no force, and is still held to the preconditions.
    site.request_update(&new.image, false).await;
    stop(operator).await;
    for _restart in 0..2 {
        site.delete("ConfigMap", "shop/first").await;
        let operator = site.start(&new);
        site.gets_value("first", "4.21.0").await;
        let refusal = "Precondition \"ClusterVersionUpgradeable\" failed because of \"ClusterOperatorsNotUpgradeable\"";
        let version = site.reports("ReleaseAccepted", refusal).await;
        assert!(describe(&version, "ReleaseAccepted").starts_with("False PreconditionChecks"));
        assert_eq!(history(&version), "4.21.0 Completed");
        stop(operator).await;
    }
    assert_eq!(site.event("PreconditionBlock").await, "Warning");

    let _operator = site.start(&new);
    upgradeable("first", "True").await;
    site.reports(
        "ReleaseAccepted",
        "Cluster operator second should not be upgraded between minor versions: Migrate.",
    )
    .await;
    upgradeable("second", "True").await;
    site.reports("Progressing", "Working towards 4.22.0").await;
    operators.report_all("4.22.0");
    let version = site.completes("4.22.0").await;
    assert_eq!(history(&version), "4.22.0 Completed, 4.21.0 Completed");
    assert_eq!(describe(&version, "Upgradeable"), "absent");
}

/// Each request, with the reason and the cause of its refusal and the reason of its event.
async fn bad_requests(registry: &Registry) -> [(Value, [&'static str; 3]); 7] {
    let [new, broken] = ["1.1.0", "1.0.1"].map(Release::of_three_levels);
    broken.write("release-manifests/0000_50_bad_file.yaml", "kind: [");
    let image = registry.push_release("release:1.1.0", new.path()).await;
    let broken = registry.push_release("release:broken", broken.path()).await;
    let unmarked = Release::new("1.0.2");
    let namespace = object("v1", "Namespace", "shop").to_string();
    unmarked.write("release-manifests/0000_00_base_namespace.json", &namespace);
    let unmarked = registry
        .push_release("release:unmarked", unmarked.path())
        .await;
    let gated = annotated(
        object("v1", "Namespace", "shop"),
        "release.openshift.io/feature-gate",
        "Off",
    );
    let gated = Release::new("1.0.3").with("00_base_namespace", gated);
    let gated = registry.push_release("release:gated", gated.path()).await;
    let no_such_digest = registry.pull_spec(&format!("release@sha256:{}", "0".repeat(64)));
    let forced = |image: &str| json!({"image": image, "force": true, "version": null});
    let loading = |cause| ["LoadPayload", cause, "LoadPayloadFailed"];
    let pulling = |cause| ["RetrievePayload", cause, "RetrievePayloadFailed"];
    let gate_is_off = "nothing to this cluster: Namespace shop, for one, is left out because the feature gate Off is off";
    let mismatch = "release image version 1.1.0 does not match the expected upstream version 1.2.0";
    [
        (forced(&broken), loading("0000_50_bad_file.yaml")),
        (forced("127.0.0.1:1/release:1.1.0"), pulling("refused")),
        (forced(&gated), loading(gate_is_off)),
        (forced(&no_such_digest), pulling("sha256:0000")),
        (
            forced(&unmarked),
            loading("the release would apply nothing"),
        ),
        (
            json!({"image": image, "version": "1.2.0"}),
            [
                "VerifyPayloadVersion",
                mismatch,
                "VerifyPayloadVersionFailed",
            ],
        ),
        (
            json!({"version": null, "force": false}),
            [
                "ImageVerificationFailed",
                "The update cannot be verified",
                "RetrievePayloadFailed",
            ],
        ),
    ]
}

fn with_admin_gate(version: &str) -> Release {
    let gates = object("v1", "ConfigMap", "openshift-config-managed/admin-gates");
    let gates = with(
        gates,
        "data",
        json!({"ack-4.21-apis": "Stop using the old APIs."}),
    );
    Release::of_three_levels(version)
        .with(
            "00_base_config",
            object("v1", "Namespace", "openshift-config"),
        )
        .with(
            "00_base_managed",
            object("v1", "Namespace", "openshift-config-managed"),
        )
        .with(
            "00_base_z-acks",
            create_only(object("v1", "ConfigMap", "openshift-config/admin-acks")),
        )
        .with("00_base_z-gates", gates)
}
