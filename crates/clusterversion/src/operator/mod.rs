//! The leader's loop: read the caches, decide, write the status, wait for a reason to do so again.

mod accepted;
mod candidate;
mod context;
mod continuity;
mod evaluation;
mod fetch;
mod inputs;
mod prometheus;
mod update_checker;
mod writer;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use plimsoll_api::ClusterVersion;
use plimsoll_featuregates::{FeatureGate, Gates, Startup};
use plimsoll_payload::Payload;
use plimsoll_runtime::{ApiError, Process, Trigger, Watch};
use plimsoll_updates::Retrieval;
use plimsoll_verify::Trust;
use tokio::time::{Instant, sleep, sleep_until};

use self::{
    accepted::{Accepted, Admitted},
    candidate::Candidate,
    context::Context,
    continuity::{History, LastHistory},
    inputs::Inputs,
    update_checker::UpdateChecker,
    writer::Writer,
};
use crate::{
    StartArgs,
    admission::{Decision, version_mismatch},
    flags::Flag,
    metrics::{self, Counters},
    prepare::Policy,
    request,
    rollout::{ClusterAccess, Signals},
    signatures::Verifier,
    status::{self, Acceptance, Mode, Pass, Refusal, Target},
    upgradeable::Risks,
    waits::Waits,
};

/// The shortest interval between two passes that only progress or a ClusterOperator triggered.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// How many times a stopping process tries to write its last status.
const FINAL_WRITE_ATTEMPTS: usize = 3;

/// What is known about one ClusterVersion. Another of the same name starts afresh.
struct ClusterState {
    uid: Option<String>,
    accepted: Accepted,
    candidate: Option<Candidate>,
    /// When to judge the request again if no event comes.
    recheck: Option<Timestamp>,
    update_checker: UpdateChecker,
}

/// How one pass of the loop ended.
struct PassEnd {
    /// Whether the status needs no further write.
    is_written: bool,
    /// When to run again if no event comes.
    run_again: Option<Instant>,
}

pub(crate) struct Operator<'a> {
    process: &'a Process,
    context: Context,
    feature_gate: Watch<FeatureGate>,
    inputs: Inputs,
    writer: Writer,
    counters: Counters,
    cluster: Option<ClusterState>,
    last_history: LastHistory,
    /// Whether to apply the release in the history next, even if it is not this process's own.
    follows_history: bool,
    /// Why nothing can be done, as last logged.
    idle_reason: String,
}

impl<'a> Operator<'a> {
    /// `urgent` fires when `feature_gate` changes.
    pub(crate) fn new(
        process: &'a Process,
        args: Arc<StartArgs>,
        own: Payload,
        trust: Option<Trust>,
        startup: Startup<Flag>,
        feature_gate: Watch<FeatureGate>,
        urgent: Trigger,
    ) -> Self {
        let client = process.client().clone();
        let (signals, counters) = (Signals::new(urgent), Counters::default());
        let inputs = Inputs::new(&client, &args.name, &signals, &counters);
        if args.process.serve.address().is_some() {
            let (version, operators) = (&inputs.cluster_version, &inputs.operators);
            metrics::register(&client, &args, &own, version, operators, &counters);
        }
        let policy = Policy::default()
            .with_exclude(args.exclude_manifests.clone().unwrap_or_default())
            .with_always_enabled(&args.always_enable_capabilities);
        let context = Context {
            recorder: process.recorder().clone().in_namespace(&args.namespace),
            access: ClusterAccess::new(
                &client,
                &args,
                &inputs.cluster_version,
                &inputs.operators,
                &signals,
            ),
            own: accepted::release_of(&own, false),
            own_architecture: own.release().architecture(),
            own_payload: Some(own),
            accept_risks: startup.is_on(&Flag::AcceptRisks) && args.hypershift != Some(true),
            verifier: Verifier::new(&client, trust, &args.namespace),
            args,
            client,
            startup,
            policy,
            signals,
        };
        Self {
            writer: Writer::new(&context.client, &inputs.cluster_version),
            process,
            context,
            feature_gate,
            inputs,
            counters,
            cluster: None,
            last_history: LastHistory::default(),
            follows_history: false,
            idle_reason: String::new(),
        }
    }

