//! `plimsoll install`: starts a release's own operator on a cluster, which then installs the rest.

mod cluster;
mod objects;

use std::{path::PathBuf, time::Duration};

use plimsoll_image::RegistryArgs;
use plimsoll_inspect::{Answer, Error, term::note, wait};
use plimsoll_payload::{DEFAULT_PROFILE, Payload};
use plimsoll_registry::{ErrorKind, PullError, PullSecret, Puller, Reference};
use plimsoll_runtime::{ConnectArgs, parse_duration};

use self::objects::{Credentials, Objects};

const EXAMPLES: &str = "\
Examples:
  plimsoll install registry.example.com/platform:1.0.0 --wait
  plimsoll install registry.example.com/platform:1.0.0 --pull-secret pull-secret.json --registry-ca ca.crt

Exit code: 0 done, 1 the cluster or the registry says no, 2 bad usage or input.";

/// The options of `plimsoll install`.
#[derive(Clone, Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The image that `plimsoll release build` pushed, by tag or digest
    #[arg(value_name = "REF", value_parser = parse_image)]
    image: Reference,

    /// Credentials in the form of Docker's config.json, for the operator and for every pod that runs the image
    #[arg(long, value_name = "FILE")]
    pull_secret: Option<PathBuf>,

    #[command(flatten)]
    registry: RegistryArgs,

    /// Print the objects, the pull secret among them, and leave the cluster alone
    #[arg(long, conflicts_with = "wait")]
    dry_run: bool,

    /// Follow the install, and exit 1 if it fails
    #[arg(long)]
    wait: bool,

    /// Give up waiting after this long [default: never]
    #[arg(long, value_name = "DURATION", requires = "wait", value_parser = parse_duration)]
    timeout: Option<Duration>,

    #[command(flatten)]
    connect: ConnectArgs,
}

/// A folder's name must not become a request to Docker Hub.
fn parse_image(text: &str) -> Result<Reference, String> {
    if !text.contains('/') || std::path::Path::new(text).exists() {
        return Err(
            "it must be an image such as registry.example.com/NAME:TAG; \
                    `plimsoll release build --push` makes one of a folder"
                .to_owned(),
        );
    }
    text.parse().map_err(|error| format!("{error}"))
}

/// Installs. The answer is no if `--wait` sees the install fail or time out.
pub async fn run(args: Args) -> Result<Answer, Error> {
    let credentials = Credentials {
        pull_secret: args.read_pull_secret()?,
        authorities: args.registry.authorities()?,
    };
    if args.dry_run {
        let payload = args.pull(Puller::new(), &credentials).await?;
        let objects = Objects::new(&payload, &credentials)?;
        plimsoll_component::print(&plimsoll_component::to_yaml(&objects.for_empty_cluster()?)?)?;
        return Ok(Answer::Yes);
    }
    let client = args.connect.connect().await?;
    let existing = cluster::ExistingInstall::read(&client).await?;
    let puller = plimsoll_clusterversion::cluster::puller(&client).await?;
    // The nodes may have another architecture than this machine.
    let puller = puller.with_architecture_check(false);
    let payload = args.pull(puller, &credentials).await?;
    let objects = Objects::new(&payload, &credentials)?;
    existing
        .check_allows(payload.image())
        .map_err(Error::Cluster)?;
    let version = payload.release().version();
    note(&match cluster::create(&client, &objects).await? {
        0 => format!("The cluster has the operator of {version} already"),
        _ => format!("Installing {version} from {}", payload.image()),
    });
    if !args.wait {
        note(&format!(
            "Follow it with `plimsoll wait --version {version}`"
        ));
        return Ok(Answer::Yes);
    }
    let mut goal = wait::Args::default();
    (goal.version, goal.fail_fast) = (Some(version.to_owned()), true);
    (goal.timeout, goal.source.connect) = (args.timeout, args.connect);
    tokio::select! {
        answer = wait::run(goal) => answer,
        never = cluster::report_operator_pod(&client) => match never {},
    }
}

impl Args {
    fn read_pull_secret(&self) -> Result<Option<(String, PullSecret)>, Error> {
        let Some(path) = &self.pull_secret else {
            return Ok(None);
        };
        let (name, bytes) = (path.to_string_lossy(), plimsoll_manifest::read_bytes(path)?);
        let secret =
            PullSecret::parse(&bytes).map_err(|error| Error::Usage(format!("{name}: {error}")))?;
        if secret.scope_for(&self.image).is_none() {
            note(&format!(
                "warning: {name} holds no credentials for {}; a cluster cannot use a credential helper",
                self.image.name()
            ));
        }
        let text = plimsoll_manifest::decode_text(&name, &bytes)?;
        Ok(Some((text.into_owned(), secret)))
    }

    /// Pulls as the operator will, so that missing credentials or certificates are reported now.
    /// The payload is loaded for the image's digest.
    async fn pull(&self, mut puller: Puller, credentials: &Credentials) -> Result<Payload, Error> {
        if let Some((_, secret)) = &credentials.pull_secret {
            puller = puller.with_pull_secret(secret.clone());
        }
        puller = (credentials.authorities.iter()).fold(puller, Puller::with_authorities);
        let image = self.image.to_string();
        note(&format!("Pulling {image}"));
        let mut pulled = puller.pull(&image).await;
        let is_denied = |error: &PullError| error.kind() == ErrorKind::Denied;
        // The nodes may have credentials of their own.
        if credentials.pull_secret.is_none()
            && pulled.as_ref().is_err_and(is_denied)
            && let Ok(secret) = PullSecret::from_docker(&self.image)
            && secret.scope_for(&self.image).is_some()
        {
            note(
                "warning: the registry requires credentials, and the cluster has none that it accepts; \
                 unless you pass --pull-secret, pods may not start and updates will fail",
            );
            pulled = puller.with_pull_secret(secret).pull(&image).await;
        }
        let pulled = pulled.map_err(|error| match error.kind() {
            ErrorKind::InvalidInput | ErrorKind::InvalidImage | ErrorKind::TooLarge => {
                Error::Usage(error.to_string())
            }
            ErrorKind::Denied => Error::Cluster(format!("{error}; see --pull-secret")),
            ErrorKind::Untrusted => Error::Cluster(format!("{error}; see --registry-ca")),
            _ => Error::Cluster(error.to_string()),
        })?;
        let pinned = format!("{}@{}", self.image.name(), pulled.digest());
        Payload::load(pulled.into_source(), &pinned, DEFAULT_PROFILE)
            .map_err(|error| Error::Input(error.errors().clone().within(&image)))
    }
}
