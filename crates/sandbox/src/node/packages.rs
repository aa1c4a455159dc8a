//! The node's programs that conda-forge lacks: from `PATH`, or else from the distribution's package.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    process::Command,
};

use super::output;
use crate::{
    Error,
    programs::{cache, on_path},
};

/// The program's path. Its package is unpacked into the cache if need be, and never installed.
pub(super) fn locate(program: &str, package: &str) -> Result<PathBuf, Error> {
    on_path(program).map_or_else(|| unpacked(program, package), Ok)
}

fn unpacked(program: &str, package: &str) -> Result<PathBuf, Error> {
    let unsupported = |cause: String| {
        Error::NoNode(format!(
            "{program} is not on PATH, and cannot be taken from the package {package}: {cause}"
        ))
    };
    let packages = cache()
        .map_err(|cause| unsupported(cause.to_string()))?
        .join("packages");
    let root = packages.join(package);
    if !root.is_dir() {
        unpack(package, &packages).map_err(|cause| unsupported(cause.to_string()))?;
    }
    ["usr/bin", "usr/sbin", "bin"]
        .map(|folder| root.join(folder).join(program))
        .into_iter()
        .find(|file| file.is_file())
        .ok_or_else(|| unsupported("the package does not hold it".to_owned()))
}

/// Concurrent processes queue on a file lock, and the folder appears by rename: whole or not at all.
fn unpack(package: &str, packages: &Path) -> io::Result<()> {
    fs::create_dir_all(packages)?;
    let lock = File::create(packages.join(".lock"))?;
    lock.lock()?;
    if packages.join(package).is_dir() {
        return Ok(());
    }
    writeln!(io::stderr(), "unpacking the package {package}")?;
    let work = tempfile::tempdir_in(packages)?;
    download(package, work.path(), &packages.join(".apt"))?;
    let archive = fs::read_dir(work.path())?
        .next()
        .ok_or_else(|| io::Error::other("apt-get downloaded nothing"))??;
    let root = work.path().join("root");
    output(
        Command::new("dpkg-deb")
            .arg("--extract")
            .args([&archive.path(), &root]),
    )?;
    fs::rename(root, packages.join(package))
}

/// The machine's package lists may be absent or stale, and updating them would need root. So the
/// second try uses lists of our own, from the machine's sources. apt verifies both.
fn download(package: &str, into: &Path, state: &Path) -> io::Result<()> {
    let apt = |options: &[String], args: &[&str]| {
        let mut command = Command::new("apt-get");
        output(
            command
                .current_dir(into)
                .arg("-qq")
                .args(options)
                .args(args),
        )
        .map(drop)
    };
    if apt(&[], &["download", package]).is_ok() {
        return Ok(());
    }
    fs::create_dir_all(state.join("lists/partial"))?;
    let own = [
        format!("-oDir::State::Lists={}", state.join("lists").display()),
        format!("-oDir::Cache={}", state.display()),
    ];
    // One source that cannot be reached fails the update, though the package may be in another.
    let updated = apt(&own, &["update"]);
    apt(&own, &["download", package]).map_err(|error| updated.err().unwrap_or(error))
}
