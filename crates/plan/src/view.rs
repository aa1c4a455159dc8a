//! The plan for people.

use std::collections::BTreeMap;

use plimsoll_source::Missing;
use plimsoll_term::{Line, Page, Style, count};

use crate::{
    admission::{AdviceState, SignatureState},
    basis::{Basis, Mode},
    effect::Action,
    field_view::{self, FIELD_INDENT},
    item::{Item, Object},
    leftovers::Leftovers,
    report::Report,
};

impl Report {
    /// The plan for people; with `details`, with every manifest and field.
    pub fn page(&self, details: bool) -> Page {
        let mut page = Page::new();
        page.line(self.verdict());
        if !self.run_levels.is_empty() {
            page.line(self.basis.selection());
        }
        page.gap();
        page.table(0, self.note_rows());

        let mut shortened = false;
        for level in &self.run_levels {
            page.gap();
            let name = level.run_level.as_ref();
            let name = name.map_or("No run level".into(), |name| format!("Run level {name}"));
            page.line(Line::styled(Style::Bold, name));
            shortened |= self.write_items(&mut page, &level.manifests, details);
        }
        write_leftovers(&mut page, "", &self.pruned, &self.abandoned);
        for component in &self.components {
            let (name, Leftovers { pruned, abandoned }) = (&component.name, &component.leftovers);
            for task in &component.tasks {
                page.gap();
                page.line(Line::styled(
                    Style::Bold,
                    format!("Component {name}, task {}", task.name),
                ));
                shortened |= self.write_items(&mut page, &task.manifests, details);
            }
            if component.dropped {
                let fate = match self
                    .pruned
                    .iter()
                    .any(|o| o.name == format!("{name}-operator"))
                {
                    true => "would be uninstalled",
                    false => "would be left behind, and go on running",
                };
                page.gap();
                page.line(Line::styled(
                    Style::Warn,
                    format!("Component {name} is dropped, and {fate}"),
                ));
            }
            write_leftovers(&mut page, &format!(" by {name}"), pruned, abandoned);
        }
        if shortened {
            page.gap();
            let hint = match self.run_levels.is_empty() {
                true => "--details lists everything.",
                false => {
                    "--details lists everything, and --explain NAME gives the rule for one manifest."
                }
            };
            page.line(Line::styled(Style::Dim, hint));
        }
        page
    }

    /// Returns whether anything was cut short.
    fn write_items(&self, page: &mut Page, items: &[Item], details: bool) -> bool {
        let mut shortened = false;
        let mut folded = BTreeMap::<_, usize>::new();
        for item in items {
            let (action, note) = (item.effect.action, item.effect.note.as_deref());
            let group = match action {
                _ if details => None,
                Action::Unchanged | Action::Apply => Some(None),
                Action::LeftOut if item.rule == Some(4) => Some(Some("not for this feature set")),
                Action::LeftOut if item.rule == Some(7) => Some(Some("not for this profile")),
                Action::LeftOut => Some(note),
                Action::Unknown if self.basis.mode == Mode::Saved => Some(note),
                _ => None,
            };
            match group {
                Some(note) => *folded.entry((action, note)).or_default() += 1,
                None => shortened |= item.write(page, details),
            }
        }
        shortened |= !folded.is_empty();
        for ((action, note), number) in folded {
            let note = note.map(|note| format!(": {note}")).unwrap_or_default();
            page.hang(
                action.label(),
                Line::styled(Style::Dim, count(number, "manifest") + &note),
            );
        }
        shortened
    }

    fn verdict(&self) -> Line {
        let Basis { release, from, .. } = &self.basis;
        let from = from.as_ref().filter(|from| !from.version.is_empty());
        let from = from.map(|from| format!("{} → ", from.version));
        let (style, outcome) = match () {
            () if self.is_refused() => (Style::Bad, " would be refused"),
            () if self.summary.contains_key(&Action::Fail) => (Style::Bad, " would fail"),
            () if self.is_incomplete() => (Style::Warn, " could be checked only in part"),
            () => (Style::Bold, ""),
        };
        let counts =
            (self.summary.iter()).map(|(action, number)| format!("{number} {}", action.words().2));
        let lists = self
            .components
            .iter()
            .map(|component| &component.leftovers.pruned);
        let pruned: usize = lists.chain([&self.pruned]).map(Vec::len).sum();
        let counts = counts.chain((pruned > 0).then(|| format!("{pruned} to prune")));
        let mut head = format!("{}{}", from.unwrap_or_default(), release.version);
        if let ([], [component]) = (&*self.run_levels, &*self.components) {
            head = format!("{} {head}", component.name).trim_end().to_owned();
        }
        let head = head + outcome;
        Line::styled(style, head).plain(format!(": {}", Vec::from_iter(counts).join(", ")))
    }

    fn note_rows(&self) -> Vec<Vec<Line>> {
        let mut rows = self.admission_rows();
        for check in &self.preconditions {
            let mut label = match check.blocks {
                true => Line::styled(Style::Bad, "Refused"),
                false => Line::styled(Style::Warn, "Warning"),
            };
            let text = format!("{}: {}", check.reason, check.message);
            for line in text.lines().filter(|line| !line.is_empty()) {
                rows.push(vec![std::mem::take(&mut label), line.into()]);
            }
        }
        let mut label = Line::styled(Style::Warn, "Restarts");
        for item in self.items().filter(|item| item.effect.restarts) {
            rows.push(vec![std::mem::take(&mut label), item.object.label().into()]);
        }
        let unconfirmed = Vec::from_iter(self.items().filter(|item| item.effect.unconfirmed));
        if let Some(first) = unconfirmed.first() {
            let text = format!(
                "For {}, only the manifest's own fields were compared. The first had {}",
                count(unconfirmed.len(), "manifest"),
                first.effect.note.as_deref().unwrap_or_default()
            );
            rows.push(vec![Line::styled(Style::Warn, "Missing"), text.into()]);
        }
        rows.extend(self.basis.note_rows());
        rows
    }

