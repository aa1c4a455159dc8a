//! Every manifest of a release, before any is selected.

use std::collections::HashMap;
use std::sync::Arc;

use plimsoll_featuregates::{FeatureGate, Gates};
use plimsoll_manifest::{Error, Errors, Manifest, limits, template};

use crate::{
    Entry, LoadError, Release, Selection, Selector, Source, annotation, layout, selector, source,
};

/// A loaded release, templated for one image and cluster profile. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Payload(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    release: Release,
    image: String,
    profile: String,
    entries: Vec<Entry>,
    ignored_files: Vec<String>,
}

impl Payload {
    /// Reads every manifest. Templates see `release_image` and `profile`.
    ///
    /// This reads files and takes a while, so asynchronous code should run it on a blocking thread.
    pub fn load(mut source: Source, release_image: &str, profile: &str) -> Result<Self, LoadError> {
        load(&mut source, release_image, profile)
            .map(|inner| Self(Arc::new(inner)))
            .map_err(|errors| LoadError::new(source.location(), errors))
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

    /// Applies the inclusion rules.
    pub fn select(&self, selector: &Selector) -> Selection {
        Selection::new(self, selector)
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

fn load(source: &mut Source, image: &str, profile: &str) -> Result<Inner, Errors> {
    let paths = source.list()?;
    let (release, mut errors) = match Release::parse(source) {
        Ok(release) => (Some(release), Errors::new()),
        Err(errors) => (None, errors),
    };
    let data = (release.as_ref()).map(|release| release.template_data(image, profile));
    let (mut entries, mut ignored_files, mut size) = (Vec::new(), Vec::new(), 0);
    for path in paths {
        if !layout::holds_manifests(&path) {
            if path != layout::RELEASE_METADATA && path != layout::IMAGE_REFERENCES {
                ignored_files.push(path);
            }
            continue;
        }
        let bytes = source.take(&path).map_err(Errors::from);
        let manifests = match (path.starts_with(layout::MANIFESTS), &data) {
            (false, _) => bytes.and_then(|bytes| plimsoll_manifest::parse(&path, &bytes)),
            (true, Some(data)) => bytes.and_then(|bytes| template::parse(&path, &bytes, data)),
            // Without the release's images, a template's errors would only mislead.
            (true, None) => continue,
        };
        let manifests = match manifests {
            Ok(manifests) => manifests,
            Err(problems) => {
                errors.append(problems);
                continue;
            }
        };
        errors.extend(duplicates(&manifests));
        size += (manifests.iter().map(|manifest| manifest.json().len())).sum::<usize>();
        if size > layout::MAX_BYTES {
            return Err(source::too_large(&path).into());
        }
        if entries.len() + manifests.len() > limits::MANIFESTS {
            let limit = limits::MANIFESTS;
            let cause = format!("the payload passes the limit of {limit} manifests");
            return Err(Error::new(path, cause).into());
        }
        if manifests.is_empty() {
            ignored_files.push(path);
        }
        entries.extend(manifests.into_iter().map(Entry::new));
    }
    if errors.is_empty() && entries.is_empty() {
        let cause = "holds no manifest; only .yaml, .yml and .json files are read";
        errors.push(Error::new(layout::RELEASE_MANIFESTS, cause));
    }
    match release {
        Some(release) if errors.is_empty() => Ok(Inner {
            release,
            image: image.into(),
            profile: profile.into(),
            entries,
            ignored_files,
        }),
        _ => Err(errors),
    }
}

fn duplicates(file: &[Manifest]) -> impl Iterator<Item = Error> {
    let mut lines = HashMap::new();
    file.iter().filter_map(move |manifest| {
        let (id, origin) = (manifest.id(), manifest.origin());
        let earlier = lines.insert(id, origin.line())?;
        Some(origin.error(format!("{id} is already in this file, on line {earlier}")))
    })
}
