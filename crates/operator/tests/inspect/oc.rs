//! `status` beside the real `oc adm upgrade status`, on dumps of real clusters.
//!
//! Both outputs are printed: run this with `--nocapture` to read them side by side.
#![cfg(test)]

use std::{fs, process::Command};

use futures::{StreamExt, stream};
use plimsoll_sandbox::{Cluster, Program, Sandbox, data_or_skip};
use serde_json::{Value, json};

use crate::run::{end, on, restore, saved, serve_kinds};

#[tokio::test]
async fn status_tells_all_that_oc_tells() {
    let data = data_or_skip!();
    let oc = Program::Oc.locate().await.unwrap();
    let sandbox = Sandbox::start().await.unwrap();
    serve_kinds(&sandbox).await;
    let mut compared = 0;
    for dir in fs::read_dir(data.join("clusters")).unwrap() {
        let dir = dir.unwrap().path();
        load(&sandbox, saved(&dir)).await;
        let theirs = sandbox
            .run(Command::new(&oc).args(["adm", "upgrade", "status", "--details=all"]))
            .await;
        assert!(
            theirs.status.success(),
            "{}",
            String::from_utf8_lossy(&theirs.stderr)
        );
        let theirs = String::from_utf8(theirs.stdout).unwrap();
        let text = end(on(&sandbox.kubeconfig(), "status --details")).await.out;
        let report = end(on(&sandbox.kubeconfig(), "status -o json"))
            .await
            .json();
        println!(
            "==== {}\n---- oc\n{theirs}\n---- plimsoll\n{text}",
            dir.display()
        );

        let facts = theirs
            .lines()
            .filter(|line| compare(line, &text, &report))
            .count();
        println!("---- {facts} lines of oc's compared");
        assert!(facts > 0);
        compared += 1;
    }
    assert!(compared >= 6);
}

async fn load(cluster: &Cluster, objects: Vec<Value>) {
    let (config, machines) = (
        "/apis/config.openshift.io/v1",
        "/apis/machineconfiguration.openshift.io/v1",
    );
    for (group, plural) in [
        (config, "clusterversions"),
        (config, "clusteroperators"),
        (machines, "machineconfigpools"),
        (machines, "machineconfigs"),
        ("/api/v1", "nodes"),
    ] {
        cluster
            .request("DELETE", &format!("{group}/{plural}"), None)
            .await
            .unwrap();
    }
    stream::iter(&objects)
        .for_each_concurrent(8, |object| restore(cluster, object.clone()))
        .await;

    // oc insists on this Deployment, and compares its image with the one that the operator reports.
    let operator = objects
        .iter()
        .find(|object| object["metadata"]["name"] == "machine-config")
        .unwrap();
    let versions = operator["status"]["versions"].as_array().unwrap();
    let image = versions
        .iter()
        .find(|entry| entry["name"] == "operator-image")
        .map_or(json!("none"), |entry| entry["version"].clone());
    let (namespace, name) = (
        "openshift-machine-config-operator",
        "machine-config-operator",
    );
    cluster
        .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}))
        .await;
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": name, "image": image}]}});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": name},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
    });
    cluster.apply(&deployment).await;
}

