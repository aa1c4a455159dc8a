//! The update graph and its risks.

use std::{
    ffi::OsStr,
    fs,
    path::Path,
    sync::{Arc, Barrier},
};

use plimsoll_sandbox::{Gpg, Process, Registry, data_or_skip, eventually};
use serde_json::{Value, json};

use crate::{
    release::{Release, config_map, object, with},
    servers::{Prometheus, Reply, Server, get},
    signatures::trusting,
    site::{Site, describe, history, stop},
};

/// Starts the operator with metrics on plain HTTP.
fn start(site: &Site, release: &Release, flags: &[impl AsRef<OsStr>]) -> Process {
    let mut command = site.command(release.path(), &release.image);
    command.args(["--listen=127.0.0.1:0", "--metrics-client-name="]);
    Process::spawn(command.args(flags))
}

async fn scrape(operator: &Process) -> String {
    let line = operator.wait_for_log("http://127.0.0.1:").await;
    let url = line
        .split_whitespace()
        .find(|word| word.contains("http://"));
    get(&format!("{}/metrics", url.unwrap())).await.unwrap()
}

fn risk(name: &str, query: Option<&str>) -> Value {
    let rule = query.map_or(
        json!({"type": "Always"}),
        |query| json!({"type": "PromQL", "promql": {"promql": query}}),
    );
    json!({"name": name, "url": "https://example.com/risk", "message": "Beware.", "matchingRules": [rule]})
}

/// A graph in which 1.0.0 leads to each of `targets`, with these risks.
fn graph(targets: &[(&str, &[Value])]) -> Value {
    let node = |version: &str| json!({"version": version, "payload": format!("127.0.0.1:1/release:{version}")});
    let (mut nodes, mut edges, mut groups) = (vec![node("1.0.0")], Vec::new(), Vec::new());
    for (to, risks) in targets {
        match risks {
            [] => edges.push(json!([0, nodes.len()])),
            _ => groups.push(json!({"edges": [{"from": "1.0.0", "to": to}], "risks": risks})),
        }
        nodes.push(node(to));
    }
    json!({"nodes": nodes, "edges": edges, "conditionalEdges": groups})
}

fn list<'a>(version: &'a Value, field: &str) -> &'a [Value] {
    version["status"][field]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

/// The lists, as `1.0.2 1.0.1; 1.0.3 False Reason, 1.0.2 True Reason`.
fn advice(version: &Value) -> String {
    let available = list(version, "availableUpdates")
        .iter()
        .map(|r| r["version"].to_string());
    let conditional = list(version, "conditionalUpdates").iter().map(|update| {
        let verdict = &update["conditions"][0];
        format!(
            "{} {} {}",
            update["release"]["version"], verdict["status"], verdict["reason"]
        )
    });
    let lists = [
        Vec::from_iter(available).join(" "),
        Vec::from_iter(conditional).join(", "),
    ];
    lists.join("; ").replace('"', "")
}

async fn advises(site: &Site, expected: &str) -> Value {
    let test = |version: &Value| advice(version) == expected;
    site.wait_for("ClusterVersion", "version", expected, test)
        .await
}

fn series(name: &str, labels: Value, value: u8) -> Value {
    json!({"record": name, "labels": labels, "expr": value.to_string()})
}

/// Recording rules for an Azure Red Hat OpenShift cluster.
fn cluster_facts() -> Vec<Value> {
    vec![
        series("cluster_operator_conditions", json!({"name": "aro"}), 1),
        series(
            "cluster_version",
            json!({"type": "initial", "version": "4.12.16"}),
            1,
        ),
        series(
            "node_cpu_info",
            json!({"vendor": "GenuineIntel", "family": "6"}),
            1,
        ),
        series("apiserver_storage_objects", json!({"resource": "pods"}), 9),
        series(
            "cluster_infrastructure_provider",
            json!({"type": "Azure"}),
            1,
        ),
        series("network_attachment_definition_instances", json!({}), 0),
    ]
}

