use plimsoll_sandbox::{damaged, data_or_skip};
use plimsoll_updates::{Evidence, GraphError, Steps, next_steps};
use serde_json::{Value, json};

use crate::{advised, graph, listed, minute, risk, steps};

#[test]
fn the_real_graph_has_20_plain_and_61_conditional_steps_from_4_12_16() {
    let reply = std::fs::read(data_or_skip!().join("graphs/stable-4.13-amd64.json")).unwrap();
    let steps = Steps::read(&reply, "4.12.16+build").unwrap();
    assert!(steps.queries().is_empty(), "edges compare versions exactly");
    let steps = Steps::read(&reply, "4.12.16").unwrap();
    let status = advised(&steps, &Evidence::default());
    assert_eq!(status.available_updates.as_ref().unwrap().len(), 20);
    assert_eq!(status.conditional_updates.len(), 61);
    assert_eq!(next_steps(&status)[0].release.version, "4.13.43");
    assert!(steps.left_out().is_empty());
}

#[test]
#[rustfmt::skip]
fn targets_are_filtered_as_upstream_filters_them() {
    let always = || risk("A", &["Always"]);
    let with = |key: &str, value: Value| {
        let mut risk = always();
        risk[key] = value;
        vec![("1.0.1", vec![risk])]
    };
    for (conditional, expected, left_out) in [
        (vec![], "1.0.2, 1.0.1", ""),
        (vec![("1.0.1", vec![always()])], "1.0.2, 1.0.1 False A", ""),
        (vec![("1.0.1", vec![always(), always()])], "1.0.2, 1.0.1 False A", ""),
        (vec![("1.0.1", vec![])], "1.0.2, 1.0.1", ""),
        (vec![("1.0.1", vec![risk("A", &["Unheard", "", "Always"])])], "1.0.2, 1.0.1 False A", ""),
        (vec![("1.0.1", vec![risk("B", &["Unheard"]), always()]), ("1.1.0", vec![always()])], "1.1.0 False A, 1.0.2", "no valid matching rule"),
        (vec![("1.0.1", vec![always()]), ("1.0.1", vec![always()])], "1.0.2", "more than one conditional edge"),
        (with("matchingRules", json!([{"type": "Always", "promql": {"promql": "q"}}])), "1.0.2", "no valid matching rule"),
        // The API server would refuse the whole status for any of these.
        (with("url", json!("see the wiki")), "1.0.2", "no valid url"),
        (with("url", json!("https://example.com/100%")), "1.0.2", "no valid url"),
        (with("message", Value::Null), "1.0.2", "no message"),
        (with("name", json!("")), "1.0.2", "no valid name"),
    ] {
        let steps = steps(&graph(&[1, 2, 1], &conditional));
        assert_eq!(listed(&advised(&steps, &Evidence::default())), expected, "{conditional:?}");
        let why = steps.left_out().concat();
        assert!(why.contains(left_out) && why.is_empty() == left_out.is_empty(), "{why}");
    }
}

#[test]
#[rustfmt::skip]
fn a_bad_graph_is_refused_with_its_cause() {
    let channels = "io.openshift.upgrades.graph.release.channels";
    for (pointer, key, value, expected) in [
        ("", "edges", json!([[0, 4]]), "the edge [0, 4] names a node that does not exist"),
        ("", "edges", json!([[9, 0]]), "the edge [9, 0]"),
        ("", "edges", json!([[0, -1]]), "invalid value"),
        ("", "edges", json!([[0, 1, 2]]), "expected 2 fields, found 3"),
        ("/nodes/2", "version", json!("1.0"), "\"1.0\" is not a semantic version"),
        ("/nodes/0", "metadata", json!({"url": 1}), "invalid current node: 1.0.0: its url is not a string"),
        ("/nodes/1", "metadata", json!({channels: "a,,b"}), "invalid recommended update node"),
        ("/nodes/1", "metadata", json!({"url": "http://[x"}), "invalid recommended update node"),
        ("/nodes/3", "metadata", json!({"release.openshift.io/architecture": "arm64"}), "invalid conditional update node"),
        ("/conditionalEdges/0/edges/0", "to", json!("2.0.0"), "no node for conditional update 2.0.0"),
    ] {
        let mut graph = graph(&[1], &[("1.1.0", vec![risk("A", &["Always"])])]);
        graph.pointer_mut(pointer).unwrap()[key] = value;
        let error = Steps::read(graph.to_string().as_bytes(), "1.0.0").unwrap_err();
        assert!(error.to_string().starts_with(expected), "{error}");
    }
    assert_eq!(Steps::read(b"\xef\xbb\xbf{}", "1.0.0"), Err(GraphError::VersionNotFound));
}

#[test]
fn a_huge_graph_loses_its_oldest_targets_and_still_fits_in_etcd() {
    let versions = || (0..700).map(|patch| format!("1.0.{patch}"));
    let nodes = Value::from_iter(versions().map(|v| json!({"version": v, "payload": v})));
    let edges = Value::from_iter(
        versions()
            .skip(1)
            .map(|v| json!({"from": "1.0.0", "to": v})),
    );
    for (length, counts) in [(1, 500..501), (40_000, 5..20)] {
        let mut risk = risk("A", &["Always"]);
        risk["message"] = "x".repeat(length).into();
        let graph =
            json!({"nodes": nodes, "conditionalEdges": [{"edges": edges, "risks": [risk]}]});
        let status = advised(&steps(&graph), &Evidence::default());
        let updates = &status.conditional_updates;
        assert!(counts.contains(&updates.len()), "{}", updates.len());
        assert_eq!(updates[0].release.version, "1.0.699");
        assert!(updates[0].conditions[0].message.len() <= 32_768);
        assert!(serde_json::to_vec(&status).unwrap().len() < 1 << 20);
    }
}

#[test]
fn any_damaged_graph_is_refused_or_gives_stable_advice() {
    let risks = vec![risk("A", &["q", "Always"]), risk("B-b", &["Always"])];
    let sample = graph(&[1, 2], &[("1.0.2", risks.clone()), ("1.1.0", risks)]);
    let (mut evidence, mut read) = (Evidence::default(), 0);
    evidence.accepted = Some(["A".into()].into());
    for bytes in damaged(&[sample.to_string().into()], 3000) {
        if let Ok(steps) = Steps::read(&bytes, "1.0.0") {
            let first = advised(&steps, &evidence);
            let mut second = first.clone();
            steps.advise(&evidence, &mut second, minute(1));
            assert_eq!(first, second);
            read += 1;
        }
    }
    assert!(read > 0);
}
