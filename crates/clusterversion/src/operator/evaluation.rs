//! Running the PromQL queries of the update risks, several at a time, and remembering the answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use plimsoll_runtime::Trigger;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use super::prometheus::Prometheus;

const MAX_QUERIES_IN_FLIGHT: usize = 8;
/// After how long a query that was answered is run again.
const REFRESH_AFTER: Duration = Duration::from_secs(3600);
/// After how long the answer to a query that is no longer run is forgotten.
const FORGET_AFTER: Duration = Duration::from_secs(24 * 3600);

/// What a query gave, and when.
type Answer = (Result<bool, String>, Instant);

/// The last answer to each query.
#[derive(Clone, Default)]
pub(super) struct Answers(watch::Sender<BTreeMap<String, Answer>>);

impl Answers {
    pub(super) fn results(&self) -> BTreeMap<String, Result<bool, String>> {
        let answers = self.0.borrow();
        (answers
            .iter()
            .map(|(query, (result, _))| (query.clone(), result.clone())))
        .collect()
    }
}

pub(super) struct Evaluation {
    prometheus: Prometheus,
    answers: Answers,
    /// After how long a query that failed is run again.
    retry: Duration,
    wanted: Mutex<BTreeSet<String>>,
    asked: Trigger,
}

impl Evaluation {
    pub(super) fn new(prometheus: Prometheus, answers: Answers, retry: Duration) -> Self {
        Self {
            prometheus,
            answers,
            retry: retry.min(REFRESH_AFTER),
            wanted: Mutex::default(),
            asked: Trigger::new(),
        }
    }

    /// Makes these the queries that are kept answered, and waits until each has an answer.
    pub(super) async fn ask(&self, queries: BTreeSet<&str>) {
        *self.wanted.lock() = queries.iter().map(|&query| query.into()).collect();
        self.asked.fire();
        let mut answers = self.answers.0.subscribe();
        let all = answers.wait_for(|answers| queries.iter().all(|q| answers.contains_key(*q)));
        drop(all.await);
    }

    /// Runs until it is dropped. `changed` fires when an answer does.
    pub(super) async fn run(&self, changed: &Trigger) {
        let (mut running, mut in_flight) = (FuturesUnordered::new(), BTreeSet::new());
        loop {
            let mut wake = None;
            for (due, query) in self.schedule(&in_flight) {
                if due.is_some_and(|due| due > Instant::now()) {
                    wake = due;
                    break;
                }
                in_flight.insert(query.clone());
                running.push(async move { (self.prometheus.query(&query).await, query) });
            }
            tokio::select! {
                Some((result, query)) = running.next() => {
                    in_flight.remove(&query);
                    self.answers.0.send_modify(|answers| {
                        answers.retain(|_, (_, at)| at.elapsed() < FORGET_AFTER);
                        let before = answers.insert(query, (result.clone(), Instant::now()));
                        if before.is_none_or(|(before, _)| before != result) {
                            changed.fire();
                        }
                    });
                }
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
                () = self.asked.fired() => {}
            }
        }
    }

    /// As many queries as there is room for, by when they are due. Those never run come first.
    fn schedule(&self, in_flight: &BTreeSet<String>) -> Vec<(Option<Instant>, String)> {
        let (wanted, answers) = (self.wanted.lock(), self.answers.0.borrow());
        let due = |(result, at): &Answer| match result {
            Ok(_) => *at + REFRESH_AFTER,
            Err(_) => *at + self.retry,
        };
        let waiting = wanted.difference(in_flight);
        let mut queue = Vec::from_iter(waiting.map(|query| (answers.get(query).map(due), query)));
        queue.sort();
        let room = MAX_QUERIES_IN_FLIGHT - in_flight.len();
        (queue
            .into_iter()
            .take(room)
            .map(|(due, query)| (due, query.clone())))
        .collect()
    }
}
