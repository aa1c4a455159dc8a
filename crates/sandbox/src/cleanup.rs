//! Children and folders that go away with this process, however it ends.
//!
//! Destructors do not run after SIGKILL, nor for statics. So a small shell waits on a pipe that only
//! we hold open, and cleans up when the kernel closes it.

use std::{
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, ChildStdin, Command, Stdio},
};

use crate::Error;

/// The watcher shares the program's process group, so the group's id cannot have been reused when
/// it kills that group. `exec` gives the program the shell's own process id.
const KILL_ON_CLOSE: &str =
    r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;

/// The pause lets the servers die before their files go.
const REMOVE_ON_CLOSE: &str = r#"read -r _; sleep 1; rm -rf -- "$1""#;

/// A child process that is killed when this is dropped or this process ends.
#[derive(Debug)]
pub(crate) struct OwnedChild {
    pub(crate) child: Child,
    _pipe: Option<ChildStdin>,
}

impl OwnedChild {
    /// Runs the program, arguments, environment and folder of `command`.
    pub(crate) fn spawn(command: &Command, stdout: Stdio, stderr: Stdio) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", KILL_ON_CLOSE, "sh"])
            .arg(command.get_program())
            .args(command.get_args());
        bypass_proxies(&mut shell);
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        if let Some(dir) = command.get_current_dir() {
            shell.current_dir(dir);
        }
        let mut child = shell
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(stdout)
            .stderr(stderr)
            .spawn()?;
        Ok(Self {
            _pipe: child.stdin.take(),
            child,
        })
    }
}

impl Drop for OwnedChild {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Everything that a test talks to is on loopback.
pub(crate) fn bypass_proxies(command: &mut Command) {
    for name in [
        "HTTPS_PROXY",
        "https_proxy",
        "HTTP_PROXY",
        "http_proxy",
        "ALL_PROXY",
        "all_proxy",
    ] {
        command.env_remove(name);
    }
}

/// A private folder that is removed when this is dropped or this process ends.
#[derive(Debug)]
pub(crate) struct Scratch {
    dir: tempfile::TempDir,
    remover: Child,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self, Error> {
        use std::os::unix::fs::PermissionsExt;
        let parent = fastest_folder();
        let dir = tempfile::Builder::new()
            .prefix("plimsoll-sandbox-")
            .permissions(std::fs::Permissions::from_mode(0o700))
            .tempdir_in(&parent)
            .map_err(Error::file(&parent))?;
        let remover = Command::new("/bin/sh")
            .args(["-c", REMOVE_ON_CLOSE, "sh"])
            .arg(dir.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map_err(Error::file("/bin/sh"))?;
        Ok(Self { dir, remover })
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.remover.kill();
        let _ = self.remover.wait();
    }
}

/// etcd syncs every write, which is free in memory. A container's 64 MiB there is too little.
fn fastest_folder() -> PathBuf {
    let has_space =
        |stat: rustix::fs::StatVfs| stat.f_bavail.saturating_mul(stat.f_frsize) > 2 << 30;
    if rustix::fs::statvfs("/dev/shm").is_ok_and(has_space) {
        "/dev/shm".into()
    } else {
        std::env::temp_dir()
    }
}
