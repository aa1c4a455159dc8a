//! Whether a request for another release is accepted, as one pure function.

use jiff::Timestamp;
use plimsoll_api::ClusterVersion;
use plimsoll_updates::{Waiver, Window};

use crate::{
    preconditions::{self, Verdict},
    request,
    signatures::NotVerified,
    status::{Acceptance, Refusal, Target},
};

/// What is known about the target's signature.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Signing {
    /// The search has not ended.
    #[default]
    Pending,
    /// The target is the release that the operator came in, which needs no signature.
    Own,
    /// Every required signature was found and verified.
    Verified,
    /// The latest search failed.
    Failed(NotVerified),
}

/// What is known about the target's payload.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Contents {
    /// It has not arrived.
    #[default]
    Pending,
    /// The latest attempt failed at this step, for this cause.
    Failed(Refusal, String),
    /// It has been read.
    Loaded {
        /// Its version.
        version: String,
        /// Whether it serves several architectures.
        multi_architecture: bool,
    },
}

/// Everything that admission depends on, beside the time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case<'a> {
    /// The cluster. Its status holds the graph's advice, and its annotations the waiver and window.
    pub cluster_version: &'a ClusterVersion,
    /// The request.
    pub target: &'a Target,
    /// The target's signature.
    pub signing: Signing,
    /// The target's payload.
    pub contents: Contents,
    /// Problems in that payload that do not stop the update.
    pub warnings: Vec<String>,
    /// Whether the status is up to date: its inputs have been read, and the server has stored the
    /// history entry of the current release.
    pub settled: bool,
}

impl<'a> Case<'a> {
    /// A request of which nothing is known yet, on a settled cluster.
    pub fn new(cluster_version: &'a ClusterVersion, target: &'a Target) -> Self {
        Self {
            cluster_version,
            target,
            signing: Signing::Pending,
            contents: Contents::Pending,
            warnings: Vec::new(),
            settled: true,
        }
    }
}

/// What becomes of a request. A refused request is judged again when any input changes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// The running release stays, and `ReleaseAccepted` says this.
    Hold(Acceptance),
    /// The update starts.
    Accept {
        /// The history's `verified`.
        verified: bool,
        /// The history's `acceptedRisks`.
        risks: String,
    },
}

/// An event on the ClusterVersion.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Whether its type is `Warning`, or else `Normal`.
    pub is_warning: bool,
    /// The step, in CamelCase.
    pub reason: &'static str,
    /// The explanation.
    pub message: String,
}

/// The answer to a [`Case`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ruling {
    /// The decision.
    pub decision: Decision,
    /// An event for each step on the way to it. The caller records those that are new.
    pub events: Vec<Event>,
    /// Whether the payload may be downloaded and read.
    pub may_fetch: bool,
    /// When to judge the request again, even if no input changes.
    pub recheck: Option<Timestamp>,
}

/// Judges a request: its signature, its payload, the preconditions and the window, in that order.
pub fn admit(case: &Case<'_>, now: Timestamp) -> Ruling {
    let retrieving = Acceptance::Retrieving(case.target.clone());
    let mut admission = Admission {
        case,
        events: vec![Event::of(&retrieving)],
        risks: Vec::new(),
    };
    let signed = admission.signature();
    let may_fetch = signed.is_ok();
    let outcome = signed.and_then(|()| admission.payload());
    let outcome = outcome.and_then(|version| admission.preconditions(version));
    let (decision, recheck) = match outcome.and_then(|()| admission.window(now)) {
        Ok(()) => {
            let verified = case.signing == Signing::Verified;
            let risks = admission.risks.join("\n");
            (Decision::Accept { verified, risks }, None)
        }
        Err(Stop::Pending) => (Decision::Hold(retrieving), None),
        Err(Stop::Refused(step, error, details)) => {
            let refused = Acceptance::Refused(case.target.clone(), step, error);
            let mut event = Event::of(&refused);
            event.message += &details;
            admission.events.push(event);
            (Decision::Hold(refused), None)
        }
        Err(Stop::Closed(window, opens)) => {
            let waiting = Acceptance::Waiting(case.target.clone(), window.to_string(), opens);
            admission.events.push(Event::of(&waiting));
            (Decision::Hold(waiting), Some(opens))
        }
    };
    Ruling {
        decision,
        events: admission.events,
        may_fetch,
        recheck,
    }
}

enum Stop {
    Pending,
    /// The step, the cause, and details that go only into the event.
    Refused(Refusal, String, String),
    Closed(Window, Timestamp),
}

fn refused(step: Refusal, error: String) -> Stop {
    Stop::Refused(step, error, String::new())
}

struct Admission<'a> {
    case: &'a Case<'a>,
    events: Vec<Event>,
    risks: Vec<String>,
}

