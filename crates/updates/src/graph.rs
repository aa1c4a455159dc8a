//! From an update service's reply to the updates from one version.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use plimsoll_api::Release;
use semver::Version;
use serde::Deserialize;
use serde_json::Value;
use url::{ParseError, Url};

use crate::Risk;

/// The size of the largest reply that is read.
pub const MAX_GRAPH_BYTES: usize = 16 << 20;
/// The most conditional updates, and the most risks of one, that a ClusterVersion may list.
pub(crate) const MAX_TARGETS: usize = 500;
pub(crate) const MAX_RISKS: usize = 200;

/// Why a reply gives no updates.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// It is not a valid graph.
    #[error("{0}")]
    Invalid(String),
    /// It does not hold the version.
    #[error("the version is not in the graph")]
    VersionNotFound,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Graph {
    nodes: Option<Vec<Node>>,
    edges: Option<Vec<Edge>>,
    conditional_edges: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Node {
    version: NodeVersion,
    payload: String,
    metadata: Option<Metadata>,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct NodeVersion(Version);

impl TryFrom<String> for NodeVersion {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let version = Version::parse(&text).map(Self);
        version.map_err(|error| format!("{text:?} is not a semantic version: {error}"))
    }
}

/// The values are checked only on the nodes that are used.
#[derive(Deserialize)]
struct Metadata {
    url: Option<Value>,
    #[serde(rename = "io.openshift.upgrades.graph.release.channels")]
    channels: Option<Value>,
    #[serde(rename = "release.openshift.io/architecture")]
    architecture: Option<Value>,
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<usize>")]
struct Edge(usize, usize);

impl TryFrom<Vec<usize>> for Edge {
    type Error = String;

    fn try_from(fields: Vec<usize>) -> Result<Self, String> {
        match fields[..] {
            [from, to] => Ok(Self(from, to)),
            _ => Err(format!("expected 2 fields, found {}", fields.len())),
        }
    }
}

#[derive(Deserialize)]
struct Group {
    edges: Option<Vec<ConditionalEdge>>,
    risks: Option<Vec<Value>>,
}

#[derive(Deserialize)]
struct ConditionalEdge {
    from: String,
    to: String,
}

/// One release that a single update leads to. A plain one has no risks.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Step {
    pub(crate) version: Version,
    pub(crate) release: Release,
    pub(crate) risks: Arc<[Risk]>,
}

/// The updates from one version, before their risks are judged.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    pub(crate) current: Step,
    /// Newest first.
    pub(crate) targets: Vec<Step>,
    left_out: Vec<String>,
}

impl Steps {
    /// Reads the updates from `version` in an update service's `reply`.
    pub fn read(reply: &[u8], version: &str) -> Result<Self, GraphError> {
        let invalid = GraphError::Invalid;
        let json = reply.strip_prefix(b"\xef\xbb\xbf").unwrap_or(reply);
        let graph: Graph = serde_json::from_slice(json).map_err(|e| invalid(e.to_string()))?;
        let (nodes, edges) = (graph.nodes.unwrap_or_default(), graph.edges);
        let edges = edges.unwrap_or_default();
        if let Some(Edge(from, to)) = edges.iter().find(|e| e.0.max(e.1) >= nodes.len()) {
            let count = nodes.len();
            return Err(invalid(format!(
                "the edge [{from}, {to}] names a node that does not exist: there are {count}"
            )));
        }
        let wanted = Version::parse(version).map_err(|_| GraphError::VersionNotFound)?;
        let is_current = |node: &Node| node.version.0.cmp_precedence(&wanted).is_eq();
        let at = (nodes.iter().position(is_current)).ok_or(GraphError::VersionNotFound)?;
        let mut steps = Self {
            current: nodes[at].step("current")?,
            targets: Vec::new(),
            left_out: Vec::new(),
        };

        let groups = graph.conditional_edges.unwrap_or_default();
        let mut listed = steps.add_conditional(&nodes, groups, version)?;
        let plain = edges.iter().filter(|edge| edge.0 == at).map(|edge| edge.1);
        for node in BTreeSet::from_iter(plain).into_iter().map(|to| &nodes[to]) {
            let step = node.step("recommended update")?;
            if listed.insert(&node.payload) {
                steps.targets.push(step);
            }
        }
        (steps.targets).sort_by(|a, b| b.version.cmp(&a.version));
        Ok(steps)
    }

