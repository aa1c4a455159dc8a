//! Whether a folder can be trusted to hold all of its manifests.

use std::{
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use plimsoll_inventory::Pruning;

use crate::component::Component;

/// A folder that has not changed for this long is taken to be complete.
const SETTLE_TIME: Duration = Duration::from_secs(5);

impl Component {
    /// Whether to prune, judged only by the content of the files.
    pub(crate) fn pruning(&self) -> Pruning {
        match self.blank_files.first() {
            _ if !self.prune => Pruning::Off,
            None => Pruning::On,
            Some(file) => Pruning::Withheld(format!(
                "{} holds no object, and so may be half-written; complete it or delete it",
                file.display()
            )),
        }
    }

    /// Whether to prune, for an operator that has just read `folder` by way of the folders
    /// `visited`.
    pub(crate) fn pruning_in<'p>(
        &'p self,
        folder: &Path,
        visited: impl IntoIterator<Item = &'p PathBuf>,
    ) -> Pruning {
        let pruning = self.pruning();
        // The kubelet swaps all the files of a volume at once.
        if pruning != Pruning::On || folder.join("..data").is_symlink() {
            return pruning;
        }
        let own = visited.into_iter().filter(|path| path.starts_with(folder));
        let youngest = own.chain(&self.files).map(|path| age(path)).min();
        Pruning::After(Instant::now() + SETTLE_TIME.saturating_sub(youngest.unwrap_or_default()))
    }
}

/// The time since its inode last changed. A copy can preserve the modification time, but not this.
fn age(path: &Path) -> Duration {
    let changed = path.metadata().ok().and_then(|metadata| {
        let seconds = Duration::from_secs(metadata.ctime().try_into().ok()?);
        let nanoseconds = Duration::from_nanos(metadata.ctime_nsec().try_into().ok()?);
        SystemTime::UNIX_EPOCH.checked_add(seconds + nanoseconds)
    });
    changed.and_then(|at| at.elapsed().ok()).unwrap_or_default()
}
