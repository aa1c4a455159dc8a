//! One visit to a manifest that is applied or deleted.

use jiff::Timestamp;
use plimsoll_apply::{Deletion, has_ttl};
use plimsoll_health::Readiness;
use plimsoll_runtime::{ApiError, ErrorKind};

use super::{
    context::RolloutContext,
    object_check::{ObjectCheck, suspended},
    state::Visit,
};
use crate::{
    Cause, Effect, Issue,
    prepare::{Action, prepare},
    status::Mode,
};

impl RolloutContext {
    pub(super) async fn visit_object(&self, at: usize) -> Visit {
        let visited = match &self.steps[at].action {
            Action::Apply | Action::CreateOnly => self.apply(at).await,
            Action::Delete => self.delete(at).await,
            Action::Refuse(why) => Ok(self.refused(at, why)),
            Action::Skip | Action::Overruled | Action::AwaitOperator => Ok(Visit::Done),
        };
        visited.unwrap_or_else(|error| self.failed(at, &error))
    }

    async fn apply(&self, at: usize) -> Result<Visit, ApiError> {
        let manifest = &self.steps[at].manifest;
        let manifest = match prepare(manifest, &self.settings.read(manifest).await?) {
            Ok(manifest) => manifest,
            Err(error) => return Ok(self.refused(at, &error.to_string())),
        };
        let (id, wait_policy) = (manifest.id(), &self.wait_policies[at]);
        let options = {
            let state = self.state.lock();
            let may_be_crashing = self.was_failing || state.stored_waits.has_wait(id);
            (self.options.clone())
                .skip_crd_health(state.mode() == Mode::Initializing && !wait_policy.is_awaited())
                .hold_ttl(true)
                .job_has_finished(state.is_stored_as_finished(at))
                .inspect_pods(may_be_crashing && wait_policy.is_awaited())
                .rule(wait_policy.rule().cloned())
        };
        let applied = self.access.applier.apply(&manifest, &options).await?;
        let mut state = self.state.lock();
        if applied.live().is_some_and(|job| job.has_completed()) && has_ttl(&manifest) {
            state.note_finished(at, id);
        }
        if wait_policy.is_awaited() && applied.readiness() == Readiness::Ready {
            state.rolled_out.insert(at);
        }
        let check = ObjectCheck {
            id,
            place: self.place(at),
            wait_policy,
            mode: state.mode(),
            has_rolled_out: state.rolled_out.contains(&at),
            now: Timestamp::now(),
        };
        Ok(check.judge(&applied))
    }

    async fn delete(&self, at: usize) -> Result<Visit, ApiError> {
        let (applier, manifest) = (&self.access.applier, &self.steps[at].manifest);
        let mode = self.state.lock().mode();
        let deletion = match mode {
            Mode::Initializing => return Ok(Visit::Done),
            Mode::Updating => applier.delete(manifest).await?,
            Mode::Reconciling => applier.deletion(manifest).await?,
        };
        Ok(match deletion {
            Deletion::InProgress => Visit::Deleting,
            Deletion::Suspended => suspended(manifest.id(), Timestamp::now()),
            _ => Visit::Done,
        })
    }

    /// The manifest's number, counted from 1, and the total.
    fn place(&self, at: usize) -> (usize, usize) {
        (at + 1, self.steps.len())
    }

    fn issue(&self, at: usize, cause: Cause, effect: Effect, detail: &str) -> Issue {
        let id = self.steps[at].manifest.id();
        Issue::object(cause, effect, id, self.place(at), Timestamp::now()).with_detail(detail)
    }

    /// An error in the manifest, which a retry would not fix.
    fn refused(&self, at: usize, why: &str) -> Visit {
        let detail = format!("{}: {why}", self.steps[at].manifest.origin());
        Visit::Refused(self.issue(at, Cause::Other, Effect::Fail, &detail))
    }

    pub(super) fn failed(&self, at: usize, error: &ApiError) -> Visit {
        use ErrorKind::*;
        let cause = match error.kind() {
            NotFound | NamespaceMissing | AlreadyExists => Cause::NotFound,
            NoSuchKind => Cause::TypeMissing,
            Conflict | Expired => Cause::Conflict,
            Invalid => Cause::Invalid,
            Forbidden => Cause::Forbidden,
            Unauthorized => Cause::Unauthorized,
            Throttled => Cause::Overloaded,
            Timeout | Unavailable | Connection | Fenced | Unsynced => Cause::ClusterDown,
            Internal => Cause::ClusterError,
            _ => Cause::Other,
        };
        let effect = match error.is_transient() {
            true => Effect::FailAfterGrace,
            false => Effect::Fail,
        };
        Visit::Failed(self.issue(at, cause, effect, error.message()))
    }
}
