//! The loop that stand-ins share: watch objects, and write the status that a script decides.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc};

use crate::{
    Cluster,
    cluster::name_of,
    discovery::Served,
    feed::{Change, Task, follow},
};

const WRITES_IN_FLIGHT: usize = 16;

/// What a stand-in has been told to report.
pub(super) trait Script: Send + 'static {
    /// All that the report on `object` depends on, besides its generation; `None` to leave it alone.
    /// An object gets one report for each key, so a status that a test wrote itself stays.
    fn report_key(&self, object: &Value) -> Option<String>;

    /// A merge patch for the status.
    fn status(&self, plural: &str, object: &Value) -> Value;
}

#[derive(Debug)]
pub(super) struct Reporter<S> {
    script: Arc<Mutex<S>>,
    edited: Arc<Notify>,
    _task: Task,
}

struct Tracked {
    kind: usize,
    object: Value,
    reported: Option<String>,
}

impl<S: Script> Reporter<S> {
    pub(super) fn start(cluster: &Cluster, kinds: Vec<Served>, namespace: &str, script: S) -> Self {
        let (script, edited) = (Arc::new(Mutex::new(script)), Arc::new(Notify::new()));
        let task = Task::spawn(run(
            cluster.clone(),
            kinds,
            namespace.to_owned(),
            script.clone(),
            edited.clone(),
        ));
        Self {
            script,
            edited,
            _task: task,
        }
    }

    pub(super) fn edit(&self, edit: impl FnOnce(&mut S)) {
        edit(&mut self.script.lock());
        self.edited.notify_one();
    }
}

async fn run<S: Script>(
    cluster: Cluster,
    kinds: Vec<Served>,
    namespace: String,
    script: Arc<Mutex<S>>,
    edited: Arc<Notify>,
) {
    let (sender, mut changes) = mpsc::unbounded_channel();
    let feed = |(kind, served): (usize, &Served)| {
        let sender = sender.clone();
        follow(
            &cluster,
            served.collection(&namespace),
            String::new(),
            move |change| drop(sender.send((kind, change))),
        )
    };
    let _feeds: Vec<_> = kinds.iter().enumerate().map(feed).collect();
    let mut objects = BTreeMap::<String, Tracked>::new();
    let (mut due, mut busy, mut writes) =
        (BTreeSet::new(), BTreeSet::new(), FuturesUnordered::new());
    loop {
        tokio::select! {
            Some((kind, change)) = changes.recv() => match change {
                Change::Put(object) => {
                    let path = kinds[kind].object(&name_of(&object));
                    let reported = objects.remove(&path).and_then(|tracked| tracked.reported);
                    objects.insert(path.clone(), Tracked { kind, object, reported });
                    due.insert(path);
                }
                Change::Deleted(object) => drop(objects.remove(&kinds[kind].object(&name_of(&object)))),
                Change::Listed => {}
            },
            () = edited.notified() => due.extend(objects.keys().cloned()),
            Some((path, reported)) = writes.next() => {
                busy.remove(&path);
                if let Some(tracked) = objects.get_mut(&path) {
                    tracked.reported = reported;
                    due.insert(path);
                }
            }
        }
        while busy.len() < WRITES_IN_FLIGHT
            && let Some(path) = due.pop_first()
        {
            let Some(Tracked {
                kind,
                object,
                reported,
            }) = objects.get(&path).filter(|_| !busy.contains(&path))
            else {
                continue;
            };
            let (script, metadata) = (script.lock(), &object["metadata"]);
            let report_key = script.report_key(object).map(|report_key| {
                format!(
                    "{} {} {report_key}",
                    metadata["uid"], metadata["generation"]
                )
            });
            if report_key.is_some() && report_key != *reported {
                let patch = json!({
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    "status": script.status(&kinds[*kind].plural, object),
                });
                busy.insert(path.clone());
                writes.push(write(&cluster, path, patch, report_key));
            }
        }
    }
}

async fn write(
    cluster: &Cluster,
    path: String,
    patch: Value,
    report_key: Option<String>,
) -> (String, Option<String>) {
    let Err(error) = cluster
        .request("PATCH", &format!("{path}/status"), Some(&patch))
        .await
    else {
        return (path, report_key);
    };
    let pause = match error.code() {
        Some(404 | 409) => 10,
        Some(400 | 422) => {
            eprintln!("a stand-in's report was refused: {error}");
            return (path, report_key);
        }
        _ => 200,
    };
    tokio::time::sleep(Duration::from_millis(pause)).await;
    (path, None)
}