    /// Returns every image on a conditional edge, those that are left out included.
    fn add_conditional<'a>(
        &mut self,
        nodes: &'a [Node],
        groups: Vec<Group>,
        from: &str,
    ) -> Result<BTreeSet<&'a str>, GraphError> {
        // Reversed, so that the first node of a version wins.
        let by_version = nodes.iter().rev().map(|n| (n.version.0.to_string(), n));
        let by_version = BTreeMap::from_iter(by_version);
        let (mut listed, mut valid) = (BTreeSet::new(), BTreeMap::<&str, Option<Step>>::new());
        let mut left_out = BTreeMap::new();
        for group in groups {
            let risks = read_risks(&group.risks.unwrap_or_default());
            for edge in group.edges.iter().flatten().filter(|e| e.from == from) {
                let missing = || format!("no node for conditional update {}", edge.to);
                let node =
                    *(by_version.get(&edge.to)).ok_or_else(|| GraphError::Invalid(missing()))?;
                let step = node.step("conditional update")?;
                listed.insert(node.payload.as_str());
                match &risks {
                    Err(problem) => {
                        left_out.insert(edge.to.clone(), problem.clone());
                    }
                    Ok(_) if valid.contains_key(node.payload.as_str()) => {
                        valid.insert(&node.payload, None);
                        let problem = "it is on more than one conditional edge";
                        left_out.insert(edge.to.clone(), problem.into());
                    }
                    Ok(risks) => {
                        let risks = risks.clone();
                        valid.insert(&node.payload, Some(Step { risks, ..step }));
                    }
                }
            }
        }
        self.targets.extend(valid.into_values().flatten());
        let explain = |(to, problem)| format!("the update to {to} is left out: {problem}");
        self.left_out.extend(left_out.into_iter().map(explain));
        Ok(listed)
    }

    /// The one step of a cluster that is moving to multi-architecture: to this graph's build of the
    /// version that it runs.
    #[must_use]
    pub fn to_current(&self) -> Self {
        Self {
            current: self.current.clone(),
            targets: vec![self.current.clone()],
            left_out: Vec::new(),
        }
    }

    /// What the graph says of the release with this pull spec or digest.
    pub fn release(&self, image: &str) -> Option<&Release> {
        let steps = std::iter::once(&self.current).chain(&self.targets);
        (steps.map(|step| &step.release)).find(|release| crate::same_image(&release.image, image))
    }

    /// A sentence for each update that the graph offers and that cannot be used.
    pub fn left_out(&self) -> &[String] {
        &self.left_out
    }

    /// The PromQL queries that decide the risks.
    pub fn queries(&self) -> BTreeSet<&str> {
        let definitions = self.definitions().into_values();
        definitions.flat_map(Risk::queries).collect()
    }

    /// Each risk as its highest target defines it.
    pub(crate) fn definitions(&self) -> BTreeMap<&str, &Risk> {
        let conditional = self.targets.iter().filter(|step| !step.risks.is_empty());
        let mut definitions = BTreeMap::new();
        for risk in conditional.take(MAX_TARGETS).flat_map(|step| &*step.risks) {
            definitions.entry(risk.name()).or_insert(risk);
        }
        definitions
    }
}

fn read_risks(json: &[Value]) -> Result<Arc<[Risk]>, String> {
    if json.len() > MAX_RISKS {
        return Err(format!("it has more than {MAX_RISKS} risks"));
    }
    let mut risks = Vec::<Risk>::new();
    for risk in json.iter().map(|json| Risk::from_json(json).validated()) {
        let risk = risk?;
        match risks.iter().find(|earlier| earlier.name == risk.name) {
            None => risks.push(risk),
            Some(earlier) if earlier.rules == risk.rules => {}
            Some(_) => return Err(format!("it has two risks named {:?}", risk.name)),
        }
    }
    Ok(risks.into())
}

impl Node {
    fn step(&self, role: &str) -> Result<Step, GraphError> {
        let version = self.version.0.clone();
        let mut release = Release::new(version.to_string(), &self.payload);
        let described = match &self.metadata {
            _ if self.payload.is_empty() => Err("its payload is empty".into()),
            Some(metadata) => metadata.describe(&mut release),
            None => Ok(()),
        };
        described.map_err(|error| {
            GraphError::Invalid(format!("invalid {role} node: {version}: {error}"))
        })?;
        Ok(Step {
            version,
            release,
            risks: Arc::default(),
        })
    }
}

impl Metadata {
    fn describe(&self, release: &mut Release) -> Result<(), String> {
        let text = |name, value: &Option<Value>| match value {
            None => Ok(None),
            Some(Value::String(text)) => Ok(Some(text.clone())),
            Some(_) => Err(format!("its {name} is not a string")),
        };
        if let Some(url) = text("url", &self.url)? {
            let parses = matches!(
                Url::parse(&url),
                Ok(_) | Err(ParseError::RelativeUrlWithoutBase)
            );
            if !parses || url.starts_with(':') || url.contains(char::is_control) {
                return Err(format!("its url {url:?} is not a URL"));
            }
            release.url = url;
        }
        if let Some(channels) = text("list of channels", &self.channels)? {
            let channels = BTreeSet::from_iter(channels.split(','));
            if channels.contains("") {
                return Err("one of its channels has no name".into());
            }
            release.channels = channels.into_iter().map(Into::into).collect();
        }
        match text("architecture", &self.architecture)?.as_deref() {
            None => {}
            Some("multi") => release.architecture = "Multi".into(),
            Some(other) => return Err(format!("its architecture is {other:?}, not \"multi\"")),
        }
        Ok(())
    }
}
