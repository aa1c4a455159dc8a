//! Lists and watches a collection, through any outage.

use std::{collections::BTreeMap, time::Duration};

use futures::{AsyncBufReadExt, StreamExt};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::{
    Cluster,
    cluster::{items, name_of, text},
};

/// A background task that ends when this is dropped.
#[derive(Debug)]
pub(crate) struct Task(JoinHandle<()>);

impl Task {
    pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

#[derive(Debug)]
pub(crate) enum Change {
    Put(Value),
    Deleted(Value),
    /// A list has been delivered. Revisions before it may have been missed.
    Listed,
}

/// Sends each change of the objects at `path` that match `query` to `sink`. A kind that is not
/// served yet reads as empty.
pub(crate) fn follow(
    cluster: &Cluster,
    path: String,
    query: String,
    mut sink: impl FnMut(Change) + Send + 'static,
) -> Task {
    let cluster = cluster.clone();
    Task::spawn(async move {
        let (mut seen, mut version, mut listed) = (Seen::default(), None, false);
        loop {
            if version.is_none() {
                match cluster
                    .request("GET", &format!("{path}?{query}"), None)
                    .await
                {
                    Ok(list) => {
                        seen.replace(items(&list["items"]), &mut sink);
                        version = Some(text(&list["metadata"]["resourceVersion"]).to_owned());
                        listed = true;
                        sink(Change::Listed);
                    }
                    Err(error) if error.code() == Some(404) => {
                        seen.replace(&[], &mut sink);
                        if !std::mem::replace(&mut listed, true) {
                            sink(Change::Listed);
                        }
                    }
                    Err(_) => {}
                }
            }
            if let Some(from) = version.take() {
                version = watch(&cluster, &format!("{path}?{query}"), from, |change| {
                    seen.note(change, &mut sink)
                })
                .await;
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    })
}

/// Returns the version to resume from, unless it takes a new list.
async fn watch(
    cluster: &Cluster,
    url: &str,
    mut version: String,
    mut sink: impl FnMut(Change),
) -> Option<String> {
    let request = http::Request::get(format!(
        "{url}&watch=true&allowWatchBookmarks=true&resourceVersion={version}"
    ));
    let stream = match cluster
        .client()
        .request_stream(request.body(Vec::new()).ok()?)
        .await
    {
        Ok(stream) => stream,
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 410) => return None,
        Err(_) => return Some(version),
    };
    let mut lines = std::pin::pin!(stream.lines());
    while let Some(Ok(line)) = lines.next().await {
        let Ok(mut event) = serde_json::from_str::<Value>(&line) else {
            break;
        };
        let object = event["object"].take();
        if event["type"] == "ERROR" {
            return (object["code"] == 429).then_some(version);
        }
        text(&object["metadata"]["resourceVersion"]).clone_into(&mut version);
        match text(&event["type"]) {
            "ADDED" | "MODIFIED" => sink(Change::Put(object)),
            "DELETED" => sink(Change::Deleted(object)),
            _ => {}
        }
    }
    Some(version)
}

/// The version last sent of each object, so that a new list sends only what changed.
#[derive(Default)]
struct Seen(BTreeMap<String, Value>);

impl Seen {
    fn note(&mut self, change: Change, sink: &mut impl FnMut(Change)) {
        match &change {
            Change::Put(object) => drop(self.0.insert(
                name_of(object),
                object["metadata"]["resourceVersion"].clone(),
            )),
            Change::Deleted(object) => drop(self.0.remove(&name_of(object))),
            Change::Listed => {}
        }
        sink(change);
    }

    fn replace(&mut self, objects: &[Value], sink: &mut impl FnMut(Change)) {
        let mut before = std::mem::take(&mut self.0);
        for object in objects {
            let (name, version) = (name_of(object), &object["metadata"]["resourceVersion"]);
            if before.remove(&name).as_ref() != Some(version) {
                sink(Change::Put(object.clone()));
            }
            self.0.insert(name, version.clone());
        }
        for name in before.keys() {
            let (namespace, name) = name.split_once('/').unwrap_or(("", name));
            sink(Change::Deleted(
                json!({"metadata": {"namespace": namespace, "name": name}}),
            ));
        }
    }
}