#[tokio::test]
async fn oc_updates_along_the_real_graph_with_risks_judged_by_prometheus() {
    let data = data_or_skip!();
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };

    let (site, registry, prometheus) = tokio::join!(
        Site::with_real_crds(&data),
        Registry::start(),
        Prometheus::start(cluster_facts())
    );
    let store = Server::new(Reply::Status(404));
    let trust = json!({"verifier-public-key-ours": gpg.public_key(), "store-a": store.url});
    let mut old = trusting("4.12.16", trust.clone());

    let real = real_graph(&data, &mut old);
    let service = Server::new(Reply::json(&real));
    let metrics = format!("--metrics-url={}", prometheus.url);
    let operator = start(&site, &old, &[&metrics]);
    site.edit_spec(json!({"upstream": service.url})).await;
    site.completes("4.12.16").await;

    site.oc(&["adm", "upgrade", "channel", "stable-4.13"]).await;

    let is_decided = |version: &Value| {
        let updates = &version["status"]["conditionalUpdates"];
        updates.is_array() && !updates.to_string().contains("Could not evaluate")
    };
    let version = site
        .wait_for("ClusterVersion", "version", "verdicts", is_decided)
        .await;

    assert_eq!(describe(&version, "RetrievedUpdates"), "True : ");
    let conditional = list(&version, "conditionalUpdates");
    let recommended = advice(&version).matches("True NotExposedToRisks").count();
    let available = list(&version, "availableUpdates");
    assert_eq!((available.len() - recommended, conditional.len()), (20, 61));
    only_the_risks_of_aro_apply(conditional);
    let latest = available[0]["version"].as_str().unwrap();
    oc_lists_the_updates(&site, latest).await;
    the_metrics_count_the_updates(&operator, &service, available).await;

    let other = available[1]["version"].as_str().unwrap();
    site.oc(&["adm", "upgrade", "--to", other]).await;
    let refusal =
        format!("False ImageVerificationFailed: Retrieving payload failed version=\"{other}\"");
    site.reports("ReleaseAccepted", &refusal).await;
    site.oc(&["adm", "upgrade", "--clear"]).await;

    // The newest recommended release becomes one that exists, and is signed.
    let image = registry
        .push_release("release:new", trusting(latest, trust).path())
        .await;
    store.store(&image, vec![Reply::Body(gpg.sign(&image))]);
    let stand_in = available[0]["image"].as_str().unwrap();
    service.reply(Reply::Body(
        real.to_string().replace(stand_in, &image).into(),
    ));
    site.oc(&["adm", "upgrade", "channel", "fast-4.13"]).await;
    let is_listed = |version: &Value| version["status"]["availableUpdates"][0]["image"] == image;
    site.wait_for("ClusterVersion", "version", "the image", is_listed)
        .await;
    site.oc(&["adm", "upgrade", "--to-latest"]).await;
    let entry = site.completes(latest).await["status"]["history"][0].take();
    assert_eq!(
        (&entry["verified"], &entry["acceptedRisks"]),
        (&json!(true), &Value::Null)
    );
    let from_there = async || {
        let asked = service.requests().pop().unwrap();
        asked.contains(&format!("version={latest} ")).then_some(())
    };
    eventually("the graph is asked from the new version", from_there).await;
}

const ADVICE: &str = "1.0.2 1.0.1; 1.0.4 Unknown EvaluationFailed, 1.0.3 False ExposedToRisks, 1.0.2 True NotExposedToRisks";

/// An operator that has reported [`ADVICE`] from a scripted update service and Prometheus.
struct Advised {
    site: Site,
    release: Release,
    good: Value,
    service: Server,
    prometheus: Server,
    flags: Vec<String>,
    operator: Process,
}

