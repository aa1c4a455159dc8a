//! The leader's loop: read the caches, decide, write the status, wait for a reason to do so again.

mod accepted;
mod advisor;
mod candidate;
mod continuity;
mod evaluation;
mod fetch;
mod inputs;
mod prometheus;
mod writer;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use plimsoll_api::{ClusterVersion, Release};
use plimsoll_featuregates::{FeatureGate, Gates, Startup};
use plimsoll_payload::Payload;
use plimsoll_runtime::{ApiError, Client, Process, Recorder, Trigger, Watch};
use plimsoll_updates::Retrieval;
use plimsoll_verify::Trust;
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) use self::inputs::ConfigMapWatch;
use self::{
    accepted::{Accepted, Admitted},
    advisor::Advisor,
    candidate::Candidate,
    continuity::{History, Memory},
    inputs::Inputs,
    writer::Writer,
};
use crate::{
    StartArgs,
    admission::{Decision, version_mismatch},
    flags::Flag,
    metrics::{self, Tally},
    prepare::Policy,
    request,
    rollout::{Signals, Tools},
    signatures::Verifier,
    status::{self, Acceptance, Mode, Pass, Refusal, Target},
    upgradeable::Risks,
    waits::Waits,
};

/// Progress and other operators' reports are looked at no more often than this.
const GLANCE: Duration = Duration::from_millis(200);
/// How often a stopping process tries to write its last status.
const LAST_ATTEMPTS: usize = 3;

/// What every part of the loop needs.
struct Context {
    args: Arc<StartArgs>,
    client: Client,
    recorder: Recorder,
    startup: Startup<Flag>,
    /// Whether `acceptRisks` is honoured. A hosted control plane ignores its gate.
    accept_risks: bool,
    policy: Policy,
    verifier: Verifier,
    signals: Signals,
    tools: Tools,
    own: Release,
    own_architecture: &'static str,
    /// Let go of once another release is being applied.
    own_payload: Option<Payload>,
}

/// What is known about one ClusterVersion. Another of the same name starts afresh.
struct Session {
    uid: Option<String>,
    accepted: Accepted,
    candidate: Option<Candidate>,
    /// When the request gets another answer, if nothing else happens.
    recheck: Option<Timestamp>,
    advisor: Advisor,
}

