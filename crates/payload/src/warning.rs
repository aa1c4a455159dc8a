//! Likely mistakes that do not stop a rollout.

use std::collections::HashMap;
use std::fmt;

use plimsoll_manifest::{Error, ObjectId, Origin};

use crate::{Capabilities, Exclusion, Payload, Selected, Selector};

/// Something that an administrator or the release's author should look at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// A manifest's annotations leave it out of every cluster.
    NeverIncluded {
        /// The object.
        id: ObjectId,
        /// Where its manifest is.
        origin: Origin,
        /// The rule that it fails.
        exclusion: Exclusion,
    },
    /// One manifest applies an object, and another deletes it.
    AppliedAndDeleted {
        /// The object.
        id: ObjectId,
        /// The manifest that applies it.
        applied: Origin,
        /// The manifest that deletes it.
        deleted: Origin,
    },
    /// The override for this object matches no manifest.
    UnmatchedOverride(ObjectId),
    /// This file has zero length, as after a failed export.
    EmptyFile(Origin),
    /// A file is [deferred](Payload::deferred), for this cause.
    Deferred(Error),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeverIncluded {
                id,
                origin,
                exclusion,
            } => write!(f, "{origin}: {id} is left out, because {exclusion}"),
            Self::AppliedAndDeleted {
                id,
                applied,
                deleted,
            } => write!(f, "{id} is applied by {applied} and deleted by {deleted}"),
            Self::Deferred(error) => {
                write!(f, "{error}; the file is left to the release's own operator")
            }
            Self::EmptyFile(origin) => write!(f, "{origin} is empty"),
            Self::UnmatchedOverride(id) => write!(f, "the override for {id} matches no manifest"),
        }
    }
}

pub(crate) fn find(
    payload: &Payload,
    manifests: &[Selected],
    excluded: &[Selected],
    selector: &Selector,
) -> Vec<Warning> {
    let never_included = excluded.iter().chain(manifests).filter_map(|selected| {
        let exclusion = selected.exclusion().filter(|exclusion| match exclusion {
            // A capability behind a gate that is off is unknown here, and no mistake.
            Exclusion::UnknownCapability(name) => Capabilities::all().all(|known| known != name),
            other => other.is_mistake(),
        })?;
        Some(Warning::NeverIncluded {
            id: selected.id().clone(),
            origin: selected.manifest().origin().clone(),
            exclusion: exclusion.clone(),
        })
    });

    let included = || manifests.iter().filter(|selected| selected.is_included());
    let deletions: HashMap<_, _> = (included().filter(|selected| selected.is_deletion()))
        .map(|selected| (selected.id(), selected.manifest().origin()))
        .collect();
    let conflicts = (included().filter(|selected| !selected.is_deletion())).filter_map(|applied| {
        Some(Warning::AppliedAndDeleted {
            deleted: (*deletions.get(applied.id())?).clone(),
            id: applied.id().clone(),
            applied: applied.manifest().origin().clone(),
        })
    });

    let unmatched = (selector.overrides().iter())
        .filter(|item| !manifests.iter().any(|selected| item.matches(selected.id())))
        .map(|item| Warning::UnmatchedOverride(item.id().clone()));
    let empty =
        (payload.empty_files().iter()).map(|path| Warning::EmptyFile(Origin::new(&**path, 0)));
    never_included
        .chain(conflicts)
        .chain(unmatched)
        .chain(empty)
        .chain((payload.deferred().iter()).map(|file| Warning::Deferred(file.error().clone())))
        .collect()
}
