//! Evaluates the risks of each update, and writes the results into a ClusterVersion's status.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use plimsoll_api::{
    ClusterVersionStatus, ConditionalUpdate, Release, UpdateCondition, whole_seconds,
};
use plimsoll_conditions::{Reason, Status, bound_message};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Risk, Steps,
    graph::{MAX_RISKS, MAX_TARGETS, Step},
    listing::{ALL_ACCEPTED, APPLIES, RECOMMENDED, RISKS_FIELD, applies, recommended},
    risk::Exposure,
};

/// The most that the lists may add to a ClusterVersion. etcd stores 1.5 MiB, and an object that
/// outgrows it could report nothing at all. The oldest targets are left out first.
const MAX_ADVICE_BYTES: usize = 900 << 10;
const EVALUATION_FAILED: &str = "EvaluationFailed";
const EXPOSED: &str = "ExposedToRisks";

/// What is known about the cluster that decides which risks apply.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evidence {
    /// What each PromQL query gave. One that is absent has yet to be answered, and until then the
    /// verdicts that depend on it stay as the status has them.
    pub answers: BTreeMap<String, Result<bool, String>>,
    /// The names in `acceptRisks`. `None` means that its gate is off: the status then gets none of
    /// the gated fields, and the two lists below are ignored.
    pub accepted: Option<BTreeSet<String>>,
    /// The risks of every update: firing alerts.
    pub alerts: Vec<Risk>,
    /// The risks of minor and major updates: what makes `Upgradeable` false.
    pub upgradeable: Vec<Risk>,
    /// Whether releases name their architecture, which has a gate of its own.
    pub architecture: bool,
}

/// Removes everything that [`Steps::advise`] writes.
pub fn clear_advice(status: &mut ClusterVersionStatus) {
    status.available_updates = None;
    status.conditional_updates.clear();
    status.extra.remove(RISKS_FIELD);
}

impl Steps {
    /// Replaces the lists of updates in `status`. A verdict that has not changed keeps its time, so
    /// the same steps and evidence leave the status as it is.
    pub fn advise(&self, evidence: &Evidence, status: &mut ClusterVersionStatus, now: Timestamp) {
        let before = std::mem::take(&mut status.conditional_updates);
        let risks_before = status.extra.remove(RISKS_FIELD).unwrap_or_default();
        let mut evaluator = Evaluator {
            evidence,
            now: whole_seconds(now),
            before: before.iter().map(|u| (&*u.release.image, u)).collect(),
            applied_before: (risks_before.as_array().into_iter().flatten())
                .filter_map(|risk| Some((risk["name"].as_str()?, applies(risk)?)))
                .collect(),
            definitions: self.definitions(),
            listed: BTreeMap::new(),
        };
        let (mut available, mut size) = (Vec::new(), 0);
        for step in &self.targets {
            let mut release = step.release.clone();
            if !evidence.architecture {
                release.architecture.clear();
            }
            size += json_size(&release);
            let risks = self.risks_of(step, evidence);
            if size > MAX_ADVICE_BYTES {
                break;
            } else if risks.is_empty() {
                available.push(release);
            } else if status.conditional_updates.len() < MAX_TARGETS && risks.len() <= MAX_RISKS {
                let update = evaluator.update(release, &risks);
                let new = evaluator.not_yet_listed(&update);
                size += json_size(&update) + json_size(&new);
                if size > MAX_ADVICE_BYTES || evaluator.listed.len() + new.len() > MAX_TARGETS {
                    break;
                }
                evaluator.listed.extend(new);
                if recommended(&update).is_some_and(|c| c.status == "True") {
                    available.push(update.release.clone());
                }
                status.conditional_updates.push(update);
            }
        }
        status.available_updates = (!available.is_empty()).then_some(available);
        if !evaluator.listed.is_empty() {
            let risks = evaluator.listed.into_values().collect();
            status.extra.insert(RISKS_FIELD.into(), risks);
        }
    }

    fn risks_of<'a>(&self, step: &'a Step, evidence: &'a Evidence) -> Vec<StepRisk<'a>> {
        let known = step.risks.iter().map(|risk| StepRisk {
            risk,
            is_local: false,
        });
        if evidence.accepted.is_none() {
            return known.collect();
        }
        let minor = |step: &Step| (step.version.major, step.version.minor);
        let is_minor = minor(step) > minor(&self.current);
        let local = evidence.upgradeable.iter().filter(|_| is_minor);
        let local = local.chain(&evidence.alerts).map(|risk| StepRisk {
            risk,
            is_local: true,
        });
        // Of two risks with one name, the one that is sure to apply stays.
        let by_name = BTreeMap::from_iter(known.chain(local).map(|one| (one.risk.name(), one)));
        by_name.into_values().collect()
    }
}

struct StepRisk<'a> {
    risk: &'a Risk,
    /// Whether it comes from the state of the cluster, and not from the graph.
    is_local: bool,
}

fn json_size(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

struct Evaluator<'a> {
    evidence: &'a Evidence,
    now: Timestamp,
    /// The status's conditional updates, by image.
    before: BTreeMap<&'a str, &'a ConditionalUpdate>,
    /// The status's `Applies` conditions, by risk.
    applied_before: BTreeMap<&'a str, UpdateCondition>,
    definitions: BTreeMap<&'a str, &'a Risk>,
    /// `conditionalUpdateRisks`, by name.
    listed: BTreeMap<String, Value>,
}

