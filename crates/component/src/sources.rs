//! Files in a component's folder that are not applied: Helm charts, kustomizations and unlisted
//! manifests.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use plimsoll_manifest::{Error, Errors, decode_text, read_bytes};
use walkdir::WalkDir;

use crate::{config::FILE, files};

const CHART: &str = "Chart.yaml";

/// Every file that is not hidden, and not another component's.
fn walk(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let tree = WalkDir::new(folder).follow_links(true).min_depth(1);
    (tree.max_depth(files::MAX_DEPTH + 2).sort_by_file_name())
        .into_iter()
        .filter_entry(|entry| {
            !entry.file_name().to_string_lossy().starts_with('.')
                && !entry.path().join(FILE).exists()
        })
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
        .map(walkdir::DirEntry::into_path)
}

pub(crate) fn holds_manifests(folder: &Path) -> bool {
    walk(folder).any(|path| files::is_manifest(&path) || files::is_kustomization(&path))
}

/// The outermost kustomization, whose patches nothing here would apply.
pub(crate) fn kustomization(folder: &Path) -> Option<Error> {
    let all = walk(folder).filter(|path| files::is_kustomization(path));
    let path = all.min_by_key(|path| path.components().count())?;
    let cause = format!(
        "Plimsoll does not run kustomize, so this file has no effect; save the output of \
         `kubectl kustomize {}` in a folder of its own, and use that",
        path.parent()?.display()
    );
    Some(Error::new(path.to_string_lossy(), cause))
}

/// The manifest files that no task reads.
pub(crate) fn unlisted(folder: &Path, read: &BTreeSet<PathBuf>) -> impl Iterator<Item = Error> {
    let left_out = walk(folder).filter(|path| files::is_manifest(path) && !read.contains(path));
    left_out.map(|path| {
        let cause = format!("no task in {FILE} lists this file, so it is left out");
        Error::new(path.to_string_lossy(), cause)
    })
}

/// Replaces the many errors in a chart's files with one that says what to do.
pub(crate) fn explain_charts(folder: &Path, errors: Errors) -> Errors {
    let files = BTreeSet::from_iter(errors.iter().map(|error| error.file().to_owned()));
    let (mut charts, mut in_charts) = (BTreeSet::new(), BTreeSet::new());
    for file in files {
        if let Some(chart) = chart_of(folder, Path::new(&file)) {
            charts.insert(chart);
            in_charts.insert(file);
        }
    }
    let Some(chart) = charts.first() else {
        return errors;
    };
    let others = errors.into_iter();
    let others = others.filter(|error| !in_charts.contains(error.file()));
    [chart_error(chart)].into_iter().chain(others).collect()
}

/// A packaged chart, as `helm pull` leaves it.
pub(crate) fn packaged_chart(folder: &Path) -> Option<Error> {
    let mut all = walk(folder);
    let chart = all.find(|path| path.extension().is_some_and(|found| found == "tgz"))?;
    Some(chart_error(&chart))
}

fn chart_error(chart: &Path) -> Error {
    let cause = "this is a Helm chart, and Plimsoll does not run Helm; save the output of \
                 `helm template NAME CHART --include-crds` in a folder of its own, and use that";
    Error::new(chart.to_string_lossy(), cause)
}

fn chart_of(folder: &Path, file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_string_lossy();
    let is_charts_own = name == CHART || name.starts_with("values");
    let above = file.ancestors().skip(if is_charts_own { 1 } else { 2 });
    let mut above = above.take_while(|path| path.starts_with(folder));
    if let Some(chart) = above.find(|path| path.join(CHART).is_file()) {
        return Some(chart.to_owned());
    }
    // Templates may have been copied out of their chart.
    let bytes = read_bytes(file).ok()?;
    let text = decode_text("", &bytes).ok()?;
    let mut actions = (text.split("{{").skip(1)).filter_map(|rest| rest.split("}}").next());
    let signs = [".Values", ".Release.", ".Chart.", "include \""];
    (actions.any(|action| signs.iter().any(|sign| action.contains(sign))))
        .then(|| folder.to_owned())
}
