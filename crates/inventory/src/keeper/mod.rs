//! Keeping a running operator's inventory current.

mod prune;
mod timer;

use std::{
    collections::HashMap,
    fmt,
    time::{Duration, Instant},
};

use plimsoll_apply::Applier;
use plimsoll_manifest::ObjectId;
use plimsoll_runtime::{ApiError, Client, ErrorKind, Trigger};
use plimsoll_tasks::Backoff;

use self::{prune::Progress, timer::RetryTimer};
use crate::{
    Contents, Inventory, Owner,
    fate::is_cluster_operator,
    format::{Entry, UidHash},
};

/// How long a rollout waits for its inventory to be stored. It then goes ahead, since it may be
/// what fixes the API server.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

type UidLookup = Box<dyn Fn(&str) -> Option<String> + Send + Sync>;

/// The only writer of an operator's inventory. Its errors are logged, and block only pruning.
pub struct Keeper {
    client: Client,
    applier: Applier,
    contents: Contents,
    inventory: Inventory,
    is_read: bool,
    /// Whether the cluster holds `inventory` as it is.
    is_stored: bool,
    /// Whether this process has written the inventory, and so has the permission to.
    has_written: bool,
    /// The revision of the applier's receipts that the entries reflect.
    revision: Option<u64>,
    /// Why it is not stored.
    store_error: Option<ApiError>,
    retry: RetryTimer,
    operator_uid: UidLookup,
    pruning: Progress,
}

impl fmt::Debug for Keeper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keeper")
            .field("operator", &self.inventory.operator)
            .field("namespace", &self.inventory.namespace)
            .field("store_error", &self.store_error)
            .finish_non_exhaustive()
    }
}

impl Keeper {
    /// When `trigger` fires, call [`save`](Self::save) or [`prune`](Self::prune) again.
    pub fn new(
        client: &Client,
        applier: &Applier,
        owner: Owner,
        operator: &str,
        namespace: &str,
        trigger: &Trigger,
    ) -> Self {
        Self {
            client: client.clone(),
            applier: applier.clone(),
            contents: Contents::default(),
            inventory: Inventory::empty(operator, namespace, owner),
            is_read: false,
            is_stored: false,
            has_written: false,
            revision: None,
            store_error: None,
            retry: RetryTimer::new(trigger),
            operator_uid: Box::new(|_| None),
            pruning: Progress::new(trigger),
        }
    }

    /// How to find the UID of a ClusterOperator by its name. A release creates those without the applier.
    #[must_use]
    pub fn with_operator_uids(
        mut self,
        lookup: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.operator_uid = Box::new(lookup);
        self
    }

    /// Call this before any of `contents` is applied. It lists them first, so that none is forgotten if the process
    /// dies. The first call also gives the applier the proofs of the process before.
    pub async fn begin(&mut self, contents: Contents) {
        (self.contents, self.revision) = (contents, None);
        self.pruning.restart();
        let end = Instant::now() + STORE_TIMEOUT;
        let mut backoff = Backoff::new(Duration::from_millis(20), Duration::from_secs(1));
        let is_retryable =
            |e: &ApiError| e.is_transient() && e.kind() != ErrorKind::NamespaceMissing;
        loop {
            self.store().await;
            if !self.store_error.as_ref().is_some_and(is_retryable) || Instant::now() > end {
                return;
            }
            tokio::time::sleep(backoff.next_delay()).await;
        }
    }

    /// Records what has been applied since the last call. It sends no request if no entry changes,
    /// or if drift was only repaired.
    pub async fn save(&mut self) {
        if self.retry.take_due() || self.revision != Some(self.applier.receipts_revision()) {
            self.store().await;
        }
    }

    /// Whether an object of this group and name may still be there to prune.
    pub fn may_list(&self, group: &str, name: &str) -> bool {
        let is_it = |entry: &Entry| entry.id.group() == group && entry.id.name() == name;
        !self.is_read || self.inventory.entries.iter().any(is_it)
    }

    /// What is listed, and no longer among the contents.
    pub fn departed(&self) -> Vec<ObjectId> {
        self.inventory
            .departed_ids(&self.contents)
            .cloned()
            .collect()
    }

    async fn store(&mut self) {
        let revision = self.applier.receipts_revision();
        let store_error = self.try_store().await.err();
        self.revision = Some(revision);
        match &store_error {
            Some(error) if error.is_transient() => self.retry.back_off(),
            _ => self.retry.reset(),
        }
        let before = self.store_error.as_ref().map(ApiError::kind);
        match store_error
            .as_ref()
            .filter(|error| Some(error.kind()) != before)
        {
            Some(error) if error.is_transient() => tracing::info!("{error}"),
            Some(error) => {
                tracing::warn!("{error}; a restart will apply everything, and nothing is pruned")
            }
            None => {}
        }
        self.store_error = store_error;
    }

    async fn try_store(&mut self) -> Result<(), ApiError> {
        if !self.is_read {
            self.read().await?;
        }
        let entries = self.current_entries();
        if entries != self.inventory.entries {
            (self.inventory.entries, self.is_stored) = (entries, false);
        }
        if !self.is_stored {
            self.inventory.write(&self.client).await?;
            (self.is_stored, self.has_written) = (true, true);
        }
        Ok(())
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        let Inventory {
            operator,
            namespace,
            ..
        } = &self.inventory;
        match Inventory::read(&self.client, operator, namespace).await {
            Ok(None) => {}
            Ok(Some(stored)) => {
                let proofs = stored.entries.iter();
                (self.applier).seed(proofs.filter_map(|e| Some((e.id.clone(), e.proof?))));
                (self.inventory.entries, self.is_stored) = (stored.entries, true);
            }
            Err(error) if error.kind() == ErrorKind::Decode => {
                tracing::warn!(
                    "{error}; it will be replaced, and the objects that it listed will not be pruned"
                );
            }
            Err(error) => return Err(error),
        }
        self.is_read = true;
        Ok(())
    }

    /// The earlier entries that are not applied now, and then one for each manifest that is.
    fn current_entries(&self) -> Vec<Entry> {
        let receipts = self.applier.receipts();
        let earlier = self.inventory.entries.iter();
        let mut earlier: HashMap<_, _> = earlier.map(|entry| (&entry.id, entry)).collect();
        let applied = Vec::from_iter(self.contents.applied.iter().map(|manifest| {
            let (mut entry, id) = (Entry::new(manifest), manifest.id());
            if let Some(known) = earlier.remove(id) {
                (entry.uid, entry.proof) = (known.uid.clone(), known.proof);
            }
            if let Ok(at) = receipts.binary_search_by(|receipt| receipt.id().cmp(id)) {
                entry.uid = Some(UidHash::of(receipts[at].uid()));
                entry.proof = receipts[at].proof();
            } else if is_cluster_operator(id)
                && let Some(uid) = (self.operator_uid)(id.name())
            {
                entry.uid = Some(UidHash::of(&uid));
            }
            entry
        }));
        let others = self.inventory.entries.iter();
        // A component that is back in the release manages the objects that it had left behind.
        let is_back = |name: &str| {
            let id = ObjectId::new("config.openshift.io", "ClusterOperator", "", name);
            self.contents.holds(&id)
        };
        let others = others.filter(|entry| {
            earlier.contains_key(&entry.id) && !entry.left_by.as_deref().is_some_and(is_back)
        });
        others.cloned().chain(applied).collect()
    }
}
