//! The API server's audit log, as a list of requests.

use std::{
    collections::BTreeSet,
    fmt,
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{Cluster, Error, cluster::text, error::must, eventually};

/// A write is logged on arrival too, because a watch can show it before its answer is logged.
pub(crate) const POLICY: &str = "\
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - {level: None, users: ['system:apiserver', 'system:kube-scheduler', 'system:kubelet']}
  - {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
  - {level: Metadata, omitStages: [RequestReceived]}
";
const LOG: &str = "audit.log";
/// The line that the sandbox adds to the log before it starts an API server.
const SERVER_START: &str = r#"{"kind":"ServerStart"}"#;

/// A request that the API server answered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// Who sent it.
    pub user: String,
    /// `get`, `list`, `watch`, `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// The API group; empty for the core group.
    pub group: String,
    /// The plural; empty for discovery and other plain paths.
    pub resource: String,
    /// Such as `status`, or empty.
    pub subresource: String,
    /// The namespace, or empty.
    pub namespace: String,
    /// The object's name, or empty.
    pub name: String,
    /// The path and query.
    pub uri: String,
    /// The HTTP status.
    pub code: u16,
    /// When the server received it.
    pub received: jiff::Timestamp,
}

impl Request {
    /// Whether it asked for a change. A dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }

    /// Whether it is neither a watch nor about a Lease, which even an idle operator sends.
    pub fn is_work(&self) -> bool {
        self.verb != "watch" && self.resource != "leases"
    }

    /// A watch is logged when it starts and again when it ends; it counts once, at its start.
    fn from_event(event: &Value) -> Option<Self> {
        if event["verb"] == "watch" && event["stage"] != "ResponseStarted" {
            return None;
        }
        let object = |field: &str| text(&event["objectRef"][field]).to_owned();
        Some(Self {
            user: text(&event["user"]["username"]).to_owned(),
            verb: text(&event["verb"]).to_owned(),
            group: object("apiGroup"),
            resource: object("resource"),
            subresource: object("subresource"),
            namespace: object("namespace"),
            name: object("name"),
            uri: text(&event["requestURI"]).to_owned(),
            code: event["responseStatus"]["code"]
                .as_u64()
                .and_then(|code| code.try_into().ok())
                .unwrap_or(0),
            received: text(&event["requestReceivedTimestamp"]).parse().ok()?,
        })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} {} {} -> {}",
            self.user, self.verb, self.uri, self.code
        )
    }
}

/// Reads one user's requests, in batches.
#[derive(Debug)]
pub struct Audit {
    cluster: Cluster,
    user: String,
    offset: u64,
    /// A write can reach a watch before it reaches the log, so the offset alone is no barrier.
    since: jiff::Timestamp,
    /// The audit ids of the writes whose arrival has been read, and whose answer has not.
    unanswered: BTreeSet<String>,
}

impl Cluster {
    /// Every request of a user so far. A ServiceAccount is `system:serviceaccount:NAMESPACE:NAME`.
    pub async fn requests(&self, user: &str) -> Vec<Request> {
        Audit::new(self, user, 0, jiff::Timestamp::MIN).take().await
    }

    /// Starts reading the requests that the server receives from a user from now on.
    ///
    /// One that it is still answering is left out.
    pub async fn audit(&self, user: &str) -> Audit {
        let offset = must(self.audit_log().metadata()).len();
        let mut audit = Audit::new(self, user, offset, jiff::Timestamp::now());
        audit.take().await;
        audit
    }

    fn audit_log(&self) -> PathBuf {
        self.dir().join(LOG)
    }
}

impl Audit {
    fn new(cluster: &Cluster, user: &str, offset: u64, since: jiff::Timestamp) -> Self {
        Self {
            cluster: cluster.clone(),
            user: user.to_owned(),
            offset,
            since,
            unanswered: BTreeSet::new(),
        }
    }

    /// The requests answered since the last call, in the order in which they were received.
    ///
    /// It waits for each write that the server has received and is still answering, so a write
    /// whose effect has been seen is never missing.
    pub async fn take(&mut self) -> Vec<Request> {
        // The log trails the replies a little, so read up to a request of our own.
        let marker = format!("/version?mark={}", fastrand::u64(..));
        let reachable = self.cluster.request("GET", &marker, None).await.is_ok();
        let (mut requests, mut awaited) = (Vec::new(), None);
        eventually("the audit log has caught up", || {
            let read = self.read(&marker, &mut requests);
            if must(read.map_err(Error::file(self.cluster.audit_log()))) {
                awaited = Some(self.unanswered.clone());
            }
            let answered = |ids: &BTreeSet<_>| ids.is_disjoint(&self.unanswered);
            let done = !reachable || awaited.as_ref().is_some_and(answered);
            std::future::ready(done.then_some(()))
        })
        .await;
        requests.sort_by_key(|request| request.received);
        requests
    }

    /// Reads the new lines, and returns whether the request `marker` is among them.
    fn read(&mut self, marker: &str, requests: &mut Vec<Request>) -> std::io::Result<bool> {
        let mut log = BufReader::new(File::open(self.cluster.audit_log())?);
        log.seek(SeekFrom::Start(self.offset))?;
        let needle = format!("\"username\":{}", Value::from(self.user.as_str()));
        let (mut line, mut marked) = (String::new(), false);
        while log.read_line(&mut line)? > 0 && line.ends_with('\n') {
            self.offset += line.len() as u64;
            if line.contains("/version?mark=") {
                marked |= line.contains(marker);
            } else if line.trim_end() == SERVER_START {
                self.unanswered.clear();
            } else if line.contains(&needle)
                && let Ok(event) = line.parse::<Value>()
            {
                requests.extend(self.note(&event));
            }
            line.clear();
        }
        Ok(marked)
    }

    /// Returns the request, if this event is its answer.
    fn note(&mut self, event: &Value) -> Option<Request> {
        let request = Request::from_event(event).filter(|found| found.received >= self.since)?;
        let id = text(&event["auditID"]);
        if event["stage"] == "RequestReceived" {
            self.unanswered.insert(id.to_owned());
            return None;
        }
        self.unanswered.remove(id);
        Some(request)
    }
}

/// Marks in the log of the sandbox in `dir` that what an earlier server left unanswered stays so.
pub(crate) fn note_server_start(dir: &Path) -> Result<(), Error> {
    let path = dir.join(LOG);
    let log = File::options().create(true).append(true).open(&path);
    // A server that was killed may have left half a line.
    (log.and_then(|mut log| writeln!(log, "\n{SERVER_START}"))).map_err(Error::file(&path))
}
