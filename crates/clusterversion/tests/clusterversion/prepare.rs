use plimsoll_clusterversion::prepare::{Action, Policy, Settings, prepare, steps};
use plimsoll_featuregates::Gates;
use plimsoll_manifest::{Manifest, Origin};
use plimsoll_payload::{Payload, Source};
use serde_json::{Value, json};

use crate::cluster;

fn typed<T: serde::de::DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn prepared(object: &Value, settings: &Settings) -> Result<Value, String> {
    let manifest = Manifest::from_value(object, Origin::new("a.yaml", 1)).unwrap();
    prepare(&manifest, settings)
        .map(|m| m.to_value())
        .map_err(|e| e.to_string())
}

fn deployment(namespace: &str, name: &str, proxied: &str) -> Value {
    let env = json!([{"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"}]);
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"namespace": namespace, "name": name, "annotations": {"config.openshift.io/inject-proxy": proxied}},
        "spec": {"template": {"spec": {"containers": [{"name": name, "env": env}], "initContainers": [{"name": "init"}]}}},
    })
}

#[test]
fn the_listed_containers_get_the_proxy() {
    let proxy = typed(json!({"status": {"httpsProxy": "http://p:3128", "noProxy": ".svc"}}));
    let settings = Settings::default().with_proxy(Some(&proxy));
    let mut expected = deployment("shop", "web", "init");
    assert_eq!(
        prepared(&expected, &Settings::default()),
        Ok(expected.clone())
    );
    let actual = prepared(&expected, &settings);
    expected["spec"]["template"]["spec"]["initContainers"][0]["env"] = json!([
        {"name": "HTTP_PROXY"}, {"name": "HTTPS_PROXY", "value": "http://p:3128"}, {"name": "NO_PROXY", "value": ".svc"},
    ]);
    assert_eq!(actual, Ok(expected));
    let error = prepared(&deployment("shop", "web", "web,wbe"), &settings).unwrap_err();
    assert!(error.contains("no container \"wbe\""), "{error}");
}

#[test]
fn the_operators_own_deployment_gets_the_internal_address() {
    let own = deployment("openshift-cluster-version", "cluster-version-operator", "");
    let env = |address: &str| {
        let infrastructure = typed(json!({"status": {"apiServerInternalURI": address}}));
        let object = prepared(
            &own,
            &Settings::default().with_infrastructure(Some(&infrastructure)),
        )?;
        let env = object["spec"]["template"]["spec"]["containers"][0]["env"]
            .as_array()
            .unwrap();
        Ok::<_, String>(Vec::from_iter(env.iter().map(|e| e["value"].as_str().unwrap())).join(" "))
    };
    assert_eq!(env("").unwrap(), "127.0.0.1");
    assert_eq!(
        env("https://api-int.example.com:6443").unwrap(),
        "api-int.example.com 6443"
    );
    assert_eq!(env("https://[fd00::1]").unwrap(), "fd00::1 443");
    assert!(
        env("https://a b")
            .unwrap_err()
            .contains("apiServerInternalURI")
    );
}

#[test]
fn operator_configurations_get_the_tls_profile_and_keep_their_text() {
    const HEAD: &str = "apiVersion: operator.openshift.io/v1alpha1\nkind: GenericOperatorConfig\n";
    let custom = json!({"ciphers": ["DHE-RSA-AES128-SHA256", "AES128-SHA"], "minTLSVersion": "VersionTLS11"});
    let server =
        typed(json!({"spec": {"tlsSecurityProfile": {"type": "Custom", "custom": custom}}}));
    let object = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": "c", "annotations": {"config.openshift.io/inject-tls": "true"}},
        "data": {
            "bare": HEAD,
            "block": format!("{HEAD}servingInfo:\n  bindNetwork: \"tcp\"\nz: 1"),
            "flow": format!("{HEAD}servingInfo: {{minTLSVersion: old, port: 1}}"),
            "other": "kind: [",
        },
    });
    let data =
        &prepared(&object, &Settings::default().with_api_server(Some(&server))).unwrap()["data"];
    let added =
        "  cipherSuites:\n  - TLS_RSA_WITH_AES_128_CBC_SHA\n  minTLSVersion: VersionTLS11\n";
    assert_eq!(data["bare"], format!("{HEAD}servingInfo:\n{added}"));
    assert_eq!(
        data["block"],
        format!("{HEAD}servingInfo:\n  bindNetwork: \"tcp\"\n{added}z: 1\n")
    );
    assert_eq!(
        data["flow"].as_str().unwrap().parse::<Value>().unwrap()["servingInfo"],
        json!({"cipherSuites": ["TLS_RSA_WITH_AES_128_CBC_SHA"], "minTLSVersion": "VersionTLS11", "port": 1})
    );
    assert_eq!(data["other"], "kind: [");
    let default = prepared(&object, &Settings::default()).unwrap();
    assert!(
        default["data"]["bare"]
            .as_str()
            .unwrap()
            .ends_with("CHACHA20_POLY1305_SHA256\n  minTLSVersion: VersionTLS12\n")
    );
}

