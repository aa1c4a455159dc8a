//! What a ClusterVersion asks of a payload.

use plimsoll_api::ClusterVersion;
use plimsoll_featuregates::Gates;
use plimsoll_manifest::ObjectId;
use plimsoll_payload::{Capabilities, Override, Payload, Selection, Selector};

/// What the operator's own flags and environment add to the selection. The default is nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Policy {
    exclude: String,
    always_enabled: Vec<String>,
}

impl Policy {
    /// Sets the value of `EXCLUDE_MANIFESTS`.
    pub fn with_exclude(mut self, identifier: impl Into<String>) -> Self {
        self.exclude = identifier.into();
        self
    }

    /// Adds capabilities that are on whatever the spec says.
    pub fn with_always_enabled(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.always_enabled
            .extend(names.into_iter().map(Into::into));
        self
    }

    /// The selector for a release that knows the built-in capabilities. A capability that the
    /// status lists stays on.
    pub fn selector(&self, cluster_version: &ClusterVersion, gates: &Gates) -> Selector {
        self.selector_knowing(Capabilities::new(gates), cluster_version, gates)
    }

    /// The same for `payload`, which knows the capabilities that its ClusterVersion CRD lists.
    pub fn selector_for(
        &self,
        cluster_version: &ClusterVersion,
        gates: &Gates,
        payload: &Payload,
    ) -> Selector {
        let selector = self.selector(cluster_version, gates);
        let Some(names) = payload.known_capabilities(&selector) else {
            return selector;
        };
        self.selector_knowing(
            Capabilities::new(gates).with_known(names),
            cluster_version,
            gates,
        )
    }

    fn selector_knowing(
        &self,
        known: Capabilities,
        cluster_version: &ClusterVersion,
        gates: &Gates,
    ) -> Selector {
        let spec = &cluster_version.spec;
        let asked = spec.capabilities.clone().unwrap_or_default();
        let capabilities = known
            .with_baseline(&asked.baseline_capability_set)
            .with_requested(&asked.additional_enabled_capabilities)
            .with_implicit(&cluster_version.status.capabilities.enabled_capabilities)
            .with_implicit(&self.always_enabled);
        let overrides = spec.overrides.iter().map(|entry| {
            let id = ObjectId::new(&entry.group, &entry.kind, &entry.namespace, &entry.name);
            Override::new(id, entry.unmanaged)
        });
        (Selector::new(gates.clone()).with_exclude(&self.exclude))
            .with_capabilities(capabilities)
            .with_overrides(overrides)
    }

    /// The selector for an update from `current` to `target`. It also enables the capabilities that
    /// `target` attaches to objects that the cluster already has.
    pub fn selector_for_update(
        &self,
        cluster_version: &ClusterVersion,
        gates: &Gates,
        current: &Selection,
        target: &Payload,
    ) -> Selector {
        let selector = self.selector_for(cluster_version, gates, target);
        let attached = target
            .select(&selector)
            .capabilities_attached_since(current);
        let capabilities = selector.capabilities().clone().with_implicit(attached);
        selector.with_capabilities(capabilities)
    }
}
