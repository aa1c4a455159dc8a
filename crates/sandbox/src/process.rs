//! A program under test.

use std::{
    io::{BufRead, BufReader, Read},
    process::{Command, ExitStatus, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::process::Pid;
pub use rustix::process::Signal;
use tokio::sync::watch;

use crate::{
    Error, PATIENCE,
    cleanup::OwnedChild,
    error::{fail, must},
    eventually,
};

/// A running program whose output is captured, and shown if the test fails. It is killed on drop.
#[derive(Debug)]
pub struct Process {
    name: String,
    child: Signaller,
    output: watch::Receiver<Captured>,
}

/// Sends signals to a [`Process`] from elsewhere, such as a proxy's rule.
#[derive(Clone, Debug)]
pub struct Signaller(Arc<Mutex<OwnedChild>>);

#[derive(Debug, Default)]
struct Captured {
    /// Each line, and whether it came from standard output.
    lines: Vec<(bool, String)>,
    closed: u8,
}

impl Signaller {
    /// Sends a signal, unless the process has ended.
    pub fn signal(&self, signal: Signal) {
        let child = &mut self.0.lock().child;
        if matches!(child.try_wait(), Ok(None)) {
            let _ = rustix::process::kill_process(Pid::from_child(child), signal);
        }
    }
}

impl Process {
    /// Starts a command, with nothing on its standard input.
    pub fn spawn(command: &Command) -> Self {
        let mut owned = must(
            OwnedChild::spawn(command, Stdio::piped(), Stdio::piped())
                .map_err(Error::file(command.get_program())),
        );
        let (sender, output) = watch::channel(Captured::default());
        capture(owned.child.stdout.take(), true, sender.clone());
        capture(owned.child.stderr.take(), false, sender);
        let name = format!(
            "{} (pid {})",
            command.get_program().display(),
            owned.child.id()
        );
        Self {
            name,
            child: Signaller(Arc::new(Mutex::new(owned))),
            output,
        }
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.0.lock().child.id()
    }

    /// Standard output and standard error so far.
    pub fn logs(&self) -> String {
        self.output
            .borrow()
            .lines
            .iter()
            .flat_map(|(_, line)| [line, "\n"])
            .collect()
    }

    /// Standard output so far.
    pub fn stdout(&self) -> String {
        self.output
            .borrow()
            .lines
            .iter()
            .filter(|(stdout, _)| *stdout)
            .flat_map(|(_, line)| [line, "\n"])
            .collect()
    }

    /// Waits for a line, past or future, that contains `text`, and returns it.
    pub async fn wait_for_log(&self, text: &str) -> String {
        self.wait_for_nth_log(text, 1).await
    }

    /// Waits until `count` lines contain `text`, and returns the last of them.
    pub async fn wait_for_nth_log(&self, text: &str, count: usize) -> String {
        let (mut output, mut found) = (self.output.clone(), None);
        let seen = output.wait_for(|output| {
            found = output
                .lines
                .iter()
                .map(|(_, line)| line)
                .filter(|line| line.contains(text))
                .nth(count.saturating_sub(1))
                .cloned();
            found.is_some()
        });
        let ended = tokio::time::timeout(PATIENCE, seen).await.is_ok();
        found.unwrap_or_else(|| {
            fail(format!(
                "{} {} without logging {text:?}",
                self.name,
                if ended { "ended" } else { "kept running" }
            ))
        })
    }

    /// Sends a signal, unless the process has ended.
    pub fn signal(&self, signal: Signal) {
        self.child.signal(signal);
    }

    /// A handle that can send signals.
    pub fn signaller(&self) -> Signaller {
        self.child.clone()
    }

    /// How the process ended, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        must(self.child.0.lock().child.try_wait())
    }

    /// Waits until the process has ended and its output has been read.
    pub async fn wait(&self) -> ExitStatus {
        let ended =
            || std::future::ready(self.status().filter(|_| self.output.borrow().closed == 2));
        eventually(&format!("{} ends", self.name), ended).await
    }

    /// Sends SIGTERM and waits for the end.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait().await
    }

    /// Sends SIGKILL and waits for the end.
    pub async fn kill(&self) -> ExitStatus {
        self.signal(Signal::KILL);
        self.wait().await
    }

    /// Resident memory in KiB, on Linux.
    pub fn resident_kib(&self) -> Option<u64> {
        self.memory("VmRSS:")
    }

    /// The peak of resident memory in KiB, on Linux.
    pub fn peak_resident_kib(&self) -> Option<u64> {
        self.memory("VmHWM:")
    }

    fn memory(&self, field: &str) -> Option<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix(field))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let status = self.child.0.lock().child.try_wait().ok().flatten();
            let state = status.map_or("running".to_owned(), |status| status.to_string());
            eprintln!(
                "---- output of {}, {state} ----\n{}",
                self.name,
                self.logs()
            );
        }
        self.signal(Signal::KILL);
    }
}

fn capture(
    pipe: Option<impl Read + Send + 'static>,
    stdout: bool,
    output: watch::Sender<Captured>,
) {
    std::thread::spawn(move || {
        for line in pipe
            .into_iter()
            .flat_map(|pipe| BufReader::new(pipe).split(b'\n').map_while(Result::ok))
        {
            output.send_modify(|output| {
                output
                    .lines
                    .push((stdout, String::from_utf8_lossy(&line).into_owned()))
            });
        }
        output.send_modify(|output| output.closed += 1);
    });
}