/// Compares our output with one line of oc's, and returns whether that line stated a fact. A line of a
/// shape that is not known here fails, so that nothing that oc tells goes uncompared.
fn compare(line: &str, text: &str, report: &Value) -> bool {
    let says = |words: &str| {
        assert!(
            text.contains(words),
            "oc says {line:?}, and we do not say {words:?}"
        )
    };
    let words: Vec<_> = line
        .split([' ', ',', '(', ')'])
        .filter(|word| !word.is_empty())
        .collect();
    let number_before = |word: &str| {
        words
            .windows(2)
            .find(|pair| pair[1] == word)
            .map_or(0, |pair| pair[0].parse::<u64>().unwrap())
    };
    let find = |list: &Value, name: &str| {
        list.as_array()
            .unwrap()
            .iter()
            .find(|item| item["name"] == name)
            .cloned()
    };
    let pools = report["pools"].as_array().unwrap();
    let node = |name: &str| pools.iter().find_map(|pool| find(&pool["nodes"], name));
    let (release, operators) = (&report["release"], &report["operators"]);

    match words.as_slice() {
        ["The", "cluster", "is", "not", "updating."] => says("nothing is updating"),
        ["Assessment:", "Progressing"] => says("Updating to"),
        // In a cluster's first update, oc assumes an hour, and we give only the time elapsed.
        ["Assessment:", ..] => assert!(
            report["state"] == "Stalled"
                || release["estimate"]["slow"] == true
                || (release["estimate"].is_null()
                    && release["elapsedSeconds"].as_u64() > Some(3600)),
            "{line}"
        ),
        ["Target", "Version:", to, "from", incomplete @ .., from] => {
            says(&format!("{from} → {to}"));
            assert_eq!(text.contains("never completed"), !incomplete.is_empty());
        }
        ["Updating:", names @ ..] => names
            .iter()
            .for_each(|name| says(&format!("{name}: updating for"))),
        [
            "Completion:",
            _,
            updated,
            "operators",
            "updated",
            updating,
            "updating",
            waiting,
            "waiting",
        ] => {
            says(&format!(
                "{updated} updated, {updating} updating, {waiting} waiting"
            ));
        }
        ["Duration:", ..] => says(" elapsed"),
        ["Operator", "Health:", ..] => {
            let counts = ["Healthy", "Unavailable", "Available"].map(number_before);
            assert_eq!(
                json!(counts),
                json!([
                    operators["healthy"],
                    operators["unavailable"],
                    operators["degraded"]
                ])
            );
        }
        [
            "Update",
            "to",
            version,
            "successfully",
            "completed",
            "at",
            time,
            ..,
        ] => {
            says(&format!("→ {version}, applied in"));
            says(time);
        }
        ["All", "control", "plane", "nodes", ..] => assert_eq!(pools[0]["state"], "Updated"),
        [name, assessment, _, share, _, "Available", ..] => {
            let pool = find(&report["pools"], name).unwrap();
            let state = assessment
                .replace("Progressing", "Updating")
                .replace("Excluded", "Paused")
                .replace("Completed", "Updated");
            assert_eq!(
                (
                    &pool["state"],
                    format!("{}/{}", pool["updated"], pool["total"])
                ),
                (&json!(state), share.to_string())
            );
            for word in ["Available", "Progressing", "Draining", "Degraded"] {
                let count = words[4..]
                    .windows(2)
                    .find(|pair| pair[1] == word)
                    .map_or("0", |pair| pair[0]);
                assert_eq!(pool[word.to_lowercase()].to_string(), count, "{line}");
            }
        }
        [name, assessment, phase, version, estimate, ..] if node(name).is_some() => {
            let node = node(name).unwrap();
            says(name);
            assert_eq!(
                (&node["phase"], node["version"].as_str().unwrap_or("?")),
                (&json!(phase), *version),
                "{line}"
            );
            assert_eq!(node["degraded"], *assessment == "Degraded", "{line}");
            assert_eq!(node["message"] != "", words.len() > 5, "{line}");
            assert_eq!(
                node["typicalRemainingSeconds"].is_number(),
                estimate.starts_with('+'),
                "{line}"
            );
        }
        [name, _, reason, ..] if find(&report["waitingFor"], name).is_some() => {
            says(reason.trim_matches(['-', '.']));
            says(line.rsplit("   ").next().unwrap().trim());
        }
        ["Message:", "Cluster", "Operator", name, "is", state, reason] => {
            says(&format!("operator {name} is {state} for "));
            says(reason);
        }
        ["Message:", "Cluster", "Version", .., reason] => {
            says("the release is failing for");
            says(reason);
        }
        ["Message:", "Node", name, "is", ..] => assert_ne!(node(name).unwrap()["message"], ""),
        [
            "Message:",
            "Outdated",
            "nodes",
            "in",
            "a",
            "paused",
            "pool",
            name,
            ..,
        ] => says(&format!("pool {} is paused", name.trim_matches('\''))),
        ["Message:", "Previous", "update", "to", left, .., complete] => {
            says(&format!("the update to {left} never completed"));
            says(&format!("The last complete release is {complete}"));
        }
        // oc's own sentences, whose facts the message above them has.
        ["Description:", "Pool" | "Current" | "Node", ..] => return false,
        ["Description:", "failed", "to", "drain", "node:", name, ..] => {
            says(&line.split_once(": ").unwrap().1.replace(name, "<node>"))
        }
        ["Description:", ..] => says(line.split_once(": ").unwrap().1.trim()),
        [_, ..] if line.trim_start().starts_with(", ") => says(line.trim_start()[2..].trim()),
        [_, "Info", "None", "Update", "is", "proceeding", "well"] => {
            assert_ne!(report["state"], "Stalled")
        }
        []
        | [
            "=" | "NAME" | "WORKER" | "SINCE" | "Control" | "Worker" | "Updating",
            ..,
        ] => return false,
        [
            "Since:" | "Level:" | "Impact:" | "Reference:" | "Resources:",
            ..,
        ] => return false,
        [kind, _] if kind.ends_with(':') => return false,
        ["Unable", "to", "fetch", "alerts", ..] => return false,
        _ => panic!("oc tells something that is not compared: {line:?}"),
    }
    true
}
