//! Where a payload's files are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use plimsoll_manifest::{Error, read_bytes};

use crate::layout::{self, FOLDERS, MANIFESTS};

/// The files of a payload, in a folder or in memory.
#[derive(Clone)]
pub struct Source {
    location: String,
    files: Files,
}

#[derive(Clone)]
enum Files {
    Folder(PathBuf),
    Memory(BTreeMap<String, Vec<u8>>),
}

impl Source {
    /// The folder that holds `manifests/` and `release-manifests/`.
    pub fn folder(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        Self {
            location: root.display().to_string(),
            files: Files::Folder(root.into()),
        }
    }

    /// Files by their path from the root, such as `manifests/a.yaml`. `name` is for messages.
    pub fn memory<P: Into<String>, B: Into<Vec<u8>>>(
        name: impl Into<String>,
        files: impl IntoIterator<Item = (P, B)>,
    ) -> Self {
        let files = files
            .into_iter()
            .map(|(path, bytes)| (path.into(), bytes.into()));
        Self {
            location: name.into(),
            files: Files::Memory(files.collect()),
        }
    }

    /// The folder, or the name given to files in memory.
    pub fn location(&self) -> &str {
        &self.location
    }

    /// The folder, if the files are in one.
    pub fn path(&self) -> Option<&Path> {
        match &self.files {
            Files::Folder(root) => Some(root),
            Files::Memory(_) => None,
        }
    }

    /// The paths of the files directly in the two folders, in the order of reading.
    pub fn list(&self) -> Result<Vec<String>, Error> {
        let mut files = match &self.files {
            Files::Folder(root) => list_folders(root)?,
            Files::Memory(files) => (files.iter())
                .filter(|(path, _)| {
                    path.rsplit_once('/')
                        .is_some_and(|(folder, _)| FOLDERS.contains(&folder))
                })
                .map(|(path, bytes)| (path.clone(), bytes.len() as u64))
                .collect(),
        };
        // `manifests/` sorts before `release-manifests/`.
        files.sort();
        if let Some((path, _)) = files.get(layout::MAX_FILES) {
            let limit = layout::MAX_FILES;
            let cause = format!("the payload passes the limit of {limit} files");
            return Err(Error::new(path, cause));
        }
        let mut total = 0u64;
        for (path, size) in &files {
            total = total.saturating_add(*size);
            if total > layout::MAX_BYTES as u64 {
                return Err(too_large(path));
            }
        }
        Ok(files.into_iter().map(|(path, _)| path).collect())
    }

    /// The paths from the root of the files in [`layout::COMPONENTS`], at any depth, sorted.
    pub fn component_files(&self) -> Result<Vec<String>, Error> {
        let root = match &self.files {
            Files::Folder(root) => root,
            Files::Memory(files) => {
                let paths = files.keys().filter(|path| layout::is_component_file(path));
                return Ok(paths.cloned().collect());
            }
        };
        let mut folders = Vec::from_iter(
            (root.join(layout::COMPONENTS).is_dir()).then(|| layout::COMPONENTS.to_owned()),
        );
        let mut files = Vec::new();
        while let Some(folder) = folders.pop() {
            let unreadable = |error| Error::new(&folder, format!("cannot be read: {error}"));
            for entry in fs::read_dir(root.join(&folder)).map_err(unreadable)? {
                let entry = entry.map_err(unreadable)?;
                let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
                match entry.file_type().map_err(unreadable)?.is_dir() {
                    true => folders.push(path),
                    false => files.push(path),
                }
            }
        }
        files.sort();
        Ok(files)
    }

    /// The content of the file at `path` from the root.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, Error> {
        match &self.files {
            Files::Folder(root) => {
                read_bytes(root.join(path)).map_err(|error| Error::new(path, error.cause()))
            }
            Files::Memory(files) => {
                (files.get(path).cloned()).ok_or_else(|| Error::new(path, "is missing"))
            }
        }
    }

    /// Like `read`, but frees a file that is in memory, so that it is not kept beside its
    /// manifests.
    pub(crate) fn take(&mut self, path: &str) -> Result<Vec<u8>, Error> {
        if let Files::Memory(files) = &mut self.files
            && let Some(bytes) = files.remove(path)
        {
            return Ok(bytes);
        }
        self.read(path)
    }
}

/// Leaves the content out, since it may be a Secret's.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Source({:?})", self.location)
    }
}

pub(crate) fn too_large(path: &str) -> Error {
    let limit = layout::MAX_BYTES >> 20;
    Error::new(path, format!("the payload passes the limit of {limit} MiB"))
}

fn list_folders(root: &Path) -> Result<Vec<(String, u64)>, Error> {
    let mut files = Vec::new();
    for folder in FOLDERS {
        let unreadable = |error| Error::new(folder, format!("cannot be read: {error}"));
        let entries = match fs::read_dir(root.join(folder)) {
            // A release with no templates may lose the empty folder on its way through git.
            Err(error) if error.kind() == io::ErrorKind::NotFound && folder == MANIFESTS => {
                continue;
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let cause = "there is no such folder, so this is not the root of a release payload";
                return Err(Error::new(folder, cause));
            }
            entries => entries.map_err(unreadable)?,
        };
        for entry in entries {
            let entry = entry.map_err(unreadable)?;
            // A broken symbolic link is listed, so that reading it reports the problem.
            let metadata = fs::metadata(entry.path()).ok();
            if !metadata.as_ref().is_some_and(fs::Metadata::is_dir) {
                let path = format!("{folder}/{}", entry.file_name().to_string_lossy());
                files.push((path, metadata.map_or(0, |metadata| metadata.len())));
            }
            if files.len() > layout::MAX_FILES {
                return Ok(files);
            }
        }
    }
    Ok(files)
}
