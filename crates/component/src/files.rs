//! Finding the files that a path in `component.yaml` stands for.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::config::FILE;

/// Deeper than any real layout. It stops a loop of symbolic links.
pub(crate) const MAX_DEPTH: usize = 8;
const EXTENSIONS: [&str; 4] = ["yaml", "yml", "json", "gotmpl"];

/// The file itself, or the manifests in and below a folder, sorted by name. `visit` is called with
/// each folder before it is read.
pub(crate) fn expand(path: &Path, visit: &mut dyn FnMut(&Path)) -> Result<Vec<PathBuf>, String> {
    // What does not exist yet will appear in the nearest folder that does.
    path.ancestors()
        .skip(1)
        .find(|folder| folder.is_dir())
        .into_iter()
        .for_each(&mut *visit);
    let mut files = Vec::new();
    walk(path, 0, visit, &mut files)?;
    Ok(files)
}

fn walk(
    path: &Path,
    depth: usize,
    visit: &mut dyn FnMut(&Path),
    files: &mut Vec<PathBuf>,
) -> Result<(), String> {
    let unreadable = |error: io::Error| format!("cannot read {}: {error}", path.display());
    if !fs::metadata(path).map_err(unreadable)?.is_dir() {
        if path.is_symlink() {
            visit(&path.canonicalize().map_err(unreadable)?);
        }
        files.push(path.to_owned());
        return Ok(());
    }
    if depth > MAX_DEPTH {
        return Err(format!(
            "{} is more than {MAX_DEPTH} folders deep",
            path.display()
        ));
    }
    visit(path);
    entries(path)
        .map_err(unreadable)?
        .iter()
        .try_for_each(|entry| walk(entry, depth + 1, visit, files))
}

/// The folders and manifest files in a folder. Hidden entries are skipped: they belong to editors
/// or to a mounted volume.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && (is_manifest(path) || path.is_dir())
    });
    paths.sort();
    Ok(paths)
}

/// Whether a folder's file of this name is read for manifests.
pub(crate) fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (EXTENSIONS.iter()).any(|wanted| extension.eq_ignore_ascii_case(wanted))
        && !path.ends_with(FILE)
        && !is_kustomization(path)
}

pub(crate) fn is_kustomization(path: &Path) -> bool {
    let names = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
    names.iter().any(|name| path.ends_with(name))
}
