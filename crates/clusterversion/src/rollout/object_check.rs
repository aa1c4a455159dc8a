//! Turns the health of an applied object into the result of its visit.

use jiff::Timestamp;
use plimsoll_apply::Applied;
use plimsoll_health::{Diagnosis, Kind, Live, Readiness, Severity};
use plimsoll_manifest::ObjectId;

use super::{state::Visit, wait_policy::WaitPolicy};
use crate::{Cause, Effect, Issue, health, issue::describe, status::Mode};

/// An object, and where the rollout stands with it.
pub(super) struct ObjectCheck<'a> {
    pub(super) id: &'a ObjectId,
    /// Its manifest's number, and the total.
    pub(super) place: (usize, usize),
    pub(super) wait_policy: &'a WaitPolicy,
    pub(super) mode: Mode,
    /// Whether it has been ready in this rollout.
    pub(super) has_rolled_out: bool,
    pub(super) now: Timestamp,
}

impl ObjectCheck<'_> {
    pub(super) fn judge(&self, applied: &Applied) -> Visit {
        match (applied.suspension(), self.judge_state(applied)) {
            (Some(suspension), _)
                if self.mode != Mode::Reconciling && suspension.holds_back(true) =>
            {
                suspended(self.id, self.now)
            }
            (Some(_), Visit::Done | Visit::Remarked(_)) => {
                Visit::Remarked(format!("{}: it is suspended", describe(self.id)))
            }
            (_, visit) => visit,
        }
    }

    fn judge_state(&self, applied: &Applied) -> Visit {
        if let Some(text) = applied.contention() {
            return Visit::Awaited(self.not_updated(Cause::Conflict, Effect::Fail, text));
        }
        match (applied.readiness(), applied.live()) {
            (Readiness::Waiting(why), _) if applied.is_terminating() => {
                Visit::Unhealthy(self.not_updated(Cause::Other, Effect::FailAfterGrace, &why))
            }
            (Readiness::Failed(why), Some(job)) if job.is_job() => {
                Visit::Awaited(self.not_updated(Cause::Other, Effect::Fail, &why))
            }
            (_, Some(live)) if self.wait_policy.is_awaited() => self.awaited(applied, live),
            (_, Some(live)) if *self.wait_policy == WaitPolicy::LeftToOperator => {
                match self.upstream_issue(applied, live) {
                    Some(issue) => Visit::Unhealthy(issue),
                    None => self.remark(applied),
                }
            }
            _ => self.remark(applied),
        }
    }

    fn awaited(&self, applied: &Applied, live: &Live) -> Visit {
        let (why, failed) = match applied.readiness() {
            Readiness::Waiting(why) => (why, false),
            Readiness::Failed(why) => (why, true),
            _ => return Visit::Done,
        };
        if let Some(issue) = self
            .upstream_issue(applied, live)
            .filter(|_| !live.is_job())
        {
            return Visit::Awaited(issue);
        }
        let severity = applied.pod_trouble().map(Diagnosis::severity);
        // Once it has rolled out, a workload may be short of pods: an update reboots nodes.
        let is_rolling_out = self.mode != Mode::Reconciling
            && (!self.has_rolled_out || applied.is_rolling_out() || !live.runs_replicas());
        let (cause, effect) = match live.kind() {
            Kind::Other | Kind::Crd if failed => (Cause::Other, Effect::Fail),
            _ if failed => (Cause::WorkloadNotProgressing, Effect::Fail),
            _ if is_rolling_out && severity >= Some(Severity::Blocked) => {
                (Cause::WorkloadNotProgressing, Effect::FailAfterGrace)
            }
            _ if is_rolling_out => (Cause::WorkloadRollingOut, Effect::Wait),
            Kind::Other | Kind::Crd => (Cause::Other, Effect::FailAfterGrace),
            Kind::Job => return self.remark(applied),
            _ if severity == Some(Severity::CrashLoop) => {
                (Cause::WorkloadNotAvailable, Effect::Fail)
            }
            _ if live.is_down() => (Cause::WorkloadNotAvailable, Effect::FailAfterGrace),
            _ => return self.remark(applied),
        };
        let name = describe(self.id);
        let message = format!(
            "{name} {}",
            if failed { "has failed" } else { "is not ready" }
        );
        Visit::Awaited(Issue::new(cause, effect, name, message, self.now).because(why))
    }

    /// The issue that OpenShift's operator would report, with the cause from its pods. An install
    /// leaves these checks out.
    fn upstream_issue(&self, applied: &Applied, live: &Live) -> Option<Issue> {
        let issue = health::object(self.id, live, self.place, self.now);
        let issue = issue.filter(|_| self.mode != Mode::Initializing)?;
        let pods = applied.pod_trouble();
        Some(match pods.filter(|_| live.replica_failure().is_none()) {
            Some(pods) if issue.detail.is_empty() => issue.with_detail(pods.text()),
            _ => issue,
        })
    }

    fn remark(&self, applied: &Applied) -> Visit {
        applied.pod_trouble().map_or(Visit::Done, |pods| {
            Visit::Remarked(format!("{}: {}", describe(self.id), pods.text()))
        })
    }

    fn not_updated(&self, cause: Cause, effect: Effect, why: &str) -> Issue {
        Issue::object(cause, effect, self.id, self.place, self.now).because(why)
    }
}

/// An update cannot pass an object that it must change and may not.
pub(super) fn suspended(id: &ObjectId, now: Timestamp) -> Visit {
    let name = describe(id);
    let message = format!("{name} is suspended");
    let issue = Issue::new(Cause::Suspended, Effect::Wait, name, message, now);
    Visit::Unhealthy(issue.because("it is suspended, and must change"))
}
