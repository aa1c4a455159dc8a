#![doc = include_str!("../README.md")]

mod bundle;
mod component;
mod config;
mod files;
mod gates;
mod health;
mod ignore;
mod init;
mod mounted;
mod old_files;
mod order;
mod outline;
mod pruning;
mod render;
mod sources;
mod spelling;
mod start;
mod uninstall;
mod yaml;

use std::{io::Write, path::PathBuf};

pub use bundle::Bundle;
#[cfg(feature = "schema")]
pub use config::schema;
pub use init::InitArgs;
pub use order::{Dependency, steps};
pub use outline::Outline;
use plimsoll_manifest::Errors;
use plimsoll_runtime::Error;
pub use render::RenderArgs;
pub use start::StartArgs;
pub use yaml::to_yaml;

/// The version that OpenShift's operators report when none is set.
const UNKNOWN_VERSION: &str = "0.0.1-snapshot";

/// The `component` command.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Roll a component out, repair drift, and report on its ClusterOperator
    #[command(
        after_help = "Example:\n  plimsoll component start examples/guestbook --release-version 1.0.0"
    )]
    Start(Box<StartArgs>),
    /// Write a component.yaml for a folder of manifests
    #[command(after_help = "Example:\n  plimsoll component init ./shop")]
    Init(InitArgs),
    /// Print the manifests that run a component's operator in a cluster, with least-privilege RBAC
    #[command(
        after_help = "Examples:\n  plimsoll component render ./shop --release-version 1.0.0 --image registry.example.com/plimsoll | kubectl apply --server-side -f -\n  plimsoll component render ./shop --release-version 1.0.0 --push registry.example.com/shop | kubectl apply --server-side -f -"
    )]
    Render(RenderArgs),
    /// Stop a component's operator, and delete what it has applied
    #[command(after_help = "Example:\n  plimsoll component uninstall shop --dry-run")]
    Uninstall(Box<uninstall::UninstallArgs>),
}

#[derive(Debug, clap::Args)]
struct SourceArgs {
    /// The folder that holds component.yaml
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The version to report as `operator`; templates see it as .Version
    #[arg(long, value_name = "VERSION", env = "RELEASE_VERSION", default_value = UNKNOWN_VERSION, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    release_version: String,

    /// Use this namespace in place of the one in component.yaml
    #[arg(long, short, value_parser = config::check_namespace)]
    namespace: Option<String>,
}

impl SourceArgs {
    fn into_source(self) -> component::Source {
        component::Source {
            folder: self.folder,
            version: self.release_version,
            namespace: self.namespace,
        }
    }
}

/// Prints warnings on standard error.
pub fn warn(warnings: &Errors) {
    for line in warnings.to_string().lines() {
        let _ = writeln!(std::io::stderr(), "warning: {line}");
    }
}

/// Run the command.
pub async fn run(args: Args) -> Result<(), Error> {
    match args.command {
        Command::Start(args) => start::run(*args).await,
        Command::Init(args) => print_text(&init::run(args)?),
        Command::Render(args) => print(&to_yaml(&args.run().await?)?),
        Command::Uninstall(args) => uninstall::run(*args).await,
    }
}

/// Prints text for a person, with control characters escaped.
fn print_text(text: &str) -> Result<(), Error> {
    print(&plimsoll_text::escape_lines(text))
}

/// Prints `output` unchanged on standard output. A closed pipe is not an error.
pub fn print(output: &str) -> Result<(), Error> {
    match std::io::stdout().write_all(output.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::failed(format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}
