//! A report as a page.

use plimsoll_source::{Kind, Missing};
use plimsoll_term::{Line, Page, Style, count, excerpt, span};

use super::{
    canvas::Canvas,
    pool_view,
    release::Release,
    report::{Impact, Level, Problem, Report, State},
};

const BAR: usize = 20;

impl Report {
    /// The report for people. `details` shows every node, whole messages and references.
    pub fn page(&self, details: bool) -> Page {
        let mut view = Canvas {
            report: self,
            page: Page::new(),
            details,
            shortened: false,
        };
        view.page
            .line(Line::styled(self.state.style(), &self.verdict));
        view.page.gap();
        view.summary();
        view.waits();
        view.problems();
        pool_view::pools(&mut view);
        view.footer();
        view.page
    }
}

impl State {
    fn style(self) -> Style {
        match self {
            Self::Healthy => Style::Good,
            Self::Installing | Self::Updating | Self::UpdatingNodes | Self::Progressing => {
                Style::Busy
            }
            Self::Stalled | Self::Degraded => Style::Bad,
            Self::Unknown => Style::Warn,
        }
    }
}

/// What the update service offers.
fn updates(release: &Release) -> Vec<String> {
    let mut lines = Vec::new();
    if !release.available_updates.is_empty() {
        let versions = release.available_updates.join(", ");
        lines.push(format!("{versions} in {}", release.channel));
    }
    let conditional = &release.conditional_updates;
    if !conditional.is_empty() {
        let verdict = match conditional.iter().filter(|u| !u.recommended).count() {
            0 => "all recommended".to_owned(),
            number => format!("{number} not recommended"),
        };
        let updates = count(conditional.len(), "conditional update");
        lines.push(format!(
            "{updates}, {verdict}; see plimsoll update --list --all"
        ));
    }
    lines
}

