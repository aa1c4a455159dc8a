//! Tar archives whose bytes depend only on what is put in them.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, Write},
    path::PathBuf,
};

use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

enum Entry {
    Folder { mode: u32 },
    File { mode: u32, bytes: Vec<u8> },
    Link { target: String },
}

/// A tar archive being put together.
pub struct Archive {
    time: u64,
    root: PathBuf,
    entries: BTreeMap<PathBuf, Entry>,
}

/// Lists the paths without their content, which may be a Secret's.
impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Archive")
            .field(&self.entries.keys())
            .finish()
    }
}

impl Archive {
    /// An archive with everything under the folder `root`, which may be empty. Each entry has the
    /// time `time`, in seconds since 1970.
    pub fn new(time: u64, root: &str) -> Self {
        Self {
            time,
            root: root.into(),
            entries: BTreeMap::new(),
        }
    }

    /// Adds a file.
    pub fn file(&mut self, path: &str, bytes: impl Into<Vec<u8>>) {
        self.add(
            path,
            Entry::File {
                mode: 0o644,
                bytes: bytes.into(),
            },
        );
    }

    /// Adds an executable file.
    pub fn program(&mut self, path: &str, bytes: Vec<u8>) {
        self.add(path, Entry::File { mode: 0o755, bytes });
    }

    pub(crate) fn link(&mut self, path: &str, target: &str) {
        self.add(
            path,
            Entry::Link {
                target: target.to_owned(),
            },
        );
    }

    pub(crate) fn folder(&mut self, path: &str, mode: u32) {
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

    /// The archive's bytes.
    pub fn finish(self) -> io::Result<Vec<u8>> {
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
        tar.into_inner()
    }
}

/// Compresses quickly, since a release is built far more often than it is pulled.
pub fn gzip(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish()
}
