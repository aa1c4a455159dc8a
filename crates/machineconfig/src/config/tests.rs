use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{sources::*, *};

const PEM: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";

fn object<T: DeserializeOwned>(value: Value) -> Arc<T> {
    Arc::new(serde_json::from_value(value).unwrap())
}

fn put(sources: &mut Sources, ConfigMapName(namespace, name): ConfigMapName, data: Value) {
    sources.config_maps.insert(
        0,
        object(json!({"metadata": {"namespace": namespace, "name": name}, "data": data})),
    );
}

fn least() -> Sources {
    let mut sources = Sources {
        infrastructure: Some(object(
            json!({"metadata": {"name": "cluster", "resourceVersion": "7"}}),
        )),
        network: Some(object(
            json!({"spec": {"serviceNetwork": ["172.30.0.0/16"]}}),
        )),
        dns: Some(object(json!({"metadata": {"name": "cluster"}}))),
        ..Sources::default()
    };
    put(
        &mut sources,
        OS_IMAGES,
        json!({"releaseVersion": "2", "osImageURL": "old-format"}),
    );
    put(&mut sources, ROOT_CA, json!({"ca.crt": "root"}));
    put(&mut sources, CLIENT_CA, json!({"ca-bundle.crt": "client"}));
    sources
}

fn render(version: &str, sources: &Sources, installing: bool) -> Result<Config, String> {
    let images = Images::parse(
        "images.json",
        br#"{"releaseVersion": "2", "machineConfigOperator": "mco"}"#,
    )
    .unwrap();
    Config::render(version, &images, sources, installing).map_err(|refusal| refusal.to_string())
}

fn refusal(version: &str, sources: &Sources) -> String {
    render(version, sources, false).err().unwrap()
}

#[test]
fn every_missing_source_is_named_at_once() {
    assert_eq!(
        refusal("2", &Sources::default()),
        "Infrastructure cluster is missing; Network cluster is missing; DNS cluster is missing; \
         ConfigMap openshift-machine-config-operator/machine-config-osimageurl is missing; \
         ConfigMap kube-system/root-ca is missing; \
         ConfigMap openshift-config-managed/kube-apiserver-client-ca is missing"
    );
    let mut sources = least();
    put(&mut sources, ROOT_CA, json!({"ca.crt": "\n"}));
    assert_eq!(
        refusal("2", &sources),
        "ConfigMap kube-system/root-ca has no ca.crt"
    );
}

#[test]
fn inputs_of_another_release_are_refused() {
    let mut sources = least();
    assert_eq!(
        refusal("3", &sources),
        r#"refusing to read images.json version "2", operator version "3""#
    );
    put(&mut sources, OS_IMAGES, json!({"releaseVersion": "1"}));
    assert_eq!(
        refusal("2", &sources),
        r#"refusing to read osImageURL version "1", operator version "2""#
    );
}

#[test]
fn the_newer_os_image_key_outranks_the_older() {
    let mut sources = least();
    assert_eq!(
        render("2", &sources, false).unwrap().os_image(),
        "old-format"
    );
    put(
        &mut sources,
        OS_IMAGES,
        json!({"releaseVersion": "2", "osImageURL": "old-format", "baseOSContainerImage": "new"}),
    );
    assert_eq!(render("2", &sources, false).unwrap().os_image(), "new");
}

#[test]
fn the_platform_comes_from_the_newest_field_that_names_one() {
    for (status, platform, embedded) in [
        (json!({}), "none", "None"),
        (json!({"platform": "GCP"}), "gcp", "GCP"),
        (
            json!({"platform": "GCP", "platformStatus": {"type": "BareMetal"}}),
            "baremetal",
            "BareMetal",
        ),
    ] {
        let mut sources = Sources {
            infrastructure: Some(object(json!({"status": status}))),
            ..least()
        };
        put(&mut sources, CLOUD, json!({"cloud.conf": "[global]"}));
        let spec = json!(render("2", &sources, false).unwrap().spec);
        assert_eq!(
            [
                &spec["platform"],
                &spec["infra"]["status"]["platformStatus"]["type"]
            ],
            [platform, embedded]
        );
    }
}

#[test]
fn the_installers_bundle_serves_only_until_the_cluster_is_up() {
    let bundle = |sources: &Sources, installing| {
        String::from_utf8(
            render("2", sources, installing)
                .unwrap()
                .spec
                .kube_api_server_serving_ca_data
                .0,
        )
        .unwrap()
    };
    let mut sources = least();
    assert_eq!(bundle(&sources, true), "client");
    put(
        &mut sources,
        INITIAL_CA,
        json!({"ca-bundle.crt": "initial"}),
    );
    put(
        &mut sources,
        KUBELET_SIGNER,
        json!({"ca-bundle.crt": "signer"}),
    );
    assert_eq!(bundle(&sources, true), "initial\nsigner");
    assert_eq!(bundle(&sources, false), "client");
    put(&mut sources, BOOTSTRAP, json!({}));
    assert_eq!(bundle(&sources, true), "client");
}