    pub(crate) async fn run(mut self) {
        let Signals { urgent, paced, .. } = self.context.signals.clone();
        tokio::select! {
            () = self.inputs.settled() => {}
            () = self.process.stopping() => return,
        }
        while !self.process.is_stopping() {
            let again = self.run_pass().await.run_again;
            tokio::select! {
                () = urgent.fired() => {}
                () = async { sleep(PROGRESS_INTERVAL).await; paced.fired().await } => {}
                () = sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
                () = self.process.stopping() => {}
            }
        }
        if let Some(cluster) = &self.cluster {
            cluster.accepted.halt();
        }
        for _ in 0..FINAL_WRITE_ATTEMPTS {
            if self.cluster.is_none() || self.run_pass().await.is_written {
                break;
            }
        }
    }

    /// Reads the caches, decides the status and writes it.
    async fn run_pass(&mut self) -> PassEnd {
        let Some((live, gates)) = self.read() else {
            return PassEnd {
                is_written: true,
                run_again: None,
            };
        };
        let now = Timestamp::now();
        let stopping = self.process.is_stopping();
        if let Some(again) = self.restore_history(&live).await {
            return PassEnd {
                is_written: false,
                run_again: Some(again),
            };
        }
        let context = &self.context;
        let request = request::requested(&live, context.accept_risks);
        self.cluster
            .take_if(|cluster| cluster.uid != live.metadata.uid);
        let cluster = self.cluster.get_or_insert_with(|| ClusterState {
            uid: live.metadata.uid.clone(),
            accepted: {
                let resumed = match std::mem::take(&mut self.follows_history) {
                    true => request::recorded(&live.status),
                    false => request::resumed(&live, request.as_ref(), &context.own),
                };
                Accepted::at_start(context, &live, resumed, now)
            },
            candidate: None,
            recheck: None,
            update_checker: UpdateChecker::new(context.args.graph.update_interval),
        });
        let (pass, waits) = loop {
            if !stopping {
                cluster.accepted.advance(context, &live, &gates);
            }
            let report = cluster.accepted.report(&live);
            let mut pass = cluster.accepted.pass(context, &report);
            let completed = match pass.progress.mode {
                Mode::Reconciling => Some(&*pass.release.version),
                _ => live.status.last_completed().map(|entry| &*entry.version),
            };
            pass.risks = match self
                .inputs
                .risks(completed, cluster.accepted.ships_admin_gates())
            {
                Ok(risks) => risks.with_deletions(&report.deleting),
                Err(error) => Risks::unknown(error.message()),
            };
            let architecture = cluster.accepted.architecture(context);
            (cluster.update_checker).advise(context, &live.spec, architecture, &mut pass);
            self.counters.observe(&pass, &report);
            if let Some(admitted) = cluster.admit(context, &live, &gates, &request, &mut pass, now)
            {
                if stopping {
                    // The next process judges the request for itself.
                    pass.acceptance = None;
                } else {
                    (cluster.accepted).update_to(context, &live, &gates, admitted);
                    continue;
                }
            }
            let mut waits = Waits::of(&pass.release.image, &pass.progress.issues, now);
            waits.extend(&report.stored_waits);
            break (pass, waits);
        };

        let next = status::next_status(&live, &pass, now);
        let mut retry = self.writer.write(live, next, &waits, stopping).await.err();
        if context.args.graph.enable_auto_update == Some(true)
            && retry.is_none()
            && !stopping
            && are_all_risks_decided(&pass)
            && let Ok(Some(stored)) = self.inputs.cluster_version.get("", &context.args.name)
            && let Some(update) = request::automatic(&stored)
        {
            retry = self.writer.request(&stored, update).await.err();
        }
        // The way back to this process's own release must not begin by applying the other one again.
        let may_return = match &pass.acceptance {
            Some(Acceptance::Retrieving(target)) => target.image == context.own.image,
            _ => false,
        };
        if let Ok(Some(stored)) = self.inputs.cluster_version.get("", &context.args.name)
            && !may_return
        {
            cluster.accepted.begin(&stored);
        }
        if cluster.accepted.is_loaded() && pass.release.image != context.own.image {
            self.context.own_payload = None;
        }
        let deadlines = [
            status::next_deadline(&pass.progress, now),
            Waits::next_change(&pass.progress.issues, now),
            cluster.recheck,
        ];
        let deadline = deadlines.into_iter().flatten().min().map(|at| {
            Instant::now()
                + Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default()
        });
        PassEnd {
            is_written: retry.is_none(),
            run_again: retry.into_iter().chain(deadline).min(),
        }
    }

