//! Noticing that files changed.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use notify::{RecursiveMode, Watcher};
use tokio_util::task::AbortOnDropHandle;

use crate::{Error, Trigger};

/// A save is several events, and the file is half written between them.
const DEBOUNCE: Duration = Duration::from_millis(100);
/// Another file in the folder that changes all the time must not delay a reload for ever.
const MAX_DELAY: Duration = Duration::from_secs(2);

/// Fires a trigger when something changes in a folder, including the swap of a mounted ConfigMap.
pub struct FileChanges {
    watcher: notify::RecommendedWatcher,
    changed: Arc<AtomicBool>,
    _debounce: AbortOnDropHandle<()>,
}

impl std::fmt::Debug for FileChanges {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileChanges").finish_non_exhaustive()
    }
}

impl FileChanges {
    /// Nothing is watched until [`watch`](Self::watch) is called.
    pub fn new(trigger: &Trigger) -> Result<Self, Error> {
        let (raw, changed) = (Trigger::new(), Arc::new(AtomicBool::new(false)));
        let sender = raw.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Our own reading is an access.
            if !event.is_ok_and(|event| event.kind.is_access()) {
                sender.fire();
            }
        })
        .map_err(|error| Error::failed(format!("cannot watch files: {error}")))?;
        let (flag, trigger) = (changed.clone(), trigger.clone());
        let debounce = tokio::spawn(async move {
            loop {
                raw.fired().await;
                let quiet =
                    async { while tokio::time::timeout(DEBOUNCE, raw.fired()).await.is_ok() {} };
                let _ = tokio::time::timeout(MAX_DELAY, quiet).await;
                flag.store(true, Ordering::Release);
                trigger.fire();
            }
        });
        Ok(Self {
            watcher,
            changed,
            _debounce: AbortOnDropHandle::new(debounce),
        })
    }

    /// Watch the entries of a folder, or the folder that a file is in. Call it before reading.
    pub fn watch(&mut self, path: &Path) -> Result<(), Error> {
        let parent = path
            .parent()
            .filter(|parent| !parent.as_os_str().is_empty());
        let folder = if path.is_dir() {
            path
        } else {
            parent.unwrap_or(Path::new("."))
        };
        self.watcher
            .watch(folder, RecursiveMode::NonRecursive)
            .map_err(|error| Error::usage(format!("cannot watch {}: {error}", folder.display())))
    }

    /// Whether something has changed since the last call.
    pub fn take_changed(&self) -> bool {
        self.changed.swap(false, Ordering::AcqRel)
    }
}
