//! List, then watch, for ever.

use std::time::{Duration, Instant};

use plimsoll_tasks::Backoff;
use tokio::time::sleep;

use super::stream::{Line, Stream};
use crate::{ApiError, Client, ErrorKind, Item, Query, Resource, revision};

/// After this many, the list starts over: its token may be of an etcd that has since been restored.
const PAGE_RETRIES: u8 = 4;

/// What a [`Watcher`] saw.
#[derive(Debug)]
#[non_exhaustive]
pub enum WatchEvent {
    /// A list begins. What it does not hold is gone.
    Listing,
    /// An object of that list.
    Listed(Item),
    /// The list is complete, as of this [`revision`].
    Synced(u64),
    /// An object was added or changed.
    Changed(Item),
    /// An object was deleted, or no longer matches the query.
    Deleted(Item),
    /// The server does not serve the kind. A list follows when it does.
    NotServed,
    /// A request failed, and will be retried.
    Failed(ApiError),
    /// The watch is open again after a failure, and has missed nothing.
    Resumed,
}

enum State {
    Start,
    Fetch {
        token: String,
        /// How often this page has failed.
        failures: u8,
    },
    Drain {
        items: std::vec::IntoIter<Item>,
        token: String,
    },
    Connect,
    Follow {
        stream: Box<Stream>,
        opened: Instant,
    },
    AwaitKind,
}

/// The events of one query. It reconnects by itself, and pauses at most 5 s between attempts.
pub struct Watcher {
    client: Client,
    query: Query,
    state: State,
    resource_version: String,
    backoff: Backoff,
    resume_at: Option<tokio::time::Instant>,
    failing: bool,
}

impl std::fmt::Debug for Watcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Watcher")
            .field("query", &self.query)
            .finish_non_exhaustive()
    }
}

impl Watcher {
    /// Nothing is sent until [`next`](Self::next) is called.
    pub fn new(client: Client, query: Query) -> Self {
        Self {
            client,
            query,
            state: State::Start,
            resource_version: String::new(),
            backoff: Backoff::new(Duration::from_millis(20), Duration::from_secs(5)),
            resume_at: None,
            failing: false,
        }
    }

