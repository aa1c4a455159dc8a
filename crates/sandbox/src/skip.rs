//! The one way for a test to skip, and the log from which a run's summary names those that did.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    fmt::{self, Display},
    fs,
    io::{self, Write},
    path::Path,
    process::Command,
    thread,
};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::{
    Error,
    error::{fail, must},
};

/// The variable that names the file of a [`TestLog`].
const TEST_LOG: &str = "PLIMSOLL_TEST_LOG";

/// Something that a test needs and a machine may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// The folder of real OpenShift data.
    Data,
    /// A real kubelet and container runtime.
    Node,
    /// The `openssl` program.
    Openssl,
    /// Prometheus's `promtool`.
    Promtool,
    /// util-linux's `script`, which gives a command a terminal.
    Script,
    /// GnuPG.
    Gpg,
}

impl Need {
    /// The variable that, unless it is empty or `0`, turns a skip into a failure.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Data => "PLIMSOLL_REQUIRE_DATA",
            Self::Node => "PLIMSOLL_REQUIRE_NODE",
            Self::Openssl => "PLIMSOLL_REQUIRE_OPENSSL",
            Self::Promtool => "PLIMSOLL_REQUIRE_PROMTOOL",
            Self::Script => "PLIMSOLL_REQUIRE_SCRIPT",
            Self::Gpg => "PLIMSOLL_REQUIRE_GPG",
        }
    }

    /// Whether [`variable`](Self::variable) is set.
    pub fn is_required(self) -> bool {
        env::var_os(self.variable()).is_some_and(|value| !value.is_empty() && value != "0")
    }
}

/// Records that the calling test leaves out its checks, or fails it if `need` is required.
///
/// Call it on the test's own thread, whose name is the test's, and then return.
pub fn skip(need: Need, why: impl Display) {
    if need.is_required() {
        fail(format!("{} is set, but {why}", need.variable()));
    }
    // Written directly, because the test harness hides what `eprintln!` prints in a passing test.
    let _ = writeln!(io::stderr(), "SKIPPED {}: {why}", test_name());
    append(&json!({"binary": binary_name(), "test": test_name(), "skipped": why.to_string()}));
}

/// Records that the calling test could run on OpenShift's own CRDs too.
pub(crate) fn note_generated_crds() {
    append(&json!({"test": test_name(), "generatedCrds": true}));
}

fn test_name() -> String {
    thread::current().name().unwrap_or("a test").to_owned()
}

/// Cargo names a test's program `NAME-HASH`.
fn binary_name() -> String {
    let path = env::current_exe().unwrap_or_default();
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let name = file.rsplit_once('-').map_or(&*file, |(name, _)| name);
    name.to_owned()
}

fn append(entry: &Value) {
    let Some(path) = env::var_os(TEST_LOG) else {
        return;
    };
    // One write to a file in append mode, so that the lines of parallel tests do not mix.
    let written = (fs::File::options().append(true).open(&path))
        .and_then(|mut file| file.write_all(format!("{entry}\n").as_bytes()));
    must(written.map_err(Error::file(path)));
}

/// A file in which the tests of one run, in any number of processes, say what they left out.
#[derive(Debug)]
pub struct TestLog(NamedTempFile);

impl TestLog {
    /// An empty log, removed on drop.
    pub fn new() -> Result<Self, Error> {
        let file = NamedTempFile::new().map_err(Error::file(env::temp_dir()))?;
        Ok(Self(file))
    }

    /// Makes the tests that `command` runs write to this log.
    pub fn attach<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env(TEST_LOG, self.0.path())
    }

    /// The tests that skipped so far.
    pub fn skipped(&self) -> Result<Skipped, Error> {
        let mut by_reason = BTreeMap::<_, BTreeSet<_>>::new();
        for entry in read(self.0.path())? {
            if let [Some(why), Some(binary), Some(test)] =
                ["skipped", "binary", "test"].map(|key| entry[key].as_str())
            {
                (by_reason.entry(why.to_owned()).or_default()).insert(format!("{binary} {test}"));
            }
        }
        Ok(Skipped(by_reason))
    }

    /// The names of the tests that ran on generated CRDs in place of OpenShift's own.
    pub fn on_generated_crds(&self) -> Result<BTreeSet<String>, Error> {
        let entries = read(self.0.path())?.into_iter();
        Ok((entries.filter(|entry| entry["generatedCrds"] == true))
            .filter_map(|entry| Some(entry["test"].as_str()?.to_owned()))
            .collect())
    }
}

fn read(path: &Path) -> Result<Vec<Value>, Error> {
    let text = fs::read_to_string(path).map_err(Error::file(path))?;
    let entries: Result<_, _> = text.lines().map(serde_json::from_str).collect();
    entries.map_err(Error::file(path))
}

/// The tests that skipped, by reason. It displays as a run's closing summary.
#[derive(Debug)]
pub struct Skipped(BTreeMap<String, BTreeSet<String>>);

impl Display for Skipped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match BTreeSet::from_iter(self.0.values().flatten()).len() {
            0 => return writeln!(f, "No test skipped for lack of an input."),
            1 => writeln!(f, "1 test counted as passed, but skipped its checks:")?,
            count => writeln!(
                f,
                "{count} tests counted as passed, but skipped their checks:"
            )?,
        }
        for (why, tests) in &self.0 {
            writeln!(f, "  {} because {why}", tests.len())?;
            for test in tests {
                writeln!(f, "    {test}")?;
            }
        }
        Ok(())
    }
}
