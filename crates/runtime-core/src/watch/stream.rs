//! One watch request, read a line at a time.

use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use crate::{ApiError, Client, ErrorKind, Item, Query, Request};

pub(super) enum Line {
    Changed(Item),
    Deleted(Item),
    Bookmark(Item),
}

#[derive(Deserialize)]
struct Envelope<'a> {
    r#type: &'a str,
    object: Box<RawValue>,
}

pub(super) struct Stream {
    body: Body,
    buffer: Vec<u8>,
    /// Where the next line starts, and how far the buffer is known to hold no line end.
    start: usize,
    searched: usize,
    deadline: Instant,
}

impl Stream {
    /// The server ends the watch after a while; if it does not, the connection has stalled.
    pub(super) async fn open(client: &Client, query: &Query, from: &str) -> Result<Self, ApiError> {
        let timeout = client.request_timeout();
        let lifetime = timeout.mul_f32(4.0 + 2.0 * fastrand::f32());
        // Kubernetes 1.34 takes "0" with bookmarks for a streaming list, which it refuses inside
        // the watch where etcd is too old to report its progress.
        let bookmarks = if from == "0" { "false" } else { "true" };
        let request = query
            .request(Request::watch)
            .query("resourceVersion", from)
            .query("allowWatchBookmarks", bookmarks)
            .query("timeoutSeconds", &lifetime.as_secs().max(1).to_string());
        let body = client.open(&request).await?.into_body();
        Ok(Self {
            body,
            buffer: Vec::new(),
            start: 0,
            searched: 0,
            deadline: Instant::now() + lifetime + timeout,
        })
    }

    /// `None` at the end of the watch.
    pub(super) async fn next(&mut self) -> Result<Option<Line>, ApiError> {
        loop {
            if let Some(found) = self.buffer[self.searched..]
                .iter()
                .position(|byte| *byte == b'\n')
            {
                let line = self.start..self.searched + found;
                (self.start, self.searched) = (line.end + 1, line.end + 1);
                if let Some(line) = decode(&self.buffer[line])? {
                    return Ok(Some(line));
                }
                continue;
            }
            self.buffer.drain(..self.start);
            (self.start, self.searched) = (0, self.buffer.len());
            if self.buffer.is_empty() {
                self.buffer = Vec::new();
            }
            match timeout_at(self.deadline, self.body.frame()).await {
                Ok(Some(Ok(frame))) => self
                    .buffer
                    .extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                Ok(Some(Err(error))) => return Err(ApiError::new(ErrorKind::Connection, error)),
                Ok(None) | Err(_) => return Ok(None),
            }
        }
    }
}

fn decode(line: &[u8]) -> Result<Option<Line>, ApiError> {
    if line.trim_ascii().is_empty() {
        return Ok(None);
    }
    // An event was lost, so only a new list gives the current state.
    let malformed = |error| {
        ApiError::new(
            ErrorKind::Expired,
            format!("a watch event is malformed: {error}"),
        )
    };
    let Envelope { r#type, object } = serde_json::from_slice(line).map_err(malformed)?;
    Ok(match r#type {
        "ADDED" | "MODIFIED" => Some(Line::Changed(Item::new(object))),
        "DELETED" => Some(Line::Deleted(Item::new(object))),
        "BOOKMARK" => Some(Line::Bookmark(Item::new(object))),
        "ERROR" => {
            return Err(ApiError::from_reply(
                0,
                object.get().as_bytes(),
                "the watched resource",
            ));
        }
        _ => None,
    })
}
