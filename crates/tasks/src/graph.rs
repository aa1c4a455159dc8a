//! Tasks that depend on each other.

use std::collections::VecDeque;

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};

use crate::{Outcome, unwind::guarded};

/// A node of the [`Graph`] that gave it out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(usize);

impl NodeId {
    /// How many nodes were added before this one.
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Clone, Debug)]
struct Node {
    name: String,
    needs: usize,
    dependents: Vec<NodeId>,
}

/// Named nodes and their order. A node can only follow earlier ones, so there is never a cycle.
///
/// ```
/// use plimsoll_tasks::{Failure, Graph, NodeState, Outcome};
///
/// let mut graph = Graph::new();
/// let etcd = graph.add("etcd", []);
/// let dns = graph.add("dns", []);
/// let api = graph.add("api", [etcd]);
///
/// # futures::FutureExt::now_or_never(async {
/// let mut run = graph.start(|node| async move {
///     if node == etcd { Failure::new("no quorum").into() } else { Outcome::Done }
/// });
/// while run.next().await.is_some() {}
/// assert_eq!(run.state(dns), &NodeState::Ended(Outcome::Done));
/// assert_eq!(run.state(api), &NodeState::Blocked);
/// # }).unwrap();
/// ```
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
}

impl Graph {
    /// A graph of no nodes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Add a node that starts when all of `after` are done.
    ///
    /// # Panics
    /// If `after` holds an id that this graph did not give out.
    pub fn add(
        &mut self,
        name: impl Into<String>,
        after: impl IntoIterator<Item = NodeId>,
    ) -> NodeId {
        let id = NodeId(self.nodes.len());
        let mut needs = 0;
        for earlier in after {
            self.nodes[earlier.0].dependents.push(id);
            needs += 1;
        }
        self.nodes.push(Node {
            name: name.into(),
            needs,
            dependents: Vec::new(),
        });
        id
    }

    /// The name of a node.
    pub fn name(&self, node: NodeId) -> &str {
        &self.nodes[node.0].name
    }

    /// Every node, in the order of adding.
    pub fn nodes(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len()).map(NodeId)
    }

    /// Begin a run. `work` makes a node's task, each time that the node starts.
    pub fn start<'a, F>(&self, mut work: impl FnMut(NodeId) -> F + Send + 'a) -> Run<'a>
    where
        F: Future<Output = Outcome> + Send + 'a,
    {
        Run {
            ready: self
                .nodes()
                .filter(|id| self.nodes[id.0].needs == 0)
                .collect(),
            states: vec![NodeState::Blocked; self.nodes.len()],
            woken: vec![false; self.nodes.len()],
            nodes: self.nodes.clone(),
            running: FuturesUnordered::new(),
            work: Box::new(move |id| guarded(work(id)).map(move |outcome| (id, outcome)).boxed()),
        }
    }
}

/// Where a node stands in a [`Run`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeState {
    /// It has not started.
    Blocked,
    /// It is running, or about to run again.
    Running,
    /// Its latest run ended so.
    Ended(Outcome),
    /// It was running when the run was cancelled.
    Cancelled,
}

type Task<'a> = BoxFuture<'a, (NodeId, Outcome)>;

/// One run of a [`Graph`]. Its tasks make progress only while [`next`](Self::next) is awaited.
#[must_use = "a run does nothing until `next` is called"]
pub struct Run<'a> {
    nodes: Vec<Node>,
    states: Vec<NodeState>,
    woken: Vec<bool>,
    ready: VecDeque<NodeId>,
    running: FuturesUnordered<Task<'a>>,
    work: Box<dyn FnMut(NodeId) -> Task<'a> + Send + 'a>,
}

impl Run<'_> {
    /// Start every node that is free, and give the next outcome. The dependents of a success start on the call after.
    ///
    /// `None` means that nothing is running: all is done, or held back until [`resume`](Self::resume) or
    /// [`retry`](Self::retry). This is cancel safe.
    pub async fn next(&mut self) -> Option<(NodeId, Outcome)> {
        while let Some(id) = self.ready.pop_front() {
            self.states[id.0] = NodeState::Running;
            self.woken[id.0] = false;
            self.running.push((self.work)(id));
        }
        let (id, outcome) = self.running.next().await?;
        self.states[id.0] = NodeState::Ended(outcome.clone());
        match outcome {
            Outcome::Done => self.free_dependents(id),
            Outcome::Waiting(_) if self.woken[id.0] => self.retry(id),
            Outcome::Waiting(_) | Outcome::Failed(_) => {}
        }
        Some((id, outcome))
    }

    fn free_dependents(&mut self, id: NodeId) {
        for dependent in std::mem::take(&mut self.nodes[id.0].dependents) {
            let node = &mut self.nodes[dependent.0];
            node.needs -= 1;
            if node.needs == 0 {
                self.ready.push_back(dependent);
            }
        }
    }

    /// Something changed: run each waiting node again. A node that is running may have looked too early, so it
    /// runs again if it ends up waiting.
    pub fn resume(&mut self) {
        for id in (0..self.states.len()).map(NodeId) {
            match self.states[id.0] {
                NodeState::Running => self.woken[id.0] = true,
                NodeState::Ended(Outcome::Waiting(_)) => self.retry(id),
                _ => {}
            }
        }
    }

    /// Run a waiting or failed node again. Any other node is left alone.
    pub fn retry(&mut self, node: NodeId) {
        if matches!(&self.states[node.0], NodeState::Ended(outcome) if !outcome.is_done()) {
            self.states[node.0] = NodeState::Running;
            self.ready.push_back(node);
        }
    }

    /// Drop every running task, and start none that was about to.
    pub fn cancel(&mut self) {
        self.running.clear();
        self.ready.clear();
        for state in self
            .states
            .iter_mut()
            .filter(|state| **state == NodeState::Running)
        {
            *state = NodeState::Cancelled;
        }
    }

    /// Where a node stands.
    pub fn state(&self, node: NodeId) -> &NodeState {
        &self.states[node.0]
    }

    /// Whether [`next`](Self::next) would give `None` at once.
    pub fn is_idle(&self) -> bool {
        self.ready.is_empty() && self.running.is_empty()
    }

    /// Whether every node has succeeded.
    pub fn is_done(&self) -> bool {
        self.states
            .iter()
            .all(|state| *state == NodeState::Ended(Outcome::Done))
    }
}

impl std::fmt::Debug for Run<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Run").finish_non_exhaustive()
    }
}
