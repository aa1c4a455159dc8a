//! Graphs, risks, waivers and windows. Real servers are tested with the operator.
#![cfg(test)]

mod advice;
mod annotations;
mod graph;
mod prometheus;
mod retrieval;

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::ClusterVersionStatus;
use plimsoll_updates::{Evidence, Steps, next_steps};
use serde_json::{Value, json};

fn minute(minutes: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(30_000_000 + minutes)
}

/// A risk whose rules are `Always` or a query.
fn risk(name: &str, rules: &[&str]) -> Value {
    let rules = Value::from_iter(rules.iter().map(|&rule| match rule {
        "Always" | "Unheard" => json!({"type": rule}),
        query => json!({"type": "PromQL", "promql": {"promql": query}}),
    }));
    json!({"name": name, "url": "https://example.com/r", "message": format!("{name}!"), "matchingRules": rules})
}

/// A graph with edges from 1.0.0. Its other nodes are 1.0.1, 1.0.2 and 1.1.0.
fn graph(plain: &[usize], conditional: &[(&str, Vec<Value>)]) -> Value {
    let nodes = ["1.0.0", "1.0.1", "1.0.2", "1.1.0"]
        .map(|version| json!({"version": version, "payload": format!("r/x@sha256:{version}")}));
    let groups = (conditional.iter())
        .map(|(to, risks)| json!({"edges": [{"from": "1.0.0", "to": to}], "risks": risks}));
    let edges = Value::from_iter(plain.iter().map(|to| json!([0, to])));
    json!({"nodes": nodes, "edges": edges, "conditionalEdges": Value::from_iter(groups)})
}

fn steps(graph: &Value) -> Steps {
    Steps::read(graph.to_string().as_bytes(), "1.0.0").unwrap()
}

fn advised(steps: &Steps, evidence: &Evidence) -> ClusterVersionStatus {
    let mut status = ClusterVersionStatus::default();
    steps.advise(evidence, &mut status, minute(0));
    status
}

/// Each next step as `1.0.1`, or as `1.0.1 False Reason` if it is conditional.
fn listed(status: &ClusterVersionStatus) -> String {
    let steps = next_steps(status).into_iter().map(|s| match s.conditional {
        true => format!(
            "{} {} {}",
            s.release.version,
            s.recommended.as_str(),
            s.reason
        ),
        false => s.release.version,
    });
    Vec::from_iter(steps).join(", ")
}
