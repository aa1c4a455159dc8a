//! `cargo xtask semver`: whether every public item of a released commit is still there, unchanged.
//!
//! cargo-semver-checks compares neither the types in a signature nor an item that has moved to
//! another crate and is re-exported, so this reads rustdoc's JSON itself.

mod api;
mod build;
mod docs;
mod signature;
#[cfg(test)]
mod tests;

use anyhow::ensure;

use self::build::{Builder, Library};

/// The commit of Plimsoll 0.1.0.
const RELEASED: &str = "246754d";

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The commit or tag to compare with
    #[arg(value_name = "REV", default_value = RELEASED)]
    revision: String,

    /// Check only this crate [default: every library that REV has]
    #[arg(long, short)]
    package: Vec<String>,

    /// If this checkout does not have REV, say so and exit 0
    #[arg(long)]
    skip_without_history: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let revision = &args.revision;
    let Some(commit) = build::find_commit(revision) else {
        let problem = format!(
            "this checkout does not have the commit {revision}; fetch its history with `git fetch --unshallow`"
        );
        ensure!(args.skip_without_history, problem);
        eprintln!("SKIPPED: the public API was not compared, because {problem}");
        return Ok(());
    };
    let builder = Builder::new()?;
    let released = Library::all_in(&builder.export(&commit)?)?;
    for name in &args.package {
        let exists = released.iter().any(|library| library.package == *name);
        ensure!(exists, "{revision} has no library {name}");
    }
    let mut current = Library::all_in(plimsoll_sandbox::workspace_root())?;
    // A released item must not need a feature that is new.
    for library in &mut current {
        let before = released.iter().find(|old| old.package == library.package);
        (library.features).retain(|name| before.is_some_and(|old| old.features.contains(name)));
    }
    let old = builder.document("released", &released)?;
    let new = builder.document("current", &current)?;

    let comparison = api::Comparison::new(&old, &new);
    let mut total = 0;
    for library in &released {
        let package = &library.package;
        if !args.package.is_empty() && !args.package.contains(package) {
            continue;
        }
        let outcome = comparison.of_crate(&library.name);
        ensure!(outcome.checked > 0, "found no public item in {package}");
        let mut breaks = outcome.breaks;
        let now = current.iter().find(|now| now.package == *package);
        let removed = (library.features.iter())
            .filter(|name| now.is_none_or(|now| !now.features.contains(name)));
        breaks.extend(removed.map(|name| format!("the feature {name} is gone")));
        println!(
            "{package}: {} checks, {} failed",
            outcome.checked,
            breaks.len()
        );
        breaks.iter().for_each(|text| println!("  {text}"));
        total += breaks.len();
    }
    ensure!(
        total == 0,
        "the public API of {revision} has changed in {total} places; see docs/stability.md"
    );
    Ok(())
}
