//! The leader's loop: read the caches, decide, write the status, wait for a reason to do so again.

mod accepted;
mod admission;
mod fetch;
mod inputs;
mod writer;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use plimsoll_api::{ClusterVersion, Release};
use plimsoll_featuregates::{FeatureGate, Gates, Startup};
use plimsoll_payload::Payload;
use plimsoll_runtime::{ApiError, Client, Process, Recorder, Trigger, Watch};
use tokio::time::{Instant, sleep, sleep_until};

pub(crate) use self::inputs::ConfigMapWatch;
use self::{
    accepted::Accepted,
    admission::{Candidate, Decision},
    inputs::Inputs,
    writer::Writer,
};
use crate::{
    StartArgs,
    flags::Flag,
    metrics::{self, Tally},
    prepare::Policy,
    request,
    rollout::{Signals, Tools},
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
    policy: Policy,
    signals: Signals,
    tools: Tools,
    own: Release,
    /// Let go of once another release is being applied.
    own_payload: Option<Payload>,
}

/// What is known about one ClusterVersion. Another of the same name starts afresh.
struct Session {
    uid: Option<String>,
    accepted: Accepted,
    candidate: Option<Candidate>,
}

pub(crate) struct Operator<'a> {
    process: &'a Process,
    context: Context,
    feature_gate: Watch<FeatureGate>,
    inputs: Inputs,
    writer: Writer,
    tally: Tally,
    session: Option<Session>,
    /// Why nothing can be done, as last logged.
    idle: String,
}

impl<'a> Operator<'a> {
    /// `urgent` fires when `feature_gate` changes.
    pub(crate) fn new(
        process: &'a Process,
        args: Arc<StartArgs>,
        own: Payload,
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
            tools: Tools::new(&client, &args, &inputs.operators, &signals),
            own: accepted::release_of(&own, false),
            own_payload: Some(own),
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
        let context = &self.context;
        let request = request::requested(&live, context.startup.is_on(&Flag::AcceptRisks));
        self.session
            .take_if(|session| session.uid != live.metadata.uid);
        let session = self.session.get_or_insert_with(|| Session {
            uid: live.metadata.uid.clone(),
            accepted: Accepted::at_start(context, &live, request.as_ref(), now),
            candidate: None,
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
            self.tally.observe(&pass.release.version, &report);
            if let Some((payload, risks)) = session.admit(context, &live, &request, &mut pass, now)
            {
                if stopping {
                    // The next process judges the request for itself.
                    pass.acceptance = None;
                } else {
                    (session.accepted).update_to(context, &live, &gates, payload, risks);
                    continue;
                }
            }
            let mut waits = Waits::of(&pass.release.image, &pass.progress.issues, now);
            waits.extend(&report.carried);
            break (pass, waits);
        };

        let next = status::next_status(&live, &pass, now);
        let retry = self.writer.write(live, next, &waits, stopping).await.err();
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
        ];
        let deadline = deadlines.into_iter().flatten().min().map(|at| {
            Instant::now()
                + Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default()
        });
        (retry.is_none(), retry.into_iter().chain(deadline).min())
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

impl Session {
    /// Judges the request. Either it is accepted, or `pass` says what became of it.
    fn admit(
        &mut self,
        context: &Context,
        live: &ClusterVersion,
        request: &Option<Target>,
        pass: &mut Pass,
        now: Timestamp,
    ) -> Option<(Payload, String)> {
        // An install finishes before anything else is considered.
        let request = request
            .as_ref()
            .filter(|_| pass.progress.mode != Mode::Initializing);
        let Some(target) = request.filter(|target| target.image != pass.release.image) else {
            self.candidate = None;
            let target = request?;
            let error = fetch::version_mismatch(&pass.release.version, target)?;
            pass.acceptance = Some(Acceptance::Refused(target.clone(), Refusal::Version, error));
            return None;
        };
        self.candidate
            .take_if(|candidate| candidate.target != *target);
        let candidate =
            (self.candidate).get_or_insert_with(|| Candidate::new(context, live, target.clone()));
        let mut current = live.clone();
        current.status = status::next_status(live, pass, now);
        // The release that is left must first have its entry, and its completion, on the server.
        let may_accept = current.status.history == live.status.history;
        match candidate.judge(
            context,
            &current,
            may_accept && (target.force || pass.risks.is_known()),
        ) {
            Decision::Accept(payload, risks) => return Some((payload, risks)),
            Decision::NotYet(acceptance) => pass.acceptance = Some(acceptance),
        }
        None
    }
}
