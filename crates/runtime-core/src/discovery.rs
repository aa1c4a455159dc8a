//! Finding a kind's resource, one group at a time, so that a group that is down hides no other.

use std::{collections::HashMap, sync::Arc, time::Instant};

use parking_lot::Mutex;
use serde::Deserialize;

use crate::{ApiError, Client, ErrorKind, Request, Resource, resource::group_path};

/// A kind that the server serves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    resource: Resource,
    namespaced: bool,
}

impl Served {
    /// Where its objects are.
    pub fn resource(&self) -> &Resource {
        &self.resource
    }

    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.namespaced
    }
}

#[derive(Default)]
pub(crate) struct Catalog(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Group>>>>);

#[derive(Default)]
struct Group {
    kinds: Vec<Served>,
    /// When the last request ended, and how.
    last: Option<(Instant, Option<ApiError>)>,
}

#[derive(Deserialize)]
struct ResourceList {
    resources: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    kind: String,
    #[serde(default)]
    namespaced: bool,
}

impl Client {
    /// Find a kind. A kind that was found is remembered; one that was not is asked for again.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Served, ApiError> {
        let asked = Instant::now();
        let group = self
            .shared
            .catalog
            .0
            .lock()
            .entry(api_version.to_owned())
            .or_default()
            .clone();
        let mut group = group.lock().await;
        let find = |group: &Group| {
            group
                .kinds
                .iter()
                .find(|served| served.resource.kind() == kind)
                .cloned()
        };
        if let Some(served) = find(&group) {
            return Ok(served);
        }
        // Callers that queued behind one request share its answer.
        if group.last.as_ref().is_none_or(|(ended, _)| *ended < asked) {
            let error = self
                .kinds(api_version)
                .await
                .map(|kinds| group.kinds = kinds)
                .err();
            group.last = Some((Instant::now(), error));
        }
        find(&group).ok_or_else(|| match &group.last {
            Some((_, Some(error))) if error.kind() != ErrorKind::NoSuchKind => error
                .clone()
                .context(format_args!("cannot discover {api_version}")),
            _ => ApiError::new(
                ErrorKind::NoSuchKind,
                format!("the server does not serve {kind} in {api_version}"),
            ),
        })
    }

    /// Forget what was discovered of a group's version, after the server answered 404 for one of its kinds.
    pub fn forget_discovery(&self, api_version: &str) {
        self.shared.catalog.0.lock().remove(api_version);
    }

    async fn kinds(&self, api_version: &str) -> Result<Vec<Served>, ApiError> {
        let list: ResourceList = self
            .send(&Request::get(group_path(api_version)))
            .await?
            .json()?;
        let whole = list
            .resources
            .into_iter()
            .flatten()
            .filter(|entry| !entry.name.contains('/'));
        Ok(whole
            .map(|entry| Served {
                resource: Resource::new(api_version, entry.kind, entry.name),
                namespaced: entry.namespaced,
            })
            .collect())
    }
}
