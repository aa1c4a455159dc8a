//! `plimsoll update`: lists the next releases, asks for one, and follows the update.

mod args;
mod change;
mod follow;
mod list;
mod target;

use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::cluster;
use plimsoll_inspect::{
    Answer, Error,
    source::{Kind, Scope, Source},
    term::{Line, Page, Style, note},
};
use plimsoll_registry::{ErrorKind, PullSecret, Puller, Reference};
use plimsoll_runtime::Client;
use serde::Serialize;

pub use self::args::Args;
use self::{
    change::Change,
    follow::{Goal, Progress},
    list::Listing,
    target::{Request, awaits_first_retrieval},
};

/// What the command did. This is the JSON output.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    /// What the ClusterVersion asks for now.
    request: Option<Request>,
    /// What was changed, in sentences.
    changes: Vec<String>,
    /// With `--wait`, how it ended.
    outcome: Option<Progress>,
}

/// Runs the command. The answer is no if `--wait` sees anything but a complete update.
pub async fn run(args: Args) -> Result<Answer, Error> {
    let source = args.source.open(Scope::Release).await?;
    let snapshot = source.snapshot(&[Kind::ClusterVersion]).await?;
    let Some(before) = &snapshot.cluster_version else {
        if let Source::Live(client) = &source
            && let Err(error) = client
                .discover("config.openshift.io/v1", "ClusterVersion")
                .await
            && error.kind() == plimsoll_runtime::ErrorKind::NoSuchKind
        {
            return Err(client.missing_crd("ClusterVersion").into());
        }
        let missing = snapshot.missing(&[Kind::ClusterVersion]);
        let cause = missing.first().map_or("there is none", |m| &m.message);
        return Err(Error::Cluster(format!("ClusterVersion: {cause}")));
    };
    let client = match &source {
        Source::Live(client) if !args.only_lists() => client,
        _ => {
            let listing = Listing::new(before, args.all, snapshot.now);
            args.output.emit(&listing, Listing::page)?;
            return Ok(Answer::Yes);
        }
    };

    // A script may ask for the latest release right after it has set the channel.
    let mut refreshed = None;
    if (args.to.is_some() || args.to_latest) && awaits_first_retrieval(before) {
        refreshed = follow::wait_briefly(client, before.name(), |cluster| {
            !awaits_first_retrieval(cluster)
        })
        .await;
    }
    let before = refreshed.as_ref().unwrap_or(before);
    let image = match &args.to_image {
        Some(image) => Some(resolve(&args, client, image).await?),
        None => None,
    };
    let change = Change::decide(&args, before, image, snapshot.now)?;
    for warning in &change.warnings {
        note(&format!("warning: {warning}"));
    }
    let after = write(client, before, &change).await?;
    let mut report = Report {
        request: Request::of(&after),
        changes: change.summary,
        outcome: None,
    };
    if args.wait {
        report.changes.iter().for_each(|change| note(change));
        let goal = Goal::new(before, &after);
        report.outcome = Some(follow::until_settled(client, &goal, args.timeout).await);
    }
    args.output.emit(&report, Report::page)?;
    Ok((report.outcome.is_none_or(|outcome| outcome.is_complete())).into())
}

async fn write(
    client: &Client,
    before: &ClusterVersion,
    change: &Change,
) -> Result<ClusterVersion, Error> {
    let patch = async |patch| {
        let written = client
            .patch::<ClusterVersion>("", before.name(), patch)
            .await;
        written.map_err(|error| error.context("cannot change the ClusterVersion"))
    };
    if let Some(withdrawal) = &change.withdrawal {
        let generation = patch(withdrawal).await?.metadata.generation;
        let is_observed =
            |cluster: &ClusterVersion| Some(cluster.status.observed_generation) >= generation;
        follow::wait_briefly(client, before.name(), is_observed).await;
    }
    match &change.patch {
        Some(change) => Ok(patch(change).await?),
        None => Ok(before.clone()),
    }
}

/// The pull spec by digest, looked up as the operator would.
async fn resolve(args: &Args, client: &Client, image: &Reference) -> Result<String, Error> {
    let name = image.to_string();
    if image.digest().is_some() {
        return Ok(name);
    }
    let mut puller = cluster::puller(client).await.unwrap_or_else(|error| {
        note(&format!(
            "Doing without the cluster's pull secret and mirrors: {error}"
        ));
        Puller::new()
    });
    if let Some(file) = &args.registry_config {
        let secret = PullSecret::parse(&plimsoll_manifest::read_bytes(file)?)
            .map_err(|error| Error::Usage(format!("{}: {error}", file.display())))?;
        puller = puller.with_pull_secret(secret);
    }
    (puller.resolve(&name).await).map_err(|error| match error.kind() {
        ErrorKind::Denied => Error::Cluster(format!("{error}; see --registry-config")),
        _ => Error::Cluster(error.to_string()),
    })
}

impl Report {
    fn page(&self) -> Page {
        let mut page = Page::new();
        let Some(outcome) = &self.outcome else {
            self.changes.iter().for_each(|change| page.line(change));
            return page;
        };
        let mut lines = outcome.message.lines();
        let style = match outcome.is_complete() {
            true => Style::Good,
            false => Style::Bad,
        };
        page.line(Line::styled(style, lines.next().unwrap_or_default()));
        lines.for_each(|line| page.hang("  ", line));
        page
    }
}
