//! `cargo xtask demo`: an operator at work on a real API server.

mod component;
mod machine_config;
mod release;

use crate::cargo::{self, Profile};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// One story; without it, a component and then a release
    #[command(subcommand)]
    story: Option<Story>,
}

#[derive(Debug, clap::Subcommand)]
enum Story {
    /// A component is installed, updated, broken and mended
    Component,
    /// A release of three components is installed and updated
    Release,
    /// An update moves through three masters and four workers
    MachineConfig,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.story {
        Some(Story::MachineConfig) => machine_config::run().await,
        Some(Story::Component) => component::run(&cargo::plimsoll(Profile::Dev)?).await,
        Some(Story::Release) => release::run(&cargo::plimsoll(Profile::Dev)?).await,
        None => {
            let plimsoll = cargo::plimsoll(Profile::Dev)?;
            component::run(&plimsoll).await?;
            release::run(&plimsoll).await
        }
    }
}
