//! Which files of a folder hold saved objects.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use plimsoll_manifest::{Error, Errors};
use walkdir::{DirEntry, WalkDir};

use crate::kind::Kind;

const CLUSTER_SCOPED: &str = "cluster-scoped-resources";
const NAMESPACED: &str = "namespaces";

/// How much of a folder to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The kinds of a [`Snapshot`](crate::Snapshot).
    Release,
    /// Every object.
    Everything,
}

/// The files to read under `root`, in the order of their names.
pub(crate) fn find(root: &Path, scope: Scope, errors: &mut Errors) -> Vec<PathBuf> {
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name();
    let mut files = Vec::new();
    let wanted = |entry: &DirEntry| entry.depth() == 0 || is_wanted(entry, scope);
    for entry in walk.into_iter().filter_entry(wanted) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.depth() == 0 || holds_objects(&entry) => {
                files.push(entry.into_path());
            }
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(root);
                // A link back to a folder that is being read, or to nothing, adds no objects.
                let dangling = error.depth() > 0 && path.is_symlink() && !has_data_name(path);
                if let Some(cause) = error.io_error().filter(|_| !dangling) {
                    let cause = format!("cannot be read: {cause}");
                    errors.push(Error::new(path.to_string_lossy(), cause));
                }
            }
        }
    }
    files
}

/// A must-gather holds gigabytes of logs, and JSON that is not objects. Its layout says what is
/// where, so only the right folders are opened.
fn is_wanted(entry: &DirEntry, scope: Scope) -> bool {
    let name = entry.file_name().to_string_lossy();
    if name.starts_with('.') {
        return false;
    }
    let above = |levels| entry.path().ancestors().nth(levels);
    if above(1).is_some_and(|parent| parent.join(CLUSTER_SCOPED).is_dir()) {
        return name == CLUSTER_SCOPED
            || name == NAMESPACED
            || (entry.file_type().is_file() && !name.ends_with(".json"))
            || entry.path().join(CLUSTER_SCOPED).is_dir();
    }
    if above(2).is_some_and(|path| path.ends_with(CLUSTER_SCOPED)) {
        let resource = name.split('.').next().unwrap_or_default();
        return scope == Scope::Everything
            || Kind::ALL.iter().any(|kind| kind.plural() == resource);
    }
    if scope == Scope::Release {
        if above(1).is_some_and(holds_gathered_namespaces) {
            return entry.file_type().is_dir();
        } else if above(2).is_some_and(holds_gathered_namespaces) {
            return name == Kind::Lease.group();
        }
    }
    // Each pod's folder holds its logs.
    !(name == "pods" && above(2).is_some_and(|path| path.ends_with(NAMESPACED)))
}

fn holds_gathered_namespaces(folder: &Path) -> bool {
    folder.ends_with(NAMESPACED) && folder.with_file_name(CLUSTER_SCOPED).is_dir()
}

/// Whether a file is among the namespaced objects of a must-gather.
pub(crate) fn is_gathered(file: &Path) -> bool {
    file.ancestors().any(holds_gathered_namespaces)
}

fn extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn has_data_name(path: &Path) -> bool {
    matches!(extension(path).as_str(), "yaml" | "yml" | "json")
}

/// People also redirect `oc get` into `co.txt`, or into a file with no extension.
fn holds_objects(entry: &DirEntry) -> bool {
    let path = entry.path();
    let is_text =
        entry.file_type().is_file() && matches!(extension(path).as_str(), "" | "txt" | "out");
    has_data_name(path) || (is_text && starts_like_an_object(path))
}

fn starts_like_an_object(path: &Path) -> bool {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut head));
    // A byte-order mark selects UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&head);
    let first_key = text.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    first_key.starts_with("apiVersion") || first_key.starts_with("kind")
}