impl Canvas<'_> {
    fn summary(&mut self) {
        let (report, mut rows) = (self.report, Vec::new());
        let mut row =
            |label: &str, text: Line| rows.push(vec![Line::styled(Style::Bold, label), text]);
        let operators = &report.operators;
        let of_release = operators.updated + operators.updating + operators.waiting;
        let bar = |done: usize, total: usize| {
            let percent = format!(" {:>3}%  ", done * 100 / total);
            Line::bar(report.state.style(), done, total, BAR).plain(percent)
        };
        if let Some(gap) = &report.time_gap {
            row("Warning", Line::styled(Style::Warn, gap.to_string()));
        }
        if let Some(release) = &report.release {
            row("Release", self.release(release).into());
            if let Some(manifests) = release.manifests {
                let (done, total) = (manifests.done, manifests.total);
                row(
                    "Manifests",
                    bar(done, total).plain(format!("{done} of {total} applied")),
                );
            }
            if !release.applied && release.manifests.is_none() && !release.message.is_empty() {
                row("", Line::styled(Style::Dim, excerpt(&release.message)));
            }
            let mut label = "Updates";
            for line in updates(release).into_iter().filter(|_| release.applied) {
                row(std::mem::take(&mut label), line.into());
            }
        }
        let mut label = "Operators";
        if of_release > 0
            && report.release.as_ref().is_some_and(|r| {
                !r.is_changing_image() && (!r.applied || operators.updated < of_release)
            })
        {
            let (updated, updating, waiting) =
                (operators.updated, operators.updating, operators.waiting);
            let counts = format!("{updated} updated, {updating} updating, {waiting} waiting");
            row(
                std::mem::take(&mut label),
                bar(updated, of_release).plain(counts),
            );
        }
        if operators.total > 0 {
            let mut health = Line::from(format!("{} healthy", operators.healthy));
            for (number, style, word) in [
                (operators.unavailable, Style::Bad, "unavailable"),
                (operators.degraded, Style::Warn, "degraded"),
                (operators.unreported, Style::Bad, "with nobody reporting"),
            ] {
                if number > 0 {
                    health = health.plain(", ").with(style, format!("{number} {word}"));
                }
            }
            row(label, health);
        }
        if let Some(line) = pool_view::at_rest(self) {
            row("Pools", line);
        }
        self.page.table(0, rows);
        if self.details || (report.release.is_none() && operators.total <= 10) {
            self.versions();
        }
    }

    fn release(&self, release: &Release) -> String {
        let mut text = match &release.from {
            Some(from) if *from == release.version && !release.to_multi_architecture => {
                format!("{from} → another image of the same version")
            }
            Some(from) => format!("{from} → {}", release.target()),
            None => release.version.clone(),
        };
        let elapsed = release.elapsed_seconds.map(span);
        match (release.completed, elapsed) {
            (Some(time), Some(took)) => {
                text += &format!(", applied in {took}, {} ago ({time})", self.age(time))
            }
            (None, Some(elapsed)) => text += &format!(", {elapsed} elapsed"),
            _ => {}
        }
        if let Some(estimate) = release.estimate {
            let expected = span(estimate.expected_seconds);
            let basis = match estimate.samples {
                1 => format!("the last update took {expected}"),
                samples => format!("the median of the last {samples} updates is {expected}"),
            };
            text += &match estimate.remaining_seconds {
                Some(left @ ..60) => format!(", about {} left ({basis})", span(left.max(1))),
                Some(left) => format!(", about {} left ({basis})", span(left / 60 * 60)),
                None if estimate.slow => format!(", slower than expected ({basis})"),
                None => format!(", time left unknown ({basis})"),
            };
        }
        text
    }

    fn versions(&mut self) {
        let items = self.report.operators.items.iter();
        let rows = items.map(|item| vec![Line::from(&item.name), item.summary().into()]);
        self.page.table(2, rows);
    }

    fn waits(&mut self) {
        let report = self.report;
        if !report.waiting_for.is_empty() {
            self.heading("Waiting for");
        }
        for wait in &report.waiting_for {
            let line = Line::styled(Style::Busy, wait.label()).plain(format!(
                ": {}{}",
                wait.state,
                self.lasting(wait.since)
            ));
            if wait.kind == "MachineConfigPool" {
                self.page
                    .hang("  ", line.plain(format!(", {}", wait.message)));
            } else if report
                .problems
                .iter()
                .any(|p| p.name == wait.name && p.message == wait.message)
            {
                self.page.hang("  ", line);
            } else {
                self.page.hang("  ", line.plain(in_brackets(&wait.reason)));
                self.message(4, &wait.message);
            }
        }
        let is_awaited = |name: &str| report.waiting_for.iter().any(|wait| wait.name == name);
        let others =
            (report.operators.items.iter()).filter(|o| o.progressing && !is_awaited(&o.name));
        let others = Vec::from_iter(others.map(|operator| operator.name.as_str()));
        if !others.is_empty() {
            self.page.gap();
            let label = Line::styled(Style::Dim, "Progressing, but not awaited: ");
            self.page
                .hang(label, Line::styled(Style::Dim, others.join(", ")));
        }
    }

    fn problems(&mut self) {
        let report = self.report;
        if !report.problems.is_empty() {
            self.heading("Needs attention");
        }
        let mut above = "";
        for problem in &report.problems {
            let (style, level) = match problem.level {
                Level::Error => (Style::Bad, "error    "),
                Level::Warning => (Style::Warn, "warning  "),
                Level::Info => (Style::Plain, "info     "),
            };
            let text = format!(
                "{}{}{}",
                problem.summary,
                self.lasting(problem.since),
                in_brackets(&problem.reason)
            );
            let line = Line::from(text).with(Style::Dim, impact(problem));
            self.page.hang(Line::from("  ").with(style, level), line);
            let repeated = !above.is_empty() && above == problem.message;
            above = &problem.message;
            self.message(11, if repeated { "The same message." } else { above });
            if self.details {
                self.page
                    .hang(" ".repeat(11), format!("See: {}", problem.reference));
            }
        }
    }

    fn footer(&mut self) {
        let report = self.report;
        let mut notes = Page::new();
        // Nodes and their configurations are shown only as part of pools.
        let is_relevant = |missing: &&Missing| {
            !(report.pools.is_empty() && matches!(missing.kind, Kind::MachineConfig | Kind::Node))
        };
        notes.table(
            0,
            report.missing.iter().filter(is_relevant).map(Missing::row),
        );
        if self.shortened {
            notes.line(Line::styled(
                Style::Dim,
                "--details shows every node and whole messages.",
            ));
        }
        if report.saved {
            notes.line(Line::styled(
                Style::Dim,
                format!(
                    "From saved files, as of {}; --now sets another time.",
                    report.now
                ),
            ));
        }
        if !notes.is_empty() {
            self.page.gap();
            self.page.append(notes);
        }
    }
}

fn in_brackets(reason: &str) -> String {
    match reason {
        "" | "AsExpected" => String::new(),
        reason => format!(" ({reason})"),
    }
}

fn impact(problem: &Problem) -> &'static str {
    match problem.impact {
        Impact::Availability => "; risks availability",
        Impact::UpdateStalled => "; stalls updates",
        Impact::UpdateSpeed => "; slows updates",
        Impact::UpdateBlocked | Impact::None => "",
    }
}
