//! The life of an operator process: start, lead, stop.

use std::{
    pin::pin,
    sync::{Arc, atomic::AtomicBool, atomic::Ordering},
    time::Duration,
};

use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{
    Client, ConnectArgs, ElectionArgs, Error, LeaseTiming, Metrics, Recorder, ServeArgs,
    TlsProfile, lease::Election, serve,
};

/// Together these fit a pod's default 30 s between SIGTERM and SIGKILL.
const FINAL_STATUS_TIMEOUT: Duration = Duration::from_secs(20);
const EVENT_FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
const LEASE_RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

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
#[derive(Debug)]
pub struct Process {
    client: Client,
    recorder: Recorder,
    election: ElectionArgs,
    timing: LeaseTiming,
    stop: CancellationToken,
    /// A second signal: stop without the last status.
    abort: CancellationToken,
    ready: Arc<AtomicBool>,
    tls_profile: TlsProfile,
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
        raise_open_file_limit();
        let tls_profile = TlsProfile::default();
        let listener = serve::start(&args.serve, &client, Arc::clone(&ready), &tls_profile);
        background.extend(listener.await?);
        let recorder = Recorder::new(&client, name);
        Ok(Self {
            client,
            recorder,
            election: args.election.clone(),
            timing,
            stop,
            abort,
            ready,
            tls_profile,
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

    /// The handle through which the listener is told the cluster's TLS profile.
    pub fn tls_profile(&self) -> TlsProfile {
        self.tls_profile.clone()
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
            let result = self.until_stop_deadline(work).await;
            self.ready.store(false, Ordering::Relaxed);
            let _ = timeout(EVENT_FLUSH_TIMEOUT, self.recorder.flush()).await;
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
                cause = election.hold() => {
                    self.client.allow_writes_until(std::time::Instant::now());
                    return Err(Error::failed(format!("lost the lease {namespace}/{name}: {cause}")));
                }
                result = work => result,
            };
        }
        self.metrics().leader.set(0);
        if timeout(LEASE_RELEASE_TIMEOUT, election.release())
            .await
            .is_err()
        {
            tracing::warn!("cannot release the lease in time; it will expire");
        }
        Ok(result)
    }

    async fn until_stop_deadline<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let overdue = async {
            self.stopping().await;
            self.abort
                .run_until_cancelled(sleep(FINAL_STATUS_TIMEOUT))
                .await;
        };
        tokio::select! {
            result = pin!(work) => Some(result),
            () = overdue => None,
        }
    }
}

/// Behind a proxy that speaks only HTTP/1, each watch needs a connection of its own.
fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    if let Err(error) = setrlimit(Resource::Nofile, limit) {
        tracing::debug!("cannot raise the limit on open files: {error}");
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
