//! Unpacks a layer as it arrives. This blocks, so it runs on a thread of its own.

use std::cell::Cell;
use std::io::{self, Read};

use bytes::Bytes;
use plimsoll_manifest::limits::FILE_BYTES;
use tar::EntryType;
use tokio::sync::mpsc;

use crate::digest::Hasher;
use crate::error::Fault;
use crate::tree::{self, Item, Tree};
use crate::{Digest, ErrorKind, image, limits};

/// 64 MiB: far above what image builders use, and within our memory.
const ZSTD_WINDOW_LOG: u32 = 26;

/// Lays a layer over `tree`. After an error the tree is of no use.
pub(crate) fn apply(
    tree: &mut Tree,
    digest: &Digest,
    chunks: mpsc::Receiver<Bytes>,
) -> Result<(), Fault> {
    let mut download = Download {
        chunks,
        chunk: Bytes::new(),
        hasher: digest.hasher(),
    };
    let unpacked =
        (decompress(&mut download).map_err(unreadable)).and_then(|archive| unpack(tree, archive));
    if !matches!(&unpacked, Err(fault) if fault.kind == ErrorKind::TooLarge) {
        // A layer that does not unpack was probably damaged on the way, so a wrong digest is reported first.
        io::copy(&mut download, &mut io::sink()).map_err(unreadable)?;
        digest.confirm(download.hasher)?;
    }
    unpacked
}

struct Download {
    chunks: mpsc::Receiver<Bytes>,
    chunk: Bytes,
    hasher: Hasher,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let Some(chunk) = self.chunks.blocking_recv() else {
                return Ok(0);
            };
            self.hasher.update(&chunk);
            self.chunk = chunk;
        }
        let part = self.chunk.split_to(buffer.len().min(self.chunk.len()));
        buffer[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}

/// Detects the compression from the content, since builders mislabel layers.
fn decompress<'a>(mut layer: impl Read + 'a) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    layer.by_ref().take(4).read_to_end(&mut magic)?;
    let layer = io::Cursor::new(magic.clone()).chain(layer);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(layer)),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::new(layer)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        _ => Box::new(layer),
    })
}

/// Stops at a position that moves with each entry: `tar` would hold a name of any length in memory.
struct BoundedReader<'a, R> {
    inner: R,
    position: u64,
    end: &'a Cell<u64>,
}

impl<R: Read> Read for BoundedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position > self.end.get() {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let most = buffer.len().min(64 << 10);
        let count = self.inner.read(&mut buffer[..most])?;
        self.position += count as u64;
        Ok(count)
    }
}

fn unpack(tree: &mut Tree, archive: impl Read) -> Result<(), Fault> {
    let end = Cell::new(limits::HEADER_BYTES);
    let mut archive = tar::Archive::new(BoundedReader {
        inner: archive,
        position: 0,
        end: &end,
    });
    let lower_layers = tree.unpacked;
    tree.start_layer();
    for entry in archive.entries().map_err(unreadable)? {
        let mut entry = entry.map_err(unreadable)?;
        let kind = entry.header().entry_type();
        let stored = match kind {
            EntryType::GNUSparse => entry.header().entry_size().map_err(unreadable)?,
            _ => entry.size(),
        };
        let entry_end = entry.raw_file_position().saturating_add(stored);
        tree.unpacked = lower_layers.saturating_add(entry_end);
        if tree.unpacked > limits::IMAGE_BYTES {
            return Err(image::too_large());
        }
        end.set(entry_end + limits::HEADER_BYTES);

        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let path = tree::normalize(&name).ok_or_else(|| {
            ErrorKind::InvalidImage.because(format!("the entry {name:?} leaves the image's root"))
        })?;
        if tree.whiteout(&path) || !tree::is_kept(&path) {
            continue;
        }
        let target = entry.link_name_bytes().unwrap_or_default();
        let target = String::from_utf8_lossy(&target).into_owned();
        let item = match kind {
            EntryType::Directory => Item::Folder,
            EntryType::Symlink => Item::Link(target),
            EntryType::Link => tree.hard_link(&target),
            EntryType::Regular | EntryType::Continuous => {
                if entry.size() > FILE_BYTES as u64 {
                    return Err(ErrorKind::TooLarge.because(format!(
                        "{path} is larger than the limit of {} MiB for one file",
                        FILE_BYTES >> 20
                    )));
                }
                let mut bytes = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut bytes).map_err(unreadable)?;
                Item::File(bytes.into())
            }
            _ => Item::Unusable,
        };
        tree.insert(path, item)?;
    }
    Ok(())
}

fn unreadable(error: io::Error) -> Fault {
    if error.kind() == io::ErrorKind::QuotaExceeded {
        let limit = limits::HEADER_BYTES >> 20;
        let cause = format!("a file's name and attributes pass the limit of {limit} MiB");
        return ErrorKind::TooLarge.because(cause);
    }
    ErrorKind::InvalidImage.because(format!("it is not a readable tar archive: {error}"))
}
