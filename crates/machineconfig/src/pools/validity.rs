//! Whether the configuration that a pool reports belongs to this release.

use std::{collections::BTreeMap, sync::Arc};

use plimsoll_api::MachineConfigPool as Pool;
use serde::Deserialize;

use super::streams::Streams;
use crate::names::{CONTROLLER_IMAGE, GROUP, OS_OVERRIDDEN, RELEASE_VERSION};

/// What this release expects of a rendered MachineConfig.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Expected<'a> {
    pub(crate) version: &'a str,
    pub(crate) controller_image: &'a str,
    pub(crate) os_image: &'a str,
    /// Where given, they say which OS image each pool has.
    pub(crate) streams: Option<&'a Streams>,
}

/// The few fields that we need of a MachineConfig, whose Ignition config can run to a megabyte.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Wire")]
pub(crate) struct ConfigSummary {
    pub(crate) name: String,
    controller_image: Option<String>,
    release_version: Option<String>,
    os_image: String,
    os_overridden: bool,
}

#[derive(Deserialize)]
struct Wire {
    metadata: WireMeta,
    spec: Option<WireSpec>,
}

#[derive(Deserialize)]
struct WireMeta {
    name: String,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct WireSpec {
    #[serde(rename = "osImageURL")]
    os_image: Option<String>,
}

impl From<Wire> for ConfigSummary {
    fn from(Wire { metadata, spec }: Wire) -> Self {
        let mut annotations = metadata.annotations.unwrap_or_default();
        Self {
            name: metadata.name,
            controller_image: annotations.remove(CONTROLLER_IMAGE),
            release_version: annotations.remove(RELEASE_VERSION),
            os_image: spec.and_then(|spec| spec.os_image).unwrap_or_default(),
            os_overridden: annotations
                .remove(OS_OVERRIDDEN)
                .is_some_and(|value| value == "true"),
        }
    }
}

/// No check compares git hashes: an operand built from another commit is as good as any.
pub(super) fn check(
    pool: &Pool,
    configs: &[Arc<ConfigSummary>],
    expected: Expected,
) -> Result<(), String> {
    let (name, reported) = (pool.name(), &pool.status.configuration);
    if pool.spec.configuration.name.is_empty() {
        return Err(format!("configuration spec for pool {name} is empty"));
    }
    if reported.name.is_empty() {
        return Err(format!("configuration status for pool {name} is empty"));
    }
    if reported.source.is_empty() {
        return Err(format!(
            "list of MachineConfigs that were used to generate configuration for pool {name} is empty"
        ));
    }
    let find = |name: &str| {
        let found = configs.iter().find(|config| config.name == name);
        found.ok_or_else(|| format!("machineconfig.{GROUP} \"{name}\" not found"))
    };
    let rendered = find(&reported.name)?;
    for source in &reported.source {
        find(&source.name)?;
    }
    is_current(name, rendered, expected)
}

/// If the release's controller rendered it, the OS image and release version may be absent. They
/// must still match if present, since two releases may ship the same controller.
fn is_current(pool: &str, rendered: &ConfigSummary, expected: Expected) -> Result<(), String> {
    let config = &rendered.name;
    let mismatch = |what, expected, got: &str| {
        Err(format!(
            "{what} mismatch for {pool} in {config} expected: {expected} got: {got}"
        ))
    };
    let has_our_controller = match &rendered.controller_image {
        Some(image) if image != expected.controller_image => {
            return mismatch("controller image", expected.controller_image, image);
        }
        image => image.is_some(),
    };
    let is_exempt = rendered.os_overridden || (has_our_controller && rendered.os_image.is_empty());
    if rendered.os_image != expected.os_image && !is_exempt {
        return mismatch("osImageURL", expected.os_image, &rendered.os_image);
    }
    match &rendered.release_version {
        Some(version) if version != expected.version => {
            mismatch("release image version", expected.version, version)
        }
        None if !has_our_controller => Err(format!(
            "unable to access annotation {RELEASE_VERSION} for {config} expected: {}",
            expected.version
        )),
        _ => Ok(()),
    }
}
