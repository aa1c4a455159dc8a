//! The commands that need no cluster, each timed as a whole process.

use std::{fmt::Write, fs, path::Path, process::Command, time::Instant};

use anyhow::ensure;

use super::table::{PLIMSOLL, Table};

pub(super) const STATUS: &str = "`status --from-dir`, ms";
pub(super) const PLAN: &str = "`plan --offline`, ms";
pub(super) const BUILD: &str = "`release build --output`, ms";
const COMPONENTS: usize = 10;
const RUNS: usize = 5;

/// Times `status` on the largest dump of the real data, and `plan` on its payload.
pub(super) fn inspect(table: &Table, plimsoll: &Path, data: &Path) -> anyhow::Result<()> {
    for _ in 0..RUNS {
        for (row, args) in [
            (STATUS, ["status", "--from-dir", "clusters/drain-blocked"]),
            (PLAN, ["plan", "--offline", "payload"]),
        ] {
            table.add(row, PLIMSOLL, milliseconds(plimsoll, data, &args)?);
        }
    }
    Ok(())
}

/// Times `release build` from generated manifests to an OCI layout.
pub(super) fn build(table: &Table, plimsoll: &Path, megabytes: usize) -> anyhow::Result<()> {
    let (folder, mut random) = (tempfile::tempdir()?, fastrand::Rng::with_seed(1));
    for index in 0..COMPONENTS {
        let component = folder.path().join(format!("platform/part{index}"));
        let size = megabytes * 1_000_000 / COMPONENTS;
        write_component(&component, index, size, &mut random)?;
    }
    milliseconds(plimsoll, folder.path(), &["release", "init", "platform"])?;
    for run in 0..RUNS {
        let output = format!("--output=image-{run}");
        let args = ["release", "build", "platform", "--version=1.0.0", &output];
        table.add(
            BUILD,
            PLIMSOLL,
            milliseconds(plimsoll, folder.path(), &args)?,
        );
    }
    Ok(())
}

fn milliseconds(plimsoll: &Path, dir: &Path, args: &[&str]) -> anyhow::Result<f64> {
    let started = Instant::now();
    let output = Command::new(plimsoll)
        .args(args)
        .current_dir(dir)
        .output()?;
    let (elapsed, stderr) = (started.elapsed(), String::from_utf8_lossy(&output.stderr));
    ensure!(
        output.status.success(),
        "`plimsoll {}` ended with {}: {stderr}",
        args.join(" "),
        output.status
    );
    Ok(elapsed.as_secs_f64() * 1000.0)
}

/// Writes CRDs, which are most of the bytes of published manifests, and a few small objects for each.
fn write_component(
    folder: &Path,
    index: usize,
    size: usize,
    random: &mut fastrand::Rng,
) -> anyhow::Result<()> {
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
    Ok(())
}
