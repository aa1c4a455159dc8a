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
const QUIET: Duration = Duration::from_millis(100);
/// A busy neighbour of our files must not hold a change back for ever.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Fires a trigger when something changes in a folder, including the swap of a mounted ConfigMap.
pub struct FileChanges {
    watcher: notify::RecommendedWatcher,
    changed: Arc<AtomicBool>,
    _settle: AbortOnDropHandle<()>,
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
        let settle = tokio::spawn(async move {
            loop {
                raw.fired().await;
                let quiet =
                    async { while tokio::time::timeout(QUIET, raw.fired()).await.is_ok() {} };
                let _ = tokio::time::timeout(LONGEST_WAIT, quiet).await;
                flag.store(true, Ordering::Release);
                trigger.fire();
            }
        });
        Ok(Self {
            watcher,
            changed,
            _settle: AbortOnDropHandle::new(settle),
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
