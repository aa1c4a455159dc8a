//! What holds one manifest up, in the words of ClusterVersion's conditions.

use jiff::{SignedDuration, Timestamp};
use plimsoll_manifest::{Manifest, ObjectId};
use plimsoll_payload::Deferred;

/// How long something that usually passes is waited for before it counts as a failure.
pub(crate) const GRACE: SignedDuration =
    SignedDuration::from_secs(plimsoll_tasks::GRACE.as_secs().cast_signed());
/// How long an update waits for a degraded operator.
pub(crate) const DEGRADED_LIMIT: SignedDuration = SignedDuration::from_mins(40);
/// The one operator that reboots nodes, and so gets longer.
pub(crate) const MACHINE_CONFIG: &str = "machine-config";

/// The kinds of trouble. Each has one reason and one summary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Cause {
    /// A ClusterOperator is degraded, or does not say.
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
    /// An object that no ClusterOperator vouches for is not ready yet.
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

    /// Whether a namespace or a kind is missing, which the rest of the release may yet bring.
    pub(crate) fn is_lack(self) -> bool {
        matches!(self, Self::NotFound | Self::TypeMissing)
    }

    /// What is said of one operator and of several, if this is about operators.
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

    /// The few words that Progressing has room for.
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
    /// What the API server or the operator itself said.
    pub(crate) detail: String,
    /// Whether the detail is told while the issue is only waited for: no ClusterOperator would tell it.
    pub(crate) tells_detail: bool,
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
            tells_detail: false,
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
            tells_detail: true,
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

    /// Adds what the API server or the operator itself said.
    #[must_use]
    pub fn with_detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    /// Adds a detail that is told from the start.
    pub(crate) fn because(mut self, detail: impl Into<String>) -> Self {
        self.tells_detail = true;
        self.with_detail(detail)
    }

    /// What is said of it while it is waited for.
    pub(crate) fn waiting_for(&self) -> String {
        match self.tells_detail {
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

    /// The kind of trouble.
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

    /// The moment from which the status says something else about it, if there is one.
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
