//! Why a workload's pods do not run, in the kubelet's and the scheduler's words.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::{Kind, Live, LiveCondition};

/// For this long, starting is not worth a word.
const USUAL_START: SignedDuration = SignedDuration::from_secs(30);
/// After a run of this length, the kubelet itself forgets a container's crashes.
const LONG_RUN: SignedDuration = SignedDuration::from_mins(10);
/// The reasons for which a container waits in any ordinary start.
const STARTING: [&str; 2] = ["ContainerCreating", "PodInitializing"];
/// The reasons of a container that was lost with its node, through no fault of its own.
const LOST: [&str; 2] = ["Unknown", "ContainerStatusUnknown"];

/// How bad a pod's problem is, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// It is slow, or has stopped once. That may well pass.
    Delayed,
    /// It cannot be created, scheduled or started.
    Blocked,
    /// It keeps crashing, even if it is ready at this moment.
    CrashLoop,
}

/// The most severe problem among some pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    severity: Severity,
    text: String,
}

impl Diagnosis {
    /// The problem of the newest of the pods that are worst off, if any has one.
    pub fn of<'p>(pods: impl IntoIterator<Item = &'p Pod>, now: Timestamp) -> Option<Self> {
        let with_problems = (pods.into_iter()).filter_map(|pod| Some((pod, pod.problem(now)?)));
        let (pod, problem) = with_problems
            .max_by_key(|(pod, problem)| (problem.severity, pod.created(), &pod.metadata.name))?;
        let text = format!("pod {}: {}", pod.metadata.name, problem.text);
        Some(Self { text, ..problem })
    }

    /// A controller cannot create a pod, and gives this message.
    pub fn not_created(message: &str) -> Self {
        Self::new(Severity::Blocked, format!("FailedCreate: {message}"))
    }

    fn new(severity: Severity, text: String) -> Self {
        Self { severity, text }
    }

    /// How bad it is.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// Such as `pod web-1: container web: CrashLoopBackOff: exit code 3 (Error)`.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// The few fields of a pod that tell why it does not run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Pod {
    metadata: Meta,
    status: Status,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Meta {
    name: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    owner_references: Vec<Owner>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    name: String,
    uid: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    reason: String,
    message: String,
    conditions: Vec<LiveCondition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    ready: bool,
    restart_count: u32,
    state: State,
    last_state: State,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct State {
    waiting: Option<Detail>,
    running: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    reason: String,
    message: String,
    exit_code: i32,
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
}

impl Pod {
    /// Whether the workload made it, and does not merely share labels with it.
    pub fn belongs_to(&self, workload: &Live) -> bool {
        let owns = |owner: &Owner| match workload.kind() {
            // Its ReplicaSets are named after it, with a hash that holds no hyphen.
            Kind::Deployment if owner.kind == "ReplicaSet" => (owner.name.rsplit_once('-'))
                .is_some_and(|(name, _)| name == workload.metadata.name),
            _ => owner.uid == workload.uid(),
        };
        self.metadata.owner_references.iter().any(owns)
    }

    /// When it was created.
    pub fn created(&self) -> Option<Timestamp> {
        self.metadata.creation_timestamp
    }

    /// The next moment after `now` at which its [`Diagnosis`] may change, though the pod does not.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let containers = self.containers().flat_map(|(container, _)| {
            let slow = container.slow_from(self.created());
            [slow, container.stable_from()]
        });
        containers.flatten().filter(|at| *at > now).min()
    }

    /// Each container, and whether it is an init container.
    fn containers(&self) -> impl Iterator<Item = (&Container, bool)> {
        let status = &self.status;
        let init = status.init_container_statuses.iter().map(|c| (c, true));
        init.chain(status.container_statuses.iter().map(|c| (c, false)))
    }

    fn is_of_job(&self) -> bool {
        (self.metadata.owner_references.iter()).any(|owner| owner.kind == "Job")
    }

    fn problem(&self, now: Timestamp) -> Option<Diagnosis> {
        let status = &self.status;
        let over = status.phase == "Failed";
        // A ReplicaSet keeps the pods that were evicted long ago.
        if self.metadata.deletion_timestamp.is_some()
            || status.phase == "Succeeded"
            || over && !self.is_of_job()
        {
            return None;
        }
        let mut conditions = status.conditions.iter();
        if let Some(c) = conditions.find(|c| c.r#type == "PodScheduled" && c.status == "False") {
            let text = explained(&c.reason, &c.message);
            return Some(Diagnosis::new(Severity::Blocked, text));
        }
        if over && !status.reason.is_empty() {
            let text = explained(&status.reason, &status.message);
            return Some(Diagnosis::new(Severity::Delayed, text));
        }
        let problems = self.containers().filter_map(|(container, init)| {
            let may_end = init || self.is_of_job();
            let problem = container.problem(may_end, self.created(), now)?;
            let text = format!("container {}: {}", container.name, problem.text);
            Some(Diagnosis { text, ..problem })
        });
        // Of equals the first, since the later ones wait for it.
        problems.min_by_key(|problem| std::cmp::Reverse(problem.severity))
    }
}