impl<'a> Admission<'a> {
    fn signature(&mut self) -> Result<(), Stop> {
        let (failure, target) = match &self.case.signing {
            Signing::Pending => return Err(Stop::Pending),
            Signing::Own | Signing::Verified => return Ok(()),
            Signing::Failed(failure) => (failure, self.case.target),
        };
        let details = String::from_iter(failure.details().iter().flat_map(|d| [" // ", d]));
        if !target.force {
            let error = format!("The update cannot be verified: {failure}");
            return Err(Stop::Refused(Refusal::Verification, error, details));
        }
        let risk = format!(
            "Target release {target} cannot be verified, but continuing anyway because the update \
             was forced: {failure}{details}"
        );
        self.add_event(true, "RetrievePayload", risk.clone());
        self.risks.push(risk);
        Ok(())
    }

    /// The payload's version.
    fn payload(&mut self) -> Result<&'a str, Stop> {
        let (case, target) = (self.case, self.case.target);
        let (version, is_multi) = match &case.contents {
            Contents::Pending => return Err(Stop::Pending),
            Contents::Failed(step, error) => return Err(refused(*step, error.clone())),
            Contents::Loaded {
                version,
                multi_architecture,
            } => (version, *multi_architecture),
        };
        self.add_event(false, "LoadPayload", format!("Loading payload {target}"));
        if let Some(error) = version_mismatch(version, target) {
            return Err(refused(Refusal::Version, error));
        }
        if request::asks_for_multi(&case.cluster_version.spec) && !is_multi {
            let error = "Multi was asked for, and the release image is for one architecture";
            return Err(refused(Refusal::Version, error.into()));
        }
        for warning in &case.warnings {
            let lead = "Warning for payload loaded";
            self.add_event(
                true,
                "LoadPayloadWarning",
                format!("{lead} {target}: {warning}"),
            );
            self.risks.push(warning.clone());
        }
        Ok(version)
    }

    fn preconditions(&mut self, version: &str) -> Result<(), Stop> {
        let (cluster_version, target) = (self.case.cluster_version, self.case.target);
        if !self.case.settled {
            return Err(Stop::Pending);
        }
        let waiver = Waiver::of(cluster_version);
        let ours = (waiver.iter().flatten()).find(|waiver| waiver.covers(version, &target.image));
        let findings = preconditions::check(cluster_version, version);
        match preconditions::verdict_with(&findings, target.force, ours.map_or(&[], Waiver::checks))
        {
            Verdict::Blocked(mut error) => {
                if let Err(invalid) = &waiver {
                    let key = Waiver::ANNOTATION;
                    error += &format!("\nThe annotation {key} waives nothing: {invalid}");
                }
                return Err(refused(Refusal::Preconditions, error));
            }
            Verdict::Warned(warning) => {
                let lead = "Precondition warning for payload loaded";
                self.add_event(
                    true,
                    "PreconditionWarn",
                    format!("{lead} {target}: {warning}"),
                );
                self.risks.push(warning);
            }
            Verdict::Passed => {}
        }
        let message = format!("Preconditions passed for payload loaded {target}");
        self.add_event(false, "PreconditionsPassed", message);
        self.note_accepted_risks();
        Ok(())
    }

    fn note_accepted_risks(&mut self) {
        let (status, image) = (&self.case.cluster_version.status, &self.case.target.image);
        let names = plimsoll_updates::accepted_risks(status, image).join(",");
        if names.is_empty() {
            return;
        }
        let exposed = format!(
            "is exposed to the risks [{names}] which were all explicitly accepted by the cluster \
             administrator."
        );
        match self.risks.last_mut() {
            Some(text) => *text += &format!("; It {exposed}"),
            None => (self.risks).push(format!("The target release {image} {exposed}")),
        }
    }

    fn window(&self, now: Timestamp) -> Result<(), Stop> {
        match Window::of(self.case.cluster_version) {
            _ if self.case.target.force => Ok(()),
            Ok(None) => Ok(()),
            Ok(Some(window)) => match window.next_opening(now) {
                Some(opens) => Err(Stop::Closed(window, opens)),
                None => Ok(()),
            },
            // A window is meant to delay updates, so an invalid one blocks them.
            Err(invalid) => {
                let error = format!(
                    "The annotation {} is invalid: {invalid}",
                    Window::ANNOTATION
                );
                Err(refused(Refusal::Preconditions, error))
            }
        }
    }

    fn add_event(&mut self, is_warning: bool, reason: &'static str, message: String) {
        self.events.push(Event {
            is_warning,
            reason,
            message,
        });
    }
}

impl Event {
    /// The event for a step that a release has reached.
    pub(crate) fn of(state: &Acceptance) -> Self {
        let (reason, message) = state.explanation();
        let warning = match state {
            Acceptance::Refused(_, step, _) => Some(match step {
                Refusal::Verification | Refusal::Retrieval => "RetrievePayloadFailed",
                Refusal::Loading => "LoadPayloadFailed",
                Refusal::Version => "VerifyPayloadVersionFailed",
                Refusal::Preconditions => "PreconditionBlock",
            }),
            _ => None,
        };
        Self {
            is_warning: warning.is_some(),
            reason: warning.unwrap_or(reason),
            message,
        }
    }
}

pub(crate) fn version_mismatch(actual: &str, target: &Target) -> Option<String> {
    let requested = &target.version;
    (!requested.is_empty() && requested != actual).then(|| {
        format!("release image version {actual} does not match the expected upstream version {requested}")
    })
}
