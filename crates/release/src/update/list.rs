//! The next steps that a ClusterVersion's status offers. These types are the JSON output.

use std::collections::BTreeSet;

use jiff::Timestamp;
use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::preconditions;
use plimsoll_conditions::Status;
use plimsoll_inspect::term::{Line, Page, Style, count};
use plimsoll_updates::{NextStep, Window, next_steps};
use serde::Serialize;

use super::target::{Request, is_recommended, why_updates_unknown};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listing {
    version: String,
    image: String,
    channel: String,
    /// The channels that the release is in.
    channels: Vec<String>,
    /// A request that has not been accepted.
    request: Option<Request>,
    window: Option<String>,
    /// When the window next opens, unless it is open.
    window_opens: Option<Timestamp>,
    /// Why the list may be empty or out of date, and what else is wrong.
    warnings: Vec<String>,
    /// Newest first.
    updates: Vec<Update>,
    /// How many updates are not recommended, whether or not they are listed.
    not_recommended: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Update {
    version: String,
    image: String,
    url: String,
    /// `None` if a risk could not be evaluated.
    recommended: Option<bool>,
    reason: String,
    message: String,
    risks: Vec<Risk>,
    /// The preconditions that would refuse it now.
    blocked_by: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct Risk {
    name: String,
    message: String,
    url: String,
}

impl Listing {
    /// `all` includes the updates that are not recommended.
    pub(super) fn new(cluster: &ClusterVersion, all: bool, now: Timestamp) -> Self {
        let (status, steps) = (&cluster.status, next_steps(&cluster.status));
        let mut warnings = Vec::from_iter(why_updates_unknown(cluster));
        let window = Window::of(cluster).unwrap_or_else(|error| {
            warnings.push(format!("the maintenance window is not valid: {error}"));
            None
        });
        let shown = steps.iter().filter(|step| all || is_recommended(step));
        Self {
            version: status.desired.version.clone(),
            image: status.desired.image.clone(),
            channel: cluster.spec.channel.clone(),
            channels: status.desired.channels.clone(),
            request: Request::of(cluster).filter(|request| !request.is_accepted(status)),
            window_opens: window.as_ref().and_then(|window| window.next_opening(now)),
            window: window.map(|window| window.to_string()),
            warnings,
            updates: shown.map(|step| Update::new(cluster, step)).collect(),
            not_recommended: steps.iter().filter(|step| !is_recommended(step)).count(),
        }
    }

    pub(super) fn page(&self) -> Page {
        let (recommended, others): (Vec<_>, Vec<_>) =
            (self.updates.iter()).partition(|update| update.recommended == Some(true));
        let mut page = Page::new();
        let mut head = format!(
            "{} from {}",
            count(recommended.len(), "recommended update"),
            self.version
        );
        if !self.channel.is_empty() {
            head += &format!(" in {}", self.channel);
        }
        page.line(Line::styled(Style::Bold, head));
        page.table(0, self.remarks());
        page.gap();
        page.table(2, recommended.iter().map(|update| update.row()));
        page.gap();
        let hidden = self.not_recommended - others.len();
        if hidden > 0 {
            let verb = if hidden == 1 { "is" } else { "are" };
            let updates = count(hidden, "other update");
            let hint = format!("{updates} {verb} not recommended; --all shows why.");
            page.line(Line::styled(Style::Warn, hint));
        }
        if others.is_empty() {
            return page;
        }
        let head = format!("{} not recommended", count(others.len(), "update"));
        page.line(Line::styled(Style::Bold, head));
        page.table(2, others.iter().map(|update| update.row_of_risks()));
        page.gap();
        page.line(Line::styled(Style::Bold, "Risks"));
        for risk in BTreeSet::from_iter(others.iter().flat_map(|update| &update.risks)) {
            page.hang("  ", Line::styled(Style::Warn, &risk.name));
            for line in risk.message.lines().chain([&*risk.url]) {
                if !line.trim().is_empty() {
                    page.hang("    ", line);
                }
            }
        }
        page
    }

    fn remarks(&self) -> Vec<Vec<Line>> {
        let row = |style, label, text: String| vec![Line::styled(style, label), text.into()];
        let mut rows = Vec::new();
        if self.channels.iter().any(|channel| *channel != self.channel) {
            rows.push(row(Style::Bold, "Channels", self.channels.join(", ")));
        }
        if let Some(window) = &self.window {
            let state = (self.window_opens).map_or("is open".into(), |at| format!("opens at {at}"));
            rows.push(row(
                Style::Bold,
                "Window",
                format!("{window}, which {state}"),
            ));
        }
        if let Some(request) = &self.request {
            rows.push(row(Style::Bold, "Requested", request.label().into()));
        }
        rows.extend((self.warnings.iter()).map(|text| row(Style::Warn, "Warning", text.clone())));
        rows
    }
}

impl Update {
    fn new(cluster: &ClusterVersion, step: &NextStep) -> Self {
        let findings = preconditions::check(cluster, &step.release.version);
        let blockers = findings.iter().filter(|finding| finding.blocks());
        let risks = step.risks.iter().map(|risk| Risk {
            name: risk.name().into(),
            message: risk.message().into(),
            url: risk.url().into(),
        });
        Self {
            version: step.release.version.clone(),
            image: step.release.image.clone(),
            url: step.release.url.clone(),
            recommended: (step.recommended != Status::Unknown).then(|| is_recommended(step)),
            reason: step.reason.clone(),
            message: step.message.clone(),
            risks: risks.collect(),
            blocked_by: blockers.map(|finding| finding.name().into()).collect(),
        }
    }

    fn row(&self) -> Vec<Line> {
        let detail = match self.blocked_by.as_slice() {
            [] => Line::styled(Style::Dim, &self.url),
            checks => Line::styled(Style::Warn, format!("blocked by {}", checks.join(", "))),
        };
        vec![Line::styled(Style::Good, &self.version), detail]
    }

    fn row_of_risks(&self) -> Vec<Line> {
        // The condition's message quotes the risks that apply or are unknown, and only those.
        let (open, others): (Vec<_>, Vec<_>) = (self.risks.iter())
            .partition(|risk| self.message.is_empty() || self.message.contains(&risk.message));
        let names = |risks: Vec<&Risk>| Vec::from_iter(risks.iter().map(|r| &*r.name)).join(", ");
        let mut risks = Line::from(match open.is_empty() {
            true => self.reason.clone(),
            false => names(open),
        });
        if !others.is_empty() {
            risks = risks.with(Style::Dim, format!(" (also known: {})", names(others)));
        }
        let verdict = match self.recommended {
            None => Line::styled(Style::Warn, "may be exposed to"),
            Some(_) => Line::styled(Style::Bad, "exposed to"),
        };
        vec![Line::from(&self.version), verdict, risks]
    }
}
