//! Collecting findings from a cluster's states.

use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;
use jiff::Timestamp;
use plimsoll_api::{ClusterOperator, whole_seconds};
use plimsoll_source::{Cause, Kind, Snapshot};

use crate::{
    history::History,
    report::{Finding, Report},
    reporting::{self, Vacancies},
    rule::{Breaches, Rule, Severity},
    state,
};

/// Past this many different findings of one rule for one operator, the last is only counted up.
const MOST_FINDINGS: usize = 10;

/// Checks ClusterOperators against the [`Rule`]s. It reads no clock and no cluster; the caller passes
/// in each state.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Checker {
    names: BTreeSet<String>,
    skipped: BTreeSet<Rule>,
    strict: bool,
    histories: BTreeMap<String, History>,
    findings: BTreeMap<(String, Rule), Vec<Finding>>,
    vacancies: Vacancies,
    writes: usize,
    gaps: usize,
    listed: bool,
}

impl Checker {
    /// Checks the operators of these names, or all if there are none.
    pub fn new(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Leaves these rules out.
    pub fn skipping(mut self, rules: impl IntoIterator<Item = Rule>) -> Self {
        self.skipped.extend(rules);
        self
    }

    /// Makes warnings violations.
    pub fn strict(mut self, strict: bool) -> Self {
        self.strict = strict;
        self
    }

    pub(crate) fn covers(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.contains(name)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.names.iter().cloned().collect()
    }

    pub(crate) fn applies(&self, rule: Rule) -> bool {
        !self.skipped.contains(&rule)
    }

    /// Checks the Leases, after one has changed or expired.
    pub fn see_leases(&mut self, snapshot: &Snapshot) {
        let leases = reporting::leases(snapshot, &self.names());
        for (name, message) in self.vacancies.advance(leases, snapshot.now) {
            self.record(&name, vec![(Rule::ReportingGap, message)], snapshot.now);
        }
    }

    /// Checks every operator, at the start or after writes may have been missed.
    pub fn list(&mut self, snapshot: &Snapshot) {
        self.gaps += usize::from(std::mem::replace(&mut self.listed, true));
        for (name, operator) in &snapshot.operators {
            if !self.covers(name) {
                continue;
            }
            match self.histories.get_mut(name) {
                Some(history) => history.resume(operator.clone(), snapshot.now),
                None => self.begin(operator, snapshot.now),
            }
            self.record(name, check_write(operator), snapshot.now);
        }
    }

    /// Checks one write of the operator `name`, which `snapshot` already holds.
    pub fn write(&mut self, name: &str, snapshot: &Snapshot) {
        let Some(operator) = snapshot.operators.get(name).filter(|_| self.covers(name)) else {
            return;
        };
        self.writes += 1;
        let mut found = check_write(operator);
        match self.histories.get_mut(name) {
            Some(history) if history.last.metadata.uid == operator.metadata.uid => {
                found.extend(history.advance(operator.clone(), snapshot));
            }
            // It is new, or was deleted and made again.
            _ => self.begin(operator, snapshot.now),
        }
        self.record(name, found, snapshot.now);
    }

    fn begin(&mut self, operator: &ClusterOperator, now: Timestamp) {
        self.histories.insert(
            operator.name().to_owned(),
            History::new(operator.clone(), now),
        );
    }

    pub(crate) fn record(&mut self, name: &str, breaches: Breaches, now: Timestamp) {
        for (rule, message) in breaches
            .into_iter()
            .filter(|(rule, _)| !self.skipped.contains(rule))
        {
            let findings = self.findings.entry((name.to_owned(), rule)).or_default();
            let known = findings
                .iter()
                .position(|finding| finding.message == message);
            match findings.get_mut(known.unwrap_or(MOST_FINDINGS - 1)) {
                Some(finding) => finding.count += 1,
                None => findings.push(Finding {
                    operator: name.to_owned(),
                    rule,
                    severity: if self.strict {
                        Severity::Violation
                    } else {
                        rule.severity()
                    },
                    message,
                    first_seen: whole_seconds(now),
                    count: 1,
                }),
            }
        }
    }

    /// Checks the final state, and reports. `watched_seconds` is none if nothing was watched.
    pub fn finish(mut self, snapshot: &Snapshot, watched_seconds: Option<u64>) -> Report {
        let mut missing = snapshot.missing(&[Kind::ClusterOperator, Kind::ClusterVersion]);
        if self.applies(Rule::Reporting) {
            missing.extend(snapshot.missing_leases(&self.names()));
        }
        for (name, lease) in reporting::leases(snapshot, &self.names()) {
            if lease.is_vacant() {
                let message = format!("nobody is reporting: {}", lease.summary());
                self.record(&name, vec![(Rule::Reporting, message)], snapshot.now);
            }
        }
        let mut names: BTreeSet<_> = self
            .names
            .iter()
            .chain(self.histories.keys())
            .cloned()
            .collect();
        names.extend(
            snapshot
                .undecodable(Kind::ClusterOperator)
                .map(|(name, _)| name.to_owned())
                .filter(|name| self.covers(name)),
        );
        for name in &names {
            let undecodable = snapshot
                .undecodable(Kind::ClusterOperator)
                .find(|(other, _)| other == name);
            let found = match (snapshot.operators.get(name), undecodable) {
                (Some(operator), _) if operator.status.conditions.is_empty() => {
                    vec![(Rule::Conditions, "it reports no conditions".into())]
                }
                (Some(operator), _) => state::of_outcome(operator, snapshot),
                (None, Some((_, cause))) => {
                    vec![(Rule::Present, format!("it does not decode: {cause}"))]
                }
                (None, None) if self.names.contains(name) => {
                    vec![(Rule::Present, "there is no such ClusterOperator".into())]
                }
                (None, None) => Vec::new(),
            };
            self.record(name, found, snapshot.now);
        }
        let mut findings: Vec<_> = self.findings.into_values().flatten().collect();
        findings.sort_by_key(|finding| (finding.operator.clone(), finding.severity));
        // A check that found no operator, or could no longer read them, has not passed.
        let is_incomplete = names.is_empty()
            || missing.iter().any(|m| {
                matches!(
                    (m.kind, m.cause),
                    (Kind::ClusterOperator, Cause::Forbidden)
                        | (Kind::ClusterOperator | Kind::Lease, Cause::Unreachable)
                )
            });
        let applies = |rule: &Rule| {
            !self.skipped.contains(rule) && (watched_seconds.is_some() || !rule.needs_watch())
        };
        Report {
            passed: !is_incomplete
                && findings
                    .iter()
                    .all(|finding| finding.severity == Severity::Warning),
            operators: names.into_iter().collect(),
            rules: Rule::value_variants()
                .iter()
                .copied()
                .filter(applies)
                .collect(),
            watched_seconds,
            writes: self.writes,
            gaps: self.gaps,
            findings,
            // Plain Kubernetes has no ClusterVersion, and the rules do not need one.
            missing: missing
                .into_iter()
                .filter(|m| m.kind != Kind::ClusterVersion || m.is_unread())
                .collect(),
        }
    }
}

/// An object is created, by its operator or by the release, before it has any conditions.
fn check_write(operator: &ClusterOperator) -> Breaches {
    match operator.status.conditions.is_empty() {
        true => Vec::new(),
        false => state::of_write(&operator.status),
    }
}
