//! The task `RenderConfig`: reads the inputs, and decides how long a wrong one is waited for.

use std::{path::PathBuf, time::Duration};

use plimsoll_manifest::Errors;
use plimsoll_tasks::{Failure, Outcome, Wait};

use crate::{
    config::{Config, Refusal, sources::Sources},
    images::Images,
    watches::Watches,
};

/// How long the release may take to bring the CRDs, or our successor.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// How long a file may be half written, or an input be a step behind in an update.
const INPUT_GRACE: Duration = Duration::from_secs(5);

/// Which operator this process is.
pub(crate) struct Identity {
    pub(crate) version: String,
    pub(crate) image: Option<String>,
}

pub(crate) struct Renderer {
    pub(crate) identity: Identity,
    path: PathBuf,
    /// The file's last content that was good.
    known: Option<(Vec<u8>, Images)>,
}

impl Renderer {
    /// Fails if `images.json` cannot be read. Its version is judged later, in the status.
    pub(crate) fn new(identity: Identity, images_json: PathBuf) -> Result<Self, Errors> {
        let mut renderer = Self {
            identity,
            path: images_json,
            known: None,
        };
        renderer.read_images()?;
        Ok(renderer)
    }

    /// `reported` is the version in the ClusterOperator's status.
    pub(crate) fn render(
        &mut self,
        watches: &Watches,
        reported: Option<&str>,
    ) -> Result<Config, Outcome> {
        let missing = watches.missing_crds();
        if !missing.is_empty() {
            let wait = Wait::new(format!(
                "the release has not created these CRDs: {}",
                missing.join(", ")
            ));
            return Err(wait
                .with_step("waitForCustomResourceDefinition")
                .with_limit(RELEASE_TIMEOUT)
                .with_progress("CRDs")
                .into());
        }
        let images = self
            .read_images()
            .map_err(|errors| transient(&errors, &self.identity.version))?;
        let sources = watches.sources(&self.identity.version)?;
        Config::render(
            &self.identity.version,
            &images,
            &sources,
            reported.is_none(),
        )
        .map_err(|refusal| judge(&refusal, &sources, reported))
    }

    fn read_images(&mut self) -> Result<Images, Errors> {
        let bytes = plimsoll_manifest::read_bytes(&self.path)?;
        if let Some((_, images)) = self.known.as_ref().filter(|(known, _)| *known == bytes) {
            return Ok(images.clone());
        }
        let file = self.path.to_string_lossy();
        let images = Images::parse(&file, &bytes)?;
        for warning in Images::warnings(&file, &bytes).iter() {
            tracing::warn!("{warning}");
        }
        self.known = Some((bytes, images.clone()));
        Ok(images)
    }
}

/// An update replaces our inputs before it replaces us, which is not a failure.
fn judge(refusal: &Refusal, sources: &Sources, reported: Option<&str>) -> Outcome {
    let coming = |found: &str| {
        !found.is_empty()
            && found == sources.release.version
            && reported.is_some_and(|reported| reported != found)
    };
    match refusal {
        Refusal::Version { found, .. } if coming(found) => {
            let wait = Wait::new(format!(
                "{refusal}; release {found} is about to replace this operator"
            ));
            wait.with_limit(RELEASE_TIMEOUT).with_progress(found).into()
        }
        Refusal::Version { ours, .. } => transient(refusal, ours),
        Refusal::Sources(_) => Failure::new(refusal).into(),
    }
}

fn transient(problem: &impl ToString, version: &str) -> Outcome {
    Wait::transient(problem.to_string())
        .with_limit(INPUT_GRACE)
        .with_progress(version)
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_inputs_of_the_release_that_is_coming_are_waited_out() {
        for (found, desired, reported, limit) in [
            ("3", "3", Some("2"), RELEASE_TIMEOUT),
            ("3", "3", Some("1"), RELEASE_TIMEOUT),
            ("1", "2", Some("1"), INPUT_GRACE),
            ("1", "1", Some("1"), INPUT_GRACE),
            ("3", "3", None, INPUT_GRACE),
            ("", "", Some("2"), INPUT_GRACE),
        ] {
            let mut sources = Sources::default();
            sources.release.version = desired.into();
            let refusal = Refusal::Version {
                input: "images.json",
                found: found.into(),
                ours: "2".into(),
            };
            let outcome = judge(&refusal, &sources, reported);
            assert!(
                matches!(outcome, Outcome::Waiting(wait) if wait.limit() == Some(limit)),
                "{found} {desired} {reported:?}"
            );
        }
    }
}
