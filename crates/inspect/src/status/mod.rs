//! `plimsoll status`: how far the release got, what it waits for and what needs attention.

mod args;
mod assess;
mod canvas;
mod estimate;
mod goal;
mod nodes;
mod operators;
mod pool_view;
mod pools;
mod problems;
mod release;
mod report;
mod verdict;
mod view;
mod waits;
mod watch;

use plimsoll_source::{
    Scope,
    answer::{Answer, Error},
};

pub use args::Args;
pub use assess::KINDS;
pub use estimate::Estimate;
pub use nodes::{Node, Phase};
pub(crate) use operators::is_left_behind;
pub use operators::{Operator, Operators, Stage};
pub use pools::{Pool, PoolState};
pub use release::{ConditionalUpdate, Manifests, Release};
pub use report::{Impact, Level, Problem, Report, State, Wait};

/// Prints the report. The answer is no only if there was nothing to report on.
pub async fn run(args: Args) -> Result<Answer, Error> {
    if args.watch {
        return watch::run(&args).await;
    }
    let source = args.source.open(Scope::Release).await?;
    let report = Report::new(&source.snapshot(KINDS).await?);
    args.output
        .emit(&report, |report| report.page(args.details))?;
    Ok((report.release.is_some() || report.operators.total + report.pools.len() > 0).into())
}
