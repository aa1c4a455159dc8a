//! `component uninstall`: removing a component, its operator and its ClusterOperator.

mod operator;

use std::{
    io::{IsTerminal, Write},
    time::{Duration, Instant},
};

use plimsoll_inventory::{Fate, Leftover, Uninstall};
use plimsoll_runtime::{ApiError, ConnectArgs, Error, parse_duration};
use plimsoll_tasks::Backoff;

use self::operator::Deployed;
use crate::{
    config::{check_name, check_namespace},
    print_text,
};

/// The flags of `component uninstall`.
#[derive(Debug, clap::Args)]
pub(crate) struct UninstallArgs {
    /// The component, as its ClusterOperator is named
    #[arg(value_parser = check_name)]
    name: String,

    /// The namespace of its operator [default: the one that holds its inventory]
    #[arg(long, short, value_parser = check_namespace)]
    namespace: Option<String>,

    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,

    /// Only list what would be deleted and what would be left
    #[arg(long)]
    dry_run: bool,

    /// Also delete its namespaces, CRDs, claims and volumes, with all that they hold
    #[arg(long)]
    delete_data: bool,

    /// How long to wait for finalizers
    #[arg(long, value_name = "DURATION", default_value = "3m", value_parser = parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    connect: ConnectArgs,
}

pub(crate) async fn run(args: UninstallArgs) -> Result<(), Error> {
    let (client, name) = (args.connect.connect().await?, &args.name);
    let failed = |error: ApiError| Error::failed(format!("cannot uninstall {name}: {error}"));
    let found = Uninstall::find(&client, name, args.namespace.as_deref(), args.delete_data).await;
    let mut uninstall = found.map_err(failed)?.ok_or_else(|| {
        Error::failed(format!(
            "there is no inventory of a component {name}, so nothing was deleted; \
             if Plimsoll 0.1.0 runs it, render and apply it with this release first"
        ))
    })?;
    let deployed = Deployed::find(&client, name, uninstall.namespace()).await;
    let deployed = deployed.map_err(failed)?;
    let listed = uninstall.survey().await;
    print_text(&listing(name, &listed, &deployed, &args))?;
    if args.dry_run {
        return Ok(());
    } else if !args.yes {
        confirm(name)?;
    }

    uninstall.stop_operator().await.map_err(failed)?;
    let mut remaining = remove(&mut uninstall, args.timeout).await?;
    for (_, path) in &deployed.objects {
        uninstall.delete(path.clone()).await.map_err(failed)?;
    }
    uninstall.finish(&mut remaining).await.map_err(failed)?;

    // An object that was listed for deletion and is not terminating could not be deleted. Data may
    // still be terminating.
    let was_listed_for_deletion = |left: &&Leftover| {
        let matches = |shown: &Leftover| shown.id() == left.id() && *shown.fate() == Fate::Delete;
        !matches!(left.fate(), Fate::Deleting(_)) && listed.iter().any(matches)
    };
    if remaining.iter().any(|left| was_listed_for_deletion(&left)) {
        let refused = lines(remaining.iter().filter(was_listed_for_deletion));
        return Err(Error::failed(format!("could not delete:\n{refused}")));
    }
    print_text(&match remaining.is_empty() {
        true => format!("Uninstalled {name}.\n"),
        false => format!("Uninstalled {name}. Still there:\n{}", lines(&remaining)),
    })
}

async fn remove(uninstall: &mut Uninstall, timeout: Duration) -> Result<Vec<Leftover>, Error> {
    let started = Instant::now();
    let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
    loop {
        let remaining = uninstall.advance().await;
        let awaited = Vec::from_iter(remaining.iter().filter(|left| uninstall.waits_for(left)));
        if awaited.is_empty() {
            return Ok(remaining);
        } else if started.elapsed() > timeout {
            return Err(Error::failed(format!(
                "the operator is stopped, but these are still there; run the command again to go on:\n{}",
                lines(awaited)
            )));
        }
        tokio::time::sleep(backoff.next_delay()).await;
    }
}

fn listing(name: &str, listed: &[Leftover], deployed: &Deployed, args: &UninstallArgs) -> String {
    let is_deleted =
        |leftover: &&Leftover| matches!(leftover.fate(), Fate::Delete | Fate::Deleting(_));
    let (deleted, left): (Vec<_>, Vec<_>) = listed.iter().partition(is_deleted);
    let mut text = format!("Uninstalling {name} stops its operator, and deletes:\n");
    text += &lines(deleted);
    text.extend((deployed.objects.iter()).map(|(id, _)| format!("  {id}\n")));
    text += &format!("  ClusterOperator.config.openshift.io {name}\n");
    if !left.is_empty() {
        text += &format!("It leaves:\n{}", lines(left));
        if !args.delete_data {
            text += "With --delete-data, it also deletes what may hold data.\n";
        }
    }
    text
}

fn lines<'l>(leftovers: impl IntoIterator<Item = &'l Leftover>) -> String {
    let line = |leftover: &Leftover| match leftover.fate().reason() {
        Some(reason) => format!("  {}: {}\n", leftover.id(), reason.replace('\n', " ")),
        None => format!("  {}\n", leftover.id()),
    };
    leftovers.into_iter().map(line).collect()
}

fn confirm(name: &str) -> Result<(), Error> {
    let _ = write!(std::io::stderr(), "Uninstall {name}? [y/N] ");
    let mut answer = String::new();
    (std::io::stdin().read_line(&mut answer)).map_err(Error::failed)?;
    if !std::io::stdin().is_terminal() {
        let _ = writeln!(std::io::stderr());
    }
    match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::failed(
            "nothing was deleted; answer y, or pass --yes",
        )),
    }
}
