//! `plimsoll release`: from a folder of components to a release image.

mod config;
mod init;
mod operator;
mod payload;
mod platform;

use std::path::PathBuf;

#[cfg(feature = "schema")]
pub use config::schema;
pub use operator::{RELEASE_IMAGE, operator};
use platform::Platform;
use plimsoll_image::{Archive, Destination, Image, RegistryArgs, check_layout};
use plimsoll_inspect::term::{count, note};
use plimsoll_runtime::Error;
use plimsoll_text::escape;

/// The `release` command.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Write a release.yaml for a folder of components, and any component.yaml that is missing
    #[command(after_help = "Example:\n  plimsoll release init ./platform")]
    Init {
        /// A folder that holds a folder for each component
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Check a release, and make its image
    #[command(
        after_help = "Examples:\n  plimsoll release build ./platform --version 1.0.0 --push registry.example.com/platform:1.0.0\n  plimsoll release build ./platform --version 1.0.0    Only check it",
        disable_version_flag = true
    )]
    Build(Box<BuildArgs>),
}

#[derive(Debug, clap::Args)]
struct BuildArgs {
    /// The folder that holds release.yaml
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The release's semantic version, such as 1.0.0
    #[arg(long, value_name = "VERSION")]
    version: semver::Version,

    /// Push the image here with Docker's credentials, and print its pull spec by digest; the default tag is the version
    #[arg(long, value_name = "REF")]
    push: Option<Destination>,

    /// Write the image to this folder as an OCI layout, tagged with the version
    #[arg(long, value_name = "DIR")]
    output: Option<PathBuf>,

    /// The Plimsoll image to build on [default: an image of this program]
    #[arg(long, value_name = "IMAGE")]
    base: Option<String>,

    #[command(flatten)]
    registry: RegistryArgs,
}

/// Runs the command.
pub async fn run(args: Args) -> Result<(), Error> {
    let lines = match args.command {
        Command::Init { folder } => init::run(&folder).map_err(Error::usage)?,
        Command::Build(args) => Vec::from_iter(build(*args).await?),
    };
    plimsoll_component::print(&String::from_iter(
        lines.iter().map(|line| format!("{}\n", escape(line))),
    ))
}

/// Returns the pull spec of what was pushed, or else the digest of what was written.
async fn build(args: BuildArgs) -> Result<Option<String>, Error> {
    let version = args.version.to_string();
    args.output.as_deref().map_or(Ok(()), check_layout)?;
    let platform = Platform::read(&args.folder, &version).map_err(Error::usage)?;
    plimsoll_component::warn(&platform.warnings());
    let files = payload::files(&platform)?;
    let components = count(platform.members.len(), "component");
    note(&format!("Checked the release {version}, of {components}"));
    if args.push.is_none() && args.output.is_none() {
        note("No image was made: pass --push or --output");
        return Ok(None);
    }

    let mut layer = Archive::new(0, "");
    for (path, text) in files {
        layer.file(&path, text);
    }
    let mut image = Image::base(args.base.as_deref(), &args.registry).await?;
    image.add(layer)?;
    image.label("io.openshift.release", &version);
    if let Some(folder) = &args.output {
        image.write_layout(folder, &plimsoll_image::tag(&version))?;
        note(&format!("Wrote {}", folder.display()));
    }
    Ok(Some(match &args.push {
        Some(destination) => image.push(destination, &version, &args.registry).await?,
        None => image.digest().to_string(),
    }))
}