    /// The next event. This is cancel safe, though a request in flight is then sent again.
    pub async fn next(&mut self) -> WatchEvent {
        loop {
            if let Some(instant) = self.resume_at {
                tokio::time::sleep_until(instant).await;
                self.resume_at = None;
            }
            match self.step().await {
                Ok(Some(event)) => return event,
                Ok(None) => {}
                Err(error) => {
                    if let Some(event) = self.recover(error) {
                        return event;
                    }
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<WatchEvent>, ApiError> {
        let (state, event) = match &mut self.state {
            State::Start => (
                State::Fetch {
                    token: String::new(),
                    failures: 0,
                },
                Some(WatchEvent::Listing),
            ),
            State::Fetch { token, .. } => {
                let page = self.query.page(&self.client, token).await?;
                self.resource_version = page.resource_version;
                (
                    State::Drain {
                        items: page.items.into_iter(),
                        token: page.token,
                    },
                    None,
                )
            }
            State::Drain { items, token } => match items.next() {
                Some(item) => return Ok(Some(WatchEvent::Listed(item))),
                None if token.is_empty() => (
                    State::Connect,
                    Some(WatchEvent::Synced(revision(&self.resource_version))),
                ),
                None => (
                    State::Fetch {
                        token: std::mem::take(token),
                        failures: 0,
                    },
                    None,
                ),
            },
            State::Connect => {
                let stream = Box::new(
                    Stream::open(&self.client, &self.query, &self.resource_version).await?,
                );
                let resumed = std::mem::take(&mut self.failing).then_some(WatchEvent::Resumed);
                (
                    State::Follow {
                        stream,
                        opened: Instant::now(),
                    },
                    resumed,
                )
            }
            State::Follow { stream, opened } => {
                let line = stream.next().await;
                let lasted = opened.elapsed() >= Duration::from_secs(1);
                if lasted || matches!(line, Ok(Some(_))) {
                    self.backoff.reset();
                }
                if let Some(line) = line? {
                    return Ok(self.advance(line));
                }
                if !lasted {
                    self.pause();
                }
                (State::Connect, None)
            }
            State::AwaitKind => {
                await_kind(&self.client, &self.query).await;
                self.backoff.reset();
                (State::Start, None)
            }
        };
        self.state = state;
        Ok(event)
    }

    fn advance(&mut self, line: Line) -> Option<WatchEvent> {
        let (Line::Changed(item) | Line::Deleted(item) | Line::Bookmark(item)) = &line;
        if !item.resource_version.is_empty() {
            self.resource_version.clone_from(&item.resource_version);
        }
        match line {
            Line::Changed(item) => Some(WatchEvent::Changed(item)),
            Line::Deleted(item) => Some(WatchEvent::Deleted(item)),
            Line::Bookmark(_) => None,
        }
    }

    fn recover(&mut self, error: ApiError) -> Option<WatchEvent> {
        self.pause();
        let following = matches!(self.state, State::Follow { .. });
        let watching = following || matches!(self.state, State::Connect);
        let too_new = error
            .causes()
            .iter()
            .any(|cause| cause.reason == "ResourceVersionTooLarge");
        self.state = match error.kind() {
            ErrorKind::NoSuchKind | ErrorKind::NotFound => {
                self.state = State::AwaitKind;
                return Some(WatchEvent::NotServed);
            }
            kind if kind == ErrorKind::Expired || too_new => {
                self.state = State::Start;
                return None;
            }
            ErrorKind::Connection if following => State::Connect,
            // After other errors, list again: the server may be unable to send one event, or etcd may have been restored.
            kind if watching && (kind == ErrorKind::Throttled || !error.is_transient()) => {
                State::Connect
            }
            _ => match &mut self.state {
                // On a bad network, a long list that starts over at each failure never ends.
                State::Fetch { token, failures }
                    if error.is_transient() && *failures < PAGE_RETRIES =>
                {
                    State::Fetch {
                        token: std::mem::take(token),
                        failures: *failures + 1,
                    }
                }
                _ => State::Start,
            },
        };
        if following && error.kind() == ErrorKind::Connection {
            // Watches break all the time; only a failure to reconnect is reported.
            self.client.note_lost_connection();
            return None;
        }
        self.failing = true;
        Some(WatchEvent::Failed(error.context(format_args!(
            "cannot watch {}",
            self.query.resource()
        ))))
    }

    fn pause(&mut self) {
        let jittered = self
            .backoff
            .next_delay()
            .mul_f32(1.0 - fastrand::f32() / 4.0);
        self.resume_at = Some(tokio::time::Instant::now() + jittered);
    }
}

/// Return when the kind is served. Its CRD is watched, so that an absent kind costs no polling.
async fn await_kind(client: &Client, query: &Query) {
    let crd = Query::new(Resource::crds())
        .name(&query.resource().to_string())
        .metadata_only();
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
    // Any other error is reported by the list that follows.
    let absent =
        |error: ApiError| matches!(error.kind(), ErrorKind::NoSuchKind | ErrorKind::NotFound);
    let served = async || !Stream::open(client, query, "0").await.is_err_and(absent);
    loop {
        // From "0", a watch starts with the CRD as it is now. So it does from "", but not over an old etcd.
        if let Ok(mut stream) = Stream::open(client, &crd, "0").await {
            while let Ok(Some(line)) = stream.next().await {
                if !matches!(line, Line::Changed(_)) {
                    continue;
                }
                // The server starts serving a little after it stores the CRD.
                for pause in [0, 20, 100, 500, 1000, 2000, 5000] {
                    sleep(Duration::from_millis(pause)).await;
                    if served().await {
                        return;
                    }
                }
            }
        }
        // An aggregated API has no CRD, and not everyone may watch CRDs.
        if served().await {
            return;
        }
        sleep(backoff.next_delay()).await;
    }
}
