//! `plimsoll plan`: a dry run of an update.
//!
//! What is selected, in what order, and what is sent all come from the operator's own functions.

mod args;
mod choose;
mod compare;
mod diff;
mod effect;
mod explain;
mod fetch;
mod field_view;
mod graph;
mod live;
mod report;
mod view;

use plimsoll_clusterversion::{preconditions, prepare};

pub use args::Args;
pub use diff::FieldChange;
pub use effect::{Action, Effect};
pub use explain::{Explanation, Match};
pub use graph::{Graph, Node};
pub use report::{Basis, Item, Mode, Object, Precondition, Release, Report, RunLevel};

use self::choose::Choice;
use crate::{
    Answer, Error,
    source::Source,
    term::{self, Format},
};

/// Prints the plan. The answer is no if the update would be refused or fail, if the cluster kept
/// something from us, or if `--explain` finds nothing of that name.
pub async fn run(args: Args) -> Result<Answer, Error> {
    let choice = Choice::make(&args).await?;
    if let Some(name) = &args.explain {
        let explanation = Explanation::new(&choice, name);
        args.output.emit(&explanation, Explanation::page)?;
        return Ok(explanation.is_found().into());
    }
    if args.graph {
        let graph = Graph::new(&choice.selection);
        term::print(&match args.output.format {
            Format::Text => graph.mermaid(),
            Format::Json => term::json(&graph, true)?,
        })?;
        return Ok(Answer::Yes);
    }
    let report = report(&choice).await;
    args.output
        .emit(&report, |report| report.page(args.details))?;
    Ok(report.is_clear().into())
}

/// The plan that [`run`] prints.
pub async fn plan(args: &Args) -> Result<Report, Error> {
    Ok(report(&Choice::make(args).await?).await)
}

async fn report(choice: &Choice) -> Report {
    let steps = prepare::steps(&choice.selection);
    let cluster_version = choice.cluster_version.as_ref();
    let mut abandoned = Vec::new();
    let mut effects = match (&choice.source, &choice.before) {
        (Some(Source::Live(client)), _) => live::effects(client, choice, &steps).await,
        (Some(Source::Saved(dump)), _) => compare::with_saved(&steps, dump),
        (None, Some(before)) => {
            let before = prepare::steps(before);
            abandoned.extend(compare::abandoned(&before, &steps).map(Object::new));
            compare::with_release(&steps, &before)
        }
        (None, None) => steps.iter().map(Effect::intended).collect(),
    };
    for effect in &mut effects {
        if choice.installing && effect.action == Action::Delete {
            *effect = Effect::new(Action::Unchanged).noting("an install deletes nothing");
        }
    }
    let findings = cluster_version
        .filter(|_| !choice.installing)
        .filter(|cluster| cluster.status.desired.image != choice.payload.image())
        .map(|cluster| preconditions::check(cluster, choice.payload.release().version()));
    Report::new(choice, effects, findings.unwrap_or_default(), abandoned)
}
