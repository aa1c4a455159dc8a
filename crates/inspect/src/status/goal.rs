//! Whether a MachineConfig is the release's.

use jiff::Timestamp;
use plimsoll_source::Snapshot;

use super::release::Release;

/// The release that nodes should run. A pool still says `Updated` until it is given the new one.
pub(super) struct Goal<'a> {
    snapshot: &'a Snapshot,
    pub(super) version: Option<&'a str>,
    /// Whether the pools' configurations must be the release's by now.
    is_rendered: bool,
    /// In an update to multi-architecture, an older configuration has the version but the old image.
    rendered_after: Option<Timestamp>,
}

impl<'a> Goal<'a> {
    pub(super) fn new(snapshot: &'a Snapshot, release: Option<&'a Release>) -> Self {
        let operator = snapshot.operators.get("machine-config");
        let reported = operator.and_then(|operator| operator.status.version("operator"));
        let to_multi = release.filter(|r| r.to_multi_architecture && !r.applied);
        Self {
            snapshot,
            version: release.map(|release| release.version.as_str()),
            is_rendered: release.is_none_or(|r| r.applied || reported == Some(&r.version)),
            rendered_after: to_multi.and_then(|release| release.started),
        }
    }

    pub(super) fn release_of(&self, config: &str) -> Option<&'a str> {
        self.snapshot.configs.get(config)?.release.as_deref()
    }

    pub(super) fn is_met_by(&self, config: &str) -> bool {
        let created = self.snapshot.configs.get(config).and_then(|c| c.created);
        let is_too_old = created
            .zip(self.rendered_after)
            .is_some_and(|(created, start)| created < start);
        match (self.release_of(config), self.version) {
            _ if config.is_empty() || is_too_old => false,
            (Some(release), Some(version)) => release == version,
            _ => self.is_rendered,
        }
    }
}
