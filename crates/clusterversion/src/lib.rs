#![doc = include_str!("../README.md")]

pub mod admission;
mod args;
pub mod cluster;
mod conditions;
mod config_map;
mod configuration;
mod flags;
pub mod health;
mod issue;
mod listener;
mod metrics;
mod operator;
pub mod preconditions;
pub mod prepare;
mod render;
pub mod request;
mod rollout;
pub mod signatures;
mod start;
pub mod status;
mod target;
pub mod upgradeable;
pub mod waits;

use std::io::Write;

pub use args::{Args, Command, ImageArgs, RenderArgs, StartArgs};
pub use issue::{Cause, Effect, Issue};
use plimsoll_runtime::Error;

/// The operator's name: that of its Deployment and container, and the source of its events.
pub const NAME: &str = "cluster-version-operator";
/// The operator's namespace, unless `CVO_NAMESPACE` names another.
pub const NAMESPACE: &str = "openshift-cluster-version";

/// Runs a command to its end.
pub async fn run(args: Args) -> Result<(), Error> {
    let text = match args.command {
        Command::Start(args) => return start::start(*args).await,
        Command::Render(args) => return render::render(&args),
        // With no newline, since the installer's scripts use it as it is.
        Command::Image(args) => render::image(&args)?,
        Command::Version => format!("ClusterVersionOperator v{}\n", env!("CARGO_PKG_VERSION")),
    };
    let mut stdout = std::io::stdout();
    match (stdout.write_all(text.as_bytes())).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(Error::failed(error)),
        _ => Ok(()),
    }
}
