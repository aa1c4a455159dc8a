//! Images that run: a small workload, and any program of this machine.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use parking_lot::Mutex;

use super::output;
use crate::{Error, Image, Layer, error::must};

/// The first process of a container gets no signal that it has no handler for, and a shell runs
/// its handler only between commands, or in `wait`.
const WORKLOAD: &str = r#"#!/bin/sh
trap 'exit 0' TERM INT
echo "$(cat /version): $*"
case "$1" in
  serve) sleep 2147483647 & wait ;;
  exit) exit "$2" ;;
  crash-after) sleep "$2" & wait; exit 1 ;;
  *) echo "usage: serve | exit CODE | crash-after SECONDS" >&2; exit 64 ;;
esac
"#;

const APPLETS: [&str; 9] = [
    "sh", "cat", "echo", "env", "false", "ls", "sleep", "test", "true",
];

/// What the container of a [workload image](crate::Node::push_workload) does. Each stops at once
/// on SIGTERM. A pod's `args` override it: `[serve]`, `[exit, "3"]` or `[crash-after, "5"]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Workload {
    /// Runs until it is stopped.
    Serve,
    /// Exits at once with this code. With 0 it completes a Job.
    Exit(u8),
    /// Runs for this many seconds, and then exits with 1.
    CrashAfter(u32),
}

impl Workload {
    /// `version` is kept in `/version`, and is the start of the container's log.
    pub(super) fn image(self, busybox: &Path, version: &str) -> Result<Image, Error> {
        let base = APPLETS
            .iter()
            .fold(with_program("bin/busybox", busybox)?, |layer, applet| {
                layer.symlink(&format!("bin/{applet}"), "busybox")
            })
            .executable("bin/workload", WORKLOAD);
        let args = match self {
            Self::Serve => vec!["serve".to_owned()],
            Self::Exit(code) => vec!["exit".to_owned(), code.to_string()],
            Self::CrashAfter(seconds) => vec!["crash-after".to_owned(), seconds.to_string()],
        };
        let mut image = Image::new()
            .plain_layer(base)
            .plain_layer(Layer::new().file("version", version))
            .entrypoint(&["/bin/workload"]);
        image.config.insert("Cmd".to_owned(), args.into());
        Ok(image)
    }
}

impl Image {
    /// An image whose entry point is this `plimsoll` binary, laid out as the released image is: the
    /// same paths and the same user. Its one large layer is read once in a process.
    pub fn program(binary: impl AsRef<Path>) -> Self {
        static BUILT: LazyLock<Mutex<HashMap<PathBuf, Image>>> = LazyLock::new(Mutex::default);
        let binary = binary.as_ref();
        let build = || {
            let layer = must(with_program("usr/bin/plimsoll", binary))
                .symlink("usr/bin/cluster-version-operator", "plimsoll")
                .symlink("usr/bin/machine-config-operator", "plimsoll")
                .shared_folder("tmp");
            let mut image = Self::new()
                .plain_layer(layer)
                .entrypoint(&["/usr/bin/plimsoll"]);
            image.config.insert("User".to_owned(), "65532:65532".into());
            image
        };
        let mut built = BUILT.lock();
        built.entry(binary.to_owned()).or_insert_with(build).clone()
    }
}

/// A layer with a program at `path`, and the libraries that it loads.
fn with_program(path: &str, program: &Path) -> Result<Layer, Error> {
    let read = |file: &Path| fs::read(file).map_err(Error::file(file));
    let mut layer = Layer::new().executable(path, read(program)?);
    // ldd fails on a static program.
    let listing = output(Command::new("ldd").arg(program)).unwrap_or_default();
    for library in listing.split_whitespace() {
        if let Some(path) = library.strip_prefix('/') {
            layer = layer.executable(path, read(library.as_ref())?);
        }
    }
    Ok(layer)
}
