//! `plimsoll plan`: a dry run of an update.
//!
//! What is selected, in what order, and what is sent all come from the operator's own functions.

mod admission;
mod args;
mod choose;
mod compare;
mod component;
mod diff;
mod effect;
mod explain;
mod fetch;
mod field_view;
mod folder;
mod graph;
mod leftovers;
mod live;
mod report;
mod view;

use plimsoll_clusterversion::{NAMESPACE, cluster, preconditions, prepare};

pub use admission::{Advice, AdviceState, Signature, SignatureState};
pub use args::Args;
pub use component::{Component, Task};
pub use diff::FieldChange;
pub use effect::{Action, Effect};
pub use explain::{Explanation, Match};
pub use graph::{Graph, Node};
pub use leftovers::Leftovers;
pub use report::{Basis, Item, Mode, Object, Precondition, Release, Report, RunLevel};

use self::{choose::Choice, component::Against, leftovers::Successor};
use crate::{
    Answer, Error,
    source::Source,
    term::{self, Format},
};

/// Prints the plan. The answer is no if the update would be refused or fail, if the cluster kept
/// something from us, or if `--explain` finds nothing of that name.
pub async fn run(args: Args) -> Result<Answer, Error> {
    if folder::is_component(&args.payload) {
        return print(&args, &folder::report(&args).await?);
    }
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
    print(&args, &report(&args, &choice).await)
}

fn print(args: &Args, report: &Report) -> Result<Answer, Error> {
    args.output
        .emit(report, |report| report.page(args.details))?;
    Ok(report.is_clear().into())
}

/// The plan that [`run`] prints.
pub async fn plan(args: &Args) -> Result<Report, Error> {
    if folder::is_component(&args.payload) {
        return folder::report(args).await;
    }
    Ok(report(args, &Choice::make(args).await?).await)
}

async fn report(args: &Args, choice: &Choice) -> Report {
    let steps = prepare::steps(&choice.selection);
    let cluster_version = choice.cluster_version.as_ref();
    let next = Successor {
        operator: cluster::OPERATOR,
        namespace: NAMESPACE,
        contents: prepare::contents(&choice.payload, &steps),
        pruning: prepare::pruning(&choice.payload),
    };
    let (mut leftovers, mut notes) = (Leftovers::default(), Vec::new());
    if let Some(source) = &choice.source {
        leftovers = Leftovers::on(source, &next, &mut notes).await;
    }
    let mut effects = match (&choice.source, &choice.before) {
        (Some(Source::Live(client)), _) => live::effects(client, choice, &steps).await,
        (Some(Source::Saved(dump)), _) => compare::with_saved(&steps, dump, ""),
        (None, Some(before)) => {
            let before = prepare::steps(before);
            leftovers = Leftovers::between(&before, &steps, &next, "");
            compare::with_release(&steps, &before)
        }
        (None, None) => steps.iter().map(Effect::intended).collect(),
    };
    let against = Against {
        source: choice.source.as_ref(),
        before: choice.components_before.as_deref(),
        gates: &choice.gates,
    };
    let mut components = Vec::new();
    for component in &choice.components {
        components.push(component.plan(&against, &mut notes).await);
    }
    components.extend(component::dropped(&against, &leftovers, &next).await);
    for effect in &mut effects {
        if choice.installing && effect.action == Action::Delete {
            *effect = Effect::new(Action::Unchanged).noting("an install deletes nothing");
        }
    }
    let findings = cluster_version
        .filter(|_| !choice.installing)
        .filter(|cluster| cluster.status.desired.image != choice.payload.image())
        .map(|cluster| preconditions::check(cluster, choice.payload.release().version()));
    let mut report = Report::new(choice, effects, findings.unwrap_or_default(), leftovers);
    report.basis.notes.extend(notes);
    report.add_admission(args, choice).await;
    report.with_components(components)
}
