//! The API server's audit log, as a list of requests.

use std::{
    fmt,
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::PathBuf,
};

use serde_json::Value;

use crate::{Cluster, Error, cluster::text, error::must, eventually};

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
}

impl Cluster {
    /// Every request of a user so far. A ServiceAccount is `system:serviceaccount:NAMESPACE:NAME`.
    pub async fn requests(&self, user: &str) -> Vec<Request> {
        Audit {
            cluster: self.clone(),
            user: user.to_owned(),
            offset: 0,
            since: jiff::Timestamp::MIN,
        }
        .take()
        .await
    }

    /// Starts reading the requests that the server receives from a user from now on.
    ///
    /// One that it is still answering is left out.
    pub async fn audit(&self, user: &str) -> Audit {
        let offset = must(self.audit_log().metadata()).len();
        let mut audit = Audit {
            cluster: self.clone(),
            user: user.to_owned(),
            offset,
            since: jiff::Timestamp::now(),
        };
        audit.take().await;
        audit
    }

    fn audit_log(&self) -> PathBuf {
        self.dir().join("audit.log")
    }
}

impl Audit {
    /// The requests answered since the last call, in the order in which they were received.
    pub async fn take(&mut self) -> Vec<Request> {
        // The log trails the replies a little, so read up to a request of our own.
        let marker = format!("/version?mark={}", fastrand::u64(..));
        let reachable = self.cluster.request("GET", &marker, None).await.is_ok();
        let mut requests = Vec::new();
        eventually("the audit log has caught up", || {
            let marked = must(
                self.read(&marker, &mut requests)
                    .map_err(Error::file(self.cluster.audit_log())),
            );
            std::future::ready((marked || !reachable).then_some(()))
        })
        .await;
        requests.retain(|request| request.received >= self.since);
        requests.sort_by_key(|request| request.received);
        requests
    }

    fn read(&mut self, marker: &str, requests: &mut Vec<Request>) -> std::io::Result<bool> {
        let mut log = BufReader::new(File::open(self.cluster.audit_log())?);
        log.seek(SeekFrom::Start(self.offset))?;
        let needle = format!("\"username\":{}", Value::from(self.user.as_str()));
        let (mut line, mut marked) = (String::new(), false);
        while log.read_line(&mut line)? > 0 && line.ends_with('\n') {
            self.offset += line.len() as u64;
            if line.contains("/version?mark=") {
                marked |= line.contains(marker);
            } else if line.contains(&needle) {
                requests.extend(
                    serde_json::from_str(&line)
                        .ok()
                        .as_ref()
                        .and_then(Request::from_event),
                );
            }
            line.clear();
        }
        Ok(marked)
    }
}
