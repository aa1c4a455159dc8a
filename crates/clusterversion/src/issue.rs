//! Why a manifest is not done, and how the ClusterVersion's conditions describe that.

use jiff::{SignedDuration, Timestamp};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_payload::Deferred;

/// How long a transient problem may last before it counts as a failure.
pub(crate) const GRACE: SignedDuration =
    SignedDuration::from_secs(plimsoll_tasks::GRACE.as_secs().cast_signed());
/// How long an update waits for a degraded operator.
pub(crate) const DEGRADED_LIMIT: SignedDuration = SignedDuration::from_mins(40);
/// This operator reboots nodes, so an update waits longer for it.
pub(crate) const MACHINE_CONFIG: &str = "machine-config";

/// The kinds of issue. Each has one reason and one summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// A ClusterOperator is degraded, or has no Degraded condition.
    OperatorDegraded,
    /// A ClusterOperator's manifest names no version to wait for.
    OperatorNoVersions,
    /// A ClusterOperator is not available.
    OperatorNotAvailable,
    /// A ClusterOperator does not yet report the release's versions.
    OperatorUpdating,
    /// A Deployment neither serves nor progresses.
    WorkloadNotAvailable,
    /// A Deployment cannot roll out.
    WorkloadNotProgressing,
    /// The object, or its namespace, is missing.
    NotFound,
    /// Someone else is writing the object.
    Conflict,
    /// The API server does not answer.
    ClusterDown,
    /// The API server reports an internal error.
    ClusterError,
    /// The API server finds the object invalid.
    Invalid,
    /// The API server does not accept our credentials.
    Unauthorized,
    /// The API server forbids the write.
    Forbidden,
    /// The API server is shedding load.
    Overloaded,
    /// The API server does not serve the kind.
    TypeMissing,
    /// The accepted release cannot be fetched again after a restart.
    Retrieval,
    /// Anything else.
    Other,
    /// An object that belongs to no ClusterOperator is not ready yet.
    WorkloadRollingOut,
    /// An object that the update must change is suspended.
    Suspended,
    /// A file is left to the release's own operator.
    Deferred,
}

