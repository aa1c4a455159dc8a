//! The options of `plimsoll status`.

use plimsoll_source::{SourceArgs, answer::OutputArgs};

const EXAMPLES: &str = "\
Examples:
  plimsoll status                          How is the cluster doing?
  plimsoll status --watch                  Follow an update
  plimsoll status --from-dir must-gather/  The same, from saved files
  plimsoll status -o json | jq -r .state   One word, for a script";

/// The options of `plimsoll status`.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(after_help = EXAMPLES)]
#[non_exhaustive]
pub struct Args {
    /// Keep running: redraw on each change, or add lines when not on a terminal
    #[arg(short, long, conflicts_with = "from_dir")]
    pub watch: bool,

    /// Show every operator and node, whole messages, and a runbook or command for each problem
    #[arg(short, long)]
    pub details: bool,

    /// How to print.
    #[command(flatten)]
    pub output: OutputArgs,

    /// What to read.
    #[command(flatten)]
    pub source: SourceArgs,
}
