//! Every manifest of a release, before any is selected.

use std::sync::Arc;

use plimsoll_featuregates::{FeatureGate, Gates};
use plimsoll_manifest::{Error, Manifest};

use crate::load::{Loaded, Options, load};
use crate::{
    Deferred, Entry, Exclusion, LoadError, Release, Selector, Source, annotation, layout, selector,
};

/// A loaded release, templated for one image and cluster profile. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Payload(Arc<Loaded>);

impl Payload {
    /// Reads every manifest. Templates see `release_image` and `profile`.
    ///
    /// This reads files and takes a while, so asynchronous code should run it on a blocking thread.
    pub fn load(source: Source, release_image: &str, profile: &str) -> Result<Self, LoadError> {
        Self::new(source, release_image, profile, Options::default())
    }

    /// Like [`load`](Self::load), for the target of an update, which the previous release's
    /// operator starts to apply. A template that uses an unknown field or function is
    /// [deferred](Self::deferred).
    pub fn load_target(
        source: Source,
        release_image: &str,
        profile: &str,
    ) -> Result<Self, LoadError> {
        let options = Options {
            defer: true,
            ..Options::default()
        };
        Self::new(source, release_image, profile, options)
    }

    /// Like [`load`](Self::load), on two threads. It is faster, and takes a little more memory.
    pub fn load_in_parallel(
        source: Source,
        release_image: &str,
        profile: &str,
    ) -> Result<Self, LoadError> {
        let options = Options {
            parallel: true,
            ..Options::default()
        };
        Self::new(source, release_image, profile, options)
    }

    /// Like [`load_target`](Self::load_target), on two threads.
    pub fn load_target_in_parallel(
        source: Source,
        release_image: &str,
        profile: &str,
    ) -> Result<Self, LoadError> {
        let options = Options {
            parallel: true,
            defer: true,
        };
        Self::new(source, release_image, profile, options)
    }

    fn new(
        source: Source,
        image: &str,
        profile: &str,
        options: Options,
    ) -> Result<Self, LoadError> {
        load(source, image, profile, options).map(|loaded| Self(Arc::new(loaded)))
    }

    /// The files that are left to the release's own operator. They are not among the entries.
    pub fn deferred(&self) -> &[Deferred] {
        &self.0.deferred
    }

    /// The capabilities in the ClusterVersion CRD that a cluster gets from this release, if it
    /// gets one that lists them.
    pub fn known_capabilities(&self, selector: &Selector) -> Option<&[&'static str]> {
        let mut lists = self.0.capabilities.iter();
        let list = lists.rfind(|(at, _)| self.check(selector, &self.0.entries[*at]).is_ok());
        list.map(|(_, names)| &**names)
    }

    /// The version, metadata and images.
    pub fn release(&self) -> &Release {
        &self.0.release
    }

    /// The release image that it was loaded for.
    pub fn image(&self) -> &str {
        &self.0.image
    }

    /// The cluster profile that it was loaded for.
    pub fn profile(&self) -> &str {
        &self.0.profile
    }

    /// Every manifest, in the order of reading.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
    }

    /// The paths of the files that gave no manifest, for their extension or because they are empty.
    pub fn ignored_files(&self) -> &[String] {
        &self.0.ignored_files
    }

    /// The paths of the zero-length files, which a failed export may leave.
    pub fn empty_files(&self) -> &[String] {
        &self.0.empty_files
    }

    /// Fails if no manifest is for the profile. Such a release would be complete at once, having applied nothing.
    pub fn check_profile(&self) -> Result<(), Error> {
        let key = format!("{}{}", annotation::INCLUDE_PREFIX, self.profile());
        let is_included = |entry: &Entry| entry.manifest().annotation(&key) == Some("true");
        if self.entries().iter().any(is_included) {
            return Ok(());
        }
        let cause = format!(
            "the release would apply nothing: no manifest has the annotation {key}: \"true\""
        );
        Err(Error::new(layout::RELEASE_MANIFESTS, cause))
    }

    pub(crate) fn check(&self, selector: &Selector, entry: &Entry) -> Result<(), Exclusion> {
        selector.check(entry, self.profile(), self.release().major())
    }

    /// The FeatureGate that the release ships for a feature set. The operator never applies it: the
    /// config operator publishes its status.
    pub fn shipped_feature_gate(&self, feature_set: &str) -> Option<&Manifest> {
        let profile = format!("{}{}", annotation::INCLUDE_PREFIX, self.profile());
        (self.entries().iter().map(Entry::manifest)).find(|manifest| {
            manifest.id().is("config.openshift.io", "FeatureGate")
                && manifest.annotation(&profile).is_some()
                && (manifest.annotation(annotation::FEATURE_SET))
                    .is_some_and(|sets| sets.split(',').any(|set| set == feature_set))
                && selector::major_version(manifest, self.release().major()).is_ok()
        })
    }

    /// The gates that a cluster with this feature set has once it runs this release. They are
    /// `UnknownVersion` if the release ships none.
    pub fn shipped_gates(&self, feature_set: &str) -> Gates {
        let version = self.release().version();
        let shipped = self
            .shipped_feature_gate(feature_set)
            .and_then(|manifest| serde_json::from_str::<FeatureGate>(manifest.json()).ok());
        // A shipped file lists one version, and may leave it blank for the config operator to fill.
        let listed = shipped.as_ref().and_then(|gate| gate.versions().next());
        let shipped = Gates::resolve(shipped.as_ref(), listed.unwrap_or(version));
        // One file may serve several sets, so its own `spec.featureSet` is not the answer.
        let mut gate = FeatureGate::new(feature_set);
        if !shipped.is_unknown_version() {
            let enabled: Vec<_> = shipped.enabled().collect();
            let disabled: Vec<_> = shipped.disabled().collect();
            gate = gate.with_version(version, &enabled, &disabled);
        }
        Gates::resolve(Some(&gate), version)
    }
}