#[test]
fn a_trust_bundle_is_given_once_and_must_be_pem() {
    let mut sources = least();
    sources.proxy = Some(object(
        json!({"spec": {"trustedCA": {"name": "user-ca-bundle"}}}),
    ));
    put(&mut sources, USER_CA, json!({"ca-bundle.crt": PEM}));
    let spec = render("2", &sources, false).unwrap().spec;
    assert_eq!(
        (spec.additional_trust_bundle, spec.proxy),
        (Some(ByteString(PEM.into())), None)
    );
    put(
        &mut sources,
        USER_CA,
        json!({"ca-bundle.crt": "/home/me/ca.crt"}),
    );
    assert_eq!(
        refusal("2", &sources),
        "ConfigMap openshift-config/user-ca-bundle holds no PEM certificate in ca-bundle.crt"
    );
}

#[test]
fn a_broken_pull_secret_is_named_and_never_quoted() {
    let data = json!({".dockerconfigjson": ByteString(br#"{"auths": "hunter2"}"#.into())});
    let secret = object(json!({"metadata": {"namespace": "a", "name": "b"}, "data": data}));
    let sources = Sources {
        pull_secret: Some(secret),
        ..least()
    };
    assert_eq!(
        refusal("2", &sources),
        "Secret a/b is not a pull secret: see line 1, column 19"
    );
}

#[test]
fn equal_trust_bundles_are_joined_unchanged_and_a_named_one_is_required() {
    let mut sources = least();
    sources.proxy = Some(object(json!({"spec": {"trustedCA": {"name": "own"}}})));
    put(&mut sources, USER_CA, json!({"ca-bundle.crt": PEM}));
    assert_eq!(
        refusal("2", &sources),
        "ConfigMap openshift-config/own is missing"
    );
    let encoded = ByteString(PEM.into());
    put(
        &mut sources,
        ConfigMapName(USER_NAMESPACE, "own"),
        json!({"ca-bundle.crt": encoded}),
    );
    let spec = render("2", &sources, false).unwrap().spec;
    assert_eq!(
        spec.additional_trust_bundle,
        Some(ByteString(PEM.repeat(2).into()))
    );
    put(&mut sources, USER_CA, json!({"misspelt": PEM}));
    put(&mut sources, SERVER_CA, json!({}));
    assert_eq!(
        refusal("2", &sources),
        format!("{SERVER_CA} has no ca-bundle.crt; {USER_CA} has no ca-bundle.crt")
    );
}

#[test]
fn a_cloud_configuration_that_nodes_need_is_required() {
    let (conf, blank) = (json!({"cloud.conf": "[global]"}), json!({"cloud.conf": ""}));
    for (platform, named, data, before, error) in [
        (
            "Azure",
            "",
            None,
            "",
            Some("is missing, and nodes on Azure need it"),
        ),
        (
            "VSphere",
            "",
            Some(json!({})),
            "",
            Some("has no cloud.conf, and nodes on VSphere need it"),
        ),
        (
            "GCP",
            "",
            Some(blank.clone()),
            "[global]",
            Some("has no cloud.conf, and nodes on GCP need it"),
        ),
        ("GCP", "", Some(blank), "", None),
        ("OpenStack", "", Some(conf), "", None),
        (
            "AWS",
            "own",
            None,
            "",
            Some("is missing, though Infrastructure cluster names a cloud configuration"),
        ),
        ("AWS", "own", Some(json!({})), "", None),
        ("AWS", "", None, "", None),
    ] {
        let mut sources = least();
        sources.infrastructure = Some(object(
            json!({"spec": {"cloudConfig": {"name": named}}, "status": {"platform": platform}}),
        ));
        sources.previous = Some(object(json!({"spec": {"cloudProviderConfig": before}})));
        data.into_iter()
            .for_each(|data| put(&mut sources, CLOUD, data));
        assert_eq!(
            render("2", &sources, false).err(),
            error.map(|error| format!("{CLOUD} {error}")),
            "{platform}"
        );
    }
}

#[test]
fn nodes_keep_registry_cas_and_credentials_whose_source_is_missing() {
    let kept = json!({"imageRegistryBundleUserData": [{"file": "a", "data": "YQ=="}], "internalRegistryPullSecret": "e30="});
    let mut sources = least();
    sources.previous = Some(object(json!({"spec": kept})));
    for (name, is_kept) in [(None, true), (Some("gone"), true), (Some(""), false)] {
        sources.image =
            name.map(|name| object(json!({"spec": {"additionalTrustedCA": {"name": name}}})));
        let spec = json!(render("2", &sources, false).unwrap().spec);
        assert_eq!(
            spec["imageRegistryBundleUserData"] == kept["imageRegistryBundleUserData"],
            is_kept
        );
        assert_eq!(spec["internalRegistryPullSecret"], "e30=");
    }
}
