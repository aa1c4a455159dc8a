//! What the operator would make of the release's signature, and what the update graph says of it.

use std::path::Path;

use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::{
    NAMESPACE,
    prepare::Policy,
    signatures::{Verifier, trust_of},
};
use plimsoll_updates::{Waiver, next_steps, same_image};
use serde::Serialize;

use super::{Args, Report, choose::Choice, fetch::Fetcher};
use crate::{
    source::Source,
    term::{Line, Style},
};

/// What is known of a release's signature.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signature {
    /// The verdict.
    pub state: SignatureState,
    /// The explanation.
    pub message: String,
}

/// The verdict on a release's signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum SignatureState {
    /// The keys of the running release vouch for it.
    Verified,
    /// They do not, so only a forced request would pass.
    Refused,
    /// The running release trusts no key, so every update from it must be forced.
    NoKeys,
    /// It could not be checked.
    Unchecked,
}

/// What the ClusterVersion's status says of the update.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// The verdict.
    pub state: AdviceState,
    /// The channel.
    pub channel: String,
    /// The names of the update's known risks, whether they apply or not.
    pub risks: Vec<String>,
}

/// The update graph's verdict on an update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum AdviceState {
    /// It is recommended for this cluster.
    Recommended,
    /// A risk applies.
    NotRecommended,
    /// A risk could not be evaluated.
    Unknown,
    /// The status does not list its version.
    Unlisted,
    /// The status lists its version with another image.
    OtherImage,
}

impl SignatureState {
    fn because(self, message: impl Into<String>) -> Signature {
        Signature {
            state: self,
            message: message.into(),
        }
    }
}

impl Signature {
    /// Searches for the signatures of `image` as the running operator would.
    async fn check(
        fetcher: &Fetcher<'_>,
        choice: &Choice,
        cluster: &ClusterVersion,
        image: &str,
    ) -> Self {
        let Some(client) = fetcher.client else {
            return SignatureState::Unchecked
                .because("saved files do not hold the keys of the running release");
        };
        let running = match fetcher.pull(&cluster.status.desired.image).await {
            Ok((running, _)) => running,
            Err(error) => {
                let message = format!("the keys are in the running release: {error}");
                return SignatureState::Unchecked.because(message);
            }
        };
        let policy =
            Policy::default().with_exclude(fetcher.args.exclude.as_deref().unwrap_or_default());
        let version = running.release().version();
        let trust = match trust_of(
            &running,
            &policy.selector_for(cluster, &choice.gates, &running),
        ) {
            Ok(Some(trust)) => trust,
            Ok(None) => {
                let message = format!("{version} trusts no key, so the update needs --force");
                return SignatureState::NoKeys.because(message);
            }
            Err(error) => return SignatureState::Unchecked.because(error.to_string()),
        };
        let verifier = Verifier::new(client, Some(trust), NAMESPACE);
        match verifier.verify(&cluster.spec, image).await {
            Ok(_) => SignatureState::Verified.because(format!("{version} trusts {image}")),
            Err(failure) => {
                let details = failure.details().iter().flat_map(|detail| ["\n", detail]);
                let message = failure.to_string() + &String::from_iter(details);
                // With fewer permissions than the operator, we may have missed a signature.
                match failure.is_inconclusive() {
                    true => SignatureState::Unchecked.because(message),
                    false => SignatureState::Refused.because(message),
                }
            }
        }
    }
}

impl Advice {
    /// `image` is the pull spec by digest, where that is known. With no channel there is no advice.
    fn new(cluster: &ClusterVersion, version: &str, image: Option<&str>) -> Option<Self> {
        let steps = next_steps(&cluster.status);
        let step = steps.iter().find(|step| step.release.version == version);
        let state = match step {
            None if cluster.spec.channel.is_empty() => return None,
            None => AdviceState::Unlisted,
            Some(step) if image.is_some_and(|image| !same_image(image, &step.release.image)) => {
                AdviceState::OtherImage
            }
            Some(step) if step.recommended == true.into() => AdviceState::Recommended,
            Some(step) if step.recommended == false.into() => AdviceState::NotRecommended,
            Some(_) => AdviceState::Unknown,
        };
        let risks = step.iter().flat_map(|step| &step.risks);
        Some(Self {
            state,
            channel: cluster.spec.channel.clone(),
            risks: risks.map(|risk| risk.name().into()).collect(),
        })
    }
}

impl Report {
    /// Adds the signature, the advice and the waiver, if this is an update of a cluster.
    pub(super) async fn add_admission(&mut self, args: &Args, choice: &Choice) {
        let (Some(cluster), false) = (&choice.cluster_version, choice.installing) else {
            return;
        };
        let client = match &choice.source {
            Some(Source::Live(client)) => Some(client),
            _ => None,
        };
        let fetcher = Fetcher { args, client };
        let pinned = match Path::new(&args.payload).is_dir() {
            true => None,
            false => Some(fetcher.pin(&args.payload).await),
        };
        let known = pinned.as_ref().and_then(|pinned| pinned.as_deref().ok());
        let image = known.unwrap_or(choice.payload.image());
        if image == cluster.status.desired.image {
            return;
        }
        self.waive(cluster, image);
        self.advice = Advice::new(cluster, choice.payload.release().version(), known);
        self.signature = match &pinned {
            Some(Ok(image)) => Some(Signature::check(&fetcher, choice, cluster, image).await),
            Some(Err(error)) => Some(SignatureState::Unchecked.because(error.to_string())),
            None => None,
        };
    }

    /// Turns the preconditions that the cluster's waiver passes into warnings.
    fn waive(&mut self, cluster: &ClusterVersion, image: &str) {
        let waiver = Waiver::of(cluster).ok().flatten();
        let waiver = waiver.filter(|waiver| waiver.covers(&self.basis.release.version, image));
        let waived = Vec::from_iter(waiver.iter().flat_map(Waiver::checks).map(|c| c.name()));
        for check in &mut self.preconditions {
            if check.blocks && waived.contains(&&*check.name) {
                check.blocks = false;
                check.message += " (waived)";
            }
        }
    }

    pub(super) fn admission_rows(&self) -> Vec<Vec<Line>> {
        let mut rows = Vec::new();
        if let Some(signature) = &self.signature {
            let (style, verdict) = match signature.state {
                SignatureState::Verified => (Style::Good, "verified"),
                SignatureState::Refused => (Style::Bad, "not verified"),
                SignatureState::NoKeys => (Style::Warn, "not verified"),
                SignatureState::Unchecked => (Style::Warn, "not checked"),
            };
            let mut lines = signature.message.lines();
            let first = format!("{verdict}: {}", lines.next().unwrap_or_default());
            rows.push(vec![Line::styled(style, "Signature"), first.into()]);
            rows.extend(lines.map(|line| vec![Line::new(), Line::styled(Style::Dim, line)]));
        }
        if let Some(advice) = &self.advice {
            let (style, verdict) = match advice.state {
                AdviceState::Recommended => (Style::Good, "recommended"),
                AdviceState::NotRecommended => (Style::Bad, "not recommended"),
                AdviceState::Unknown => (Style::Warn, "not known to be recommended"),
                AdviceState::Unlisted => (Style::Warn, "not listed as a next step"),
                AdviceState::OtherImage => (Style::Warn, "listed with another image"),
            };
            let mut text = format!("{verdict} in {}", advice.channel);
            if !advice.risks.is_empty() {
                text += &format!("; known risks: {}", advice.risks.join(", "));
            }
            rows.push(vec![Line::styled(style, "Graph"), text.into()]);
        }
        rows
    }
}
