//! Follows a request until its update completes, fails or is refused.

use std::time::Duration;

use plimsoll_api::{ClusterVersion, Condition};
use plimsoll_clusterversion::status::condition::{FAILING, INVALID, PROGRESSING, RELEASE_ACCEPTED};
use plimsoll_inspect::term::{note, span};
use plimsoll_runtime::{Client, Query, Trigger, Watch};
use serde::Serialize;
use tokio::time::{Instant, timeout};

use super::target::Request;

/// How long the operator gets to react to a change.
const REACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Goal {
    name: String,
    request: Request,
    generation: i64,
    /// `ReleaseAccepted` from before the request.
    earlier: Option<Condition>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(super) struct Progress {
    state: State,
    pub(super) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
enum State {
    Waiting,
    Completed,
    Refused,
    Failed,
    /// Somebody withdrew the request, or asked for another release.
    Replaced,
    TimedOut,
}

impl State {
    fn with(self, message: impl Into<String>) -> Progress {
        Progress {
            state: self,
            message: message.into(),
        }
    }
}

impl Progress {
    pub(super) fn is_complete(&self) -> bool {
        self.state == State::Completed
    }
}

impl Goal {
    /// With no request, the goal is the release that is being applied.
    pub(super) fn new(before: &ClusterVersion, after: &ClusterVersion) -> Self {
        let current = &after.status.desired;
        Self {
            name: after.name().into(),
            request: (Request::of(after))
                .unwrap_or_else(|| Request::new(&current.version, &current.image)),
            generation: after.metadata.generation.unwrap_or_default(),
            earlier: before.status.condition(RELEASE_ACCEPTED).cloned(),
        }
    }

    fn progress(&self, cluster: &ClusterVersion) -> Progress {
        let (status, request) = (&cluster.status, &self.request);
        let label = request.label();
        let if_true = |type_| status.condition(type_).filter(|c| c.is_true());
        let observed = status.observed_generation >= self.generation;
        // The Go operator does not count a generation that it refuses.
        let verdict = (status.condition(RELEASE_ACCEPTED))
            .filter(|c| !c.is_true() && c.message.contains(&request.image))
            .filter(|c| observed || self.earlier.as_ref() != Some(c));
        let invalid = if_true(INVALID).filter(|c| observed && c.message.contains("desiredUpdate"));
        // With no release accepted yet, whichever comes first is meant.
        let is_accepted = request.is_accepted(status) || label.is_empty();
        let is_requested =
            Request::of(cluster).is_some_and(|r| request.is_for(&r.version, &r.image));

        if !is_accepted && !is_requested && cluster.metadata.generation > Some(self.generation) {
            return State::Replaced.with(format!("{label} is no longer requested"));
        }
        if let Some(refusal) = invalid.or(verdict.filter(|c| c.is_false())) {
            return State::Refused.with(format!(
                "The update to {label} is refused: {}\n{}\n{}",
                refusal.reason,
                refusal.message,
                "It starts by itself if the cause goes; `plimsoll update --clear` withdraws it."
            ));
        }
        if let Some(verdict) = verdict {
            return State::Waiting.with(&verdict.message);
        }
        if !observed {
            return State::Waiting.with("Waiting for the operator to see the request");
        }
        let (version, progressing) = (&status.desired.version, if_true(PROGRESSING));
        let is_complete = status.history.first().is_some_and(|e| e.is_completed());
        // Operators come up in any order during an install, so failures are part of a normal one.
        let failing = if_true(FAILING).filter(|_| status.last_completed().is_some());
        match (failing, progressing) {
            _ if !is_accepted => State::Waiting.with(format!("Waiting for {label} to be accepted")),
            (Some(failing), _) => State::Failed.with(format!(
                "The update to {version} is failing: {}\n{}",
                failing.reason, failing.message
            )),
            (None, Some(progressing)) => State::Waiting.with(&progressing.message),
            _ if is_complete => State::Completed.with(format!("The cluster is at {version}")),
            _ => State::Waiting.with(format!("Working towards {version}")),
        }
    }
}

/// Prints progress until the update has ended one way or another, or `limit` has passed.
pub(super) async fn until_settled(
    client: &Client,
    goal: &Goal,
    limit: Option<Duration>,
) -> Progress {
    let (start, mut latest) = (Instant::now(), String::new());
    let took = || span(start.elapsed().as_secs().try_into().unwrap_or(i64::MAX));
    let follow = watch(client, &goal.name, |cluster| {
        let progress = match cluster {
            Ok(Some(cluster)) => goal.progress(cluster),
            Ok(None) => State::Replaced.with("The ClusterVersion was deleted"),
            Err(error) => State::Waiting.with(format!("Cannot read the ClusterVersion: {error}")),
        };
        if progress.state != State::Waiting {
            return Some(progress);
        }
        if progress.message != latest {
            for line in progress.message.lines().filter(|line| !line.is_empty()) {
                note(&format!("[{}] {line}", took()));
            }
            latest = progress.message;
        }
        None
    });
    let ended = timeout(limit.unwrap_or(Duration::MAX), follow).await;
    ended.unwrap_or_else(|_| {
        let message = format!("Timed out after {}; the request stands\n{latest}", took());
        State::TimedOut.with(message)
    })
}

/// Waits a little for the ClusterVersion to pass `test`. The operator may not be running.
pub(super) async fn wait_briefly(
    client: &Client,
    name: &str,
    test: impl Fn(&ClusterVersion) -> bool,
) -> Option<ClusterVersion> {
    let passed = watch(client, name, |cluster| {
        cluster.ok()?.filter(|cluster| test(cluster)).cloned()
    });
    timeout(REACTION_TIMEOUT, passed).await.ok()
}

/// Calls `evaluate` with each state of the ClusterVersion, until it returns a result.
async fn watch<T>(
    client: &Client,
    name: &str,
    mut evaluate: impl FnMut(Result<Option<&ClusterVersion>, String>) -> Option<T>,
) -> T {
    let changed = Trigger::new();
    let query = Query::of::<ClusterVersion>().name(name);
    let cache = Watch::<ClusterVersion>::start(client, query, &changed);
    cache.settled().await;
    loop {
        let read = cache.get("", name);
        let cluster = read.as_ref().map(Option::as_deref);
        if let Some(answer) = evaluate(cluster.map_err(ToString::to_string)) {
            return answer;
        }
        changed.fired().await;
    }
}
