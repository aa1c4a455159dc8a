//! Container images made in memory.

use std::{fs, io::Write, path::Path};

use flate2::{Compression, write::GzEncoder};
use tar::{EntryType, Header};

use crate::{Error, error::must};

/// One layer of an image: a tar archive being written.
pub struct Layer(tar::Builder<Vec<u8>>);

impl Default for Layer {
    fn default() -> Self {
        Self::new()
    }
}

impl Layer {
    /// A layer with nothing in it.
    pub fn new() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }

    /// Adds a file. A whiteout is an empty file named `.wh.NAME`.
    #[must_use]
    pub fn file(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let mut header = header(EntryType::Regular, content.len());
        must(self.0.append_data(&mut header, path, content));
        self
    }

    /// Adds a symbolic link.
    #[must_use]
    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.link(EntryType::Symlink, path, target)
    }

    /// Adds a hard link.
    #[must_use]
    pub fn hard_link(self, path: &str, target: &str) -> Self {
        self.link(EntryType::Link, path, target)
    }

    fn link(mut self, kind: EntryType, path: &str, target: &str) -> Self {
        must(self.0.append_link(&mut header(kind, 0), path, target));
        self
    }

    /// Adds the folder `name` of `root` with the files directly in it, if there is such a folder.
    #[must_use]
    pub fn folder(mut self, root: &Path, name: &str) -> Self {
        let folder = root.join(name);
        if !folder.is_dir() {
            return self;
        }
        let mut header = header(EntryType::Directory, 0);
        must(self.0.append_data(&mut header, name, &[][..]));
        let entries = must(fs::read_dir(&folder).map_err(Error::file(&folder)));
        let mut paths: Vec<_> = entries.map(|entry| must(entry).path()).collect();
        paths.sort();
        for path in paths.iter().filter(|path| path.is_file()) {
            let file = path.file_name().unwrap_or_default().display();
            let content = must(fs::read(path).map_err(Error::file(path)));
            self = self.file(&format!("{name}/{file}"), content);
        }
        self
    }

    /// The archive, uncompressed.
    pub fn tar(self) -> Vec<u8> {
        must(self.0.into_inner())
    }
}

/// Nothing depends on the clock or the user, so the same files give the same digest.
fn header(kind: EntryType, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size as u64);
    header.set_mode(if kind.is_dir() { 0o755 } else { 0o644 });
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

/// An image to push to a [`Registry`](crate::Registry).
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// Each layer as it is stored, and the digest of its archive.
    pub(crate) layers: Vec<(Vec<u8>, String)>,
}

impl Image {
    /// An image with no layers.
    pub fn new() -> Self {
        Self::default()
    }

    /// A release image of the payload in `root`, with a layer for each of its two folders.
    pub fn release(root: impl AsRef<Path>) -> Self {
        ["manifests", "release-manifests"]
            .into_iter()
            .map(|name| Layer::new().folder(root.as_ref(), name))
            .fold(Self::new(), Self::layer)
    }

    /// Adds a layer on top, compressed with gzip.
    #[must_use]
    pub fn layer(mut self, layer: Layer) -> Self {
        let (tar, mut gzip) = (layer.tar(), GzEncoder::new(Vec::new(), Compression::fast()));
        must(gzip.write_all(&tar));
        self.layers.push((must(gzip.finish()), digest(&tar)));
        self
    }

    /// Adds any bytes as a layer on top.
    #[must_use]
    pub fn raw_layer(mut self, bytes: Vec<u8>) -> Self {
        let digest = digest(&bytes);
        self.layers.push((bytes, digest));
        self
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    let hash = sha2::Sha256::digest(bytes);
    let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}
