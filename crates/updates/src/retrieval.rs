//! What to ask an update service, and what to keep when it fails.

use std::{fmt::Display, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use plimsoll_api::ClusterVersionSpec;
use plimsoll_conditions::bound_message;
use url::Url;

use crate::{GraphError, Steps};

/// The update service of a cluster that has a channel and names no other.
pub const DEFAULT_SERVICE: &str = "https://api.openshift.com/api/upgrades_info/v1/graph";
/// How long the last known updates stay listed while the service fails.
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// Why there is no graph: the reason and message of `RetrievedUpdates=False`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    reason: &'static str,
    message: String,
    /// Whether the service is at fault, in which case its earlier answer is kept.
    is_outage: bool,
}

impl Failure {
    fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: bound_message(message.into()),
            is_outage: false,
        }
    }

    fn unable(reason: &'static str, cause: impl Display, is_outage: bool) -> Self {
        let message = format!("Unable to retrieve available updates: {cause}");
        Self {
            is_outage,
            ..Self::new(reason, message)
        }
    }

    /// The request got no reply.
    pub fn remote(cause: impl Display) -> Self {
        Self::unable("RemoteFailed", cause, true)
    }

    /// The reply has another status than 200, or could not be read to its end.
    pub fn response(cause: impl Display) -> Self {
        Self::unable("ResponseFailed", cause, true)
    }

    /// The cause, in CamelCase.
    pub fn reason(&self) -> &'static str {
        self.reason
    }
}

/// One request to an update service. Equal questions have the same answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    url: Url,
    version: String,
    channel: String,
    to_multi: bool,
}

impl Question {
    /// The question of a cluster that runs `version`. `service` replaces `spec.upstream`, and
    /// `architecture` is `Multi`, or as Go names it. Without a channel there is no question.
    pub fn new(
        spec: &ClusterVersionSpec,
        service: Option<&str>,
        version: &str,
        architecture: &str,
    ) -> Result<Self, Failure> {
        let mut services = service.into_iter().chain([&*spec.upstream]);
        let service = (services.find(|url| !url.is_empty())).unwrap_or(DEFAULT_SERVICE);
        let mut url = Url::parse(service).map_err(|error| {
            let message = format!("failed to parse update service URL: {error}");
            Failure::new("InvalidURI", message)
        })?;
        let id = uuid::Uuid::try_parse(&spec.cluster_id)
            .map_err(|error| Failure::new("InvalidID", format!("invalid cluster ID: {error}")))?;
        if version.is_empty() {
            let message = "The cluster version does not have a semantic version assigned and \
                           cannot calculate valid upgrades.";
            return Err(Failure::new("NoCurrentVersion", message));
        }
        if spec.channel.is_empty() {
            let message = "The update channel has not been configured.";
            return Err(Failure::new("NoChannel", message));
        }
        if semver::Version::parse(version).is_err() {
            let message = "The current cluster version is not a valid semantic version and cannot \
                           be used to calculate upgrades.";
            return Err(Failure::new("InvalidCurrentVersion", message));
        }
        if !["http", "https"].contains(&url.scheme()) {
            let cause = format!("unsupported protocol scheme {:?}", url.scheme());
            return Err(Failure::unable("InvalidRequest", cause, false));
        }
        let is_multi = architecture == "Multi";
        let wants_multi = (spec.desired_update.as_ref()).is_some_and(|u| u.architecture == "Multi");
        let multi = (is_multi || wants_multi).then_some("multi");
        url.query_pairs_mut().extend_pairs([
            ("arch", multi.unwrap_or(architecture)),
            ("channel", &spec.channel),
            ("id", &id.to_string()),
            ("version", version),
        ]);
        Ok(Self {
            url,
            version: version.into(),
            channel: spec.channel.clone(),
            to_multi: wants_multi && !is_multi,
        })
    }

    /// The URL to get.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// Reads the body of a reply with status 200.
    pub fn read(&self, reply: &[u8]) -> Result<Steps, Failure> {
        match Steps::read(reply, &self.version) {
            Ok(steps) if self.to_multi => Ok(steps.to_current()),
            Ok(steps) => Ok(steps),
            Err(GraphError::Invalid(cause)) => Err(Failure::unable("ResponseInvalid", cause, true)),
            Err(GraphError::VersionNotFound) => {
                let (version, channel) = (&self.version, &self.channel);
                let cause = format!(
                    "currently reconciling cluster version {version} not found in the {channel:?} \
                     channel"
                );
                Err(Failure::unable("VersionNotFound", cause, false))
            }
        }
    }
}

/// The result of sending one request, once or repeatedly.
#[derive(Clone, Debug, PartialEq)]
pub struct Retrieval {
    steps: Option<Arc<Steps>>,
    failure: Option<Failure>,
    since: Timestamp,
}

impl Retrieval {
    /// Records an attempt. `earlier` is the previous result of the same request.
    pub fn after(earlier: Option<Self>, attempt: Result<Steps, Failure>, now: Timestamp) -> Self {
        let failure = match attempt {
            Err(failure) => failure,
            Ok(steps) => {
                return Self {
                    steps: Some(Arc::new(steps)),
                    failure: None,
                    since: now,
                };
            }
        };
        let since = earlier.as_ref().map_or(now, |earlier| earlier.since);
        let keeps = failure.is_outage && now.duration_since(since) < STALE_AFTER;
        Self {
            steps: earlier.and_then(|earlier| earlier.steps).filter(|_| keeps),
            failure: Some(failure),
            since,
        }
    }

    /// The available updates, which may be those of an earlier attempt.
    pub fn steps(&self) -> Option<&Steps> {
        self.steps.as_deref()
    }

    /// Why the latest attempt failed.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// The time of the last success, or else of the first attempt.
    pub fn since(&self) -> Timestamp {
        self.since
    }
}
