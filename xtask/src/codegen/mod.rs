//! `cargo xtask codegen`: files that are generated, committed and checked.

mod cli;
mod crds;
mod deploy;
mod picture;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use plimsoll_sandbox::workspace_root;

use crate::cargo::{self, Profile};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Write nothing; fail if a file is stale
    #[arg(long)]
    check: bool,

    /// Generate only these [default: all]
    #[arg(value_enum)]
    parts: Vec<Part>,
}

/// Fails if any generated file is stale. `plimsoll` is a binary of the same source.
pub(crate) fn check(plimsoll: &Path) -> anyhow::Result<()> {
    let args = Args {
        check: true,
        parts: Vec::new(),
    };
    run_with(args, Some(plimsoll))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    /// deploy/crds, from the types of plimsoll-api
    Crds,
    /// crates/sandbox/crds, the other OpenShift kinds, for tests
    TestCrds,
    /// The kustomize bases in deploy/, and the JSON Schemas of component.yaml and release.yaml
    Deploy,
    /// docs/cli.md, from the definition of the command line
    Cli,
    /// docs/status.svg, from the output of `plimsoll status`
    Picture,
}

/// Each file's path from the workspace's root, and its text.
type Files = Vec<(PathBuf, String)>;

impl Part {
    fn generate(self, plimsoll: Option<&Path>) -> anyhow::Result<Files> {
        match self {
            Self::Crds => crds::generate(),
            Self::TestCrds => crds::generate_for_tests(),
            Self::Deploy => deploy::generate(),
            Self::Cli => Ok(cli::generate()),
            Self::Picture => match plimsoll {
                Some(plimsoll) => picture::generate(plimsoll),
                None => picture::generate(&cargo::plimsoll(Profile::Dev)?),
            },
        }
    }

    /// The folder in which every file is generated, so that any other is a leftover.
    fn folder(self) -> Option<&'static str> {
        match self {
            Self::Crds => Some(crds::FOLDER),
            Self::TestCrds => Some(crds::TEST_FOLDER),
            Self::Deploy | Self::Cli | Self::Picture => None,
        }
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    run_with(args, None)
}

fn run_with(args: Args, plimsoll: Option<&Path>) -> anyhow::Result<()> {
    let all = <Part as clap::ValueEnum>::value_variants();
    let mut stale = Vec::new();
    for part in if args.parts.is_empty() {
        all
    } else {
        &args.parts
    } {
        stale.extend(refresh(
            workspace_root(),
            &part.generate(plimsoll)?,
            part.folder(),
            !args.check,
        )?);
    }
    let stale: Vec<_> = stale
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    ensure!(
        !args.check || stale.is_empty(),
        "stale: {}; run `cargo xtask codegen`",
        stale.join(", ")
    );
    stale.iter().for_each(|path| println!("updated {path}"));
    Ok(())
}

/// Returns the files that differ from `files`, and with `write` brings them up to date.
fn refresh(
    root: &Path,
    files: &Files,
    folder: Option<&str>,
    write: bool,
) -> anyhow::Result<Vec<PathBuf>> {
    let mut stale = Vec::new();
    for (name, text) in files {
        let path = root.join(name);
        if fs::read_to_string(&path).is_ok_and(|found| found == *text) {
            continue;
        }
        if write {
            let written = fs::create_dir_all(path.parent().unwrap_or(root))
                .and_then(|()| fs::write(&path, text));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        stale.push(name.clone());
    }
    for entry in folder
        .and_then(|folder| fs::read_dir(root.join(folder)).ok())
        .into_iter()
        .flatten()
    {
        let path = entry?.path();
        let name = path.strip_prefix(root)?.to_owned();
        if path.is_file() && files.iter().all(|(generated, _)| *generated != name) {
            if write {
                fs::remove_file(&path)
                    .with_context(|| format!("cannot remove {}", path.display()))?;
            }
            stale.push(name);
        }
    }
    Ok(stale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn absent_edited_and_leftover_files_are_stale_until_written() {
        let root = tempfile::tempdir().unwrap();
        let files = vec![("out/a".into(), "a".into()), ("out/b".into(), "b".into())];
        let stale = |write| refresh(root.path(), &files, Some("out"), write).unwrap();
        assert_eq!(stale(false), ["out/a", "out/b"].map(PathBuf::from));
        assert_eq!(stale(true).len(), 2, "checking wrote nothing");

        fs::write(root.path().join("out/b"), "edited").unwrap();
        fs::write(root.path().join("out/old"), "").unwrap();
        assert_eq!(stale(false), ["out/b", "out/old"].map(PathBuf::from));
        assert_eq!(stale(true).len(), 2, "checking changed nothing");
        assert_eq!(stale(false), [] as [PathBuf; 0]);
    }
}
