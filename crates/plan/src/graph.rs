//! `--graph`: the order of an update.

use std::fmt::Write;

use plimsoll_payload::{Order, Selection};
use plimsoll_term::count;
use serde::Serialize;

/// The order of an update. This is the JSON output of `--graph`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Graph {
    /// Stages run one after another, and the groups of a stage concurrently.
    pub stages: Vec<Vec<Node>>,
}

/// A group of manifests that are applied one after another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Node {
    /// The run level and component, or the file's name if it gives neither.
    pub name: String,
    /// The run level.
    pub run_level: Option<String>,
    /// How many manifests it applies.
    pub manifests: usize,
    /// The ClusterOperators that it waits for.
    pub awaits: Vec<String>,
}

impl Graph {
    pub(crate) fn new(selection: &Selection) -> Self {
        let node = |node: &plimsoll_payload::Node| {
            let members = selection.manifests()[node.range()].iter();
            let included = members.filter(|selected| selected.is_included());
            let operators = (included.clone())
                .filter(|selected| selected.id().is("config.openshift.io", "ClusterOperator"))
                .filter(|selected| !selected.is_deletion());
            Node {
                name: node.name().into(),
                run_level: node.run_level().map(Into::into),
                manifests: included.count(),
                awaits: operators
                    .map(|selected| selected.id().name().into())
                    .collect(),
            }
        };
        let stages = selection
            .stages(Order::ByRunLevel)
            .into_iter()
            .map(|stage| {
                Vec::from_iter(
                    stage
                        .nodes()
                        .iter()
                        .map(node)
                        .filter(|node| node.manifests > 0),
                )
            });
        Self {
            stages: stages.filter(|nodes| !nodes.is_empty()).collect(),
        }
    }

    /// A Mermaid flowchart, with a box for each stage.
    pub fn mermaid(&self) -> String {
        let mut out = String::from("flowchart TD\n");
        for (stage, nodes) in self.stages.iter().enumerate() {
            let level = nodes.first().and_then(|node| node.run_level.as_ref());
            let title = level.map_or("No run level".into(), |level| format!("Run level {level}"));
            let _ = writeln!(out, "  subgraph s{stage}[\"{title}\"]");
            for (index, node) in nodes.iter().enumerate() {
                let (name, size) = (escape(&node.name), count(node.manifests, "manifest"));
                let awaits =
                    (node.awaits.iter()).map(|name| format!("<br>waits for {}", escape(name)));
                let awaits = String::from_iter(awaits);
                let _ = writeln!(out, "    s{stage}n{index}[\"{name}<br>{size}{awaits}\"]");
            }
            out.push_str("  end\n");
            if let Some(before) = stage.checked_sub(1) {
                let _ = writeln!(out, "  s{before} --> s{stage}");
            }
        }
        out
    }
}

/// Mermaid reads `#N;` as the character of that number.
fn escape(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '-' | '_' | '.' => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    });
    escaped.collect()
}
