//! What `spec` asks for, and which release to apply meanwhile.

use std::{collections::BTreeSet, fmt};

use plimsoll_api::{ClusterVersion, ClusterVersionSpec, ClusterVersionStatus, Release, Update};
use serde_json::{Value, json};

use crate::target::Target;

/// A field of the spec that is ignored because it is invalid. It prints as Kubernetes prints one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldError {
    field: &'static str,
    problem: String,
}

impl FieldError {
    fn invalid(field: &'static str, value: &str, rule: &str) -> Self {
        let problem = format!("Invalid value: {value:?}: {rule}");
        Self { field, problem }
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.problem)
    }
}

/// Everything that is wrong with the spec. `accept_risks` is the gate for `acceptRisks`.
pub fn validate(cluster_version: &ClusterVersion, accept_risks: bool) -> Vec<FieldError> {
    let spec = &cluster_version.spec;
    let upstream = (!is_url(&spec.upstream)).then(|| {
        let rule = "must be a valid URL or empty";
        FieldError::invalid("spec.upstream", &spec.upstream, rule)
    });
    let id = broken_id_rule(&spec.cluster_id)
        .map(|rule| FieldError::invalid("spec.clusterID", &spec.cluster_id, rule));
    let update = (spec.desired_update.as_ref())
        .and_then(|update| update_error(update, &cluster_version.status, accept_risks));
    [upstream, id, update].into_iter().flatten().collect()
}

/// As lenient as Go's `url.Parse`, so that no spec turns invalid when Plimsoll takes over.
fn is_url(text: &str) -> bool {
    let before_query = text.split('?').next().unwrap_or_default();
    let escapes_are_whole = before_query.split('%').skip(1).all(|rest| {
        (rest.get(..2)).is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    });
    let host_is_valid = text.split_once("://").is_none_or(|(_, rest)| {
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        let port = host.rsplit(']').next().unwrap_or_default().split_once(':');
        !host.contains(' ') && port.is_none_or(|(_, port)| port.bytes().all(|b| b.is_ascii_digit()))
    });
    !text.starts_with(':') && !text.contains(char::is_control) && escapes_are_whole && host_is_valid
}

fn broken_id_rule(id: &str) -> Option<&'static str> {
    match uuid::Uuid::try_parse(id) {
        _ if id.is_empty() => None,
        Ok(id) if id.get_variant() == uuid::Variant::RFC4122 => {
            (id.get_version_num() != 4).then_some("must be a version-4 UUID")
        }
        _ => Some("must be an RFC4122-variant UUID"),
    }
}

fn update_error(
    update: &Update,
    status: &ClusterVersionStatus,
    accept_risks: bool,
) -> Option<FieldError> {
    let risks = update.extra.get("acceptRisks").and_then(|r| r.as_array());
    let lists_risks = risks.is_some_and(|risks| !risks.is_empty());
    if lists_risks && !accept_risks {
        return Some(FieldError {
            field: "spec.desiredUpdate.acceptRisks",
            problem: "Forbidden: acceptRisks must not be specified".into(),
        });
    }
    let version = &update.version;
    if version.is_empty() {
        let is_empty = update.image.is_empty() && update.architecture.is_empty() && !lists_risks;
        return is_empty.then(|| FieldError {
            field: "spec.desiredUpdate",
            problem: "Required value: must specify architecture, version, or image".into(),
        });
    }
    let was_applied =
        || (status.history.iter()).any(|e| e.version == *version && !e.image.is_empty());
    let rule = match available(status, version).count() {
        _ if semver::Version::parse(version).is_err() => "must be a semantic version (1.2.3[-...])",
        _ if !update.image.is_empty() => return None,
        0 if !was_applied() => "when image is empty the update must be an available update",
        0 | 1 => return None,
        _ => "there are multiple possible payloads for this version, specify the exact image",
    };
    let field = "spec.desiredUpdate.version";
    Some(FieldError::invalid(field, version, rule))
}

fn available<'a>(
    status: &'a ClusterVersionStatus,
    version: &'a str,
) -> impl Iterator<Item = &'a Release> {
    let updates = status.available_updates.iter().flatten();
    updates.filter(move |release| release.version == version && !release.image.is_empty())
}

/// The release that the spec asks for, if the request is valid and comes down to an image.
pub fn requested(cluster_version: &ClusterVersion, accept_risks: bool) -> Option<Target> {
    let status = &cluster_version.status;
    let update = cluster_version.spec.desired_update.as_ref()?;
    if update_error(update, status, accept_risks).is_some() {
        return None;
    }
    let image = match update.image.as_str() {
        "" => &available(status, &update.version).next()?.image,
        image => image,
    };
    let mut target = Target::new(&update.version, image);
    target.force = update.force;
    Some(target)
}

pub(crate) fn asks_for_multi(spec: &ClusterVersionSpec) -> bool {
    (spec.desired_update.as_ref()).is_some_and(|update| update.architecture == "Multi")
}

/// The names in `desiredUpdate.acceptRisks`.
pub(crate) fn accepted_risks(spec: &ClusterVersionSpec) -> BTreeSet<String> {
    let risks = (spec.desired_update.as_ref()).and_then(|u| u.extra.get("acceptRisks")?.as_array());
    let names = risks
        .into_iter()
        .flatten()
        .map(|risk| risk["name"].as_str());
    names.flatten().map(Into::into).collect()
}

/// The merge patch of `desiredUpdate` that asks for the newest available update, unless the spec
/// already does. It drops `force` and `acceptRisks`, which were given for another request.
pub(crate) fn automatic(cluster_version: &ClusterVersion) -> Option<Value> {
    let newest = cluster_version.status.available_updates.as_ref()?.first()?;
    let asked = (cluster_version.spec.desired_update.clone()).unwrap_or_default();
    // The schema forbids an image beside an architecture.
    let image = asked.architecture.is_empty().then_some(&*newest.image);
    (asked.version != newest.version || asked.image != image.unwrap_or_default()).then(
        || json!({"version": newest.version, "image": image, "force": null, "acceptRisks": null}),
    )
}

/// The accepted release that a starting process must continue instead of its `own`, if any.
///
/// A process normally applies the release that it was shipped in. But the process that accepts an
/// update can restart before the update has replaced it, and must then not turn back. And a request
/// for its own release is judged like any other, so that no restart lets a refused one through.
pub fn resumed(
    cluster_version: &ClusterVersion,
    request: Option<&Target>,
    own: &Release,
) -> Option<Release> {
    let status = &cluster_version.status;
    let accepted = status.history.first()?;
    status.last_completed()?;
    let is_requested = |image: &str| request.is_some_and(|target| target.image == image);
    let came_by_request = accepted.verified || !accepted.accepted_risks.is_empty();
    let own_is_past = status.history.iter().any(|entry| entry.image == own.image);
    let resumes = accepted.image != own.image
        && !accepted.image.is_empty()
        && (is_requested(&accepted.image)
            || is_requested(&own.image)
            || (came_by_request && own_is_past));
    recorded(status).filter(|_| resumes)
}

/// The release that the history names as the accepted one, if it gives its image.
pub(crate) fn recorded(status: &ClusterVersionStatus) -> Option<Release> {
    let accepted = status
        .history
        .first()
        .filter(|entry| !entry.image.is_empty())?;
    Some(match status.desired.image == accepted.image {
        true => status.desired.clone(),
        false => Release::new(&accepted.version, &accepted.image),
    })
}
