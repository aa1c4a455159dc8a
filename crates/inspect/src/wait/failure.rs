//! What ends a wait early under `--fail-fast`.
//!
//! A pipeline starts to wait before the cluster has reacted to its change. So a failure counts only
//! if it is about what is awaited, and not left over from what that replaces.

use plimsoll_api::{ClusterOperator, ClusterVersion, Condition};
use plimsoll_source::{Kind, Snapshot};

use super::outstanding::{Goal, Outstanding, explained};
use crate::status::{Operators, Release};

impl Goal {
    /// The awaited operators that are Degraded, and the release if it is Failing or refused.
    pub fn failures(&self, snapshot: &Snapshot) -> Vec<Outstanding> {
        let cluster = snapshot.cluster_version.as_ref();
        let release = cluster.map(|cluster| Release::new(cluster, snapshot.now));
        let mut found = Vec::new();
        if let Some((cluster, release)) = cluster.zip(release.as_ref()) {
            // With names, the version is theirs and not the release's.
            let version = self.version.as_deref().filter(|_| self.names.is_empty());
            let failures = of_release(cluster, release, version).into_iter();
            found
                .extend(failures.map(|why| Outstanding::new(Kind::ClusterVersion, "version", why)));
        }
        let operators = Operators::new(snapshot, release.as_ref()).items;
        for (operator, object) in operators.iter().zip(snapshot.operators.values()) {
            let is_add_on = self.names.is_empty() && release.is_some() && operator.stage.is_none();
            let version = self.version.as_deref().filter(|_| !is_add_on);
            if self.covers(snapshot, &operator.name)
                && let Some(degraded) = object.status.condition("Degraded").filter(|c| c.is_true())
                && version.is_none_or(|version| concerns(degraded, object, version))
            {
                let why = explained("it is degraded", &degraded.message);
                found.push(Outstanding::new(Kind::ClusterOperator, &operator.name, why));
            }
        }
        found
    }
}

fn of_release(cluster: &ClusterVersion, release: &Release, version: Option<&str>) -> Vec<String> {
    let observed = cluster.status.observed_generation;
    if observed > 0 && observed < cluster.metadata.generation.unwrap_or_default() {
        return Vec::new();
    }
    let condition = |type_| cluster.status.condition(type_);
    let agree = |a: &str, b: &str| a.is_empty() || b.is_empty() || a == b;
    let (wanted, update) = (version.unwrap_or_default(), &cluster.spec.desired_update);
    let (asked, image) = update.as_ref().map_or(("", ""), |u| (&u.version, &u.image));
    let mut found = Vec::new();
    if agree(wanted, asked) {
        let is_current = |refusal: &&Condition| {
            let refused = field(&refusal.message, "version");
            agree(refused, wanted)
                && agree(refused, asked)
                && agree(field(&refusal.message, "image"), image)
        };
        let refusal = condition("ReleaseAccepted").filter(|c| c.is_false());
        let invalid = condition("Invalid").filter(|c| c.is_true());
        let refusals = refusal.filter(is_current).into_iter().chain(invalid);
        found.extend(refusals.map(|c| explained("the request is refused", &c.message)));
    }
    // While another release is requested, the failure is that of the one being left.
    if release.requested.is_none()
        && agree(wanted, &release.version)
        && let Some(failing) = condition("Failing").filter(|c| c.is_true())
    {
        let state = format!("{} is failing", release.version);
        found.push(explained(&state, &failing.message));
    }
    found
}

/// The value of the first `key="…"` in a message; empty if there is none.
fn field<'m>(message: &'m str, key: &str) -> &'m str {
    let rest = message.split_once(&format!(" {key}=\""));
    let value = rest.and_then(|(_, rest)| rest.split_once('"'));
    value.map_or("", |(value, _)| value)
}

/// Whether it is `version` that is degraded.
fn concerns(degraded: &Condition, operator: &ClusterOperator, version: &str) -> bool {
    // Our operators and upstream's machine-config operator start by saying which.
    for lead in ["Unable to apply ", "Failed to resync "] {
        if let Some(rest) = degraded.message.strip_prefix(lead) {
            let is_it = |end| rest.starts_with(&format!("{version}{end}"));
            let named = rest.split([':', ' ']).next().unwrap_or_default();
            if is_it(": ") || is_it(" because") {
                return true;
            } else if named.contains(|c: char| c.is_ascii_digit()) {
                return false;
            }
        }
    }
    let is_moving_to_it = operator.status.condition("Progressing").is_some_and(|c| {
        c.is_true()
            && mentions(&c.message, version)
            && c.last_transition_time <= degraded.last_transition_time
    });
    is_moving_to_it
        || operator.status.version("operator") == Some(version)
        || mentions(&degraded.message, version)
}

fn mentions(message: &str, version: &str) -> bool {
    let mut words = message.split(|c: char| c.is_whitespace() || ",;:\"()".contains(c));
    words.any(|word| word.trim_end_matches('.') == version)
}
