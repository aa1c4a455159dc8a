//! Where answers come from: a live cluster, or files saved from one. Nothing here writes.

mod dump;
mod feed;
mod files;
mod kind;
mod lease;
mod live;
mod snapshot;

use std::path::PathBuf;

use jiff::Timestamp;
use plimsoll_runtime::{Client, ConnectArgs};

pub use dump::{Dump, Scope};
pub(crate) use feed::{Event, Feed, Interrupts};
pub use kind::{Cause, Kind, Missing};
pub(crate) use lease::is_object_name;
pub use lease::{Lease, LeaseState};
pub(crate) use live::read_leases;
pub(crate) use snapshot::Node;
pub use snapshot::Snapshot;

use crate::Error;

/// The options that choose a [`Source`].
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct SourceArgs {
    /// Read saved `oc get -o yaml` or `-o json` files, or a must-gather, in place of a cluster
    #[arg(long, value_name = "DIR", conflicts_with_all = ["kubeconfig", "context"], help_heading = "Cluster")]
    pub from_dir: Option<PathBuf>,

    /// When the files were saved, in RFC 3339 [default: the newest timestamp in them]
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

    pub(crate) async fn client(&self) -> Result<Client, Error> {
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
    /// Of [`Kind::Lease`], only those that stand behind the other kinds' statuses are read.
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
}
