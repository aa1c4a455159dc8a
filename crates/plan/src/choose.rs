//! Which manifests the cluster would get, and what that choice is based on.

use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::prepare::Policy;
use plimsoll_featuregates::{DEFAULT_FEATURE_SET, FeatureGate, Gates};
use plimsoll_payload::{Capabilities, Exclusion, Payload, Selection, Selector};
use plimsoll_source::{Kind, Scope, Snapshot, Source, answer::Error};

use crate::{
    args::Args,
    basis::{Basis, Mode, Release},
    component::Loaded,
    fetch::Fetcher,
};

const KINDS: &[Kind] = &[Kind::ClusterVersion, Kind::FeatureGate];

pub(crate) struct Choice {
    pub(crate) source: Option<Source>,
    pub(crate) cluster_version: Option<ClusterVersion>,
    pub(crate) payload: Payload,
    pub(crate) selection: Selection,
    /// What the cluster gets from the release that it leaves, where that was loaded.
    pub(crate) before: Option<Selection>,
    /// Whether the cluster has yet to complete a release, so that the operator would install this one.
    pub(crate) installing: bool,
    pub(crate) gates: Gates,
    pub(crate) components: Vec<Loaded>,
    /// Those of the release that is given with `--from`.
    pub(crate) components_before: Option<Vec<Loaded>>,
    pub(crate) basis: Basis,
}

impl Choice {
    pub(crate) async fn make(args: &Args) -> Result<Self, Error> {
        let (source, snapshot) = match args.offline || args.from.is_some() {
            true => (None, Snapshot::default()),
            false => {
                let source = args.source.open(Scope::Everything).await?;
                let snapshot = source.snapshot(KINDS).await?;
                (Some(source), snapshot)
            }
        };
        let (mode, client) = match (&source, &args.from) {
            (Some(Source::Live(client)), _) => (Mode::Cluster, Some(client)),
            (Some(Source::Saved(_)), _) => (Mode::Saved, None),
            (None, Some(_)) => (Mode::Releases, None),
            (None, None) => (Mode::Offline, None),
        };
        let fetcher = Fetcher { args, client };
        let mut from = (snapshot.cluster_version.as_ref()).map(|cluster| Release {
            version: cluster.status.desired.version.clone(),
            image: cluster.status.desired.image.clone(),
        });
        let (mut current, mut components_before) = (None, None);
        if let Some(name) = &args.from {
            let (payload, components) = fetcher.load(name, |_| None).await?;
            from = Some(Release::new(&payload));
            (current, components_before) = (Some(payload), Some(components));
        }
        let image_of = |version: &str| {
            let same = from.as_ref().filter(|from| from.version == version);
            (args.release_image.clone()).or(same.map(|from| from.image.clone()))
        };
        let (payload, components) = fetcher.load(&args.payload, image_of).await?;

        let no_crd = source
            .as_ref()
            .and_then(|s| s.missing_crd(&snapshot, Kind::ClusterVersion));
        let mut notes = Vec::from_iter(no_crd);
        let installing = (snapshot.cluster_version.as_ref())
            .is_some_and(|cluster| cluster.status.last_completed().is_none());
        if installing {
            notes.push("No release has completed yet, so this is an install: all run levels start at once, and nothing is deleted".into());
        }
        let cluster = with_capabilities(args, &snapshot);
        let policy = Policy::default().with_exclude(args.exclude.as_deref().unwrap_or_default());
        let gates = gates(args, &snapshot, &payload, &mut notes);
        let mut selector = policy.selector_for(&cluster, &gates, &payload);
        // Only the release that the cluster leaves can show that this one turns a capability on.
        if let (Some(from), None) = (&from, &current)
            && from.image != payload.image()
            && skips_for_capabilities(&payload, &selector)
        {
            let pulled = match mode {
                Mode::Cluster => fetcher.pull(&from.image).await.map_err(|e| e.to_string()),
                _ => Err("saved files do not hold it".to_owned()),
            };
            current = pulled.map(|(payload, _)| payload).map_err(|cause| notes.push(format!(
                "Whether the update enables a disabled capability is not known without the current release: {cause}"
            ))).ok();
        }
        let before = current.map(|current| {
            let gates = self::gates(args, &snapshot, &current, &mut Vec::new());
            current.select(&policy.selector_for(&cluster, &gates, &current))
        });
        if let Some(before) = &before {
            let next = policy.selector_for_update(&cluster, &gates, before, &payload);
            let added = next.capabilities().enabled();
            notes.extend((added.filter(|name| !selector.capabilities().is_enabled(name))).map(|name| {
                format!("The update enables the capability {name}, which it attaches to objects that are already there")
            }));
            selector = next;
        }

        let selection = payload.select(&selector);
        notes.extend(selection.warnings().iter().map(ToString::to_string));
        let capabilities = selector.capabilities();
        let disabled = (capabilities.known()).filter(|name| !capabilities.is_enabled(name));
        let basis = Basis {
            mode,
            release: Release::new(&payload),
            from,
            feature_set: gates.feature_set().into(),
            profile: payload.profile().into(),
            enabled_capabilities: capabilities.enabled().map(Into::into).collect(),
            disabled_capabilities: disabled.map(Into::into).collect(),
            notes,
            missing: source
                .as_ref()
                .map_or(Vec::new(), |_| snapshot.missing(KINDS)),
        };
        Ok(Self {
            source,
            cluster_version: snapshot.cluster_version,
            payload,
            selection,
            before,
            installing,
            gates,
            components,
            components_before,
            basis,
        })
    }
}

