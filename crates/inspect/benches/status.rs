//! `plimsoll status --from-dir`, from reading the files to the finished text.

use std::path::Path;

use criterion::Criterion;
use plimsoll_inspect::{
    source::{Dump, Scope},
    status::Report,
    term::Terminal,
};

#[expect(
    clippy::unwrap_used,
    reason = "a benchmark of a failure would measure nothing"
)]
fn status(dir: &Path) -> String {
    let snapshot = Dump::read(dir, Scope::Release).unwrap().snapshot().unwrap();
    Terminal::plain()
        .with_width(100)
        .draw(&Report::new(&snapshot).page(false))
}

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let example = plimsoll_sandbox::workspace_root().join("examples/saved-cluster");
    criterion.bench_function("status/example", |bencher| {
        bencher.iter(|| status(&example))
    });
    if let Some(data) = plimsoll_sandbox::test_data() {
        let largest = data.join("clusters/drain-blocked");
        criterion.bench_function("status/drain-blocked", |bencher| {
            bencher.iter(|| status(&largest))
        });
    }
    criterion.final_summary();
}
