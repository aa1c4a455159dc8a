//! Runs the graph, and sends each event to the manifests that it concerns.

use std::{
    ops::Range,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use jiff::Timestamp;
use plimsoll_tasks::{Graph, NodeId, Outcome, Wait};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until, timeout},
};

use super::{
    access::ClusterAccess,
    context::RolloutContext,
    retries::Provider,
    state::{Visit, Wake},
};
use crate::{Cause, prepare::Action, status::Mode};

/// How many groups send requests at once. Without a limit, no operator would start before the end,
/// and all Services would be created together, though the server allocates their addresses one at a
/// time.
const MAX_ACTIVE_GROUPS: usize = 16;
/// A group gives up its permit when one manifest takes this long, so that a hanging API blocks no other group.
const SLOW_MANIFEST: Duration = Duration::from_secs(1);

/// A group of manifests, as a node of the graph. One with no manifests joins a stage to the next.
struct Group {
    id: NodeId,
    manifests: Range<usize>,
    /// The first manifest of its stage.
    stage: usize,
    /// The first manifest of its run level, which Jobs split into several stages.
    level: usize,
    /// Whether its last run applied nothing, because an earlier run level is not ready.
    is_held: AtomicBool,
}

pub(super) async fn drive(rollout: Arc<RolloutContext>) {
    let (graph, groups) = plan(&rollout);
    let (rollout, index, groups, graph) = (&*rollout, &rollout.index, &groups, &graph);
    let ClusterAccess {
        applier,
        drift,
        signals,
        ..
    } = &rollout.access;
    applier.retain(|id| (index.of(id).iter()).any(|&at| rollout.steps[at].action.creates()));
    let active = rollout
        .steps
        .iter()
        .filter(|step| step.action.creates() || step.action == Action::Delete);
    applier.expect(active.map(|step| &step.manifest));
    let contents = std::mem::take(&mut *rollout.contents.lock());
    rollout.access.keeper.lock().await.begin(contents).await;
    if rollout.state.lock().mode() != Mode::Initializing {
        drop(applier.read_crds().await);
    }
    let (mut saved, mut has_resent) = (std::time::Instant::now(), false);

    let permits = Semaphore::new(MAX_ACTIVE_GROUPS);
    let mut run =
        graph.start(|id| run_group(rollout, &permits, graph.name(id), &groups[id.index()]));
    let mut repairs = FuturesUnordered::new();
    // Groups that wait for an earlier run level to recover.
    let mut held = Vec::new();
    loop {
        let mut changed = Vec::new();
        if run.is_idle() && repairs.is_empty() {
            let is_last_step = rollout.state.lock().is_about_to_complete();
            if is_last_step && !std::mem::replace(&mut has_resent, true) {
                // The release may have changed a CRD, so that the server now stores a field that it dropped.
                changed.extend(
                    applier
                        .retry_dropped_fields()
                        .iter()
                        .flat_map(|id| index.of(id)),
                );
            }
            let may_complete = changed.is_empty() && rollout.keep_inventory(&mut saved).await;
            let was_install = rollout.state.lock().mode() == Mode::Initializing;
            let completed = rollout.state.lock().settle(may_complete);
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
        let (retry, mut due) = (rollout.retries.lock().next_due(), Vec::new());
        if changed.is_empty() {
            tokio::select! {
                Some((id, _)) = run.next(), if !run.is_idle() => {
                    let group = &groups[id.index()];
                    if group.is_held.swap(false, Relaxed) {
                        // The repair that unblocks it may have ended since it checked.
                        match rollout.state.lock().holds(group.stage, group.level) {
                            true => held.push(id),
                            false => run.retry(id),
                        }
                    }
                }
                Some(_) = repairs.next() => held.drain(..).for_each(|id| run.retry(id)),
                () = drift.fired() => {
                    changed.extend(applier.take_changed().iter().flat_map(|id| index.of(id)));
                    // A manifest whose CRD has not been applied yet ignores the other CRDs of its API group.
                    changed.retain(|&at| !rollout.retries.lock().awaits_provider(at));
                }
                topics = signals.next_topics() => {
                    for topic in &topics {
                        changed.extend(index.concerned(&rollout.steps, &rollout.retries.lock(), topic));
                    }
                }
                () = sleep_until(retry.unwrap_or_else(Instant::now)), if retry.is_some() => {
                    due = rollout.retries.lock().take_due();
                }
            }
        }
        changed
            .iter()
            .for_each(|&at| rollout.retries.lock().reset(at));
        for at in changed.into_iter().chain(due) {
            let wake = rollout.state.lock().wake(at);
            match wake {
                Wake::Nothing => {}
                Wake::Repair => repairs.push(visit(rollout, at)),
                Wake::ResumeGroup => {
                    let group = groups.partition_point(|group| group.manifests.end <= at);
                    run.retry(groups[group].id);
                }
            }
        }
    }
}

fn plan(rollout: &RolloutContext) -> (Graph, Vec<Group>) {
    let (mut graph, mut groups, mut join) = (Graph::new(), Vec::<Group>::new(), None);
    let (mut level, mut level_name) = (0, None);
    for stage in &rollout.stages {
        let start = groups.last().map_or(0, |group| group.manifests.end);
        // A file with no run level is a level of its own.
        let name = (stage.nodes().first()).map(|group| group.run_level().unwrap_or(group.name()));
        if std::mem::replace(&mut level_name, name) != name {
            level = start;
        }
        let first = groups.len();
        groups.extend(stage.nodes().iter().map(|group| Group {
            id: graph.add(group.name(), join),
            manifests: group.range(),
            stage: start,
            level,
            is_held: AtomicBool::default(),
        }));
        let end = groups.last().map_or(0, |group| group.manifests.end);
        let id = graph.add("", groups[first..].iter().map(|group| group.id));
        groups.push(Group {
            id,
            manifests: end..end,
            stage: 0,
            level: 0,
            is_held: AtomicBool::default(),
        });
        join = Some(id);
    }
    (graph, groups)
}

/// Takes the group's manifests in turn, from where it last stopped.
async fn run_group(
    rollout: &RolloutContext,
    permits: &Semaphore,
    name: &str,
    group: &Group,
) -> Outcome {
    let has_passed = |at| rollout.state.lock().has_passed(at);
    let is_left = |&at: &usize| rollout.steps[at].action != Action::Skip && !has_passed(at);
    let left = Vec::from_iter(group.manifests.clone().filter(is_left));
    let Some(&first) = left.first() else {
        return Outcome::Done;
    };
    let mut permit = permits.acquire().await.ok();
    if !rollout.state.lock().has_issue(first) {
        if rollout.state.lock().holds(group.stage, group.level) {
            group.is_held.store(true, Relaxed);
            return Wait::new("an earlier run level").into();
        }
        // First, so that diagnostics find each operator even if its Deployment never starts.
        for &at in left
            .iter()
            .filter(|&&at| rollout.steps[at].action == Action::AwaitOperator)
        {
            release_if_slow(&mut permit, Box::pin(rollout.precreate(at))).await;
        }
    }
    let (began, mut outcome, mut failed) = (Instant::now(), Outcome::Done, false);
    for at in left {
        failed = release_if_slow(&mut permit, visit(rollout, at)).await;
        if !has_passed(at) {
            outcome = Wait::new(rollout.steps[at].manifest.id().to_string()).into();
            break;
        }
    }
    (rollout.access.client.metrics()).observe_task(name, began.elapsed(), failed);
    outcome
}

/// Awaits `step`, and gives up the group's permit if that takes longer than [`SLOW_MANIFEST`].
async fn release_if_slow<T>(
    permit: &mut Option<SemaphorePermit<'_>>,
    step: impl Future<Output = T>,
) -> T {
    let mut step = pin!(step);
    match timeout(SLOW_MANIFEST, &mut step).await {
        Ok(result) => result,
        Err(_) => {
            *permit = None;
            step.await
        }
    }
}

/// Visits a manifest until nothing has changed under the visit, and says whether a request failed.
async fn visit(rollout: &RolloutContext, at: usize) -> bool {
    let step = &rollout.steps[at];
    loop {
        rollout.wait_until_accepted().await;
        rollout.state.lock().enter(at);
        // Boxed, so that an idle group holds no memory for a request.
        let visit = match step.action {
            Action::AwaitOperator => Box::pin(rollout.visit_operator(at)).await,
            _ => Box::pin(rollout.visit_object(at)).await,
        };
        let failure = match &visit {
            Visit::Failed(issue) => Some(issue.cause()),
            _ => None,
        };
        let provider = failure.map_or(Provider::Outside, |cause| provider(rollout, at, cause));
        rollout.retries.lock().note(at, failure, provider);
        let stale = rollout
            .state
            .lock()
            .leave(at, &step.manifest, visit, Timestamp::now());
        rollout.access.signals.paced.fire();
        if !stale || failure.is_some() {
            return failure.is_some();
        }
    }
}

fn provider(rollout: &RolloutContext, at: usize, cause: Cause) -> Provider {
    let id = rollout.steps[at].manifest.id();
    let providers = rollout.index.providers(&rollout.steps, id, cause);
    let state = rollout.state.lock();
    match providers.iter().find(|&&at| !state.has_passed(at)) {
        Some(&at) => Provider::Pending(at),
        None if providers.is_empty() => Provider::Outside,
        None => Provider::Applied,
    }
}