impl Container {
    fn problem(
        &self,
        may_end: bool,
        created: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<Diagnosis> {
        let (state, found) = (&self.state, |s, text| Some(Diagnosis::new(s, text)));
        if may_end && state.terminated.as_ref().is_some_and(|e| e.exit_code == 0) {
            return None;
        }
        let waiting = state.waiting.as_ref();
        let backing_off = waiting.is_some_and(|w| w.reason == "CrashLoopBackOff");
        if let Some(w) = waiting.filter(|w| !backing_off && !STARTING.contains(&&*w.reason)) {
            return found(Severity::Blocked, explained(&w.reason, &w.message));
        }
        let stable = self.stable_from().is_some_and(|from| from <= now);
        let slow = self.slow_from(created).is_some_and(|from| from <= now);
        match (self.last_end(), waiting) {
            (Some(end), _) if self.keeps_crashing() && !stable => found(
                Severity::CrashLoop,
                format!("CrashLoopBackOff: {}", end.exit()),
            ),
            (Some(end), _) if backing_off => found(
                Severity::Delayed,
                format!("CrashLoopBackOff: {}", end.exit()),
            ),
            (Some(end), _) if state.terminated.is_some() => found(Severity::Delayed, end.exit()),
            (_, Some(w)) if slow => found(Severity::Delayed, explained(&w.reason, &w.message)),
            _ if slow => found(Severity::Delayed, "running, but not ready".to_owned()),
            _ => None,
        }
    }

    fn last_end(&self) -> Option<&Detail> {
        (self.state.terminated.as_ref()).or(self.last_state.terminated.as_ref())
    }

    /// Whether it has ended more than once, the last time soon after its start.
    fn keeps_crashing(&self) -> bool {
        let ends = (self.restart_count).saturating_add(self.state.running.is_none().into());
        self.last_end().is_some_and(|end| {
            // Operators exit with 0 to take up new settings, and settings can change twice in a row.
            let enough = if end.exit_code == 0 { 4 } else { 2 };
            ends >= enough && end.length() < LONG_RUN && !LOST.contains(&&*end.reason)
        })
    }

    /// When a container that kept crashing has run for long enough to be believed.
    fn stable_from(&self) -> Option<Timestamp> {
        let started = self.state.running.as_ref()?.started_at?;
        let last = self.last_end().filter(|_| self.keeps_crashing())?.length();
        let proof = last.saturating_mul(3).clamp(USUAL_START, LONG_RUN);
        started.checked_add(proof).ok()
    }

    fn slow_from(&self, created: Option<Timestamp>) -> Option<Timestamp> {
        let since = match &self.state.running {
            _ if self.ready || self.state.terminated.is_some() => return None,
            Some(running) => running.started_at?,
            None => created?,
        };
        since.checked_add(USUAL_START).ok()
    }
}

impl Detail {
    /// How long a container ran. One that could not start is given the start of 1970.
    fn length(&self) -> SignedDuration {
        let started = self.started_at.filter(|at| *at > Timestamp::UNIX_EPOCH);
        let times = started.zip(self.finished_at);
        times.map_or(SignedDuration::ZERO, |(start, end)| {
            start.duration_until(end)
        })
    }

    /// The message is left out unless the runtime wrote it: otherwise it is the end of the container's log.
    fn exit(&self) -> String {
        let code = self.exit_code;
        match self.reason.as_str() {
            "" => format!("exit code {code}"),
            "StartError" | "ContainerCannotRun" => {
                format!(
                    "exit code {code} ({})",
                    explained(&self.reason, &self.message)
                )
            }
            reason => format!("exit code {code} ({reason})"),
        }
    }
}

fn explained(reason: &str, message: &str) -> String {
    match message.trim() {
        "" => reason.to_owned(),
        message => format!("{reason}: {message}"),
    }
}
