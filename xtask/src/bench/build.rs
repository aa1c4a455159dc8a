//! `cargo xtask bench build`: how long `plimsoll release build` takes.

use std::{fmt::Write, fs, path::Path, process::Command, time::Instant};

use anyhow::ensure;

use super::table::Table;
use crate::cargo::{self, Profile};

const COMPONENTS: usize = 10;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// How many megabytes of manifests the release has
    #[arg(long, value_name = "N", default_value_t = 10)]
    megabytes: usize,
    /// How often to measure; the median and the range are shown
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Which build to measure
    #[arg(long, value_enum, default_value_t = Profile::Release)]
    profile: Profile,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let (plimsoll, folder) = (cargo::plimsoll(args.profile)?, tempfile::tempdir()?);
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(1), 0);
    for index in 0..COMPONENTS {
        let component = folder.path().join(format!("platform/part{index}"));
        let size = args.megabytes * 1_000_000 / COMPONENTS;
        bytes += write_component(&component, index, size, &mut random)?;
    }
    let release = |args: &[&str]| {
        let mut command = Command::new(&plimsoll);
        let output = command
            .arg("release")
            .args(args)
            .current_dir(&folder)
            .output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{said}");
        Ok(())
    };
    release(&["init", "platform"])?;
    let mut table = Table::default();
    for run in 0..args.runs {
        let output = format!("--output=image-{run}");
        for (row, extra) in [
            ("Checking only", None),
            ("Making the image", Some(&*output)),
        ] {
            let start = Instant::now();
            let build = ["build", "platform", "--version=1.0.0"].into_iter();
            release(&Vec::from_iter(build.chain(extra)))?;
            table.add(row, "Seconds", start.elapsed().as_secs_f64());
        }
    }
    table.print(&format!(
        "{COMPONENTS} components, {:.1} MB",
        bytes as f64 / 1e6
    ));
    Ok(())
}

/// CRDs, which are most of the bytes of published manifests, and a few small objects for each. Returns their size.
fn write_component(
    folder: &Path,
    index: usize,
    size: usize,
    random: &mut fastrand::Rng,
) -> anyhow::Result<usize> {
    fs::create_dir_all(folder)?;
    let (mut written, mut count) = (0, 0);
    while written < size {
        count += 1;
        let (group, name) = (format!("part{index}.example.com"), format!("thing{count}"));
        let mut text = format!(
            "apiVersion: {group}/v1\nkind: Thing{count}\nmetadata: {{name: {name}}}\n---\n\
             apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n---\n\
             apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
             metadata: {{name: {name}s.{group}}}\nspec:\n  group: {group}\n  scope: Namespaced\n  \
             names: {{kind: Thing{count}, plural: {name}s}}\n  versions:\n  - name: v1\n    served: true\n    \
             storage: true\n    schema:\n      openAPIV3Schema:\n        type: object\n        properties:\n"
        );
        for field in 0..200 {
            let letter = |at: usize| if at % 6 == 5 { ' ' } else { random.lowercase() };
            let words = String::from_iter((0..47).map(letter));
            write!(
                text,
                "          field{field}:\n            description: {words}\n            type: string\n"
            )?;
        }
        written += text.len();
        fs::write(folder.join(format!("{name}.yaml")), text)?;
    }
    Ok(written)
}
