//! The payload's two folders, as the layers so far leave them.
//!
//! It is held in memory, so no entry of a layer ever names a place on disk.

use std::collections::BTreeMap;
use std::sync::Arc;

use plimsoll_payload::layout::{self, FOLDERS};

use crate::ErrorKind;
use crate::error::Fault;

/// The content of each file, by `FOLDER/NAME`.
pub(crate) type Files = BTreeMap<String, Vec<u8>>;

const LINK_HOPS: usize = 8;

#[derive(Clone)]
pub(crate) enum Item {
    File(Arc<Vec<u8>>),
    Folder,
    Link(String),
    /// A device, a pipe, a sparse file, or a hard link to something that we did not keep.
    Unusable,
}

#[derive(Default)]
pub(crate) struct Tree {
    lower: BTreeMap<String, Item>,
    /// What the layer being read adds. Its whiteouts do not touch these.
    upper: BTreeMap<String, Item>,
    bytes: usize,
    /// The size of the archives so far.
    pub(crate) unpacked: u64,
}

impl Tree {
    pub(crate) fn start_layer(&mut self) {
        self.lower.append(&mut self.upper);
    }

    /// Applies `path` if it is a whiteout, and says whether it is one.
    pub(crate) fn whiteout(&mut self, path: &str) -> bool {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let Some(hidden) = name.strip_prefix(".wh.") else {
            return false;
        };
        match (parent, hidden) {
            ("", ".wh..opq") => FOLDERS.iter().for_each(|folder| self.hide(folder)),
            (folder, ".wh..opq") | ("", folder) => self.hide(folder),
            (folder, name) => self.hide(&format!("{folder}/{name}")),
        }
        true
    }

    /// A hard link has its target's content as of now, whatever later layers do.
    pub(crate) fn hard_link(&self, target: &str) -> Item {
        normalize(target)
            .and_then(|target| self.upper.get(&target).or(self.lower.get(&target)).cloned())
            .unwrap_or(Item::Unusable)
    }

    pub(crate) fn insert(&mut self, path: String, item: Item) -> Result<(), Fault> {
        // A folder keeps what lower layers have in it.
        if matches!(item, Item::Folder) {
            self.bytes -= (self.upper.remove(&path)).map_or(0, |old| cost(&path, &old));
            self.bytes -= (self.lower.remove(&path)).map_or(0, |old| cost(&path, &old));
            return Ok(());
        }
        self.hide(&path);
        self.bytes -= (self.upper.remove(&path)).map_or(0, |old| cost(&path, &old));
        self.bytes += cost(&path, &item);
        self.upper.insert(path, item);
        self.check_size()
    }

    /// The files of the finished image, with links replaced by copies.
    pub(crate) fn into_files(mut self) -> Result<Files, Fault> {
        self.start_layer();
        let mut files = Files::new();
        for (path, item) in &self.lower {
            if matches!(item, Item::File(_) | Item::Folder) {
                continue;
            }
            if let Some(bytes) = self.follow(path) {
                self.bytes += bytes.len();
                self.check_size()?;
                files.insert(path.clone(), self.follow(path).cloned().unwrap_or_default());
            } else if layout::holds_manifests(path) || FOLDERS.contains(&path.as_str()) {
                return Err(ErrorKind::InvalidImage.because(format!(
                    "{path} is a special file, or a link that leads to no file of the payload"
                )));
            }
        }
        files.extend(self.lower.into_iter().filter_map(|entry| match entry {
            (path, Item::File(bytes)) => Some((path, Arc::unwrap_or_clone(bytes))),
            _ => None,
        }));
        files.retain(|path, _| path.contains('/'));
        if !files.contains_key(layout::RELEASE_METADATA) {
            return Err(ErrorKind::InvalidImage.because(format!(
                "it is not a release image: it has no {}",
                layout::RELEASE_METADATA
            )));
        }
        Ok(files)
    }

    fn follow(&self, path: &str) -> Option<&Vec<u8>> {
        let mut path = path.to_owned();
        for _ in 0..=LINK_HOPS {
            path = match self.lower.get(&path)? {
                Item::File(bytes) => return Some(bytes),
                Item::Link(target) if target.starts_with('/') => normalize(target)?,
                Item::Link(target) => normalize(&format!("{path}/../{target}"))?,
                Item::Folder | Item::Unusable => return None,
            };
        }
        None
    }

    /// Removes what lower layers have at and under `path`.
    fn hide(&mut self, path: &str) {
        self.bytes -= (self.lower.remove(path)).map_or(0, |old| cost(path, &old));
        // `0` is the character after `/`.
        let under = format!("{path}/")..format!("{path}0");
        for (path, old) in self.lower.extract_if(under, |_, _| true) {
            self.bytes -= cost(&path, &old);
        }
    }

    fn check_size(&self) -> Result<(), Fault> {
        if self.bytes > layout::MAX_BYTES || self.lower.len() + self.upper.len() > layout::MAX_FILES
        {
            return Err(ErrorKind::TooLarge.because(format!(
                "the payload passes the limit of {} MiB or {} files",
                layout::MAX_BYTES >> 20,
                layout::MAX_FILES
            )));
        }
        Ok(())
    }
}

fn cost(path: &str, item: &Item) -> usize {
    path.len()
        + match item {
            Item::File(bytes) => bytes.len(),
            Item::Link(target) => target.len(),
            Item::Folder | Item::Unusable => 0,
        }
}

/// Whether a normalized path is one of the two folders, directly in one, or among the components.
pub(crate) fn is_kept(path: &str) -> bool {
    FOLDERS.contains(&path.rsplit_once('/').map_or(path, |(parent, _)| parent))
        || layout::is_component_file(path)
}

/// The path from the image's root with no `.`, `..` or extra `/`, or `None` if it leaves the root.
pub(crate) fn normalize(path: &str) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}
