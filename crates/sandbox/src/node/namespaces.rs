//! The user and network namespaces that hold a node, and the way into them.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    os::fd::OwnedFd,
    path::Path,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::output;
use crate::{Error, cleanup::OwnedChild, programs::on_path, server::spawn};

/// How many user and group ids the node has.
const IDS: u64 = 65536;
/// Where root maps them, unless `/etc/subuid` gives it a range. No account lies there.
const ROOTS_RANGE: u64 = 1_900_000_000;

/// A user namespace whose root is nobody on the machine, and a network with no route out.
#[derive(Debug)]
pub(crate) struct Namespaces {
    holder: OwnedChild,
}

/// Reports what the machine lacks, before anything is downloaded.
pub(super) fn check() -> Result<(), Error> {
    if !cfg!(target_os = "linux") {
        return Err(Error::NoNode("a node needs Linux".to_owned()));
    }
    for program in ["unshare", "nsenter", "mount"] {
        if on_path(program).is_none() {
            return Err(Error::NoNode(format!(
                "{program}, of util-linux, is not on PATH"
            )));
        }
    }
    // The same namespaces as the node's, for `true` alone.
    let all = "--map-root-user --net --mount --pid --uts --ipc --fork --mount-proc true";
    output(Command::new("unshare").args(all.split(' ')))
        .map_err(|cause| Error::NoNode(format!("this user may not create namespaces: {cause}")))?;
    for ids in ["uid", "gid"] {
        first_id(ids)?;
    }
    Ok(())
}

impl Namespaces {
    pub(super) async fn create(dir: &Path) -> Result<Self, Error> {
        let mut command = Command::new("unshare");
        command.args(["--user", "--net", "sleep", "2147483647"]);
        let log = dir.join("namespaces.log");
        let mut holder = spawn(&command, &log)?;
        let pid = holder.child.id();
        let network = |process: &str| fs::read_link(format!("/proc/{process}/ns/net")).ok();
        while network(&pid.to_string()).is_none_or(|theirs| Some(theirs) == network("self")) {
            if !matches!(holder.child.try_wait(), Ok(None)) {
                let cause = fs::read_to_string(log).unwrap_or_default();
                return Err(Error::NoNode(cause.trim().to_owned()));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        for ids in ["uid", "gid"] {
            map(pid, ids)?;
        }
        Ok(Self { holder })
    }

    /// Runs a program in the node's network as the present user, who can read the sandbox's folder.
    pub(crate) fn as_user(&self, program: &Path) -> Command {
        as_user(self.holder.child.id(), program)
    }

    /// Runs a program in the node's network as the node's root.
    pub(super) fn as_root(&self, program: &str) -> Command {
        let mut command = nsenter(self.holder.child.id());
        command.arg(program);
        command
    }

    /// Passes each connection to `listener` on to an address in the node's network.
    pub(super) fn forward(
        &self,
        listener: TcpListener,
        busybox: &Path,
        to: (&str, u16),
    ) -> Forward {
        let (holder, busybox) = (self.holder.child.id(), busybox.to_owned());
        let args = ["nc".to_owned(), to.0.to_owned(), to.1.to_string()];
        let forward = Forward {
            address: listener.local_addr().ok(),
            closed: Arc::default(),
        };
        let closed = forward.closed.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                if closed.load(Ordering::SeqCst) {
                    return;
                }
                let mut command = as_user(holder, &busybox);
                command.args(&args);
                std::thread::spawn(move || relay(socket, command));
            }
        });
        forward
    }
}

/// Only a process with one thread can join a user namespace, so each connection gets a process.
/// It ends when either side closes.
fn relay(socket: TcpStream, mut command: Command) -> std::io::Result<()> {
    socket.set_nodelay(true)?;
    let socket = OwnedFd::from(socket);
    command.stdin(socket.try_clone()?).stdout(socket);
    let mut child = command.stderr(Stdio::null()).spawn()?;
    drop(command);
    child.wait().map(drop)
}

/// A port on the machine's loopback that leads into the node's network, until this is dropped.
#[derive(Debug)]
pub(super) struct Forward {
    address: Option<std::net::SocketAddr>,
    closed: Arc<AtomicBool>,
}

impl Drop for Forward {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = self.address.map(TcpStream::connect);
    }
}

/// Joins the user and network namespaces of a process. The caller adds the program.
pub(super) fn nsenter(process: u32) -> Command {
    let mut command = Command::new("nsenter");
    command.args([&format!("--target={process}"), "--user", "--net"]);
    command
}

fn as_user(holder: u32, program: &Path) -> Command {
    let mut command = nsenter(holder);
    command.arg("--preserve-credentials").arg(program);
    command
}

/// `ids` is `uid` or `gid`.
fn map(process: u32, ids: &str) -> Result<(), Error> {
    let first = first_id(ids)?;
    let mapped = if rustix::process::geteuid().is_root() {
        fs::write(
            format!("/proc/{process}/{ids}_map"),
            format!("0 {first} {IDS}\n"),
        )
    } else {
        let args = [process.into(), 0, first, IDS].map(|number| number.to_string());
        output(Command::new(format!("new{ids}map")).args(args)).map(drop)
    };
    mapped.map_err(|cause| {
        Error::NoNode(format!(
            "cannot map {IDS} {ids}s from {first} into a user namespace: {cause}"
        ))
    })
}

fn first_id(ids: &str) -> Result<u64, Error> {
    let uid = rustix::process::geteuid();
    let name = output(Command::new("id").arg("-un")).unwrap_or_default();
    let ranges = fs::read_to_string(format!("/etc/sub{ids}")).unwrap_or_default();
    subordinate(&ranges, &[name.trim(), &uid.as_raw().to_string()])
        .or(uid.is_root().then_some(ROOTS_RANGE))
        .ok_or_else(|| {
            Error::NoNode(format!(
                "/etc/sub{ids} gives this user no range of {IDS} ids"
            ))
        })
}

/// The start of the owner's first range that is large enough. A range that holds the machine's
/// root would let the kubelet change the machine's kernel settings and cgroups.
fn subordinate(ranges: &str, owner: &[&str]) -> Option<u64> {
    ranges.lines().find_map(|line| {
        let mut fields = line.trim().split(':');
        let name = fields.next()?;
        let first: u64 = fields.next()?.parse().ok()?;
        let count: u64 = fields.next()?.parse().ok()?;
        (owner.contains(&name) && first > 0 && count >= IDS).then_some(first)
    })
}

#[cfg(test)]
mod tests {
    use super::subordinate;

    #[test]
    fn a_range_is_the_users_own_large_enough_and_without_root() {
        for (ranges, first) in [
            ("other:100000:65536\nme:165536:65536", Some(165_536)),
            ("1000:200000:70000", Some(200_000)),
            ("me:100000:1000\nme:300000:65536", Some(300_000)),
            ("me:0:65536", None),
            ("me:x:65536\nme\n\n", None),
        ] {
            assert_eq!(subordinate(ranges, &["me", "1000"]), first, "{ranges}");
        }
    }
}
