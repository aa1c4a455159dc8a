//! Which release the options ask for.

use plimsoll_api::{ClusterVersion, ClusterVersionStatus, Condition, UpdateHistory};
use plimsoll_clusterversion::status::condition::RETRIEVED_UPDATES;
use plimsoll_conditions::Status;
use plimsoll_inspect::Error;
use plimsoll_updates::{Check, NextStep, Waiver, next_steps, same_image};
use serde::{Serialize, Serializer};

use super::Args;

/// A request for a release. One that somebody else made may lack its version or its image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(super) struct Request {
    pub(super) version: String,
    pub(super) image: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) architecture: String,
    pub(super) force: bool,
    #[serde(serialize_with = "names")]
    pub(super) waived: Vec<Check>,
}

fn names<S: Serializer>(checks: &[Check], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(checks.iter().map(|check| check.name()))
}

impl Request {
    pub(super) fn new(version: &str, image: &str) -> Self {
        Self {
            version: version.into(),
            image: image.into(),
            ..Self::default()
        }
    }

    /// The request in the spec, if there is one.
    pub(super) fn of(cluster: &ClusterVersion) -> Option<Self> {
        let update = (cluster.spec.desired_update.as_ref())
            .filter(|update| !update.version.is_empty() || !update.image.is_empty())?;
        let waiver = (Waiver::of(cluster).ok().flatten())
            .filter(|waiver| waiver.covers(&update.version, &update.image));
        Some(Self {
            architecture: update.architecture.clone(),
            force: update.force,
            waived: waiver.map_or(Vec::new(), |waiver| waiver.checks().into()),
            ..Self::new(&update.version, &update.image)
        })
    }

    /// Its version, or else its image.
    pub(super) fn label(&self) -> &str {
        match self.version.as_str() {
            "" => &self.image,
            version => version,
        }
    }

    /// Whether it asks for the release with this version and image.
    pub(super) fn is_for(&self, version: &str, image: &str) -> bool {
        match self.image.as_str() {
            "" => self.version == version,
            ours => ours == image,
        }
    }

    /// Whether it asks for the release that the operator has accepted.
    pub(super) fn is_accepted(&self, status: &ClusterVersionStatus) -> bool {
        self.is_for(&status.desired.version, &status.desired.image)
    }
}

pub(super) enum Choice {
    /// The options name no release.
    Unchanged,
    /// There is nothing to ask for, as this sentence says.
    UpToDate(String),
    Request(Request),
}

/// `image` is that of `--to-image`, by digest.
pub(super) fn choose(
    args: &Args,
    cluster: &ClusterVersion,
    image: Option<String>,
) -> Result<Choice, Error> {
    let (status, steps) = (&cluster.status, next_steps(&cluster.status));
    let current = &status.desired;
    let to = |step: &NextStep| Request::new(&step.release.version, &step.release.image);
    let mut request = if let Some(version) = &args.to {
        match steps.iter().find(|step| step.release.version == *version) {
            _ if current.version == *version => Request::new(version, &current.image),
            Some(step) => check_recommended(args, step).map(|()| to(step))?,
            None => return Err(unlisted(cluster, &steps, version)),
        }
    } else if args.to_latest {
        match (
            steps.iter().find(|step| is_recommended(step)),
            why_updates_unknown(cluster),
        ) {
            (Some(step), _) => to(step),
            (None, Some(cause)) => return Err(Error::Cluster(cause)),
            (None, None) => {
                let (version, channel) = (&current.version, &cluster.spec.channel);
                let message = format!("No update from {version} is recommended in {channel}");
                return Ok(Choice::UpToDate(message));
            }
        }
    } else if let Some(image) = image {
        let step = (steps.iter()).find(|step| same_image(&step.release.image, &image));
        step.map_or(Ok(()), |step| check_recommended(args, step))?;
        Request::new(step.map_or("", |step| &step.release.version), &image)
    } else if args.rollback {
        let before = release_before(status).map_err(Error::Cluster)?;
        Request::new(&before.version, &before.image)
    } else if args.waive.is_empty() {
        return Ok(Choice::Unchanged);
    } else {
        let pending = Request::of(cluster).filter(|request| !request.is_accepted(status));
        pending.ok_or_else(|| {
            Error::Cluster("no request is pending; give --waive with a target such as --to".into())
        })?
    };
    request.force |= args.force;
    request.waived.extend(&args.waive);
    request.waived.sort();
    request.waived.dedup();
    Ok(Choice::Request(request))
}

pub(super) fn is_recommended(step: &NextStep) -> bool {
    step.recommended == Status::True
}

/// The operator only warns of an update that is not recommended, so the command has to refuse it.
fn check_recommended(args: &Args, step: &NextStep) -> Result<(), Error> {
    if is_recommended(step) || args.force || args.waive.contains(&Check::RecommendedUpdate) {
        return Ok(());
    }
    let risks = Vec::from_iter(step.message.split_whitespace()).join(" ");
    Err(Error::Cluster(format!(
        "the update to {} is not recommended ({}: {risks}); to take it anyway, add --waive \
         RecommendedUpdate",
        step.release.version, step.reason
    )))
}

fn unlisted(cluster: &ClusterVersion, steps: &[NextStep], version: &str) -> Error {
    let newest = steps.iter().filter(|step| is_recommended(step)).take(5);
    let newest = Vec::from_iter(newest.map(|step| step.release.version.as_str())).join(", ");
    let detail = match why_updates_unknown(cluster) {
        Some(cause) => cause,
        None if newest.is_empty() => "none is recommended".into(),
        None => format!("the newest recommended ones are {newest}"),
    };
    Error::Cluster(format!(
        "{version} is not a listed update from {}: {detail}; --to-image asks for any release",
        cluster.status.desired.version
    ))
}

/// Whether there is a channel that the operator has yet to ask about for the first time.
pub(super) fn awaits_first_retrieval(cluster: &ClusterVersion) -> bool {
    let is_unasked = |c: &Condition| !c.is_true() && ["", "NoChannel"].contains(&&*c.reason);
    !cluster.spec.channel.is_empty()
        && (cluster.status.condition(RETRIEVED_UPDATES)).is_none_or(is_unasked)
}

/// Why the list of updates cannot be relied on, if it cannot.
pub(super) fn why_updates_unknown(cluster: &ClusterVersion) -> Option<String> {
    let cause = match cluster.status.condition(RETRIEVED_UPDATES) {
        _ if cluster.spec.channel.is_empty() => "no channel is set; see --channel".into(),
        Some(condition) if !awaits_first_retrieval(cluster) && condition.is_true() => return None,
        Some(condition) if !awaits_first_retrieval(cluster) => {
            format!("{}: {}", condition.reason, condition.message)
        }
        _ => "the operator has not looked for them yet".into(),
    };
    Some(format!("the updates are not known ({cause})"))
}

/// The previous release, as the operator's rollback precondition defines it.
fn release_before(status: &ClusterVersionStatus) -> Result<&UpdateHistory, String> {
    let current = &status.desired;
    let before = (status.history.iter())
        .find(|entry| entry.version != current.version || entry.image != current.image)
        .ok_or_else(|| format!("the history holds no release before {}", current.version))?;
    let versions = (semver::Version::parse(&before.version).ok())
        .zip(semver::Version::parse(&current.version).ok());
    if before.image.is_empty() {
        Err(format!("the history holds no image of {}", before.version))
    } else if versions.is_some_and(|(before, current)| before.cmp_precedence(&current).is_gt()) {
        Err(format!(
            "{} is itself a rollback from {}; use --to-image to go elsewhere",
            current.version, before.version
        ))
    } else {
        Ok(before)
    }
}