async fn advised() -> Advised {
    let site = Site::new().await;
    let release = Release::new("1.0.0").with("10_first_config", config_map("first", "1.0.0"));
    let good = graph(&[
        ("1.0.1", &[]),
        (
            "1.0.2",
            &[
                risk("A", Some("a")),
                risk("B", Some("b")),
                risk("C", Some("c{_id=\"\"}")),
            ],
        ),
        ("1.0.3", &[risk("Bad-Name", None)]),
        ("1.0.4", &[risk("Silent", Some("silent"))]),
    ]);
    let (service, (prometheus, ca)) =
        (Server::new(Reply::json(&good)), Server::secure(Reply::Hang));
    // Only queries that are in flight together are answered.
    let together = Arc::new(Barrier::new(3));
    prometheus.script(move |request| {
        if request.contains("query=silent") {
            return Reply::Hang;
        }
        together.wait();
        Reply::json(&json!({"data": {"resultType": "vector", "result": [{"value": [1, "0"]}]}}))
    });
    release.write("token", "secret\n");
    release.write("ca.crt", &ca);
    let flags = [
        "--update-interval=300ms",
        "--request-timeout=1s",
        "--hypershift",
        &format!(
            "--metrics-ca-bundle-file={}/ca.crt",
            release.path().display()
        ),
        &format!("--metrics-url={}", prometheus.url),
        &format!("--metrics-token-file={}/token", release.path().display()),
    ];
    site.edit_spec(json!({"upstream": format!("{}/graph?tenant=a", service.url)}))
        .await;
    let flags = Vec::from(flags.map(String::from));
    let operator = start(&site, &release, &flags);
    site.completes("1.0.0").await;
    site.reports("RetrievedUpdates", "False NoChannel").await;
    assert_eq!(service.requests().len() + prometheus.requests().len(), 0);

    site.edit_spec(json!({"channel": "stable"})).await;
    advises(&site, ADVICE).await;
    Advised {
        site,
        release,
        good,
        service,
        prometheus,
        flags,
        operator,
    }
}

#[tokio::test]
async fn each_query_is_run_once_and_the_same_advice_is_not_written_again() {
    let Advised {
        site,
        release,
        service,
        prometheus,
        flags,
        operator,
        ..
    } = advised().await;
    let (asked, queried) = (&service.requests()[0], &prometheus.requests()[0]);
    assert!(asked.starts_with("GET /graph?tenant=a&arch="), "{asked}");
    for text in [
        "&channel=stable&id=0e5c8b62-",
        "&version=1.0.0 ",
        ": application/json",
        ": ClusterVersionOperator/",
    ] {
        assert!(asked.contains(text), "{asked}");
    }
    assert!(queried.starts_with("GET /api/v1/query?query=") && queried.contains("Bearer secret"));
    assert!(
        prometheus
            .requests()
            .concat()
            .contains("query=c%7B_id%3D%220e5c8b62-")
    );

    let timed_out = |version: &Value| version.to_string().contains("(executing PromQL query: ");
    site.wait_for("ClusterVersion", "version", "the query's end", timed_out)
        .await;
    assert_eq!(
        prometheus.requests().concat().matches("query=a&").count(),
        1
    );

    // Neither a refresh nor a restart writes anything, even while no query is answered.
    let revisions = site.record("ClusterVersion", "version").await;
    service.gets_requests(3).await;
    stop(operator).await;
    prometheus.reply(Reply::Hang);
    let _operator = start(&site, &release, &flags);
    service.gets_requests(2).await;
    assert_eq!(
        revisions
            .changes(|version| version["status"].clone())
            .await
            .len(),
        1
    );
}

