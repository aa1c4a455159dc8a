//! Polls the update service in the background.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::ClusterVersionSpec;
use plimsoll_registry::{Get, GetErrorKind, Http};
use plimsoll_runtime::{Client, Trigger};
use plimsoll_updates::{Failure, MAX_GRAPH_BYTES, Question, Retrieval, Risk, Steps};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    context::Context,
    evaluation::{Answers, Evaluation},
    prometheus::Prometheus,
};
use crate::{cluster, status::Pass};

/// For how long a graph is held back for the answers to its queries, so that the status is written
/// once, and not first with every risk unknown.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);
/// The pause after the cluster's proxy or trust could not be read.
const SETTINGS_RETRY: Duration = Duration::from_secs(10);

/// The results for one combination of release, channel, architecture and update service.
#[derive(Default)]
struct GraphResults {
    retrieval: Option<Retrieval>,
    alerts: Vec<Risk>,
}

pub(super) struct UpdateChecker {
    interval: Duration,
    question: Option<Result<Question, Failure>>,
    results: Arc<Mutex<GraphResults>>,
    /// Query results are kept when the channel changes, since most risks are in several channels.
    answers: Answers,
    task: Option<AbortOnDropHandle<()>>,
}

impl UpdateChecker {
    pub(super) fn new(interval: Option<Duration>) -> Self {
        Self {
            // Random, so that clusters that restart together do not poll together.
            interval: interval.unwrap_or_else(|| Duration::from_secs(fastrand::u64(120..=240))),
            question: None,
            results: Arc::default(),
            answers: Answers::default(),
            task: None,
        }
    }

    /// Gives `pass` what is known about the updates from its release. What was learned about
    /// another release, channel, architecture or service is dropped.
    pub(super) fn advise(
        &mut self,
        context: &Context,
        spec: &ClusterVersionSpec,
        architecture: &str,
        pass: &mut Pass,
    ) {
        let service = context.args.graph.update_service.as_deref();
        let question = Question::new(spec, service, &pass.release.version, architecture);
        if self.question.as_ref() != Some(&question) {
            (self.task, self.results) = (None, Arc::default());
            match question.clone() {
                Ok(question) => self.start(context, spec, question),
                Err(failure) => {
                    let retrieval = Retrieval::after(None, Err(failure), Timestamp::now());
                    self.results.lock().retrieval = Some(retrieval);
                }
            }
            self.question = Some(question);
        }
        let results = self.results.lock();
        pass.retrieval.clone_from(&results.retrieval);
        pass.evidence.alerts.clone_from(&results.alerts);
        pass.evidence.answers = self.answers.results();
    }

    fn start(&mut self, context: &Context, spec: &ClusterVersionSpec, question: Question) {
        let prometheus = Prometheus::new(&context.client, &context.args, &spec.cluster_id);
        let poller = GraphPoller {
            client: context.client.clone(),
            question,
            interval: self.interval,
            alerts_from: context.accept_risks.then(|| prometheus.clone()),
            evaluation: Evaluation::new(prometheus, self.answers.clone(), self.interval),
            results: self.results.clone(),
            changed: context.signals.urgent.clone(),
        };
        self.task = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            // A query that hangs does not hold up the graph, nor the reverse.
            let evaluate = poller.evaluation.run(&poller.changed);
            tokio::join!(poller.run(), evaluate);
        })));
    }
}

struct GraphPoller {
    client: Client,
    question: Question,
    interval: Duration,
    alerts_from: Option<Prometheus>,
    evaluation: Evaluation,
    results: Arc<Mutex<GraphResults>>,
    changed: Trigger,
}

impl GraphPoller {
    async fn run(&self) {
        loop {
            let next = Instant::now() + self.interval;
            match cluster::http(&self.client).await {
                Ok(http) => {
                    self.refresh(&http).await;
                    sleep_until(next).await;
                }
                Err(error) => {
                    tracing::warn!("cannot ask the update service: {error}");
                    sleep(SETTINGS_RETRY.min(self.interval)).await;
                }
            }
        }
    }

    async fn refresh(&self, http: &Http) {
        let (attempt, alerts) = tokio::join!(self.fetch(http), self.alerts());
        let earlier = self.results.lock().retrieval.clone();
        let known = (earlier.as_ref().and_then(Retrieval::steps)).map_or(&[][..], Steps::left_out);
        for sentence in attempt.iter().flat_map(Steps::left_out) {
            if !known.contains(sentence) {
                tracing::warn!("{sentence}");
            }
        }
        let retrieval = Retrieval::after(earlier, attempt, Timestamp::now());
        let queries = retrieval.steps().map(Steps::queries).unwrap_or_default();
        let _ = timeout(ANSWER_TIMEOUT, self.evaluation.ask(queries)).await;
        let mut results = self.results.lock();
        results.retrieval = Some(retrieval);
        if let Some(alerts) = alerts {
            results.alerts = alerts;
        }
        self.changed.fire();
    }

    async fn fetch(&self, http: &Http) -> Result<Steps, Failure> {
        let time_limit = self.client.request_timeout() * 2;
        let agent = concat!("ClusterVersionOperator/v", env!("CARGO_PKG_VERSION"));
        let request = Get::new(self.question.url(), MAX_GRAPH_BYTES, time_limit)
            .header("Accept", "application/json")
            .header("User-Agent", agent);
        let reply = http
            .get(request)
            .await
            .map_err(|error| match error.kind() {
                GetErrorKind::InvalidRequest | GetErrorKind::Unreachable => Failure::remote(error),
                _ => Failure::response(error),
            })?;
        let question = self.question.clone();
        let read = tokio::task::spawn_blocking(move || question.read(&reply)).await;
        read.unwrap_or_else(|error| Err(Failure::response(error)))
    }

    /// `None` leaves the last answer in use.
    async fn alerts(&self) -> Option<Vec<Risk>> {
        let alerts = self.alerts_from.as_ref()?.alerts().await;
        (alerts.inspect_err(|error| tracing::warn!("cannot read the alerts: {error}"))).ok()
    }
}