pub(crate) struct Operator<'a> {
    process: &'a Process,
    context: Context,
    feature_gate: Watch<FeatureGate>,
    inputs: Inputs,
    writer: Writer,
    tally: Tally,
    session: Option<Session>,
    memory: Memory,
    /// Whether the next session takes up what the history names, whatever this process came in.
    follows_history: bool,
    /// Why nothing can be done, as last logged.
    idle: String,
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
        let (signals, tally) = (Signals::new(urgent), Tally::default());
        let inputs = Inputs::new(&client, &args.name, &signals, &tally);
        if args.process.serve.address().is_some() {
            let (version, operators) = (&inputs.cluster_version, &inputs.operators);
            metrics::register(&client, &args, &own, version, operators, &tally);
        }
        let policy = Policy::default()
            .with_exclude(args.exclude_manifests.clone().unwrap_or_default())
            .with_always_enabled(&args.always_enable_capabilities);
        let context = Context {
            recorder: process.recorder().clone().in_namespace(&args.namespace),
            tools: Tools::new(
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
            tally,
            session: None,
            memory: Memory::default(),
            follows_history: false,
            idle: String::new(),
        }
    }

    pub(crate) async fn run(mut self) {
        let Signals { urgent, paced, .. } = self.context.signals.clone();
        tokio::select! {
            () = self.inputs.settled() => {}
            () = self.process.stopping() => return,
        }
        while !self.process.is_stopping() {
            let (_, again) = self.turn().await;
            tokio::select! {
                () = urgent.fired() => {}
                () = async { sleep(GLANCE).await; paced.fired().await } => {}
                () = sleep_until(again.unwrap_or_else(Instant::now)), if again.is_some() => {}
                () = self.process.stopping() => {}
            }
        }
        if let Some(session) = &self.session {
            session.accepted.halt();
        }
        for _ in 0..LAST_ATTEMPTS {
            if self.session.is_none() || self.turn().await.0 {
                break;
            }
        }
    }

    /// Whether the status is written, and when to take another turn if nothing happens.
    async fn turn(&mut self) -> (bool, Option<Instant>) {
        let Some((live, gates)) = self.read() else {
            return (true, None);
        };
        let now = Timestamp::now();
        let stopping = self.process.is_stopping();
        if let Some(again) = self.mend_history(&live).await {
            return (false, Some(again));
        }
        let context = &self.context;
        let request = request::requested(&live, context.accept_risks);
        self.session
            .take_if(|session| session.uid != live.metadata.uid);
        let session = self.session.get_or_insert_with(|| Session {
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
            advisor: Advisor::new(context.args.graph.update_interval),
        });
        let (pass, waits) = loop {
            if !stopping {
                session.accepted.advance(context, &live, &gates);
            }
            let report = session.accepted.report(&live);
            let mut pass = session.accepted.pass(context, &report);
            let completed = match pass.progress.mode {
                Mode::Reconciling => Some(&*pass.release.version),
                _ => live.status.last_completed().map(|entry| &*entry.version),
            };
            pass.risks = match self
                .inputs
                .risks(completed, session.accepted.ships_admin_gates())
            {
                Ok(risks) => risks.with_deletions(&report.deleting),
                Err(error) => Risks::unknown(error.message()),
            };
            let architecture = session.accepted.architecture(context);
            (session.advisor).advise(context, &live.spec, architecture, &mut pass);
            self.tally.observe(&pass, &report);
            if let Some(admitted) = session.admit(context, &live, &gates, &request, &mut pass, now)
            {
                if stopping {
                    // The next process judges the request for itself.
                    pass.acceptance = None;
                } else {
                    (session.accepted).update_to(context, &live, &gates, admitted);
                    continue;
                }
            }
            let mut waits = Waits::of(&pass.release.image, &pass.progress.issues, now);
            waits.extend(&report.carried);
            break (pass, waits);
        };

        let next = status::next_status(&live, &pass, now);
        let mut retry = self.writer.write(live, next, &waits, stopping).await.err();
        if context.args.graph.enable_auto_update == Some(true)
            && retry.is_none()
            && !stopping
            && is_fully_advised(&pass)
            && let Ok(Some(stored)) = self.inputs.cluster_version.get("", &context.args.name)
            && let Some(update) = request::automatic(&stored)
        {
            retry = self.writer.request(&stored, update).await.err();
        }
        // The way back to this process's own release must not begin by applying the other one again.
        let may_return = matches!(&pass.acceptance, Some(Acceptance::Retrieving(target)) if target.image == context.own.image);
        if let Ok(Some(stored)) = self.inputs.cluster_version.get("", &context.args.name)
            && !may_return
        {
            session.accepted.begin(&stored);
        }
        if session.accepted.is_loaded() && pass.release.image != context.own.image {
            self.context.own_payload = None;
        }
        let deadlines = [
            status::next_deadline(&pass.progress, now),
            Waits::next_change(&pass.progress.issues, now),
            session.recheck,
        ];
        let deadline = deadlines.into_iter().flatten().min().map(|at| {
            Instant::now()
                + Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default()
        });
        (retry.is_none(), retry.into_iter().chain(deadline).min())
    }

    /// Starts over from a history that has gone back, and writes one that is lost. After a write, it says when to take
    /// the next turn.
    async fn mend_history(&mut self, live: &Arc<ClusterVersion>) -> Option<Instant> {
        let lost = match self.memory.observe(live, &self.context.own) {
            History::Continues => return None,
            History::Rewound => None,
            History::Lost(seen) => Some(seen),
        };
        (self.session, self.follows_history) = (None, true);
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

    /// The ClusterVersion and the gates, unless there is nothing to go on.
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
                    self.idle.clear();
                    let gates = Gates::resolve(feature_gate.as_deref(), startup.gates().version());
                    return Some((cluster_version, gates));
                }
                self.session = None;
                format!("waiting for the ClusterVersion {name}")
            }
        };
        if self.idle != why {
            tracing::info!("{why}");
            self.idle = why;
        }
        None
    }
}

/// Whether the lists of updates are this process's own, with every risk decided.
fn is_fully_advised(pass: &Pass) -> bool {
    let (steps, answers) = (
        pass.retrieval.as_ref().and_then(Retrieval::steps),
        &pass.evidence.answers,
    );
    steps.is_some_and(|steps| steps.queries().iter().all(|q| answers.contains_key(*q)))
}

impl Session {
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
