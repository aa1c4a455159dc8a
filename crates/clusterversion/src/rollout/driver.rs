//! Runs the graph, and sends each event to the manifests that it concerns.

use std::{ops::Range, pin::pin, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use plimsoll_tasks::{Graph, NodeId, Outcome, Wait};
use tokio::{
    sync::Semaphore,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Tools, Work,
    board::{Visit, Wake},
};
use crate::{prepare::Action, status::Mode};

/// How many nodes send requests at once. If all did, they would move in step: no operator would start before the
/// end, and all Services would come together, whose addresses the server allots one at a time.
const LANES: usize = 16;
/// A node leaves its lane when one manifest takes this long, so that a hanging API group stops no other.
const SLOW: Duration = Duration::from_secs(1);

/// A node of the graph. One with no manifests joins a stage to the next.
struct Node {
    id: NodeId,
    manifests: Range<usize>,
    /// The first manifest of its stage.
    stage: usize,
    /// The first manifest of its run level, which Jobs split into several stages.
    level: usize,
}

pub(super) async fn drive(work: Arc<Work>) {
    let (graph, nodes) = plan(&work);
    let (work, index, nodes, graph) = (&*work, &work.index, &nodes, &graph);
    let Tools {
        applier,
        drift,
        signals,
        ..
    } = &work.tools;
    applier.retain(|id| (index.of(id).iter()).any(|&at| work.steps[at].action.creates()));
    let active = work
        .steps
        .iter()
        .filter(|step| step.action.creates() || step.action == Action::Delete);
    applier.expect(active.map(|step| &step.manifest));
    let contents = std::mem::take(&mut *work.contents.lock());
    work.tools.keeper.lock().await.begin(contents).await;
    if work.board.lock().mode() != Mode::Initializing {
        drop(applier.read_crds().await);
    }
    let (mut saved, mut has_resent) = (std::time::Instant::now(), false);

    let lanes = Semaphore::new(LANES);
    let mut run = graph.start(|id| run_node(work, &lanes, graph.name(id), &nodes[id.index()]));
    let mut repairs = FuturesUnordered::new();
    // Nodes that wait for an earlier run level to recover.
    let mut held = Vec::new();
    loop {
        let mut changed = Vec::new();
        if run.is_idle() && repairs.is_empty() {
            let is_last_step = work.board.lock().is_about_to_complete();
            if is_last_step && !std::mem::replace(&mut has_resent, true) {
                // The release may have changed the schemas that had no place for some fields.
                changed.extend(
                    applier
                        .retry_dropped_fields()
                        .iter()
                        .flat_map(|id| index.of(id)),
                );
            }
            let may_complete = changed.is_empty() && work.keep_inventory(&mut saved).await;
            let was_install = work.board.lock().mode() == Mode::Initializing;
            let completed = work.board.lock().settle(may_complete);
            if completed {
                // The checks that an install leaves out apply from here on.
                changed.extend(&index.checked);
                signals.urgent.fire();
                if was_install {
                    drop(applier.read_crds().await);
                }
            }
            signals.paced.fire();
        }
        let (retry, mut due) = (work.retries.lock().next_due(), Vec::new());
        if changed.is_empty() {
            tokio::select! {
                Some((id, outcome)) = run.next(), if !run.is_idle() => {
                    let node = &nodes[id.index()];
                    if outcome == held_back() {
                        // The repair that frees it may have ended since it looked.
                        match work.board.lock().holds(node.stage, node.level) {
                            true => held.push(id),
                            false => run.retry(id),
                        }
                    }
                }
                Some(_) = repairs.next() => held.drain(..).for_each(|id| run.retry(id)),
                () = drift.fired() => {
                    changed.extend(applier.take_changed().iter().flat_map(|id| index.of(id)));
                    // The applier wakes those that lack a kind for any CRD of its group.
                    changed.retain(|&at| !work.retries.lock().has_provider(at));
                }
                topics = signals.next_topics() => {
                    changed.extend(topics.iter().flat_map(|topic| index.concerned(work, topic)));
                }
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => {
                    due = work.retries.lock().take_due();
                }
            }
        }
        changed.iter().for_each(|&at| work.retries.lock().reset(at));
        for at in changed.into_iter().chain(due) {
            let wake = work.board.lock().wake(at);
            match wake {
                Wake::Nothing => {}
                Wake::Repair => repairs.push(visit(work, at)),
                Wake::ResumeNode => {
                    let node = nodes.partition_point(|node| node.manifests.end <= at);
                    run.retry(nodes[node].id);
                }
            }
        }
    }
}

fn held_back() -> Outcome {
    Wait::new("an earlier run level").into()
}

fn plan(work: &Work) -> (Graph, Vec<Node>) {
    let (mut graph, mut nodes, mut join) = (Graph::new(), Vec::<Node>::new(), None);
    let (mut level, mut level_name) = (0, None);
    for stage in &work.stages {
        let start = nodes.last().map_or(0, |node| node.manifests.end);
        // A file with no run level is a level of its own.
        let name = (stage.nodes().first()).map(|node| node.run_level().unwrap_or(node.name()));
        if std::mem::replace(&mut level_name, name) != name {
            level = start;
        }
        let first = nodes.len();
        nodes.extend(stage.nodes().iter().map(|node| Node {
            id: graph.add(node.name(), join),
            manifests: node.range(),
            stage: start,
            level,
        }));
        let end = nodes.last().map_or(0, |node| node.manifests.end);
        let id = graph.add("", nodes[first..].iter().map(|node| node.id));
        nodes.push(Node {
            id,
            manifests: end..end,
            stage: 0,
            level: 0,
        });
        join = Some(id);
    }
    (graph, nodes)
}

/// Takes the node's manifests in turn, from where it last stopped.
async fn run_node(work: &Work, lanes: &Semaphore, name: &str, node: &Node) -> Outcome {
    let has_passed = |at| work.board.lock().has_passed(at);
    let is_left = |&at: &usize| work.steps[at].action != Action::Skip && !has_passed(at);
    let left = Vec::from_iter(node.manifests.clone().filter(is_left));
    let Some(&first) = left.first() else {
        return Outcome::Done;
    };
    let mut lane = lanes.acquire().await.ok();
    if !work.board.lock().has_issue(first) {
        if work.board.lock().holds(node.stage, node.level) {
            return held_back();
        }
        // First, so that diagnostics find each operator even if its Deployment never starts.
        for &at in left
            .iter()
            .filter(|&&at| work.steps[at].action == Action::AwaitOperator)
        {
            Box::pin(work.precreate(at)).await;
        }
    }
    let (began, mut outcome, mut failed) = (Instant::now(), Outcome::Done, false);
    for at in left {
        let mut visiting = pin!(visit(work, at));
        failed = match timeout(SLOW, &mut visiting).await {
            Ok(failed) => failed,
            Err(_) => {
                drop(lane.take());
                visiting.await
            }
        };
        if !has_passed(at) {
            outcome = Wait::new(work.steps[at].manifest.id().to_string()).into();
            break;
        }
    }
    (work.tools.client.metrics()).observe_task(name, began.elapsed(), failed);
    outcome
}

/// Visits a manifest until nothing has changed under the visit, and says whether a request failed.
async fn visit(work: &Work, at: usize) -> bool {
    let step = &work.steps[at];
    loop {
        work.await_mandate().await;
        work.board.lock().enter(at);
        // Boxed, so that a node at rest holds no room for a request.
        let visit = match step.action {
            Action::AwaitOperator => Box::pin(work.visit_operator(at)).await,
            _ => Box::pin(work.visit_object(at)).await,
        };
        let failure = match &visit {
            Visit::Failed(issue) => Some(issue.cause()),
            _ => None,
        };
        let providers =
            failure.map(|cause| work.index.providers(&work.steps, step.manifest.id(), cause));
        let provider =
            (providers.into_iter().flatten()).find(|&at| !work.board.lock().has_passed(at));
        work.retries.lock().note(at, failure, provider);
        let stale = work
            .board
            .lock()
            .leave(at, &step.manifest, visit, Timestamp::now());
        work.tools.signals.paced.fire();
        if !stale || failure.is_some() {
            return failure.is_some();
        }
    }
}