/// A payload of ConfigMaps, each given by its name, one annotation and its data.
fn payload(maps: &[(&str, (&str, &str), Value)]) -> Payload {
    let manifests = maps.iter().enumerate().map(|(at, (name, (key, value), data))| {
        let annotations = json!({"include.release.openshift.io/p": "true", *key: value});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "annotations": annotations}, "data": data});
        (format!("release-manifests/0000_50_a_{at}.json"), map.to_string())
    });
    let facts = [
        (
            "release-metadata",
            "{kind: cincinnati-metadata-v0, version: 1.0.0}",
        ),
        (
            "image-references",
            "{kind: ImageStream, metadata: {name: 1.0.0}}",
        ),
    ];
    let facts = facts.map(|(name, text)| (format!("release-manifests/{name}"), text.to_owned()));
    Payload::load(Source::memory("test", manifests.chain(facts)), "r/x", "p").unwrap()
}

#[test]
fn manifests_that_share_an_object_are_merged() {
    let (delete, plain) = ("release.openshift.io/delete", ("a", "b"));
    let payload = payload(&[
        ("twice", plain, json!({"x": "1", "y": "1"})),
        ("twice", plain, json!({"y": "2"})),
        ("twice", (delete, "true"), json!({})),
        ("gone", (delete, "true"), json!({})),
        ("unsure", (delete, "yes"), json!({})),
        (
            "seed",
            ("release.openshift.io/create-only", "TRUE"),
            json!({}),
        ),
        ("mine", plain, json!({})),
    ]);
    let overrides =
        json!({"overrides": [{"kind": "ConfigMap", "name": "mine", "unmanaged": true}]});
    let selector =
        Policy::default().selector(&cluster(overrides, &[]), &Gates::resolve(None, "1.0.0"));
    let steps = steps(&payload.select(&selector));
    let refusal = Action::Refuse(format!("{delete} is \"yes\", and may only be \"true\""));
    let actions = Vec::from_iter(steps.iter().map(|step| step.action.clone()));
    use Action::*;
    assert_eq!(
        actions,
        [Apply, Apply, Overruled, Delete, refusal, CreateOnly, Skip]
    );
    assert_eq!(steps[0].manifest, steps[1].manifest);
    assert_eq!(
        steps[0].manifest.to_value()["data"],
        json!({"x": "1", "y": "2"})
    );
}

#[test]
fn a_capability_is_on_if_it_was_is_always_or_comes_to_cover_an_object() {
    let mut cluster = cluster(
        json!({"capabilities": {"baselineCapabilitySet": "None"}}),
        &[],
    );
    cluster.status.capabilities.enabled_capabilities = vec!["Build".into()];
    let (policy, gates) = (
        Policy::default().with_always_enabled(["Ingress"]),
        Gates::resolve(None, "1.0.0"),
    );
    let current =
        payload(&[("a", ("a", "b"), json!({}))]).select(&policy.selector(&cluster, &gates));
    let needs = |name, capability| {
        (
            name,
            ("capability.openshift.io/name", capability),
            json!({}),
        )
    };
    let target = payload(&[needs("a", "Console"), needs("b", "Storage")]);
    let selector = policy.selector_for_update(&cluster, &gates, &current, &target);
    assert_eq!(
        Vec::from_iter(selector.capabilities().implicit()),
        ["Build", "Console", "Ingress"]
    );
}
