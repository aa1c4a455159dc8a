//! `plimsoll plan --offline` on the OpenShift test payload, from reading the files to the finished text.

#![cfg(test)]

use clap::Parser;
use criterion::Criterion;
use plimsoll_plan::{Args, plan};
use plimsoll_term::Terminal;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn main() {
    let Some(data) = plimsoll_sandbox::test_data() else {
        return;
    };
    let payload = data.join("payload");
    let Command { args } = Command::parse_from(["plan", "--offline", payload.to_str().unwrap()]);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    criterion.bench_function("plan/offline", |bencher| {
        bencher.iter(|| {
            let report = runtime.block_on(plan(&args)).unwrap();
            Terminal::plain().with_width(100).draw(&report.page(false))
        });
    });
    criterion.final_summary();
}