    /// Restarts from a restored history, or writes a lost one back and returns when to run the next pass.
    async fn restore_history(&mut self, live: &Arc<ClusterVersion>) -> Option<Instant> {
        let lost = match self.last_history.observe(live, &self.context.own) {
            History::Continues => return None,
            History::Rewound => None,
            History::Lost(seen) => Some(seen),
        };
        (self.cluster, self.follows_history) = (None, true);
        let Some(seen) = lost else {
            tracing::warn!(
                "the history has gone back, as after a restore of etcd; going on from there"
            );
            return None;
        };
        tracing::warn!("the ClusterVersion has lost its history; writing it back");
        let mut status = seen.status.clone();
        status.observed_generation = 0;
        let waits = Waits::read(&seen, &status.desired.image);
        let written = self.writer.write(live.clone(), status, &waits, false).await;
        Some(written.err().unwrap_or_else(Instant::now))
    }

    /// The ClusterVersion and the gates; `None` if either is unreadable, or the process must restart.
    fn read(&mut self) -> Option<(Arc<ClusterVersion>, Gates)> {
        let name = &self.context.args.name;
        let read = || -> Result<_, ApiError> {
            let feature_gate = self.feature_gate.get("", FeatureGate::NAME)?;
            Ok((feature_gate, self.inputs.cluster_version.get("", name)?))
        };
        let why = match read() {
            Err(error) => format!("waiting: {error}"),
            Ok((feature_gate, cluster_version)) => {
                let startup = &self.context.startup;
                if !self.process.is_stopping()
                    && let Some(restart) = startup.restart_needed(feature_gate.as_deref())
                {
                    tracing::info!("stopping: {restart}");
                    self.process.stop();
                    return None;
                }
                if let Some(cluster_version) = cluster_version {
                    self.idle_reason.clear();
                    let gates = Gates::resolve(feature_gate.as_deref(), startup.gates().version());
                    return Some((cluster_version, gates));
                }
                self.cluster = None;
                match self.inputs.cluster_version.is_served() {
                    true => format!("waiting for the ClusterVersion {name}"),
                    false => format!(
                        "waiting: {}",
                        self.context.client.missing_crd("ClusterVersion")
                    ),
                }
            }
        };
        if self.idle_reason != why {
            tracing::info!("{why}");
            self.idle_reason = why;
        }
        None
    }
}

/// Whether the lists of updates are this process's own, with every risk decided.
fn are_all_risks_decided(pass: &Pass) -> bool {
    let (steps, answers) = (
        pass.retrieval.as_ref().and_then(Retrieval::steps),
        &pass.evidence.answers,
    );
    steps.is_some_and(|steps| steps.queries().iter().all(|q| answers.contains_key(*q)))
}

impl ClusterState {
    /// Judges the request. Either it is accepted, or `pass` says what became of it.
    fn admit(
        &mut self,
        context: &Context,
        live: &ClusterVersion,
        gates: &Gates,
        request: &Option<Target>,
        pass: &mut Pass,
        now: Timestamp,
    ) -> Option<Admitted> {
        self.recheck = None;
        // An install finishes before anything else is considered.
        let request = request
            .as_ref()
            .filter(|_| pass.progress.mode != Mode::Initializing);
        let Some(target) = request.filter(|target| target.image != pass.release.image) else {
            self.candidate = None;
            let target = request?;
            let error = version_mismatch(&pass.release.version, target)?;
            pass.acceptance = Some(Acceptance::Refused(target.clone(), Refusal::Version, error));
            return None;
        };
        self.candidate
            .take_if(|candidate| !candidate.serves(live, target));
        let candidate =
            (self.candidate).get_or_insert_with(|| Candidate::new(context, live, target));
        let mut current = live.clone();
        current.status = status::next_status(live, pass, now);
        // The release that is left must first have its entry, and its completion, on the server.
        let settled = current.status.history == live.status.history
            && (target.force || pass.risks.is_known());
        let (ruling, payload) = candidate.judge(context, &current, gates, settled, now);
        self.recheck = ruling.recheck;
        match ruling.decision {
            Decision::Hold(acceptance) => {
                pass.acceptance = Some(acceptance);
                None
            }
            Decision::Accept { verified, risks } => Some(Admitted {
                payload: payload?,
                risks,
                verified,
            }),
        }
    }
}
