//! Leader election on a Lease, by client-go's protocol.
//!
//! No two clocks are compared: a candidate counts the lease's duration from when it saw the record last change.

use std::time::{Duration, Instant};

use k8s_openapi::{
    api::{
        coordination::v1::{Lease, LeaseSpec},
        core::v1::Namespace,
    },
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use plimsoll_tasks::Backoff;
use tokio::time::{sleep, timeout, timeout_at};

use crate::{
    ApiError, Client, ErrorKind, Key, LeaseTiming, Query, Trigger, Watch, identity::Identity,
    revision,
};

pub(crate) struct Election {
    client: Client,
    namespace: String,
    name: String,
    identity: Identity,
    watch: Watch<Lease>,
    changed: Trigger,
    timing: LeaseTiming,
    /// The lease as we last wrote it.
    held: Option<Lease>,
    /// When the last successful renewal was sent, which is before anyone else could have seen it.
    renewed: Instant,
    may_have_written: bool,
}

impl Election {
    pub(crate) fn new(client: &Client, namespace: &str, name: &str, timing: LeaseTiming) -> Self {
        client.require_lease(Key::new(namespace, name));
        let changed = Trigger::new();
        let query = Query::of::<Lease>().namespace(namespace).name(name);
        Self {
            client: client.for_election(),
            watch: Watch::start(client, query, &changed),
            changed,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            identity: Identity::of_this_process(client.shared.server.has_pod_credentials),
            timing,
            held: None,
            renewed: Instant::now(),
            may_have_written: false,
        }
    }

    /// Return as the leader. The lease is watched, so a released one is taken at once.
    pub(crate) async fn acquire(&mut self, on_read: impl Fn()) {
        let (watch, changed) = (self.watch.clone(), self.changed.clone());
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
        let (mut seen, mut free_at, mut last_logged) =
            (LeaseSpec::default(), Instant::now(), String::new());
        let mut first_read = true;
        let mut log_once = |text: String| {
            if last_logged != text {
                tracing::info!("{text}");
                last_logged = text;
            }
        };
        loop {
            let Ok(current) = watch.get(&self.namespace, &self.name) else {
                changed.fired().await;
                continue;
            };
            on_read();
            // Deleting a lease does not stop its holder, so the record that we last saw still counts.
            if let Some(spec) = current
                .as_ref()
                .map(|lease| lease.spec.clone().unwrap_or_default())
                && spec != seen
            {
                // The kubelet starts a container again only once it has ended. But a process of our
                // pod that writes after our first read is alive.
                let is_dead = |rival: &&str| first_read && self.identity.shares_pod_with(rival);
                if let Some(dead) = self.rival(&spec).filter(is_dead) {
                    log_once(format!("{dead} ran in this pod, so it has ended"));
                }
                let seconds = self
                    .rival(&spec)
                    .filter(|rival| !is_dead(rival))
                    .and(spec.lease_duration_seconds)
                    .unwrap_or_default();
                (seen, free_at) = (
                    spec,
                    Instant::now() + Duration::from_secs(seconds.max(0).unsigned_abs().into()),
                );
            }
            first_read = false;
            let mut wake = free_at;
            if Instant::now() < free_at {
                let holder = self.rival(&seen).unwrap_or_default();
                log_once(format!(
                    "waiting for the lease {}/{}, which {holder} holds",
                    self.namespace, self.name
                ));
            } else {
                match self.write(current.as_deref()).await {
                    Ok(()) => {
                        return log_once(format!(
                            "acquired the lease {}/{}",
                            self.namespace, self.name
                        ));
                    }
                    Err(error) => log_once(format!(
                        "cannot take the lease {}/{}: {error}",
                        self.namespace, self.name
                    )),
                }
                wake = Instant::now() + backoff.next_delay();
            }
            let _ = timeout_at(wake.into(), changed.fired()).await;
        }
    }

    /// Renew until the lease is lost, and return the cause.
    ///
    /// The lease is watched: whoever finds it deleted takes it at once, and two would write until the next renewal.
    pub(crate) async fn hold(&mut self) -> String {
        let (watch, changed) = (self.watch.clone(), self.changed.clone());
        let (key, identity) = (
            Key::new(&self.namespace, &self.name),
            self.identity.name().to_owned(),
        );
        let acquired = self.held.as_ref().map_or(0, revision_of);
        let recheck = Trigger::new();
        let rival = async {
            loop {
                if let Ok(lease) = watch.get(key.namespace(), key.name()) {
                    let holder = lease
                        .as_ref()
                        .and_then(|lease| holder(lease.spec.as_ref()?));
                    let is_newer = lease.as_deref().map_or(0, revision_of) > acquired;
                    match holder {
                        Some(holder) if holder == identity => {}
                        Some(rival) if is_newer => return format!("{rival} holds it"),
                        // It is deleted or cleared, the watch lags, or etcd was restored.
                        _ => recheck.fire(),
                    }
                }
                changed.fired().await;
            }
        };
        tokio::select! {
            biased;
            cause = rival => cause,
            cause = self.keep_renewing(&recheck) => cause,
        }
    }

    async fn keep_renewing(&mut self, recheck: &Trigger) -> String {
        loop {
            let due = self.renewed + self.timing.retry_period;
            if timeout_at(due.into(), recheck.fired()).await.is_ok() {
                self.held = None;
            }
            let deadline = self.renewed + self.timing.renew_deadline;
            let renewal = if Instant::now() < deadline {
                timeout_at(deadline.into(), self.renew()).await.ok()
            } else {
                None
            };
            match renewal {
                Some(Ok(())) => {}
                Some(Err(rival)) => return format!("{rival} holds it"),
                None => {
                    return format!("it was not renewed within {:?}", self.timing.renew_deadline);
                }
            }
        }
    }

    /// Fails with the name of whoever has taken the lease.
    async fn renew(&mut self) -> Result<(), String> {
        let period = self.timing.retry_period;
        let mut backoff = Backoff::new(
            Duration::from_millis(50),
            period.min(Duration::from_secs(2)),
        );
        loop {
            let attempt = async {
                let current = self.current().await?;
                match current
                    .as_ref()
                    .and_then(|lease| self.rival(lease.spec.as_ref()?))
                {
                    Some(rival) => Ok(Err(rival.to_owned())),
                    None => self.write(current.as_ref()).await.map(Ok),
                }
            };
            match timeout(period, attempt).await {
                Ok(Ok(result)) => return result,
                Ok(Err::<_, ApiError>(error)) => tracing::debug!("cannot renew the lease: {error}"),
                Err(_) => tracing::debug!("cannot renew the lease: no answer"),
            }
            sleep(backoff.next_delay()).await;
        }
    }

    /// Stop all writes, then give the lease up if it is ours.
    pub(crate) async fn release(&mut self) {
        self.client.allow_writes_until(Instant::now());
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        while self.may_have_written {
            match self.try_release().await {
                Ok(()) => return,
                Err(error) if error.is_transient() => sleep(backoff.next_delay()).await,
                Err(error) => return tracing::warn!("cannot release the lease: {error}"),
            }
        }
    }

    async fn try_release(&mut self) -> Result<(), ApiError> {
        let Some(mut lease) = self.current().await? else {
            return Ok(());
        };
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_deref() == Some(self.identity.name()) {
            let now = Some(MicroTime(jiff::Timestamp::now()));
            (spec.holder_identity, spec.lease_duration_seconds) = (Some(String::new()), Some(1));
            (spec.acquire_time, spec.renew_time) = (now.clone(), now);
            self.client.replace(&lease).await?;
            tracing::info!("released the lease {}/{}", self.namespace, self.name);
        }
        Ok(())
    }

    /// What we wrote, unless a write since then may have failed or landed unseen.
    async fn current(&mut self) -> Result<Option<Lease>, ApiError> {
        match self.held.take() {
            Some(lease) => Ok(Some(lease)),
            None => self.client.get(&self.namespace, &self.name).await,
        }
    }

    fn rival<'a>(&self, spec: &'a LeaseSpec) -> Option<&'a str> {
        holder(spec).filter(|holder| *holder != self.identity.name())
    }

    async fn write(&mut self, current: Option<&Lease>) -> Result<(), ApiError> {
        let mut lease = current.cloned().unwrap_or_else(|| Lease {
            metadata: named(Some(&self.namespace), &self.name),
            spec: None,
        });
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(jiff::Timestamp::now()));
        if spec.holder_identity.as_deref() != Some(self.identity.name()) {
            spec.holder_identity = Some(self.identity.name().to_owned());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.timing.duration.as_secs_f64().ceil() as i32);
        let sent = Instant::now();
        self.may_have_written = true;
        let stored = match current {
            Some(_) => self.client.replace(&lease).await?,
            None => self.create(&lease).await?,
        };
        self.watch.record(stored.clone());
        self.held = Some(stored);
        self.renewed = sent;
        self.client
            .allow_writes_until(sent + self.timing.renew_deadline);
        Ok(())
    }

    /// The namespace may be one of the manifests that only a leader applies.
    async fn create(&self, lease: &Lease) -> Result<Lease, ApiError> {
        match self.client.create(lease).await {
            Err(error) if error.kind() == ErrorKind::NamespaceMissing => {
                let namespace = Namespace {
                    metadata: named(None, &self.namespace),
                    ..Namespace::default()
                };
                self.client.create(&namespace).await.map_err(|_| error)?;
                self.client.create(lease).await
            }
            other => other,
        }
    }
}

fn holder(spec: &LeaseSpec) -> Option<&str> {
    (spec.holder_identity.as_deref()).filter(|holder| !holder.is_empty())
}

fn revision_of(lease: &Lease) -> u64 {
    revision(
        lease
            .metadata
            .resource_version
            .as_deref()
            .unwrap_or_default(),
    )
}

fn named(namespace: Option<&str>, name: &str) -> ObjectMeta {
    ObjectMeta {
        namespace: namespace.map(str::to_owned),
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    }
}
