//! `status --watch`.

use std::time::Duration;

use plimsoll_source::{
    Feed, Interrupts,
    answer::{Answer, Error, Format, json, print},
};
use plimsoll_term::{Page, Terminal, excerpt};
use tokio::time::{Instant, sleep_until};

use super::{args::Args, assess::KINDS, nodes::Phase, pool_view, report::Report};

/// A burst of events, such as a large cluster's heartbeats, causes one redraw.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// Ages move on without any event. Redrawing for them costs no request.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn run(args: &Args) -> Result<Answer, Error> {
    let mut interrupts = Interrupts::catch()?;
    let mut feed = Feed::start(&args.source.client().await?, KINDS, &[]);
    let (mut printed, mut due) = (None::<Vec<String>>, Instant::now() + REDRAW_INTERVAL);
    loop {
        tokio::select! {
            () = interrupts.next() => return Ok(Answer::Yes),
            _ = feed.next() => due = due.min(Instant::now() + DEBOUNCE),
            () = sleep_until(due), if feed.is_synced() => {
                due = Instant::now() + REDRAW_INTERVAL;
                let report = Report::new(feed.snapshot());
                let facts = report.facts();
                if !print(&frame(args, &report, &facts, printed.as_deref())?)? {
                    return Ok(Answer::Yes);
                }
                printed = Some(facts);
            }
        }
    }
}

fn frame(
    args: &Args,
    report: &Report,
    facts: &[String],
    printed: Option<&[String]>,
) -> Result<String, Error> {
    let terminal = Terminal::stdout();
    Ok(match (args.output.format, printed) {
        (Format::Json, _) if printed == Some(facts) => String::new(),
        (Format::Json, _) => json(report, false)?,
        // What was on the screen is scrolled away, not wiped.
        (Format::Text, None) if terminal.is_screen() => {
            terminal.make_room() + &terminal.redraw(&report.page(args.details))
        }
        (Format::Text, Some(_)) if terminal.is_screen() => {
            terminal.redraw(&report.page(args.details))
        }
        (Format::Text, None) => terminal.draw(&report.page(args.details)) + "\n",
        (Format::Text, Some(printed)) => {
            let printed: std::collections::HashSet<_> = printed.iter().collect();
            let mut page = Page::new();
            for fact in facts.iter().filter(|fact| !printed.contains(fact)) {
                page.hang(format!("{}  ", report.now), fact);
            }
            terminal.draw(&page)
        }
    })
}

impl Report {
    /// The report as lines that hold no age, so that a new line means that something happened.
    fn facts(&self) -> Vec<String> {
        let suffix = |message: &str| match message {
            "" => String::new(),
            message => format!(": {}", excerpt(message)),
        };
        let mut facts = vec![self.verdict.clone()];
        facts.extend(
            self.operators
                .items
                .iter()
                .map(|item| format!("operator {}: {}", item.name, item.summary())),
        );
        let waits = self
            .waiting_for
            .iter()
            .filter(|wait| wait.kind != "MachineConfigPool");
        facts.extend(
            waits.map(|wait| format!("waiting for {}{}", wait.label(), suffix(&wait.message))),
        );
        facts.extend(
            self.problems
                .iter()
                .map(|problem| format!("{}{}", problem.summary, suffix(&problem.message))),
        );
        for pool in &self.pools {
            facts.push(format!(
                "pool {} {}{}",
                pool.name,
                pool.state.word(),
                pool_view::counts(pool)
            ));
            let notable = pool.nodes.iter().filter(|node| {
                node.phase.is_active() || node.phase == Phase::Updated || !node.message.is_empty()
            });
            facts.extend(notable.map(|node| {
                format!(
                    "node {} {}{}",
                    node.name,
                    node.phase.word(),
                    suffix(&node.message)
                )
            }));
        }
        facts.extend(
            self.missing
                .iter()
                .map(|missing| format!("missing {missing}")),
        );
        facts
    }
}