impl Cause {
    /// The reason that Failing and Progressing give.
    pub fn reason(self) -> &'static str {
        match self {
            Self::OperatorDegraded => "ClusterOperatorDegraded",
            Self::OperatorNoVersions => "ClusterOperatorNoVersions",
            Self::OperatorNotAvailable => "ClusterOperatorNotAvailable",
            Self::OperatorUpdating => "ClusterOperatorUpdating",
            Self::WorkloadNotAvailable => "WorkloadNotAvailable",
            Self::WorkloadNotProgressing => "WorkloadNotProgressing",
            Self::WorkloadRollingOut => "WorkloadRollingOut",
            Self::Suspended => "UpdatePayloadResourceSuspended",
            Self::Deferred => "UpdatePayloadFileDeferred",
            Self::NotFound => "UpdatePayloadResourceNotFound",
            Self::Conflict => "UpdatePayloadResourceConflict",
            Self::ClusterDown => "UpdatePayloadClusterDown",
            Self::ClusterError => "UpdatePayloadClusterError",
            Self::Invalid => "UpdatePayloadResourceInvalid",
            Self::Unauthorized => "UpdatePayloadClusterUnauthorized",
            Self::Forbidden => "UpdatePayloadResourceForbidden",
            Self::Overloaded => "UpdatePayloadClusterOverloaded",
            Self::TypeMissing => "UpdatePayloadResourceTypeMissing",
            Self::Retrieval => "UpdatePayloadRetrievalFailed",
            Self::Other => "UpdatePayloadFailed",
        }
    }

    /// Whether a namespace or a kind is missing, which another manifest may still create.
    pub(crate) fn is_missing_dependency(self) -> bool {
        matches!(self, Self::NotFound | Self::TypeMissing)
    }

    /// The phrases for one operator and for several, if this cause is about operators.
    pub(crate) fn operator_phrases(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::OperatorDegraded => ("is degraded", "are degraded"),
            Self::OperatorNoVersions => (
                "does not declare expected versions",
                "do not declare expected versions",
            ),
            Self::OperatorNotAvailable => ("is not available", "are not available"),
            Self::OperatorUpdating => ("is updating versions", "are updating versions"),
            _ => return None,
        })
    }

    /// What follows `Could not update …`.
    fn explanation(self) -> Option<&'static str> {
        Some(match self {
            Self::NotFound => "resource may have been deleted",
            Self::Conflict => "someone else is updating this resource",
            Self::ClusterDown => "the server is down or not responding",
            Self::ClusterError => "the server is reporting an internal error",
            Self::Invalid => "the object is invalid, possibly due to local cluster configuration",
            Self::Unauthorized => "could not authenticate to the server",
            Self::Forbidden => "the server has forbidden updates to this resource",
            Self::Overloaded => "the server is overloaded and is not accepting updates",
            Self::TypeMissing => {
                "the server does not recognize this resource, check extension API servers"
            }
            _ => return None,
        })
    }

    /// The short form, for the message of Progressing.
    pub(crate) fn summary(self, name: &str) -> String {
        match self {
            Self::OperatorDegraded | Self::OperatorNoVersions | Self::OperatorNotAvailable => {
                let (phrase, _) = self.operator_phrases().unwrap_or_default();
                return format!("the cluster operator {name} {phrase}");
            }
            Self::OperatorUpdating => return unknown_error(name, self.reason()),
            Self::WorkloadNotAvailable | Self::WorkloadRollingOut => {
                return format!("the workload {name} has not yet successfully rolled out");
            }
            Self::WorkloadNotProgressing => return format!("the workload {name} cannot roll out"),
            Self::Suspended => return format!("{name} is suspended"),
            Self::Deferred => return format!("{name} needs the release's own operator"),
            Self::NotFound | Self::Conflict => "some resources could not be updated",
            Self::ClusterDown => "the control plane is down or not responding",
            Self::ClusterError => "the control plane is reporting an internal error",
            Self::Invalid => "some cluster configuration is invalid",
            Self::Unauthorized => "could not authenticate to the server",
            Self::Forbidden => "the server is rejecting updates",
            Self::Overloaded => "the control plane is overloaded and is not accepting updates",
            Self::TypeMissing => "a required extension is not available to update",
            Self::Retrieval => "could not download the update",
            Self::Other => "the update could not be applied",
        }
        .into()
    }
}

pub(crate) fn unknown_error(name: &str, reason: &str) -> String {
    format!("{name} has an unknown error: {reason}")
}

/// What an issue does to the rollout and to Failing, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Effect {
    /// It is shown as a failure, and holds nothing up.
    Report,
    /// It is the ordinary wait of an update.
    Wait,
    /// It is waited for, and is a failure after two minutes.
    FailAfterGrace,
    /// An update waits for it for 40 minutes, and it is a failure at any other time.
    FailAfterInterval,
    /// It is a failure.
    Fail,
}

/// Why one manifest is not done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub(crate) cause: Cause,
    pub(crate) effect: Effect,
    /// What follows `waiting on`.
    pub(crate) name: String,
    pub(crate) message: String,
    /// The API server's or the operator's own message.
    pub(crate) detail: String,
    /// Whether the status shows the detail during the wait, because no ClusterOperator reports it.
    pub(crate) shows_detail: bool,
    /// Whether it is normal for a moment, and so is left out of a complete release's status until it is overdue.
    pub(crate) is_routine: bool,
    /// The manifest's file name and object.
    pub(crate) source: Option<(String, ObjectId)>,
    pub(crate) since: Timestamp,
}

