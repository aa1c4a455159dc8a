//! How a ClusterOperator names the Lease of its operator, so that readers can tell whether anybody
//! still stands behind its status.

use plimsoll_api::{ClusterOperatorStatus, RelatedObject};

use crate::state::extension_of;

/// The entry of `status.extension` that holds `namespace/name`.
const LEASE_KEY: &str = "plimsoll.dev/lease";

/// The namespace and name of the Lease that the writer of `status` holds while it runs.
///
/// It takes both `plimsoll.dev/lease` in the extension and an entry of `relatedObjects`. Other
/// operators list Leases for other reasons, and a program that takes over may keep the extension.
pub fn lease_of(status: &ClusterOperatorStatus) -> Option<(&str, &str)> {
    let (namespace, name) = in_extension(status)?;
    let listed = status.related_objects.contains(&related(namespace, name));
    listed.then_some((namespace, name))
}

/// Makes `status` name this Lease, or none.
pub(crate) fn name_lease(status: &mut ClusterOperatorStatus, lease: Option<(&str, &str)>) {
    if let Some(before) = in_extension(status).map(|(namespace, name)| related(namespace, name)) {
        status.related_objects.retain(|object| *object != before);
    }
    let mut entries = extension_of(status);
    entries.remove(LEASE_KEY);
    if let Some((namespace, name)) = lease {
        entries.insert(LEASE_KEY.to_owned(), format!("{namespace}/{name}").into());
        let entry = related(namespace, name);
        status.related_objects.retain(|object| *object != entry);
        status.related_objects.push(entry);
    }
    status.extension = (!entries.is_empty()).then_some(entries.into());
}

fn in_extension(status: &ClusterOperatorStatus) -> Option<(&str, &str)> {
    let text = status.extension.as_ref()?.get(LEASE_KEY)?.as_str()?;
    text.split_once('/')
}

fn related(namespace: &str, name: &str) -> RelatedObject {
    RelatedObject::new("coordination.k8s.io", "leases", namespace, name)
}
