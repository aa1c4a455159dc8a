//! Tar archives whose bytes depend only on what is put in them.

use std::{collections::BTreeMap, io::Write, path::PathBuf};

use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

use super::Release;

enum Entry {
    Folder { mode: u32 },
    File { mode: u32, bytes: Vec<u8> },
    Link { target: String },
}

pub(super) struct Archive {
    time: u64,
    root: PathBuf,
    entries: BTreeMap<PathBuf, Entry>,
}

impl Archive {
    /// An archive with everything under the folder `root`, which may be empty.
    pub(super) fn new(release: &Release, root: &str) -> Self {
        Self {
            time: release.time.as_second().unsigned_abs(),
            root: root.into(),
            entries: BTreeMap::new(),
        }
    }

    pub(super) fn file(&mut self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.add(
            path,
            Entry::File {
                mode: 0o644,
                bytes: bytes.into(),
            },
        );
    }

    pub(super) fn program(&mut self, path: &str, bytes: Vec<u8>) {
        self.add(path, Entry::File { mode: 0o755, bytes });
    }

    pub(super) fn link(&mut self, path: &str, target: &str) {
        self.add(
            path,
            Entry::Link {
                target: target.to_owned(),
            },
        );
    }

    pub(super) fn folder(&mut self, path: &str, mode: u32) {
        self.add(path, Entry::Folder { mode });
    }

    fn add(&mut self, path: &str, entry: Entry) {
        let path = self.root.join(path);
        for parent in path
            .ancestors()
            .skip(1)
            .filter(|parent| !parent.as_os_str().is_empty())
        {
            self.entries
                .entry(parent.to_owned())
                .or_insert(Entry::Folder { mode: 0o755 });
        }
        self.entries.insert(path, entry);
    }

    pub(super) fn finish(self) -> anyhow::Result<Vec<u8>> {
        let mut tar = tar::Builder::new(Vec::new());
        for (path, entry) in &self.entries {
            let (kind, mode, bytes) = match entry {
                Entry::Folder { mode } => (EntryType::Directory, *mode, &[][..]),
                Entry::File { mode, bytes } => (EntryType::Regular, *mode, &bytes[..]),
                Entry::Link { .. } => (EntryType::Symlink, 0o777, &[][..]),
            };
            let mut header = Header::new_ustar();
            header.set_entry_type(kind);
            header.set_mode(mode);
            header.set_size(bytes.len() as u64);
            header.set_mtime(self.time);
            header.set_uid(0);
            header.set_gid(0);
            match entry {
                Entry::Link { target } => tar.append_link(&mut header, path, target)?,
                _ => tar.append_data(&mut header, path, bytes)?,
            }
        }
        Ok(tar.into_inner()?)
    }
}

pub(super) fn gzip(bytes: &[u8]) -> anyhow::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}