#[tokio::test]
async fn a_failing_service_gives_a_reason_and_holds_nothing_up() {
    let advised = advised().await;
    let Advised {
        site,
        good,
        service,
        ..
    } = &advised;
    let mut bad_edge = good.clone();
    bad_edge["edges"] = json!([[0, 99]]);
    for (reply, reason, cause) in [
        (
            Reply::Status(503),
            "ResponseFailed",
            "unexpected HTTP status: 503 Service Unavailable",
        ),
        (
            Reply::json(&bad_edge),
            "ResponseInvalid",
            "the edge [0, 99]",
        ),
        (Reply::Flood(100), "ResponseFailed", "passes the limit"),
        (Reply::Hang, "RemoteFailed", "in time"),
    ] {
        service.reply(reply);
        let version = site.reports("RetrievedUpdates", cause).await;
        assert!(
            describe(&version, "RetrievedUpdates").starts_with(&format!("False {reason}: Unable"))
        );
        assert_eq!(advice(&version), ADVICE);
        site.delete("ConfigMap", "shop/first").await;
        site.gets_value("first", "1.0.0").await;
    }
    service.reply(Reply::json(good));
    site.reports("RetrievedUpdates", "True").await;

    service.reply(Reply::Status(503));
    site.edit_spec(json!({"channel": "fast"})).await;
    advises(site, "; ").await;
    service.reply(Reply::json(&json!({})));
    site.reports("RetrievedUpdates", "False VersionNotFound")
        .await;

    // 0.0.0.0 reaches the same server, and unlike 127.0.0.1 does not bypass a proxy by itself.
    let proxy = Server::new(Reply::Status(502));
    site.install_openshift_crds(&["proxies"]).await;
    let object = object("config.openshift.io/v1", "Proxy", "cluster");
    site.create(&with(object, "spec", json!({}))).await;
    site.patch_status("Proxy", "cluster", json!({"httpProxy": proxy.url}))
        .await;
    site.edit_spec(json!({"upstream": service.url.replace("127.0.0.1", "0.0.0.0")}))
        .await;
    site.reports("RetrievedUpdates", "502 Bad Gateway").await;
    site.patch_status("Proxy", "cluster", json!({"noProxy": "0.0.0.0"}))
        .await;
    site.reports("RetrievedUpdates", "False VersionNotFound")
        .await;
}

#[tokio::test]
async fn updates_go_by_version_by_architecture_and_by_themselves() {
    let Some(gpg) = Gpg::generate("ed25519") else {
        return;
    };
    let (site, registry) = tokio::join!(Site::new(), Registry::start());
    let store = site.dir().join("store");
    let trust = json!({"verifier-public-key-ours": gpg.public_key(), "store-a": format!("file://{}", store.display())});
    let old = trusting("1.0.0", trust.clone());
    let publish = async |version: &str, architecture: Option<&str>| {
        let release = trusting(version, trust.clone());
        let metadata = json!({"release.openshift.io/architecture": architecture});
        let about =
            json!({"kind": "cincinnati-metadata-v0", "version": version, "metadata": metadata});
        release.write("release-manifests/release-metadata", &about.to_string());
        let image = registry.push_release("release:any", release.path()).await;
        let folder = store.join(image.rsplit('@').next().unwrap().replace(':', "="));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("signature-1"), gpg.sign(&image)).unwrap();
        json!({"version": version, "payload": image, "metadata": metadata})
    };
    let own = json!({"version": "1.0.0", "payload": old.image});
    let single = json!({"nodes": [own, publish("1.0.1", None).await, publish("1.0.2", None).await], "edges": [[0, 1], [1, 2]]});
    let multi = json!({"nodes": [publish("1.0.2", Some("multi")).await, publish("1.0.3", Some("multi")).await], "edges": [[0, 1]]});
    let service = Server::new(Reply::Hang);
    service.script(move |request| match request.contains("arch=multi") {
        true => Reply::json(&multi),
        false => Reply::json(&single),
    });
    let from_flag = format!("--update-service={}", service.url);
    site.edit_spec(json!({"channel": "stable", "upstream": "http://127.0.0.1:1"}))
        .await;
    let operator = start(&site, &old, &[&from_flag]);
    advises(&site, "1.0.1; ").await;
    for version in ["1.7.0", "1.8.0", "1.9.0"] {
        site.edit_spec(json!({"desiredUpdate": {"version": version}}))
            .await;
        site.reports("Invalid", version).await;
    }
    assert_eq!(service.requests().len(), 1);

    // A signed update with no warnings survives a restart, though its request no longer resolves.
    site.edit_spec(json!({"desiredUpdate": {"version": "1.0.1"}}))
        .await;
    let version = site.completes("1.0.1").await;
    assert_eq!(
        version["status"]["history"][0]["acceptedRisks"],
        Value::Null
    );
    assert_eq!(
        version["spec"]["desiredUpdate"],
        json!({"version": "1.0.1"})
    );
    stop(operator).await;
    site.delete("ConfigMap", "shop/first").await;
    let operator = start(&site, &old, &[&from_flag]);
    site.gets_value("first", "1.0.1").await;
    stop(operator).await;

    site.edit_spec(json!({"desiredUpdate": null})).await;
    let mut command = site.command_with(old.path(), &old.image, "--enable-auto-update");
    let _operator = Process::spawn(command.args(["--listen=", &from_flag]));
    site.completes("1.0.2").await;
    site.oc(&["adm", "upgrade", "--to-multi-arch"]).await;
    let version = site.completes("1.0.3").await;
    let asked = json!({"version": "1.0.3", "architecture": "Multi"});
    assert_eq!(version["spec"]["desiredUpdate"], asked);
    let entries = history(&version)
        .replace(" Completed", "")
        .replace(" Partial", "");
    assert_eq!(entries, "1.0.3, 1.0.2, 1.0.2, 1.0.1, 1.0.0");
}

