//! The `plimsoll` command line. It parses arguments, composes and exits; the work is in the other crates.

mod cli;
mod log;

use std::{ffi::OsString, io::Write, path::Path, process::ExitCode};

use clap::{CommandFactory, Parser};
use plimsoll_runtime::Error;

use crate::cli::{Cli, Failure};

/// Started under one of upstream's program names, the binary is that operator.
const ALIASES: [(&str, &str); 2] = [
    ("cluster-version-operator", "cluster-version"),
    ("machine-config-operator", "machine-config"),
];

/// The definition of the command line, for references and completions.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Run the program with these arguments, the first of which is its name.
pub fn main(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut args: Vec<_> = args.into_iter().collect();
    let program = args
        .first()
        .and_then(|first| Path::new(first).file_name())
        .unwrap_or_default();
    if let Some((_, subcommand)) = ALIASES.iter().find(|(name, _)| program == *name) {
        args.splice(..1, ["plimsoll".into(), subcommand.into()]);
    }
    let cli = Cli::parse_from(args);
    // One thread is enough for work that is all waiting, and costs the least memory.
    let result = match tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
    {
        Ok(runtime) => {
            let result = runtime.block_on(cli.run());
            runtime.shutdown_background();
            result
        }
        Err(error) => Err(Error::failed(error).into()),
    };
    result.unwrap_or_else(|Failure { message, exit_code }| {
        if !log::fatal_as_json(&message) {
            let lines: Vec<_> = message.lines().map(plimsoll_text::escape).collect();
            let _ = writeln!(std::io::stderr(), "error: {}", lines.join("\n       "));
        }
        exit_code.into()
    })
}
