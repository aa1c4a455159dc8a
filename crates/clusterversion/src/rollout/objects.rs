//! One visit to a manifest that is applied or deleted.

use jiff::Timestamp;
use plimsoll_apply::{Deletion, has_ttl};
use plimsoll_health::Readiness;
use plimsoll_runtime::{ApiError, ErrorKind};

use super::{
    Work,
    board::Visit,
    verdict::{Subject, suspended},
};
use crate::{
    Cause, Effect, Issue,
    prepare::{Action, prepare},
    status::Mode,
};

impl Work {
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
        let (id, duty) = (manifest.id(), &self.duties[at]);
        let options = {
            let board = self.board.lock();
            let in_doubt = self.was_failing || board.carried.has_wait(id);
            (self.options.clone())
                .skip_crd_health(board.mode() == Mode::Initializing && !duty.is_awaited())
                .hold_ttl(true)
                .job_has_finished(board.is_stored_as_finished(at))
                .inspect_pods(in_doubt && duty.is_awaited())
                .rule(duty.rule().cloned())
        };
        let applied = self.tools.applier.apply(&manifest, &options).await?;
        let mut board = self.board.lock();
        if applied.live().is_some_and(|job| job.has_completed()) && has_ttl(&manifest) {
            board.note_finished(at, id);
        }
        if duty.is_awaited() && applied.readiness() == Readiness::Ready {
            board.rolled_out.insert(at);
        }
        let subject = Subject {
            id,
            place: self.place(at),
            duty,
            mode: board.mode(),
            has_rolled_out: board.rolled_out.contains(&at),
            now: Timestamp::now(),
        };
        Ok(subject.judge(&applied))
    }

    async fn delete(&self, at: usize) -> Result<Visit, ApiError> {
        let (applier, manifest) = (&self.tools.applier, &self.steps[at].manifest);
        let mode = self.board.lock().mode();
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

    /// Trying again would change nothing.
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
