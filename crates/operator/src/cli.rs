//! The commands.

use std::{io::Write, path::PathBuf, process::ExitCode};

use plimsoll_inspect as inspect;

use crate::log::LogArgs;

/// Why a command failed.
pub(crate) struct Failure {
    pub(crate) message: String,
    pub(crate) exit_code: u8,
}

impl From<plimsoll_runtime::Error> for Failure {
    fn from(error: plimsoll_runtime::Error) -> Self {
        Self {
            message: error.to_string(),
            exit_code: error.exit_code(),
        }
    }
}

/// Roll a versioned release out on Kubernetes or OpenShift, and report truthfully how far it got
#[derive(clap::Parser)]
#[command(
    name = "plimsoll",
    version,
    max_term_width = 110,
    after_help = "Exit codes: 0 success, 1 a failure in the cluster or a failed check, 2 bad usage or input."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Operate any workload, from a folder of manifests
    Component(Logged<plimsoll_component::Args>),
    /// Operate OpenShift's machine-config controller, daemon and server
    MachineConfig(Logged<plimsoll_machineconfig::Args>),
    /// Install, reconcile and update an OpenShift release payload
    ClusterVersion(Logged<plimsoll_clusterversion::Args>),
    /// Make a release image from a folder of components
    Release(Logged<plimsoll_release::build::Args>),
    /// Install a release on a cluster that has none
    Install(Box<plimsoll_release::install::Args>),
    /// Show how far the release got, what it waits for and what needs attention
    Status(inspect::status::Args),
    /// Show what an update to a release would do
    Plan(Box<inspect::plan::Args>),
    /// List the next releases, and update to one
    Update(Box<plimsoll_release::update::Args>),
    /// Show the feature gates of a version
    Gates(inspect::gates::Args),
    /// Check that ClusterOperators report their status correctly
    Check(inspect::check::Args),
    /// Wait until the cluster has settled
    Wait(inspect::wait::Args),
    /// Ask an operator in this container whether it is live or ready, as a pod's exec probe
    #[command(after_help = "Example:\n  plimsoll probe /run/plimsoll/address /readyz")]
    Probe {
        /// The operator's --address-file
        file: PathBuf,
        /// What to ask for
        #[arg(value_parser = ["/healthz", "/readyz"])]
        path: String,
    },
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(plimsoll completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
struct Logged<T: clap::Args> {
    #[command(flatten)]
    args: Box<T>,
    #[command(flatten)]
    log: LogArgs,
}

impl<T: clap::Args> Logged<T> {
    async fn run(
        self,
        run: impl AsyncFnOnce(T) -> Result<(), plimsoll_runtime::Error>,
    ) -> Result<ExitCode, Failure> {
        self.log.install();
        run(*self.args)
            .await
            .map(|()| ExitCode::SUCCESS)
            .map_err(Failure::from)
    }
}

impl Cli {
    pub(crate) async fn run(self) -> Result<ExitCode, Failure> {
        let answer = match self.command {
            Command::Component(command) => return command.run(plimsoll_component::run).await,
            Command::MachineConfig(command) => {
                return command.run(plimsoll_machineconfig::run).await;
            }
            Command::ClusterVersion(command) => {
                return command.run(plimsoll_clusterversion::run).await;
            }
            Command::Release(command) => return command.run(plimsoll_release::build::run).await,
            Command::Install(args) => plimsoll_release::install::run(*args).await,
            Command::Probe { file, path } => (plimsoll_runtime::probe(&file, &path).await)
                .map(|()| inspect::Answer::Yes)
                .map_err(Into::into),
            Command::Status(args) => inspect::status::run(args).await,
            Command::Plan(args) => inspect::plan::run(*args).await,
            Command::Update(args) => plimsoll_release::update::run(*args).await,
            Command::Gates(args) => inspect::gates::run(args).await,
            Command::Check(args) => inspect::check::run(args).await,
            Command::Wait(args) => inspect::wait::run(args).await,
            Command::Completions { shell } => return Ok(completions(shell)),
        };
        answer.map(ExitCode::from).map_err(|error| Failure {
            message: error.to_string(),
            exit_code: error.exit_code(),
        })
    }
}

fn completions(shell: clap_complete::Shell) -> ExitCode {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::command(), "plimsoll", &mut script);
    let _ = std::io::stdout().write_all(&script);
    ExitCode::SUCCESS
}
