//! Payloads on disk, one folder for each digest.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use plimsoll_payload::{Source, layout};

use crate::Digest;
use crate::digest::Hasher;
use crate::tree::Files;

/// Holds the digest of the other files. A power cut or a person may have changed them, and a
/// payload that lacks a file would load without complaint.
const CHECKSUM_FILE: &str = "seal";
const STAGING: &str = ".plimsoll-partial-";
const MAX_PAYLOADS: usize = 4;
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The cached payload of an image, if it is complete and unchanged.
pub(crate) fn find(cache: &Path, digest: &Digest) -> Option<Source> {
    let folder = folder(cache, digest);
    let checksum = fs::read_to_string(folder.join(CHECKSUM_FILE)).ok()?;
    let (source, mut hasher) = (Source::folder(folder), Hasher::default());
    let mut paths = [source.list().ok()?, source.component_files().ok()?].concat();
    paths.sort();
    for path in paths {
        hash_file(&mut hasher, &path, &source.read(&path).ok()?);
    }
    (hasher.finish().as_str() == checksum).then_some(source)
}

/// Writes a payload, which appears whole or not at all.
pub(crate) fn store(cache: &Path, digest: &Digest, files: &Files) -> io::Result<Source> {
    fs::create_dir_all(cache)?;
    let staging = tempfile::Builder::new().prefix(STAGING).tempdir_in(cache)?;
    for name in layout::FOLDERS {
        fs::create_dir(staging.path().join(name))?;
    }
    let mut hasher = Hasher::default();
    for (path, bytes) in files {
        let file = staging.path().join(path);
        file.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(file, bytes)?;
        hash_file(&mut hasher, path, bytes);
    }
    fs::write(staging.path().join(CHECKSUM_FILE), hasher.finish().as_str())?;

    let folder = folder(cache, digest);
    if fs::rename(staging.path(), &folder).is_err() {
        // Either another process was quicker, or what is there is damaged.
        if let Some(source) = find(cache, digest) {
            return Ok(source);
        }
        fs::remove_dir_all(&folder)?;
        fs::rename(staging.path(), &folder)?;
    }
    if let Err(error) = prune(cache, &folder) {
        tracing::warn!(cache = %cache.display(), %error, "cannot remove old payloads");
    }
    Ok(Source::folder(folder))
}

/// Removes only what this module wrote, since the cache may be a folder with other uses.
fn prune(cache: &Path, newest: &Path) -> io::Result<()> {
    let mut older = Vec::new();
    for entry in fs::read_dir(cache)? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        let (name, modified) = (name.to_string_lossy(), entry.metadata()?.modified()?);
        let age = SystemTime::now().duration_since(modified);
        if name.starts_with(STAGING) && age.is_ok_and(|age| age > ABANDONED_AFTER) {
            fs::remove_dir_all(&path)?;
        } else if name.replacen('-', ":", 1).parse::<Digest>().is_ok()
            && path.join(CHECKSUM_FILE).is_file()
            && path != newest
        {
            older.push((modified, path));
        }
    }
    older.sort();
    (older.iter().rev().skip(MAX_PAYLOADS - 1)).try_for_each(|(_, path)| fs::remove_dir_all(path))
}

fn folder(cache: &Path, digest: &Digest) -> PathBuf {
    cache.join(digest.as_str().replacen(':', "-", 1))
}

fn hash_file(hasher: &mut Hasher, path: &str, bytes: &[u8]) {
    hasher.update(format!("{path}\0{}\0", bytes.len()).as_bytes());
    hasher.update(bytes);
}