#[tokio::test]
async fn behind_their_gate_alerts_are_risks_and_risks_can_be_accepted() {
    let data = data_or_skip!();
    let alert = json!({"alert": "DiskFull", "expr": "1", "labels": {"severity": "critical"}, "annotations": {"summary": "A disk is full"}});
    let (site, registry, prometheus) = tokio::join!(
        Site::with_real_crds(&data),
        Registry::start(),
        Prometheus::start(vec![alert])
    );
    let is_preview = |name: &str| name.contains("clusterversions-TechPreviewNoUpgrade");
    site.install_crds_matching(data.join("payload/manifests"), is_preview)
        .await;
    let gate = object("config.openshift.io/v1", "FeatureGate", "cluster");
    site.create(&with(gate, "spec", json!({}))).await;
    let gates = json!([{"version": "1.0.0", "enabled": [{"name": "ClusterUpdateAcceptRisks"}]}]);
    site.patch_status("FeatureGate", "cluster", json!({"featureGates": gates}))
        .await;

    let (old, new) = (Release::new("1.0.0"), Release::new("1.0.1"));
    let image = registry.push_release("release:1.0.1", new.path()).await;
    let mut graph = graph(&[
        (
            "1.0.1",
            &[
                risk("Leak", Some("vector(1)")),
                risk("Rare", Some("vector(0)")),
            ],
        ),
        ("1.0.2", &[risk("Vague", Some("absent_series"))]),
        ("1.1.0", &[]),
    ]);
    graph["nodes"][1]["payload"] = image.clone().into();
    let service = Server::new(Reply::json(&graph));
    let unmanaged =
        json!({"kind": "Secret", "group": "", "namespace": "a", "name": "b", "unmanaged": true});
    let spec = json!({"channel": "stable", "upstream": service.url, "overrides": [unmanaged]});
    site.edit_spec(spec).await;
    let operator = start(&site, &old, &[&format!("--metrics-url={}", prometheus.url)]);
    site.completes("1.0.0").await;
    let all =
        "; 1.1.0 False MultipleReasons, 1.0.2 False MultipleReasons, 1.0.1 False MultipleReasons";
    advises(&site, all).await;

    let accepted = ["DiskFull", "Leak", "Vague"].map(|name| json!({"name": name}));
    site.edit_spec(json!({"desiredUpdate": {"acceptRisks": accepted}}))
        .await;
    let expected = "1.0.1; 1.1.0 False ClusterVersionOverrides, 1.0.2 Unknown EvaluationFailed, \
                    1.0.1 True AllExposedRisksAccepted";
    let version = advises(&site, expected).await;
    assert_eq!(describe(&version, "Invalid"), "absent");
    let names = &version["status"]["conditionalUpdates"][2]["riskNames"];
    assert_eq!(*names, json!(["DiskFull", "Leak", "Rare"]));
    let text = scrape(&operator).await;
    for series in [
        "DiskFull\",reason=\"Alert:firing\"} 1",
        "Rare\",reason=\"NotMatch\"} 0",
        "Vague\",reason=\"EvaluationFailed\"} -1",
    ] {
        let series =
            format!("cluster_version_risk_conditions{{condition=\"Applies\",risk=\"{series}");
        assert!(text.contains(&series), "{series}\n{text}");
    }

    site.edit_spec(json!({"desiredUpdate": {"version": "1.0.1", "force": true}}))
        .await;
    let version = site.completes("1.0.1").await;
    let risks = version["status"]["history"][0]["acceptedRisks"]
        .as_str()
        .unwrap();
    assert!(
        risks.contains("; It is exposed to the risks [DiskFull,Leak] which"),
        "{risks}"
    );
}

