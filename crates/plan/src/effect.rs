//! What would become of one manifest.

use plimsoll_clusterversion::prepare::{self, Step};
use plimsoll_manifest::ObjectId;
use serde::Serialize;

use crate::diff::{self, FieldChange};

/// What would be done with an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// It cannot be applied, so the update would stop here.
    Fail,
    /// It would be applied; nothing was compared.
    Apply,
    /// It is absent, and would be created.
    Create,
    /// Some of its fields would change.
    Change,
    /// An immutable field differs, so it would be deleted and created again.
    Recreate,
    /// It would be deleted.
    Delete,
    /// It is a ClusterOperator, and the update would wait for it.
    Await,
    /// It is as the release wants it.
    Unchanged,
    /// What would happen could not be found out.
    Unknown,
    /// An inclusion rule leaves it out.
    LeftOut,
}

/// An action, with its explanation and the fields that it changes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// What would be done.
    pub action: Action,
    /// Why, or with what reservation.
    pub note: Option<String>,
    /// Whether the server forbade the dry run, so that only the manifest's own fields were compared.
    pub unconfirmed: bool,
    /// Whether the pods of a Deployment, DaemonSet or StatefulSet would be replaced.
    pub restarts: bool,
    /// The fields that would change.
    pub changes: Vec<FieldChange>,
}

impl Effect {
    pub(crate) fn new(action: Action) -> Self {
        Self {
            action,
            note: None,
            unconfirmed: false,
            restarts: false,
            changes: Vec::new(),
        }
    }

    pub(crate) fn noting(mut self, note: impl ToString) -> Self {
        self.note = Some(note.to_string());
        self
    }

    pub(crate) fn unconfirmed(mut self, refusal: &impl std::fmt::Display) -> Self {
        self.unconfirmed = true;
        self.noting(format!("no dry run: {refusal}"))
    }

    /// What the operator sets out to do, before it has seen the object.
    pub(crate) fn intended(step: &Step) -> Self {
        use prepare::Action::*;
        match &step.action {
            Apply => Self::new(Action::Apply),
            CreateOnly => Self::new(Action::Apply).noting("only if it is absent"),
            Delete => Self::new(Action::Delete).noting("if it is there"),
            Skip => Self::new(Action::LeftOut),
            Overruled => Self::new(Action::Unchanged).noting("another manifest applies it"),
            Refuse(cause) => Self::new(Action::Fail).noting(cause),
            AwaitOperator => {
                let object = step.manifest.to_value();
                let versions = object["status"]["versions"]
                    .as_array()
                    .into_iter()
                    .flatten();
                let mut versions = versions.filter(|entry| entry["name"] == "operator");
                match versions.next().and_then(|entry| entry["version"].as_str()) {
                    Some(version) => {
                        Self::new(Action::Await).noting(format!("until it is at {version}"))
                    }
                    None => Self::new(Action::Await),
                }
            }
            _ => Self::new(Action::Unknown),
        }
    }

    pub(crate) fn kept() -> Self {
        Self::new(Action::Unchanged).noting("it is only ever created")
    }

    pub(crate) fn changed(id: &ObjectId, changes: Vec<FieldChange>) -> Self {
        let action = match changes.is_empty() {
            true => Action::Unchanged,
            false => Action::Change,
        };
        Self {
            restarts: has_pods(id) && changes.iter().any(diff::is_in_pod_template),
            changes,
            ..Self::new(action)
        }
    }

    pub(crate) fn recreated(id: &ObjectId, changes: Vec<FieldChange>) -> Self {
        Self {
            restarts: has_pods(id),
            changes,
            ..Self::new(Action::Recreate).noting("an immutable field differs")
        }
    }
}

fn has_pods(id: &ObjectId) -> bool {
    id.group() == "apps" && matches!(id.kind(), "Deployment" | "DaemonSet" | "StatefulSet")
}
