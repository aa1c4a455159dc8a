//! The Go operator's metrics, computed from the caches at each scrape.

use std::{collections::BTreeMap, fmt, sync::Arc};

use jiff::Timestamp;
use parking_lot::Mutex;
use plimsoll_api::{ClusterOperator, ClusterVersion, Condition, Release, UpdateHistory};
use plimsoll_payload::{Payload, Source, layout::IMAGE_REFERENCES};
use plimsoll_runtime::{Client, Trigger, Watch};
use plimsoll_updates::{Retrieval, risk_conditions};
use prometheus_client::{collector::Collector, encoding::DescriptorEncoder, metrics::MetricType};

use crate::{
    StartArgs,
    config_map::ConfigMapWatch,
    rollout::Report,
    status::{
        Pass,
        condition::{AVAILABLE, FAILING, RETRIEVED_UPDATES},
    },
};

/// The values that exist only in this process.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters(Arc<Mutex<Counts>>);

#[derive(Debug, Default)]
struct Counts {
    version: String,
    applied: usize,
    pending: usize,
    errors: usize,
    retrieved: Option<Timestamp>,
    transitions: BTreeMap<(String, String), i64>,
}

impl Counters {
    pub(crate) fn observe(&self, pass: &Pass, report: &Report) {
        let counts = &mut *self.0.lock();
        counts.version.clone_from(&pass.release.version);
        counts.retrieved = (pass.retrieval.as_ref().map(Retrieval::since)).or(counts.retrieved);
        counts.applied = report.progress.done;
        counts.pending = report.pending;
        counts.errors = report.errors;
    }

    pub(crate) fn count_transitions(
        &self,
        before: Option<&ClusterOperator>,
        after: Option<&ClusterOperator>,
    ) {
        let (Some(before), Some(after)) = (before, after) else {
            return;
        };
        let gone = (before.status.conditions.iter())
            .filter(|c| after.status.condition(&c.type_).is_none());
        let has_changed = (after.status.conditions.iter()).filter(|c| {
            (before.status.condition(&c.type_)).is_none_or(|was| was.status != c.status)
        });
        for condition in gone.chain(has_changed) {
            let key = (after.name().into(), condition.type_.clone());
            *self.0.lock().transitions.entry(key).or_default() += 1;
        }
    }
}