impl Issue {
    /// An issue that began at `since`. `name` is the thing at fault, and `message` a sentence.
    pub fn new(
        cause: Cause,
        effect: Effect,
        name: impl Into<String>,
        message: impl Into<String>,
        since: Timestamp,
    ) -> Self {
        Self {
            cause,
            effect,
            name: name.into(),
            message: message.into(),
            detail: String::new(),
            shows_detail: false,
            is_routine: false,
            source: None,
            since,
        }
    }

    /// The wait for another process to apply a file that this one cannot.
    pub(crate) fn deferred(file: &Deferred, since: Timestamp) -> Self {
        let name = format!("file {:?}", file.file());
        let message = format!("Could not fill in the template of {name}");
        Self {
            detail: format!(
                "it is left to the release's own operator: {}",
                file.error().cause()
            ),
            shows_detail: true,
            ..Self::new(Cause::Deferred, Effect::Wait, name, message, since)
        }
    }

    /// An issue with the ClusterOperator `name`.
    pub fn operator(cause: Cause, effect: Effect, name: &str, since: Timestamp) -> Self {
        let (phrase, _) = cause.operator_phrases().unwrap_or(("is not ready", ""));
        let message = format!("Cluster operator {name} {phrase}");
        Self::new(cause, effect, name, message, since)
    }

    /// An issue with writing an object, which is manifest `number` of `total`.
    pub fn object(
        cause: Cause,
        effect: Effect,
        id: &ObjectId,
        (number, total): (usize, usize),
        since: Timestamp,
    ) -> Self {
        let name = describe(id);
        let mut message = format!("Could not update {name} ({number} of {total})");
        if let Some(explanation) = cause.explanation() {
            message = format!("{message}: {explanation}");
        }
        Self::new(cause, effect, name, message, since)
    }

    /// Adds the API server's or the operator's own message.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    /// Adds a detail that the status shows from the start of the wait.
    pub(crate) fn because(mut self, detail: impl Into<String>) -> Self {
        self.shows_detail = true;
        self.with_detail(detail)
    }

    /// Its description while the rollout waits for it.
    pub(crate) fn waiting_for(&self) -> String {
        match self.shows_detail {
            true => format!("{}: {}", self.name, self.detail),
            false => self.message.clone(),
        }
    }

    /// Names the manifest.
    #[must_use]
    pub fn with_manifest(mut self, manifest: &Manifest) -> Self {
        let path = manifest.origin().file();
        let file = path.rsplit('/').next().unwrap_or(path);
        self.source = Some((file.into(), manifest.id().clone()));
        self
    }

    /// The kind of issue.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// What it does to the rollout.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// Whether what comes after the manifest must wait.
    pub fn blocks(&self) -> bool {
        self.effect != Effect::Report
    }

    /// When the wait becomes slow or a failure, if it ever does.
    pub fn deadline(&self) -> Option<Timestamp> {
        let limit = match self.effect {
            Effect::Report | Effect::Fail => return None,
            _ if self.cause == Cause::Suspended => return None,
            Effect::Wait if self.name == MACHINE_CONFIG => SignedDuration::from_mins(90),
            Effect::Wait => SignedDuration::from_mins(30),
            Effect::FailAfterGrace => GRACE,
            Effect::FailAfterInterval => DEGRADED_LIMIT,
        };
        self.since.checked_add(limit).ok()
    }

    pub(crate) fn is_overdue(&self, now: Timestamp) -> bool {
        self.deadline().is_some_and(|deadline| deadline <= now)
    }
}

/// `namespace/name`, or the name of a cluster-scoped object.
pub(crate) fn path(id: &ObjectId) -> String {
    match id.namespace() {
        "" => id.name().into(),
        namespace => format!("{namespace}/{}", id.name()),
    }
}

/// `deployment "shop/web"`.
pub(crate) fn describe(id: &ObjectId) -> String {
    format!("{} {:?}", id.kind().to_lowercase(), path(id))
}
