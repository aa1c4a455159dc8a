//! Reads the files of a payload, within its limits.

use std::collections::HashMap;
use std::{thread, vec};

use parking_lot::{Mutex, MutexGuard};
use plimsoll_manifest::{Error, Errors, Manifest, limits, template};
use serde_json::Value;

use crate::{Deferred, Entry, LoadError, Release, Source, known, layout, source};

/// While one thread parses a file this large, the other starts no new one. That limits the peak
/// memory.
const LARGE_FILE_BYTES: usize = 2 << 20;

/// Reading stops after this many, since they take memory and only the first are listed.
const MAX_PROBLEMS: usize = 10_000;

#[derive(Debug)]
pub(crate) struct Loaded {
    pub(crate) release: Release,
    pub(crate) image: String,
    pub(crate) profile: String,
    pub(crate) entries: Vec<Entry>,
    pub(crate) ignored_files: Vec<String>,
    /// Zero-length files, which a failed export may leave.
    pub(crate) empty_files: Vec<String>,
    pub(crate) deferred: Vec<Deferred>,
    /// The index of each ClusterVersion CRD in `entries`, and the capabilities that it lists.
    pub(crate) capabilities: Vec<(usize, Vec<&'static str>)>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub(crate) parallel: bool,
    /// Whether a template may use names that we do not know.
    pub(crate) defer: bool,
}

/// The files that are still to be read, and the results of those that have been.
struct Work<'a> {
    source: &'a mut Source,
    paths: vec::IntoIter<String>,
    done: Vec<(String, Result<Vec<Manifest>, Errors>)>,
    empty_files: Vec<String>,
    deferred: Vec<Deferred>,
    bytes: usize,
    manifests: usize,
    problems: usize,
    limit_error: Option<Error>,
}

pub(crate) fn load(
    mut source: Source,
    image: &str,
    profile: &str,
    options: Options,
) -> Result<Loaded, LoadError> {
    read(&mut source, image, profile, options)
        .map_err(|errors| LoadError::new(source.location(), errors))
}

fn read(
    source: &mut Source,
    image: &str,
    profile: &str,
    options: Options,
) -> Result<Loaded, Errors> {
    let (mut paths, mut ignored_files): (Vec<_>, Vec<_>) =
        (source.list()?.into_iter()).partition(|path| layout::holds_manifests(path));
    ignored_files
        .retain(|path| path != layout::RELEASE_METADATA && path != layout::IMAGE_REFERENCES);
    let release = Release::parse(source);
    let mut errors = release.as_ref().err().cloned().unwrap_or_default();
    let data =
        (release.as_ref()).map_or(Value::Null, |release| release.template_data(image, profile));
    // Without the release's images, a template's errors would only mislead.
    paths.retain(|path| release.is_ok() || !path.starts_with(layout::MANIFESTS));

    let work = Mutex::new(Work {
        source,
        paths: paths.into_iter(),
        done: Vec::new(),
        empty_files: Vec::new(),
        deferred: Vec::new(),
        bytes: 0,
        manifests: 0,
        problems: 0,
        limit_error: None,
    });
    let read_files = || read_files(&work, &data, options.defer);
    thread::scope(|scope| {
        // If the second thread cannot be started, this one reads every file.
        let _helper =
            (options.parallel).then(|| thread::Builder::new().spawn_scoped(scope, read_files));
        read_files();
    });
    let Work {
        mut done,
        mut empty_files,
        mut deferred,
        limit_error,
        ..
    } = work.into_inner();
    if let Some(limit_error) = limit_error {
        return Err(limit_error.into());
    }

    done.sort_by(|(a, _), (b, _)| a.cmp(b));
    let mut entries = Vec::new();
    for (path, result) in done {
        match result {
            Ok(_) if deferred.iter().any(|deferred| deferred.file() == path) => {}
            Ok(manifests) if manifests.is_empty() => ignored_files.push(path),
            Ok(manifests) => {
                errors.extend(duplicates(&manifests));
                entries.extend(manifests.into_iter().map(Entry::new));
            }
            Err(problems) => errors.append(problems),
        }
    }
    ignored_files.sort();
    empty_files.sort();
    deferred.sort_by(|a, b| a.file().cmp(b.file()));
    if errors.is_empty() && entries.is_empty() {
        let cause = "holds no manifest; only .yaml, .yml and .json files are read";
        errors.push(Error::new(layout::RELEASE_MANIFESTS, cause));
    }
    errors.into_result(())?;
    Ok(Loaded {
        release: release?,
        image: image.into(),
        profile: profile.into(),
        capabilities: known::lists(&entries),
        entries,
        ignored_files,
        empty_files,
        deferred,
    })
}

fn read_files(work: &Mutex<Work<'_>>, data: &Value, defer: bool) {
    let mut work = work.lock();
    while let Some(path) = work.paths.next().filter(|_| work.limit_error.is_none()) {
        let result = (work.source.take(&path).map_err(Errors::from)).and_then(|bytes| {
            if bytes.is_empty() {
                work.empty_files.push(path.clone());
            }
            let is_template = path.starts_with(layout::MANIFESTS);
            let parse = || match is_template {
                true => template::parse(&path, &bytes, data),
                false => plimsoll_manifest::parse(&path, &bytes),
            };
            let parsed = match bytes.len() > LARGE_FILE_BYTES {
                true => parse(),
                false => MutexGuard::unlocked(&mut work, parse),
            };
            match parsed
                .as_ref()
                .err()
                .and_then(|errors| errors.iter().next())
            {
                Some(error) if defer && is_template && template::lacks_a_name(&bytes, data) => {
                    work.deferred
                        .push(Deferred::new(&path, &bytes, error.clone()));
                    Ok(Vec::new())
                }
                _ => parsed,
            }
        });
        work.add(path, result);
    }
}

impl Work<'_> {
    fn add(&mut self, path: String, result: Result<Vec<Manifest>, Errors>) {
        self.problems += result.as_ref().err().map_or(0, Errors::len);
        if self.problems > MAX_PROBLEMS {
            self.paths = Vec::new().into_iter();
        }
        self.manifests += result.as_ref().map_or(0, Vec::len);
        self.bytes += (result
            .iter()
            .flatten()
            .map(|manifest| manifest.json().len()))
        .sum::<usize>();
        if self.bytes > layout::MAX_BYTES {
            self.limit_error = Some(source::too_large(&path));
        } else if self.manifests > limits::MANIFESTS {
            let cause = format!(
                "the payload passes the limit of {} manifests",
                limits::MANIFESTS
            );
            self.limit_error = Some(Error::new(&path, cause));
        }
        self.done.push((path, result));
    }
}

fn duplicates(file: &[Manifest]) -> impl Iterator<Item = Error> {
    let mut lines = HashMap::new();
    file.iter().filter_map(move |manifest| {
        let (id, origin) = (manifest.id(), manifest.origin());
        let earlier = lines.insert(id, origin.line())?;
        Some(origin.error(format!("{id} is already in this file, on line {earlier}")))
    })
}