struct Gauges {
    name: String,
    own: Release,
    /// When the operator's own release was built.
    built: Option<Timestamp>,
    cluster_version: Watch<ClusterVersion>,
    operators: Watch<ClusterOperator>,
    installers: [(&'static str, ConfigMapWatch); 2],
    counters: Counters,
}

pub(crate) fn register(
    client: &Client,
    args: &StartArgs,
    own: &Payload,
    cluster_version: &Watch<ClusterVersion>,
    operators: &Watch<ClusterOperator>,
    counters: &Counters,
) {
    let watch = |name| ConfigMapWatch::new(client, ("openshift-config", name), &Trigger::new());
    client.metrics().register_collector(Gauges {
        name: args.name.clone(),
        own: Release::new(own.release().version(), own.image()),
        built: built(&Source::folder(&args.payload.root)),
        cluster_version: cluster_version.clone(),
        operators: operators.clone(),
        installers: [
            ("openshift-install", watch("openshift-install")),
            ("other", watch("openshift-install-manifests")),
        ],
        counters: counters.clone(),
    });
}

fn built(source: &Source) -> Option<Timestamp> {
    let bytes = source.read(IMAGE_REFERENCES).ok()?;
    let documents = plimsoll_manifest::documents(IMAGE_REFERENCES, &bytes).ok()?;
    let created = &documents.first()?.value()["metadata"]["creationTimestamp"];
    created.as_str()?.parse().ok()
}

/// A name, its help and its labels.
type Family = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
mod family {
    use super::Family;
    pub(super) const VERSION: Family = ("cluster_version", "When the cluster reached each kind of version, in epoch seconds", &["type", "version", "image", "from_version"]);
    pub(super) const PAYLOAD: Family = ("cluster_version_payload", "The release's manifests, applied and pending", &["version", "type"]);
    pub(super) const ERRORS: Family = ("cluster_operator_payload_errors", "Failed attempts to apply a manifest of the release", &["version"]);
    pub(super) const CAPABILITY: Family = ("cluster_version_capability", "1 if the capability is enabled", &["name"]);
    pub(super) const UP: Family = ("cluster_operator_up", "1 if the operator is available", &["name", "version", "reason"]);
    pub(super) const CONDITIONS: Family = ("cluster_operator_conditions", "1 if the operator's condition is True, 0 if False", &["name", "condition", "reason"]);
    pub(super) const TRANSITIONS: Family = ("cluster_operator_condition_transitions", "Changes of the condition's status that this process has seen", &["name", "condition"]);
    pub(super) const AVAILABLE_UPDATES: Family = ("cluster_version_available_updates", "The number of recommended updates", &["upstream", "channel"]);
    pub(super) const RETRIEVAL: Family = ("cluster_version_operator_update_retrieval_timestamp_seconds", "When updates were last retrieved, or else first asked for, in epoch seconds", &["name"]);
    pub(super) const CONDITIONAL_UPDATE: Family = ("cluster_version_conditional_update_condition_seconds", "When the conditional update's condition last changed, in epoch seconds", &["version", "condition", "status", "reason"]);
    pub(super) const RISK: Family = ("cluster_version_risk_conditions", "1 if the update risk applies, 0 if not, -1 if that is unknown", &["condition", "risk", "reason"]);
    pub(super) const INSTALLER: Family = ("cluster_installer", "What installed the cluster", &["type", "version", "invoker"]);
}

/// Keyed by labels, since a scrape that repeats a series is refused whole.
#[derive(Default)]
struct Samples(BTreeMap<Family, BTreeMap<Vec<String>, i64>>);

impl Samples {
    fn add(&mut self, family: Family, labels: &[&str], value: impl TryInto<i64>) {
        let labels = labels.iter().map(|&label| label.into()).collect();
        (self.0.entry(family).or_default()).insert(labels, value.try_into().unwrap_or(i64::MAX));
    }

    fn operator(&mut self, name: &str, version: &str, conditions: &[Condition]) {
        let available = plimsoll_conditions::find(conditions, AVAILABLE);
        let reason = available.map_or("NoAvailableCondition", |c| &c.reason);
        self.add(
            family::UP,
            &[name, version, reason],
            available.is_some_and(Condition::is_true),
        );
        for c in conditions.iter().filter(|c| c.is_true() || c.is_false()) {
            self.add(
                family::CONDITIONS,
                &[name, &c.type_, &c.reason],
                c.is_true(),
            );
        }
    }

    fn version(
        &mut self,
        type_: &str,
        (version, image): (&str, &str),
        from: &str,
        at: Option<Timestamp>,
    ) {
        let seconds = at.map_or(0, Timestamp::as_second);
        self.add(family::VERSION, &[type_, version, image, from], seconds);
    }

    fn cluster_version(&mut self, cluster_version: &ClusterVersion, own: (&str, &str)) {
        fn release(entry: &UpdateHistory) -> (&str, &str) {
            (&entry.version, &entry.image)
        }
        let (status, history) = (&cluster_version.status, &cluster_version.status.history);
        let created = cluster_version
            .metadata
            .creation_timestamp
            .as_ref()
            .map(|time| time.0);
        let mut completed = history.iter().filter(|entry| entry.is_completed());
        let (last, before) = (completed.next(), completed.next());
        let from = last.map_or("", |entry| &entry.version);
        if let Some(last) = last {
            let from = before.map_or("", |entry| &entry.version);
            self.version("completed", release(last), from, last.completion_time);
        }
        let initial = history.last().map(release).unwrap_or_default();
        self.version("initial", initial, "", created);
        self.version("cluster", own, last.map_or("", |_| initial.0), created);
        if let Some(newest) = history.first().filter(|entry| !entry.is_completed()) {
            self.version("updating", release(newest), from, Some(newest.started_time));
        }
        let requested = (cluster_version.spec.desired_update.as_ref())
            .map(|update| (&*update.version, &*update.image))
            .filter(|(_, image)| *image != own.1);
        if let Some(requested) = requested {
            let changes = status.conditions.iter().map(|c| c.last_transition_time);
            self.version("desired", requested, from, changes.fold(created, Ord::max));
        }
        if let Some(failing) = status.condition(FAILING).filter(|c| c.is_true()) {
            self.version(
                "failure",
                requested.unwrap_or(own),
                from,
                failing.last_transition_time,
            );
        }
        let enabled = &status.capabilities.enabled_capabilities;
        for name in status.capabilities.known_capabilities.iter().chain(enabled) {
            self.add(family::CAPABILITY, &[name], enabled.contains(name));
        }
        self.operator("version", from, &status.conditions);
        self.updates(cluster_version);
    }

    fn updates(&mut self, cluster_version: &ClusterVersion) {
        let (spec, status) = (&cluster_version.spec, &cluster_version.status);
        let count = status.available_updates.as_ref().map_or(0, Vec::len);
        let retrieved = plimsoll_conditions::is_true(&status.conditions, RETRIEVED_UPDATES);
        if retrieved || count > 0 || !spec.upstream.is_empty() {
            let upstream = Some(&*spec.upstream).filter(|url| !url.is_empty());
            let labels = [upstream.unwrap_or("<default>"), &spec.channel];
            self.add(family::AVAILABLE_UPDATES, &labels, count);
        }
        for update in &status.conditional_updates {
            for c in update
                .conditions
                .iter()
                .filter(|c| c.type_ == "Recommended")
            {
                let labels = [&*update.release.version, &c.type_, &c.status, &c.reason];
                let seconds = c.last_transition_time.as_second();
                self.add(family::CONDITIONAL_UPDATE, &labels, seconds);
            }
        }
        for (risk, c) in risk_conditions(status) {
            let value = match c.status.as_str() {
                "True" => 1,
                "False" => 0,
                _ => -1,
            };
            self.add(family::RISK, &[&c.type_, risk, &c.reason], value);
        }
    }
}

impl Gauges {
    fn samples(&self) -> Samples {
        let mut samples = Samples::default();
        let own = (&*self.own.version, &*self.own.image);
        let live = self.cluster_version.get("", &self.name);
        match &live {
            Ok(Some(live)) => samples.cluster_version(live, own),
            Ok(None) => {
                samples.add(family::UP, &["version", "", "ClusterVersionNotFound"], 0);
                samples.add(
                    family::CONDITIONS,
                    &["version", AVAILABLE, "ClusterVersionNotFound"],
                    0,
                );
            }
            Err(_) => {}
        }
        let completed = live
            .iter()
            .flatten()
            .find_map(|live| live.status.last_completed());
        samples.version(
            "current",
            own,
            completed.map_or("", |e| &e.version),
            self.built,
        );
        for operator in self.operators.list().unwrap_or_default() {
            let version = operator.status.version("operator").unwrap_or_default();
            samples.operator(operator.name(), version, &operator.status.conditions);
        }
        let mut installers = self.installers.iter();
        match installers.find_map(|(type_, watch)| Some((*type_, watch.get().ok()??))) {
            Some((type_, data)) => {
                let value = |key| data.get(key).map_or("<missing>", String::as_str);
                samples.add(
                    family::INSTALLER,
                    &[type_, value("version"), value("invoker")],
                    1,
                );
            }
            None => samples.add(family::INSTALLER, &["", "", ""], 1),
        }
        let counts = self.counters.0.lock();
        for ((name, condition), count) in &counts.transitions {
            samples.add(family::TRANSITIONS, &[name, condition], *count);
        }
        if let Some(retrieved) = counts.retrieved {
            samples.add(family::RETRIEVAL, &[""], retrieved.as_second());
        }
        if !counts.version.is_empty() {
            samples.add(
                family::PAYLOAD,
                &[&counts.version, "applied"],
                counts.applied,
            );
            samples.add(
                family::PAYLOAD,
                &[&counts.version, "pending"],
                counts.pending,
            );
            samples.add(family::ERRORS, &[&counts.version], counts.errors);
        }
        samples
    }
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for ((name, help, keys), series) in self.samples().0 {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (values, value) in series {
                let labels = Vec::from_iter(keys.iter().copied().zip(values));
                family.encode_family(&labels)?.encode_gauge(&value)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gauges").finish_non_exhaustive()
    }
}