    fn admission_rows(&self) -> Vec<Vec<Line>> {
        let mut rows = Vec::new();
        if let Some(signature) = &self.signature {
            let (style, verdict) = match signature.state {
                SignatureState::Verified => (Style::Good, "verified"),
                SignatureState::Refused => (Style::Bad, "not verified"),
                SignatureState::NoKeys => (Style::Warn, "not verified"),
                SignatureState::Unchecked => (Style::Warn, "not checked"),
            };
            let mut lines = signature.message.lines();
            let first = format!("{verdict}: {}", lines.next().unwrap_or_default());
            rows.push(vec![Line::styled(style, "Signature"), first.into()]);
            rows.extend(lines.map(|line| vec![Line::new(), Line::styled(Style::Dim, line)]));
        }
        if let Some(advice) = &self.advice {
            let (style, verdict) = match advice.state {
                AdviceState::Recommended => (Style::Good, "recommended"),
                AdviceState::NotRecommended => (Style::Bad, "not recommended"),
                AdviceState::Unknown => (Style::Warn, "not known to be recommended"),
                AdviceState::Unlisted => (Style::Warn, "not listed as a next step"),
                AdviceState::OtherImage => (Style::Warn, "listed with another image"),
            };
            let mut text = format!("{verdict} in {}", advice.channel);
            if !advice.risks.is_empty() {
                text += &format!("; known risks: {}", advice.risks.join(", "));
            }
            rows.push(vec![Line::styled(style, "Graph"), text.into()]);
        }
        rows
    }
}

fn write_leftovers(page: &mut Page, whose: &str, pruned: &[Object], abandoned: &[Object]) {
    for (objects, fate) in [(pruned, "pruned"), (abandoned, "left on the cluster")] {
        if !objects.is_empty() {
            page.gap();
            page.line(Line::styled(
                Style::Bold,
                format!("No longer applied{whose}, and {fate}"),
            ));
        }
        for object in objects {
            let note = object.note.as_ref().map(|note| format!("  {note}"));
            page.hang(
                "  ",
                Line::from(object.label()).with(Style::Dim, note.unwrap_or_default()),
            );
        }
    }
}

impl Basis {
    pub(crate) fn selection(&self) -> Line {
        let (on, off) = (&self.enabled_capabilities, &self.disabled_capabilities);
        let capabilities = match (on.len(), off.len()) {
            (_, 0) => "all capabilities".into(),
            (0, _) => "no capabilities".into(),
            (enabled, disabled) if enabled <= disabled => format!("capabilities {}", on.join(", ")),
            _ => format!("all capabilities but {}", off.join(", ")),
        };
        let (set, profile) = (&self.feature_set, &self.profile);
        Line::styled(
            Style::Dim,
            format!("Feature set {set}, profile {profile}, {capabilities}"),
        )
    }

    pub(crate) fn note_rows(&self) -> impl Iterator<Item = Vec<Line>> {
        let notes =
            (self.notes.iter()).map(|note| vec![Line::styled(Style::Warn, "Note"), note.into()]);
        notes.chain(self.missing.iter().map(Missing::row))
    }
}

impl Action {
    /// Its style, its label, and what follows a count of it.
    fn words(self) -> (Style, &'static str, &'static str) {
        match self {
            Self::Fail => (Style::Bad, "fail", "failing"),
            Self::Apply => (Style::Good, "apply", "to apply"),
            Self::Create => (Style::Good, "create", "to create"),
            Self::Change => (Style::Busy, "change", "to change"),
            Self::Recreate => (Style::Warn, "recreate", "to recreate"),
            Self::Delete => (Style::Bad, "delete", "to delete"),
            Self::Await => (Style::Plain, "wait for", "to wait for"),
            Self::Unchanged => (Style::Dim, "unchanged", "unchanged"),
            Self::Unknown => (Style::Warn, "unknown", "unknown"),
            Self::LeftOut => (Style::Dim, "left out", "left out"),
        }
    }

    fn label(self) -> Line {
        let (style, word, _) = self.words();
        Line::styled(style, format!("  {word:<10}"))
    }
}

impl Item {
    /// Returns whether anything was cut short.
    fn write(&self, page: &mut Page, details: bool) -> bool {
        let effect = &self.effect;
        let mut line = Line::from(self.object.label());
        if effect.restarts {
            line = line.with(Style::Warn, "  restarts");
        }
        if let Some(note) = effect
            .note
            .as_ref()
            .filter(|_| details || !effect.unconfirmed)
        {
            let style = if effect.action == Action::Fail {
                Style::Plain
            } else {
                Style::Dim
            };
            line = line.with(style, format!("  {note}"));
        }
        page.hang(effect.action.label(), line);
        if details || effect.action == Action::Fail {
            page.hang(
                FIELD_INDENT,
                Line::styled(Style::Dim, format!("in {}:{}", self.file, self.line)),
            );
        }
        field_view::write(page, &effect.changes, details)
    }
}
