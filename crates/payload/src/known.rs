//! The capabilities that a release knows, as its ClusterVersion CRD lists them.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use serde_json::Value;

use crate::Entry;

const CRD: &str = "clusterversions.config.openshift.io";
const CAPABILITIES_POINTER: &str = "/schema/openAPIV3Schema/properties/status/properties/capabilities/properties/knownCapabilities/items/enum";
/// Names live as long as the process, so their number and length are bounded.
const MAX_NAMES: usize = 1024;
const MAX_NAME_BYTES: usize = 253;

/// The capabilities that a ClusterVersion CRD allows, or `None` if it allows any.
pub fn capabilities_in_crd(crd: &Value) -> Option<Vec<&str>> {
    let mut versions = crd["spec"]["versions"].as_array()?.iter();
    let version = versions.find(|version| version["name"] == "v1")?;
    let names = version.pointer(CAPABILITIES_POINTER)?.as_array()?;
    Some(names.iter().filter_map(Value::as_str).collect())
}

/// The index of each ClusterVersion CRD in `entries`, and its capabilities. There is one CRD for
/// each feature set.
pub(crate) fn lists(entries: &[Entry]) -> Vec<(usize, Vec<&'static str>)> {
    let list = |entry: &Entry| {
        let id = entry.id();
        if !id.is_crd() || id.name() != CRD {
            return None;
        }
        let crd = entry.manifest().to_value();
        Some(
            capabilities_in_crd(&crd)?
                .into_iter()
                .filter_map(intern)
                .collect(),
        )
    };
    (entries.iter().enumerate())
        .filter_map(|(at, entry)| Some((at, list(entry)?)))
        .collect()
}

/// [`Capabilities`](crate::Capabilities) hands its names out as `&'static str`.
fn intern(name: &str) -> Option<&'static str> {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    if !names.contains(name) && names.len() < MAX_NAMES && name.len() <= MAX_NAME_BYTES {
        names.insert(name.to_owned().leak());
    }
    names.get(name).copied()
}
