//! `plimsoll machine-config`.

use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use plimsoll_apply::Settings;
use plimsoll_rollout::{Runner, Typed};
use plimsoll_runtime::{Error, FileChanges, Process, ProcessArgs, Trigger};

use crate::{
    bootstrap,
    names::{NAME, NAMESPACE},
    operator::MachineConfigOperator,
    render::{Identity, Renderer},
};

/// Upstream's name for the program, which is also its field manager.
const PROGRAM: &str = "machine-config-operator";

/// The command line of `plimsoll machine-config`.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    release: Release,
    /// Upstream's log level, which is accepted and ignored
    #[arg(short = 'v', long = "v", global = true, hide = true)]
    _verbosity: Option<u8>,
    /// Logs always go there
    #[arg(long = "logtostderr", global = true, hide = true, num_args = 0..=1, require_equals = true)]
    _log_to_stderr: Option<Option<bool>>,
}

/// Upstream takes these before or after the subcommand.
#[derive(Debug, clap::Args)]
struct Release {
    /// The version of the release that this operator belongs to
    #[arg(long, global = true, env = "RELEASE_VERSION", value_name = "VERSION")]
    payload_version: Option<String>,
    /// This operator's own pull spec, reported as the version operator-image
    #[arg(long, global = true, value_name = "PULL_SPEC")]
    operator_image: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Deploy the machine-config controller, daemon and server, and report on them and their pools
    Start(Box<Start>),
    /// Write the files from which an installer renders the first configuration
    Bootstrap(Box<bootstrap::Args>),
}

#[derive(Debug, clap::Args)]
struct Start {
    /// The file that names the release's images; it is reread when it changes
    #[arg(long, value_name = "FILE")]
    images_json: PathBuf,
    /// The controller's own build version, without which upstream's renders nothing [default: what the controller reports]
    #[arg(long, value_name = "VERSION", value_parser = NonEmptyStringValueParser::new())]
    controller_version: Option<String>,
    #[command(flatten)]
    process: ProcessArgs,
}

/// Runs the operator until it is told to stop, or writes the files for an installer.
///
/// # Errors
///
/// Bad flags and an `images.json` that cannot be read are usage errors, found before any request.
/// Losing the lease is a failure.
pub async fn run(
    Args {
        command, release, ..
    }: Args,
) -> Result<(), Error> {
    let given = |flag: Option<String>| {
        flag.map(|text| text.trim().to_owned())
            .filter(|text| !text.is_empty())
    };
    let version = given(release.payload_version).ok_or_else(|| {
        Error::usage(
            "the release's version is missing: give --payload-version, or set RELEASE_VERSION",
        )
    })?;
    let start = match command {
        Command::Start(start) => *start,
        Command::Bootstrap(args) => return bootstrap::run(&args, &version),
    };
    let identity = Identity {
        version: version.clone(),
        image: given(release.operator_image),
    };
    let renderer = Renderer::new(identity, start.images_json.clone()).map_err(Error::usage)?;
    let trigger = Trigger::new();
    let mut files = FileChanges::new(&trigger)?;
    files.watch(&start.images_json)?;

    let process = Process::start(PROGRAM, &start.process).await?;
    let work = async {
        let settings = Settings::new(NAME).adopt_only(PROGRAM).always_running();
        let operator = MachineConfigOperator::new(
            process.client(),
            &trigger,
            renderer,
            start.controller_version,
        );
        Runner::new(&process, NAME, NAMESPACE, &version, settings, &trigger)
            .run(&mut Typed::new(operator))
            .await;
    };
    process.lead(NAMESPACE, NAME, work).await.map(drop)
}
