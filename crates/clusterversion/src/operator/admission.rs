//! From a request for another release to its acceptance or refusal.

use plimsoll_api::ClusterVersion;
use plimsoll_payload::Payload;

use super::{Context, fetch::Fetch};
use crate::{
    preconditions::{self, Verdict},
    status::{Acceptance, Refusal, Target},
};

const UNVERIFIED: &str = "The update cannot be verified: this operator does not check signatures \
    yet, so a release other than its own needs force";

pub(super) enum Decision {
    NotYet(Acceptance),
    /// The payload, and the risks with which it is accepted.
    Accept(Payload, String),
}

/// One request. A refusal is never final: it is judged again whenever anything changes.
pub(super) struct Candidate {
    pub(super) target: Target,
    /// `None` if the release may not even be fetched.
    fetch: Option<Fetch>,
    risks: Vec<String>,
    /// The last event, so that none is repeated.
    told: Option<Acceptance>,
    loaded: bool,
}

impl Candidate {
    pub(super) fn new(context: &Context, cluster_version: &ClusterVersion, target: Target) -> Self {
        let is_own = target.image == context.args.release_image;
        let mut candidate = Self {
            fetch: (is_own || target.force).then(|| Fetch::start(context, &target)),
            target: target.clone(),
            risks: Vec::new(),
            told: None,
            loaded: false,
        };
        candidate.tell(
            context,
            cluster_version,
            Acceptance::Retrieving(target.clone()),
        );
        if !is_own && target.force {
            let risk = format!(
                "Target release {target} cannot be verified, but continuing anyway because the \
                 update was forced: this operator does not check signatures yet"
            );
            (context.recorder).warning(cluster_version, "RetrievePayload", &risk);
            candidate.risks.push(risk);
        }
        candidate
    }

    /// `cluster_version` has the status of this moment, and `may_accept` says that the server has
    /// all of it that the next release's status would overwrite.
    pub(super) fn judge(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        may_accept: bool,
    ) -> Decision {
        let target = self.target.clone();
        let (step, error) = match self.fetch.as_ref().map(Fetch::latest) {
            None => (Refusal::Verification, UNVERIFIED.into()),
            Some(Some(Err(refusal))) => refusal,
            Some(Some(Ok(payload))) if may_accept => {
                match self.check(context, cluster_version, &payload) {
                    Ok(()) => return Decision::Accept(payload, self.risks.join("\n")),
                    Err(error) => (Refusal::Preconditions, error),
                }
            }
            Some(_) => return Decision::NotYet(Acceptance::Retrieving(target)),
        };
        let refused = Acceptance::Refused(target, step, error);
        self.tell(context, cluster_version, refused.clone());
        Decision::NotYet(refused)
    }

    fn check(
        &mut self,
        context: &Context,
        cluster_version: &ClusterVersion,
        payload: &Payload,
    ) -> Result<(), String> {
        let (recorder, target) = (&context.recorder, &self.target);
        if !std::mem::replace(&mut self.loaded, true) {
            recorder.normal(
                cluster_version,
                "LoadPayload",
                &format!("Loading payload {target}"),
            );
        }
        let findings = preconditions::check(cluster_version, payload.release().version());
        match preconditions::verdict(&findings, target.force) {
            Verdict::Blocked(error) => return Err(error),
            Verdict::Warned(warning) => {
                let message =
                    format!("Precondition warning for payload loaded {target}: {warning}");
                recorder.warning(cluster_version, "PreconditionWarn", &message);
                self.risks.push(warning);
            }
            Verdict::Passed => {}
        }
        let message = format!("Preconditions passed for payload loaded {target}");
        recorder.normal(cluster_version, "PreconditionsPassed", &message);
        Ok(())
    }

    fn tell(&mut self, context: &Context, cluster_version: &ClusterVersion, state: Acceptance) {
        if self.told.as_ref() != Some(&state) {
            announce(context, cluster_version, &state);
            self.told = Some(state);
        }
    }
}

/// Records the event for a step that a release has reached.
pub(super) fn announce(context: &Context, cluster_version: &ClusterVersion, state: &Acceptance) {
    let (reason, message) = state.explanation();
    let Acceptance::Refused(_, step, _) = state else {
        return context.recorder.normal(cluster_version, reason, &message);
    };
    let reason = match step {
        Refusal::Verification | Refusal::Retrieval => "RetrievePayloadFailed",
        Refusal::Loading => "LoadPayloadFailed",
        Refusal::Version => "VerifyPayloadVersionFailed",
        Refusal::Preconditions => "PreconditionBlock",
    };
    context.recorder.warning(cluster_version, reason, &message);
}