/// The ClusterVersion, as it would be with `--capabilities` in its spec.
fn with_capabilities(args: &Args, snapshot: &Snapshot) -> ClusterVersion {
    let mut cluster = snapshot.cluster_version.clone().unwrap_or_default();
    if !args.capabilities.is_empty() {
        let named = |baseline: &&str| args.capabilities.iter().any(|name| name == baseline);
        let widest = Capabilities::baselines().filter(named).last();
        let spec = cluster.spec.capabilities.get_or_insert_default();
        spec.baseline_capability_set = widest.unwrap_or("None").into();
        (spec.additional_enabled_capabilities).clone_from(&args.capabilities);
    }
    cluster
}

/// The gates that will hold once the release runs. A cluster lists them only from then on, but the
/// release ships what it will list.
fn gates(args: &Args, snapshot: &Snapshot, payload: &Payload, notes: &mut Vec<String>) -> Gates {
    let object = snapshot.feature_gate.as_ref();
    let own_set = object.map(FeatureGate::feature_set);
    let set = (args.feature_set.as_deref().or(own_set)).unwrap_or(DEFAULT_FEATURE_SET);
    if object.is_none()
        && args.feature_set.is_none()
        && (snapshot.saved
            || snapshot
                .missing(&[Kind::FeatureGate])
                .iter()
                .any(|m| m.is_unread()))
    {
        notes.push("The feature set is not known, so Default is assumed; see --feature-set".into());
    }
    let version = payload.release().version();
    let listed = |version| {
        let object = object.filter(|_| own_set == Some(set));
        Some(Gates::resolve(object, version)).filter(|gates| !gates.is_unknown_version())
    };
    let shipped = payload.shipped_gates(set);
    if let Some(gates) = listed(version) {
        return gates;
    }
    let gated = |entry: &plimsoll_payload::Entry| {
        (entry
            .manifest()
            .annotation(plimsoll_payload::annotation::FEATURE_GATE))
        .is_some()
    };
    if !shipped.is_unknown_version() || !payload.entries().iter().any(gated) {
        return shipped;
    }
    let current = (snapshot.cluster_version.as_ref())
        .and_then(|cluster| listed(&cluster.status.desired.version));
    let instead = current
        .as_ref()
        .map_or("every gate is taken to be off".into(), |gates| {
            format!("those of {} are used", gates.version())
        });
    notes.push(format!(
        "The gates of {version} are not known for {set}, so {instead}"
    ));
    current.unwrap_or(shipped)
}

fn skips_for_capabilities(payload: &Payload, selector: &Selector) -> bool {
    (payload.select(selector).manifests().iter())
        .any(|selected| matches!(selected.exclusion(), Some(Exclusion::DisabledCapability(_))))
}
