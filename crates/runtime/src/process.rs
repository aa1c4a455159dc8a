//! The life of an operator process: start, lead, stop.

use std::{
    fmt,
    pin::pin,
    sync::{Arc, atomic::AtomicBool, atomic::Ordering},
    time::Duration,
};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Client, ConnectArgs, ElectionArgs, LeaseTiming, Metrics, Recorder, ServeArgs, lease::Election,
    serve,
};

/// Together these fit a pod's default 30 s between SIGTERM and SIGKILL.
const LAST_STATUS: Duration = Duration::from_secs(20);
const LAST_EVENTS: Duration = Duration::from_secs(3);
const RELEASE: Duration = Duration::from_secs(5);

/// Why a command cannot go on.
#[derive(Debug)]
pub struct Error {
    message: String,
    exit_code: u8,
}

impl Error {
    /// Bad usage or input: exit code 2.
    pub fn usage(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            exit_code: 2,
        }
    }

    /// The cluster or the machine says no: exit code 1.
    pub fn failed(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
            exit_code: 1,
        }
    }

    /// The code to exit with.
    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The flags that every operator takes.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct ProcessArgs {
    /// The cluster.
    #[command(flatten)]
    pub connect: ConnectArgs,
    /// The lease.
    #[command(flatten)]
    pub election: ElectionArgs,
    /// The listener.
    #[command(flatten)]
    pub serve: ServeArgs,
}

/// A running operator process: its client, listener, events and signals.
pub struct Process {
    client: Client,
    recorder: Recorder,
    election: ElectionArgs,
    timing: LeaseTiming,
    stop: CancellationToken,
    /// A second signal: stop without the last status.
    abort: CancellationToken,
    ready: Arc<AtomicBool>,
    _background: Vec<AbortOnDropHandle<()>>,
}

impl Process {
    /// Catch SIGTERM and SIGINT, read the credentials and open the listener. `name` is the source of events.
    pub async fn start(name: &str, args: &ProcessArgs) -> Result<Self, Error> {
        let timing = LeaseTiming::HIGHLY_AVAILABLE;
        args.election.timing(timing)?;
        let (stop, abort, ready) = (
            CancellationToken::new(),
            CancellationToken::new(),
            Arc::default(),
        );
        let mut background = vec![catch_signals([stop.clone(), abort.clone()])?];
        let client = args.connect.connect().await?;
        background.extend(serve::start(&args.serve, &client, Arc::clone(&ready)).await?);
        let recorder = Recorder::new(&client, name);
        Ok(Self {
            client,
            recorder,
            election: args.election.clone(),
            timing,
            stop,
            abort,
            ready,
            _background: background,
        })
    }

    /// Use these times where no flag gives one.
    pub fn set_lease_timing(&mut self, timing: LeaseTiming) {
        self.timing = timing;
    }

    /// The client. Once [`lead`](Self::lead) has been called, it writes only while the lease is held.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// The metrics that `/metrics` serves.
    pub fn metrics(&self) -> &Metrics {
        self.client.metrics()
    }

    /// The recorder, which is flushed before the lease is released.
    pub fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    /// Begin a clean stop, as SIGTERM does.
    pub fn stop(&self) {
        self.stop.cancel();
    }

    /// Whether a stop has begun.
    pub fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Wait until a stop begins.
    pub async fn stopping(&self) {
        self.stop.cancelled().await;
    }

    /// Take the lease, run `work`, and release the lease.
    ///
    /// `work` should write its last status and return when [`stopping`](Self::stopping) does; it has 20 s. The
    /// result is `None` if a stop came before `work` began or cut it short. Losing the lease drops `work` at once,
    /// and is an error.
    pub async fn lead<T>(
        &self,
        namespace: &str,
        name: &str,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>, Error> {
        let ready = || self.ready.store(true, Ordering::Relaxed);
        let work = async {
            ready();
            self.metrics().leader.set(1);
            let result = self.bounded(work).await;
            self.ready.store(false, Ordering::Relaxed);
            let _ = timeout(LAST_EVENTS, self.recorder.flush()).await;
            result
        };
        let Some(timing) = self.election.timing(self.timing)? else {
            return Ok(work.await);
        };
        let mut election = Election::new(&self.client, namespace, name, timing);
        let mut result = None;
        if self
            .stop
            .run_until_cancelled(election.acquire(ready))
            .await
            .is_some()
        {
            result = tokio::select! {
                biased;
                how = election.hold() => {
                    self.client.allow_writes_until(std::time::Instant::now());
                    return Err(Error::failed(format!("lost the lease {namespace}/{name}: {how}")));
                }
                result = work => result,
            };
        }
        self.metrics().leader.set(0);
        if timeout(RELEASE, election.release()).await.is_err() {
            tracing::warn!("cannot release the lease in time; it will expire");
        }
        Ok(result)
    }

    async fn bounded<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let overdue = async {
            self.stopping().await;
            self.abort.run_until_cancelled(sleep(LAST_STATUS)).await;
        };
        tokio::select! {
            result = pin!(work) => Some(result),
            () = overdue => None,
        }
    }
}

fn catch_signals(stages: [CancellationToken; 2]) -> Result<AbortOnDropHandle<()>, Error> {
    let catch = |kind| {
        signal(kind).map_err(|error| Error::failed(format!("cannot catch signals: {error}")))
    };
    let (mut terminate, mut interrupt) = (
        catch(SignalKind::terminate())?,
        catch(SignalKind::interrupt())?,
    );
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        for stage in stages {
            tokio::select! {
                _ = terminate.recv() => tracing::info!("stopping on SIGTERM"),
                _ = interrupt.recv() => tracing::info!("stopping on SIGINT"),
            }
            stage.cancel();
        }
    })))
}
