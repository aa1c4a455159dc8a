//! What the update service's graph adds to the status.

use jiff::Timestamp;
use plimsoll_api::{ClusterVersion, ClusterVersionStatus, Release};
use plimsoll_conditions::{Update, is_true};
use plimsoll_updates::{Retrieval, clear_advice, same_image};

use super::pass::Pass;
use crate::{
    conditions::{PROGRESSING, RETRIEVED_UPDATES, explained},
    request,
};

/// The accepted release, with what its payload leaves out taken from the graph. Until the graph has
/// been asked, what `before` says of the same image stands in for it.
pub(super) fn desired(before: &ClusterVersionStatus, pass: &Pass) -> Release {
    let mut desired = pass.release.clone();
    let conditional = before.conditional_updates.iter().map(|u| &u.release);
    let mut listed = (std::iter::once(&before.desired))
        .chain(before.available_updates.iter().flatten())
        .chain(conditional);
    let known = match &pass.retrieval {
        Some(retrieval) => (retrieval.steps()).and_then(|steps| steps.release(&desired.image)),
        None => listed.find(|release| same_image(&release.image, &desired.image)),
    };
    if let Some(known) = known {
        if desired.url.is_empty() {
            desired.url.clone_from(&known.url);
        }
        if desired.channels.is_empty() {
            desired.channels.clone_from(&known.channels);
        }
        if desired.architecture.is_empty() && pass.evidence.architecture {
            desired.architecture.clone_from(&known.architecture);
        }
    }
    desired
}

/// `RetrievedUpdates`, unless it stays as it is until the service has answered.
pub(super) fn condition(cluster_version: &ClusterVersion, pass: &Pass) -> Option<Update> {
    let failed = |reason, message: &str| explained(RETRIEVED_UPDATES, false, reason, message);
    match pass.retrieval.as_ref().map(Retrieval::failure) {
        Some(None) => Some(Update::new(RETRIEVED_UPDATES, true)),
        Some(Some(failure)) => Some(failed(failure.reason(), &failure.to_string())),
        None if cluster_version.spec.channel.is_empty() => Some(failed(
            "NoChannel",
            "The update channel has not been configured.",
        )),
        None => {
            let before = cluster_version.status.condition(RETRIEVED_UPDATES);
            let outdated = ["NoChannel", "UpdateServiceNotSupported"];
            (before.is_none_or(|c| outdated.contains(&c.reason.as_str())))
                .then(|| Update::new(RETRIEVED_UPDATES, false))
        }
    }
}

/// Writes the lists of updates. `status` has this pass's other conditions.
pub(super) fn advise(
    cluster_version: &ClusterVersion,
    status: &mut ClusterVersionStatus,
    pass: &Pass,
    now: Timestamp,
) {
    let steps = match pass.retrieval.as_ref().map(Retrieval::steps) {
        None => return,
        Some(None) => return clear_advice(status),
        Some(Some(steps)) => steps,
    };
    let (spec, mut evidence) = (&cluster_version.spec, pass.evidence.clone());
    if pass.accept_risks {
        evidence.accepted = Some(request::accepted_risks(spec));
        evidence.upgradeable = pass
            .risks
            .each(spec, is_true(&status.conditions, PROGRESSING));
    }
    steps.advise(&evidence, status, now);
}
