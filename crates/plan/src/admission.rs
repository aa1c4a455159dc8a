//! Whether the operator would accept the release's signature, and the update graph's advice.

use std::path::Path;

use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::{
    NAMESPACE,
    prepare::Policy,
    signatures::{Verifier, trust_of},
};
use plimsoll_source::Source;
use plimsoll_updates::{Waiver, next_steps, same_image};
use serde::Serialize;

use crate::{args::Args, choose::Choice, fetch::Fetcher};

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
    /// It is signed with a key that the running release trusts.
    Verified,
    /// It is not, so only a forced request would pass.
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

/// What decides whether the operator accepts an update, besides its preconditions.
pub(crate) struct Admission {
    pub(crate) signature: Option<Signature>,
    pub(crate) advice: Option<Advice>,
    /// The names of the preconditions that the cluster's waiver passes.
    pub(crate) waived: Vec<String>,
}

impl Admission {
    /// Returns `None` unless this is an update of a cluster.
    pub(crate) async fn check(args: &Args, choice: &Choice) -> Option<Self> {
        let cluster = choice
            .cluster_version
            .as_ref()
            .filter(|_| !choice.installing)?;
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
            return None;
        }
        let version = choice.payload.release().version();
        let waiver = Waiver::of(cluster).ok().flatten();
        let waiver = waiver.filter(|waiver| waiver.covers(version, image));
        let signature = match &pinned {
            Some(Ok(image)) => Some(Signature::check(&fetcher, choice, cluster, image).await),
            Some(Err(error)) => Some(SignatureState::Unchecked.because(error.to_string())),
            None => None,
        };
        let waived = waiver.iter().flat_map(Waiver::checks);
        Some(Self {
            signature,
            advice: Advice::new(cluster, version, known),
            waived: waived.map(|check| check.name().to_owned()).collect(),
        })
    }
}