/// Of the risks that PromQL decides, exactly those that ask for ARO apply.
fn only_the_risks_of_aro_apply(conditional: &[Value]) {
    let mut seen = [false; 2];
    for update in conditional {
        let verdict = update["conditions"][0]["message"].as_str().unwrap();
        for risk in update["risks"].as_array().unwrap() {
            if let Some(query) = risk["matchingRules"][0]["promql"]["promql"].as_str() {
                let applies = verdict.contains(risk["message"].as_str().unwrap());
                assert_eq!(applies, query.contains("\"aro\""), "{risk}");
                seen[usize::from(applies)] = true;
            }
        }
    }
    assert_eq!(seen, [true; 2]);
}

async fn oc_lists_the_updates(site: &Site, latest: &str) {
    let printed = site
        .oc(&["adm", "upgrade", "--include-not-recommended"])
        .await;
    for text in [
        "Channel: stable-4.13 (available channels: candidate-4.12,",
        latest,
        "Version: 4.13.3\n",
    ] {
        assert!(printed.contains(text), "{text}\n{printed}");
    }
    let printed = site.oc(&["adm", "upgrade", "recommend"]).await;
    assert!(
        printed.contains("Updates to 4.13:") && printed.contains(latest),
        "{printed}"
    );
}

async fn the_metrics_count_the_updates(operator: &Process, service: &Server, available: &[Value]) {
    let text = scrape(operator).await;
    for series in [
        format!("available_updates{{upstream=\"{}\",channel=\"stable-4.13\"}} {}\n", service.url, available.len()),
        "operator_update_retrieval_timestamp_seconds{name=\"\"} 1".into(),
        "conditional_update_condition_seconds{version=\"4.13.3\",condition=\"Recommended\",status=\"False\"".into(),
    ] {
        assert!(text.contains(&format!("cluster_version_{series}")), "{series}\n{text}");
    }
}

/// OpenShift's graph, with its images on loopback. `release` becomes its node 4.12.16.
fn real_graph(data: &Path, release: &mut Release) -> Value {
    let text = fs::read_to_string(data.join("graphs/stable-4.13-amd64.json")).unwrap();
    let mut real: Value = text.replace("quay.io/", "127.0.0.1:1/").parse().unwrap();
    let nodes = real["nodes"].as_array_mut().unwrap();
    let ours = nodes
        .iter()
        .find(|node| node["version"] == "4.12.16")
        .unwrap();
    release.image = ours["payload"].as_str().unwrap().into();
    assert!(
        nodes
            .iter()
            .all(|node| node["payload"].as_str().unwrap().starts_with("127."))
    );
    real
}