impl Evaluator<'_> {
    fn update(&self, release: Release, risks: &[StepRisk<'_>]) -> ConditionalUpdate {
        let exposures = Vec::from_iter(risks.iter().map(|&StepRisk { risk, is_local }| {
            let shared = self.definitions.get(risk.name()).filter(|_| !is_local);
            let definition = shared.copied().unwrap_or(risk);
            (risk, definition.exposure(&self.evidence.answers))
        }));
        let before = self.before.get(&*release.image);
        let verdict_before = before.and_then(|update| recommended(update));
        let mut verdict = self.with_transition_time(self.recommended(&exposures), verdict_before);
        // After a restart, keep the stored result while its queries have not been answered yet.
        if let Some((before, verdict_before)) = before.zip(verdict_before)
            && exposures.iter().any(|(_, e)| *e == Exposure::Pending)
            && (verdict.status != "False" || verdict_before.status == "False")
            && (before
                .risks
                .iter()
                .map(|json| Risk::from_json(json).to_json()))
            .eq(risks.iter().map(|one| one.risk.to_json()))
        {
            verdict = verdict_before.clone();
        }

        let mut update = ConditionalUpdate::default();
        (update.release, update.conditions) = (release, vec![verdict]);
        update.risks = risks.iter().map(|one| one.risk.to_json()).collect();
        if self.evidence.accepted.is_some() {
            for (json, (risk, exposure)) in update.risks.iter_mut().zip(&exposures) {
                json["conditions"] = json!([self.applies(risk, exposure)]);
            }
            let names = risks.iter().map(|one| one.risk.name()).collect();
            update.extra.insert("riskNames".into(), names);
        }
        update
    }

    fn not_yet_listed(&self, update: &ConditionalUpdate) -> Vec<(String, Value)> {
        let risks = (update.risks.iter()).filter(|_| self.evidence.accepted.is_some());
        let named = risks.filter_map(|risk| Some((risk["name"].as_str()?, risk)));
        let new = named.filter(|(name, _)| !self.listed.contains_key(*name));
        (new.map(|(name, risk)| (name.to_owned(), risk.clone()))).collect()
    }

    fn recommended(&self, exposures: &[(&Risk, Exposure)]) -> UpdateCondition {
        let (mut reasons, mut messages) = (BTreeSet::new(), Vec::new());
        let (mut status, mut any_accepted) = (Status::Unknown, false);
        for (risk, exposure) in exposures {
            let (name, message, url) = (risk.name(), risk.message(), risk.url());
            let is_accepted = (self.evidence.accepted.as_ref()).is_some_and(|a| a.contains(name));
            match exposure {
                Exposure::DoesNotApply => {}
                Exposure::Applies if is_accepted => any_accepted = true,
                Exposure::Applies => {
                    status = Status::False;
                    let is_reason = Reason::is_valid(name);
                    reasons.insert(if is_reason { name } else { EXPOSED });
                    messages.push(format!("{message} {url}"));
                }
                Exposure::Unknown(_) | Exposure::Pending => {
                    reasons.insert(EVALUATION_FAILED);
                    messages.push(unknown(risk, exposure));
                }
            }
        }
        if reasons.contains(EXPOSED) {
            reasons.remove(EVALUATION_FAILED);
        }
        let lead = "The update is recommended, because";
        let (status, reason, message) = match Vec::from_iter(reasons)[..] {
            [] if any_accepted => (
                Status::True,
                ALL_ACCEPTED,
                format!(
                    "{lead} either risk does not apply to this cluster or it is accepted by \
                     cluster admins."
                ),
            ),
            [] => (
                Status::True,
                "NotExposedToRisks",
                format!("{lead} none of the conditional update risks apply to this cluster."),
            ),
            [reason] => (status, reason, messages.join("\n\n")),
            _ => (status, "MultipleReasons", messages.join("\n\n")),
        };
        condition(RECOMMENDED, status, reason, message)
    }

    fn applies(&self, risk: &Risk, exposure: &Exposure) -> UpdateCondition {
        let before = self.applied_before.get(risk.name());
        let (status, reason, message) = match (exposure, &risk.firing, before) {
            (Exposure::Pending, _, Some(before)) => return before.clone(),
            (_, Some(firing), _) => (Status::True, "Alert:firing", firing.message.clone()),
            (Exposure::Applies, ..) => (Status::True, "Match", String::new()),
            (Exposure::DoesNotApply, ..) => (Status::False, "NotMatch", String::new()),
            _ => {
                let definition = self.definitions.get(risk.name()).unwrap_or(&risk);
                (
                    Status::Unknown,
                    EVALUATION_FAILED,
                    unknown(definition, exposure),
                )
            }
        };
        let mut applies =
            self.with_transition_time(condition(APPLIES, status, reason, message), before);
        if let Some(since) = risk.firing.as_ref().and_then(|firing| firing.since) {
            applies.last_transition_time = whole_seconds(since);
        }
        applies
    }

    fn with_transition_time(
        &self,
        mut new: UpdateCondition,
        before: Option<&UpdateCondition>,
    ) -> UpdateCondition {
        let unchanged = before.filter(|before| before.status == new.status);
        new.last_transition_time = unchanged.map_or(self.now, |c| c.last_transition_time);
        new
    }
}

fn unknown(risk: &Risk, exposure: &Exposure) -> String {
    let (name, message, url) = (risk.name(), risk.message(), risk.url());
    let error = match exposure {
        Exposure::Unknown(error) => error,
        _ => "the PromQL query has not been answered yet",
    };
    format!(
        "Could not evaluate exposure to update risk {name} ({error})\n  {name} description: \
         {message}\n  {name} URL: {url}"
    )
}

fn condition(type_: &str, status: Status, reason: &str, message: String) -> UpdateCondition {
    let mut condition = UpdateCondition::default();
    (condition.type_, condition.status) = (type_.into(), status.as_str().into());
    (condition.reason, condition.message) = (reason.into(), bound_message(message));
    condition
}
