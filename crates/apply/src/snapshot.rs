//! What is kept of one revision of a live object.

use std::sync::Arc;

use plimsoll_health::Rule;
use plimsoll_runtime::Resource;

use crate::{
    Settings, enforced::Enforced, ignore::Ignored, json_hash::JsonHash, live::State,
    metadata::Metadata, ownership::Owners, sticky::Sticky,
};

/// One revision of an object.
#[derive(Clone, Debug)]
pub(crate) struct Snapshot {
    pub(crate) revision: u64,
    /// `None` if it is gone, or has lost the label.
    pub(crate) fingerprint: Option<JsonHash>,
    pub(crate) state: Option<State>,
    /// Its finalizers, if it is being deleted.
    pub(crate) deletion: Option<Box<[String]>>,
    /// The field manager that wrote last, us aside; `None` if it is gone.
    pub(crate) writer: Option<Box<str>>,
    /// Another operator that applies it too, and keeps the label.
    pub(crate) foreign: Option<Box<str>>,
    pub(crate) suspended: bool,
    pub(crate) sticky: Sticky,
    pub(crate) uid: Arc<str>,
    /// What a [`Proof`](crate::Proof) says of it.
    pub(crate) proven: JsonHash,
}

impl Snapshot {
    /// `whole` is the object's JSON, if that is more than its metadata.
    pub(crate) fn new(
        metadata: &Metadata<'_>,
        whole: Option<&[u8]>,
        resource: &Resource,
        settings: &Settings,
        rule: Option<&Rule>,
        ignored: &Ignored,
    ) -> Self {
        let state = whole.and_then(|json| State::parse(resource, json, rule));
        // Replicas that the manifest leaves out belong to others, unless they choose none and may not.
        let stopped = state
            .as_ref()
            .is_some_and(|state| state.spec.replicas == Some(0))
            && metadata.must_have_replica(settings, ignored);
        Self {
            revision: metadata.revision(),
            fingerprint: Some(JsonHash::of((
                fingerprint(metadata, resource, settings, ignored),
                stopped,
            ))),
            state,
            deletion: (metadata.deletion_timestamp.as_ref())
                .map(|_| metadata.finalizers.as_slice().into()),
            writer: Some(metadata.last_writer(settings).into()),
            foreign: metadata.foreign_label(settings).map(Into::into),
            suspended: metadata.is_suspended(),
            sticky: Sticky::of(metadata.ours(settings)),
            uid: metadata.uid.as_str().into(),
            proven: metadata.state(resource, settings),
        }
    }

    pub(crate) fn gone(revision: u64) -> Self {
        Self {
            revision,
            fingerprint: None,
            state: None,
            deletion: None,
            writer: None,
            foreign: None,
            suspended: false,
            sticky: Sticky::default(),
            uid: Arc::default(),
            proven: JsonHash::default(),
        }
    }

    /// The same revision, as the last that the watch shows of the object.
    pub(crate) fn last(self) -> Self {
        Self {
            state: self.state,
            ..Self::gone(self.revision)
        }
    }
}

/// Changes when another manager takes a field of ours, or adds one where additions are drift.
fn fingerprint(
    metadata: &Metadata<'_>,
    resource: &Resource,
    settings: &Settings,
    ignored: &Ignored,
) -> JsonHash {
    let ours = metadata.ours(settings);
    let json_hash = ours.map(|entry| match ignored.is_empty() {
        true => entry.json_hash(),
        false => {
            let members = entry.fields().members().into_iter();
            JsonHash::of(Vec::from_iter(members.filter(|path| !ignored.covers(path))))
        }
    });
    let mut additions = Vec::new();
    if metadata.others(settings).next().is_some() && !Enforced::of(resource, settings).is_empty() {
        additions = Owners::new(metadata, resource, settings, ignored).additions();
    }
    JsonHash::of((
        &metadata.uid,
        ours.map(|entry| entry.time),
        json_hash,
        additions,
    ))
}
