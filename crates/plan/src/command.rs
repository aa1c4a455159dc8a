//! `plimsoll plan`: choosing what to plan, and printing it.

use plimsoll_source::answer::{self, Answer, Error, Format};

use crate::{
    args::Args, choose::Choice, explain::Explanation, folder, graph::Graph, release, report::Report,
};

/// Prints the plan. The answer is no if the update would be refused or fail, if part of the
/// cluster could not be read, or if `--explain` finds nothing of that name.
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
        answer::print(&match args.output.format {
            Format::Text => graph.mermaid(),
            Format::Json => answer::json(&graph, true)?,
        })?;
        return Ok(Answer::Yes);
    }
    print(&args, &release::report(&args, &choice).await)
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
    Ok(release::report(args, &Choice::make(args).await?).await)
}
