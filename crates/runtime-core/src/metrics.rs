//! The process's metrics.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::{
    collector::Collector,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type TaskLabel = [(&'static str, String); 1];

/// A Prometheus registry with the metrics that every operator has. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Metrics {
    registry: Arc<Mutex<Registry>>,
    requests: Family<[(&'static str, String); 2], Counter>,
    task_durations: Family<TaskLabel, Histogram>,
    task_failures: Family<TaskLabel, Counter>,
    conditions: Family<[(&'static str, String); 3], Gauge>,
    pub(crate) leader: Gauge,
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let metrics = Self {
            registry: Arc::default(),
            requests: Family::default(),
            task_durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 10))
            }),
            task_failures: Family::default(),
            conditions: Family::default(),
            leader: Gauge::default(),
        };
        metrics.register(|registry| {
            let help = "Requests to the API server; the code is 0 where no answer came";
            registry.register("plimsoll_api_requests", help, metrics.requests.clone());
            let help = "How long one run of a task took, not counting its waits";
            registry.register(
                "plimsoll_task_duration_seconds",
                help,
                metrics.task_durations.clone(),
            );
            registry.register(
                "plimsoll_task_failures",
                "Runs of a task that failed",
                metrics.task_failures.clone(),
            );
            registry.register(
                "plimsoll_condition",
                "1 if this operator's own condition is True, 0 if False",
                metrics.conditions.clone(),
            );
            registry.register(
                "plimsoll_leader",
                "1 while this process holds the lease",
                metrics.leader.clone(),
            );
        });
        metrics
    }

    /// Add metrics of your own.
    pub fn register(&self, add: impl FnOnce(&mut Registry)) {
        add(&mut self.registry.lock());
    }

    /// Add metrics that are computed at each scrape.
    pub fn register_collector(&self, collector: impl Collector) {
        self.register(|registry| registry.register_collector(Box::new(collector)));
    }

    /// Count one run of a task.
    pub fn observe_task(&self, task: &str, took: Duration, failed: bool) {
        let label = [("task", task.to_owned())];
        self.task_durations
            .get_or_create(&label)
            .observe(took.as_secs_f64());
        self.task_failures
            .get_or_create(&label)
            .inc_by(failed.into());
    }

    /// Replace the conditions of the operator `name`. Each is a type, a reason and whether it is True.
    pub fn set_conditions<'a>(
        &self,
        name: &str,
        conditions: impl IntoIterator<Item = (&'a str, &'a str, bool)>,
    ) {
        // No scrape may see half of them.
        let _scrapes = self.registry.lock();
        self.conditions.clear();
        for (condition, reason, holds) in conditions {
            let labels = [("name", name), ("condition", condition), ("reason", reason)];
            let labels = labels.map(|(key, value)| (key, value.to_owned()));
            self.conditions.get_or_create(&labels).set(holds.into());
        }
    }

    pub(crate) fn count_request(&self, verb: &'static str, code: u16) {
        self.requests
            .get_or_create(&[("verb", verb.to_owned()), ("code", code.to_string())])
            .inc();
    }

    /// Everything, in Prometheus's text format.
    pub fn encode(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::prometheus_text::encode(&mut text, &self.registry.lock())?;
        Ok(text)
    }
}
