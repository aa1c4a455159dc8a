//! `cargo xtask release`: everything that is shipped, made from one commit.

mod checkout;
mod image;
pub(crate) mod prove;
mod sbom;
mod version;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, ensure};
use plimsoll_image::{Archive, gzip};
use plimsoll_sandbox::Program;
use semver::Version;
use sha2::{Digest, Sha256};

use self::checkout::Checkout;
use crate::{
    cargo::{self, output},
    codegen,
};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The version to set, commit and tag [default: the workspace's]
    version: Option<Version>,

    /// Write dist/ from a scratch clone of HEAD, and change nothing else
    #[arg(long)]
    dry_run: bool,

    /// The Linux target to build for [default: this machine's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,

    /// The repository by which the manifests name the image
    #[arg(long, value_name = "REPOSITORY", default_value = "plimsoll")]
    image: String,

    /// Do not build each crate from its package
    #[arg(long)]
    no_verify: bool,

    /// Push the image to --image
    #[arg(long, conflicts_with = "dry_run")]
    push: bool,

    /// Publish the crates
    #[arg(long, conflicts_with = "dry_run")]
    publish: bool,
}

/// The metadata that every artifact carries.
struct Release {
    version: String,
    target: String,
    commit: String,
    /// The commit's, and so that of every file.
    time: jiff::Timestamp,
}

impl Release {
    fn archive(&self, root: &str) -> Archive {
        Archive::new(self.time.as_second().unsigned_abs(), root)
    }
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let stand_in = env::var_os("PLIMSOLL_BINARY").is_some();
    ensure!(
        args.dry_run || !stand_in,
        "only a dry run may ship $PLIMSOLL_BINARY in place of a build"
    );
    ensure!(
        !args.push || args.image.contains('/'),
        "--push needs --image, such as registry.example.com/plimsoll"
    );
    let target = args.target.clone().map_or_else(host, Ok)?;
    image::architecture(&target)?;
    let checkout = Checkout::open(args.dry_run)?;
    let version = checkout.set_version(args.version.as_ref())?;

    let binary = if stand_in {
        cargo::plimsoll(cargo::Profile::Dev)?
    } else {
        checkout.build(&target)?
    };
    let native = if target.split('-').next() == Some(env::consts::ARCH) {
        binary.clone()
    } else {
        cargo::plimsoll(cargo::Profile::Dev)?
    };
    codegen::check(&native)?;
    let (commit, time) = checkout.commit(&version)?;
    let crates = checkout.package(&version, !args.no_verify)?;
    let release = Release {
        version,
        target,
        commit,
        time,
    };

    let image = image::build(&release, &binary)?;
    let (version, target) = (&release.version, &release.target);
    let image_file = format!(
        "plimsoll-{version}-image-{}.tar",
        image::architecture(target)?
    );
    let mut files = vec![
        (
            format!("plimsoll-{version}-{target}.tar.gz"),
            program(&release, &checkout, &binary)?,
        ),
        (
            image_file.clone(),
            image::layout(&image, &release, &args.image)?,
        ),
        (
            format!("plimsoll-{version}-deploy.tar.gz"),
            manifests(&release, &checkout, &args.image, image.digest().as_str())?,
        ),
        (
            format!("plimsoll-{version}-{target}.cdx.json"),
            sbom::of(&release, &checkout)?,
        ),
    ];
    for path in crates {
        files.push((
            format!("crates/{}", path.file_name().unwrap_or_default().display()),
            read(&path)?,
        ));
    }
    write(&checkout.dist(), files)?;
    println!(
        "image: {}:{}@{}",
        args.image,
        image::tag(version),
        image.digest()
    );
    checkout.tag(version)?;

    if args.push {
        push(
            &checkout.dist().join(image_file),
            &format!("{}:{}", args.image, image::tag(version)),
        )
        .await?;
    }
    if args.publish {
        cargo::run(&mut checkout.for_crates("publish")?)?;
    }
    Ok(())
}

fn host() -> anyhow::Result<String> {
    output(Command::new("rustc").arg("--print=host-tuple"))
}

fn program(release: &Release, checkout: &Checkout, binary: &Path) -> anyhow::Result<Vec<u8>> {
    use clap_complete::Shell::{Bash, Fish, Zsh};
    let mut archive = release.archive(&format!("plimsoll-{}-{}", release.version, release.target));
    archive.program("plimsoll", read(binary)?);
    archive.file("LICENSE", read(&checkout.path().join("LICENSE"))?);
    for (shell, name) in [
        (Bash, "plimsoll.bash"),
        (Fish, "plimsoll.fish"),
        (Zsh, "_plimsoll"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut plimsoll::command(), "plimsoll", &mut script);
        archive.file(&format!("completions/{name}"), script);
    }
    Ok(gzip(&archive.finish()?)?)
}

/// `deploy/`, with the bases that run the image as it is pinned to its digest.
fn manifests(
    release: &Release,
    checkout: &Checkout,
    repository: &str,
    digest: &str,
) -> anyhow::Result<Vec<u8>> {
    let mut archive = release.archive(&format!("plimsoll-{}-deploy", release.version));
    let pinned = format!(
        "image: {repository}:{}@{digest}\n",
        image::tag(&release.version)
    );
    for name in checkout.git(&["ls-files", "deploy"])?.lines() {
        let text = String::from_utf8(read(&checkout.path().join(name))?)?;
        archive.file(
            name.trim_start_matches("deploy/"),
            text.replace("image: plimsoll\n", &pinned),
        );
    }
    Ok(gzip(&archive.finish()?)?)
}

/// Replaces `dist` with these files and their checksums.
fn write(dist: &Path, mut files: Vec<(String, Vec<u8>)>) -> anyhow::Result<()> {
    let sums: String = files
        .iter()
        .map(|(name, bytes)| format!("{}  {name}\n", sha256(bytes)))
        .collect();
    files.push(("SHA256SUMS".to_owned(), sums.into()));
    if dist.exists() {
        fs::remove_dir_all(dist).with_context(|| format!("cannot empty {}", dist.display()))?;
    }
    fs::create_dir_all(dist.join("crates"))?;
    for (name, bytes) in files {
        fs::write(dist.join(&name), &bytes).with_context(|| format!("cannot write dist/{name}"))?;
        println!("{:>10}  dist/{name}", bytes.len());
    }
    Ok(())
}

/// Pushes the archive as an OCI layout, which keeps its digest. Returns the pull spec by digest.
async fn push(archive: &Path, to: &str) -> anyhow::Result<String> {
    let layout = tempfile::tempdir()?;
    tar::Archive::new(&*read(archive)?).unpack(layout.path())?;
    output(
        Command::new(Program::Crane.locate().await?)
            .arg("push")
            .arg(layout.path())
            .arg(to),
    )
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// The root of the repository that the command was run in.
fn repository() -> anyhow::Result<PathBuf> {
    output(Command::new("git").args(["rev-parse", "--show-toplevel"])).map(PathBuf::from)
}
