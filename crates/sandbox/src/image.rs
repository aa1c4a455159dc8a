//! Container images made in memory.

use std::{fs, io::Write, path::Path};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use serde_json::{Map, Value};
use tar::{EntryType, Header};

use crate::{Error, error::must};

/// One layer of an image: a tar archive being written.
pub struct Layer(tar::Builder<Vec<u8>>);

impl std::fmt::Debug for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let bytes = self.0.get_ref().len();
        f.debug_struct("Layer").field("bytes", &bytes).finish()
    }
}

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

    /// Adds a file that anybody may run.
    #[must_use]
    pub fn executable(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        let mut header = header(EntryType::Regular, content.len());
        header.set_mode(0o755);
        must(self.0.append_data(&mut header, path, content));
        self
    }

    /// Adds an empty folder in which anybody may write.
    pub(crate) fn shared_folder(mut self, path: &str) -> Self {
        let mut header = header(EntryType::Directory, 0);
        header.set_mode(0o1777);
        must(self.0.append_data(&mut header, path, &[][..]));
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
    pub(crate) layers: Vec<Blob>,
    /// How a container of it is run.
    pub(crate) config: Map<String, Value>,
}

/// A layer as a registry stores it.
#[derive(Clone, Debug)]
pub(crate) struct Blob {
    pub(crate) media_type: &'static str,
    pub(crate) bytes: Bytes,
    pub(crate) digest: String,
    /// The digest of the archive before compression.
    pub(crate) diff_id: String,
}

const PLAIN: &str = "application/vnd.oci.image.layer.v1.tar";
const GZIP: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

impl Image {
    /// An image with no layers.
    pub fn new() -> Self {
        Self::default()
    }

    /// A release image of the payload in `root`, with a layer for each of its two folders.
    pub fn release(root: impl AsRef<Path>) -> Self {
        Self::new().payload(root)
    }

    /// Adds the payload in `root` on top, which makes a release image of any image.
    #[must_use]
    pub fn payload(self, root: impl AsRef<Path>) -> Self {
        ["manifests", "release-manifests"]
            .into_iter()
            .map(|name| Layer::new().folder(root.as_ref(), name))
            .fold(self, Self::layer)
    }

    /// Sets the command that a container of this image runs.
    #[must_use]
    pub fn entrypoint(mut self, command: &[&str]) -> Self {
        self.config.insert("Entrypoint".to_owned(), command.into());
        self
    }

    /// Adds a layer on top, compressed with gzip.
    #[must_use]
    pub fn layer(mut self, layer: Layer) -> Self {
        let (tar, mut gzip) = (layer.tar(), GzEncoder::new(Vec::new(), Compression::fast()));
        must(gzip.write_all(&tar));
        let bytes = must(gzip.finish());
        self.layers.push(Blob {
            media_type: GZIP,
            digest: digest(&bytes),
            diff_id: digest(&tar),
            bytes: bytes.into(),
        });
        self
    }

    /// Adds any bytes as a layer on top.
    #[must_use]
    pub fn raw_layer(self, bytes: Vec<u8>) -> Self {
        self.stored_as_is(GZIP, bytes)
    }

    /// Adds a layer on top without compressing it, which for a large one would take long.
    pub(crate) fn plain_layer(self, layer: Layer) -> Self {
        self.stored_as_is(PLAIN, layer.tar())
    }

    fn stored_as_is(mut self, media_type: &'static str, bytes: Vec<u8>) -> Self {
        let digest = digest(&bytes);
        self.layers.push(Blob {
            media_type,
            bytes: bytes.into(),
            diff_id: digest.clone(),
            digest,
        });
        self
    }
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    use sha2::Digest;
    let hash = sha2::Sha256::digest(bytes);
    let hex: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    format!("sha256:{hex}")
}
