//! Choosing between a live cluster and saved files.

use std::path::PathBuf;

use jiff::Timestamp;
use plimsoll_runtime::{Client, ConnectArgs};

use crate::{answer::Error, dump::Dump, files::Scope, kind::Kind, live, snapshot::Snapshot};

/// The options that choose a [`Source`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct SourceArgs {
    /// Read saved `oc get -o yaml` or `-o json` files, or a must-gather, in place of a cluster
    #[arg(long, value_name = "DIR", conflicts_with_all = ["kubeconfig", "context"], help_heading = "Cluster")]
    pub from_dir: Option<PathBuf>,

    /// When the files were saved, in RFC 3339 [default: the newest timestamp of the release in them]
    #[arg(
        long,
        value_name = "TIME",
        requires = "from_dir",
        help_heading = "Cluster"
    )]
    pub now: Option<Timestamp>,

    /// The live cluster.
    #[command(flatten)]
    pub connect: ConnectArgs,
}

impl SourceArgs {
    /// Reads the folder, or the credentials. No request is sent.
    pub async fn open(&self, scope: Scope) -> Result<Source, Error> {
        match &self.from_dir {
            Some(dir) => Ok(Source::Saved(Dump::read(dir, scope)?.taken_at(self.now))),
            None => Ok(Source::Live(self.client().await?)),
        }
    }

    /// Makes a client for the live cluster. No request is sent.
    pub async fn client(&self) -> Result<Client, Error> {
        Ok(self.connect.connect().await?)
    }
}

/// A cluster, or files saved from one.
#[derive(Clone, Debug)]
pub enum Source {
    /// A cluster.
    Live(Client),
    /// Files.
    Saved(Dump),
}

impl Source {
    /// Reads `kinds`. What is absent or forbidden is [missing](Snapshot::missing), not an error.
    ///
    /// Of [`Kind::Lease`], only the ones that operators hold are read.
    ///
    /// # Errors
    ///
    /// If the cluster answers no request, or a saved object does not decode.
    pub async fn snapshot(&self, kinds: &[Kind]) -> Result<Snapshot, Error> {
        match self {
            Self::Live(client) => live::snapshot(client, kinds).await,
            Self::Saved(dump) => Ok(dump.snapshot()?),
        }
    }

    /// If `snapshot` shows that the cluster has no CRD for `kind`, a message that names the server
    /// and says what to do.
    pub fn missing_crd(&self, snapshot: &Snapshot, kind: Kind) -> Option<String> {
        match self {
            Self::Live(client) if snapshot.lacks_crd(kind) => Some(live::missing_crd(client, kind)),
            _ => None,
        }
    }
}
