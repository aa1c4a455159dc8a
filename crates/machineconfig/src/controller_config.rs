//! The ControllerConfig: what to write, and when the controller is done with it.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use plimsoll_api::{ControllerConfig, ControllerConfigSpec, MachineConfigPool as Pool};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Watch};
use plimsoll_tasks::{Outcome, Wait};
use serde_json::{Value, json};

use crate::{
    build_version,
    config::Config,
    names::{BUILD_VERSION, CONTROLLER_CONFIG, RELEASE_VERSION, SERVICE_CA_ROTATE},
};

const TIMEOUT: Duration = Duration::from_secs(5 * 60);

/// Writes by update, not by apply: only a precondition can keep an annotation that is someone else's
/// today and was ours yesterday.
pub(crate) struct Writer {
    client: Client,
    watch: Watch<ControllerConfig>,
    build_version: Option<String>,
    /// Whether we have made a generation, and not yet read which controller completed it.
    awaits_version: AtomicBool,
    /// The last spec that we sent, and as the server stored it, having pruned or defaulted fields.
    last: Mutex<Option<[ControllerConfigSpec; 2]>>,
}

impl Writer {
    pub(crate) fn new(
        client: &Client,
        watch: Watch<ControllerConfig>,
        build_version: Option<String>,
    ) -> Self {
        Self {
            client: client.clone(),
            watch,
            build_version,
            awaits_version: AtomicBool::new(false),
            last: Mutex::default(),
        }
    }

    /// Call it only once the controller has rolled out. Returns the live object, and calls `on_rollout` if this
    /// changed what nodes are to run, with whether the release stayed the same.
    pub(crate) async fn write(
        &self,
        config: &Config,
        pools: &[Arc<Pool>],
        on_rollout: impl FnOnce(bool),
    ) -> Result<Arc<ControllerConfig>, ApiError> {
        let live = self.watch.get("", CONTROLLER_CONFIG)?;
        let current = live
            .as_ref()
            .and_then(|live| live.annotation(BUILD_VERSION));
        let completed = live.as_deref().filter(|live| completion(live).is_done());
        let is_fresh = current.is_none() || self.awaits_version.load(Relaxed);
        let version = (self.build_version.as_deref())
            .or_else(|| build_version::from_render_error(pools, current))
            .or_else(|| build_version::reported(completed.filter(|_| is_fresh)?));
        let mut wanted = desired(live.as_deref(), config, version);
        if let Some([sent, stored]) = &*self.last.lock()
            && *sent == config.spec
        {
            wanted.spec.clone_from(stored);
        }
        let stored = self.store(live.as_ref(), wanted).await?;
        if live
            .as_ref()
            .is_none_or(|live| live.metadata.generation != stored.metadata.generation)
        {
            self.awaits_version.store(true, Relaxed);
        } else if completed.is_some() {
            self.awaits_version.store(false, Relaxed);
        }
        if live
            .as_ref()
            .is_none_or(|live| rolls_out(&live.spec, &stored.spec))
        {
            on_rollout(
                live.as_ref()
                    .is_some_and(|live| is_of_release(live, config)),
            );
        }
        *self.last.lock() = Some([config.spec.clone(), stored.spec.clone()]);
        Ok(stored)
    }

    /// Keeps certificates and credentials from going stale while a rollout holds the rest back.
    pub(crate) async fn refresh(&self, config: &Config) -> Result<(), ApiError> {
        let live = self.watch.get("", CONTROLLER_CONFIG)?;
        let Some(live) = live.filter(|live| is_of_release(live, config)) else {
            return Ok(());
        };
        let mut wanted = ControllerConfig::clone(&live);
        copy_credentials(&config.spec, &mut wanted.spec);
        self.store(Some(&live), wanted).await.map(drop)
    }

    /// Whether the daemons are being told to rewrite their kubeconfig; `None` while there is no ControllerConfig.
    pub(crate) fn is_rotating(&self) -> Result<Option<bool>, ApiError> {
        let live = self.watch.get("", CONTROLLER_CONFIG)?;
        Ok(live.map(|live| live.annotation(SERVICE_CA_ROTATE) == Some("true")))
    }

    pub(crate) async fn set_rotating(&self, yes: bool) -> Result<(), ApiError> {
        let Some(live) = self.watch.get("", CONTROLLER_CONFIG)? else {
            return Ok(());
        };
        let mut wanted = ControllerConfig::clone(&live);
        let annotations = wanted.metadata.annotations.get_or_insert_default();
        annotations.insert(SERVICE_CA_ROTATE.to_owned(), yes.to_string());
        self.store(Some(&live), wanted).await.map(drop)
    }

    async fn store(
        &self,
        live: Option<&Arc<ControllerConfig>>,
        wanted: ControllerConfig,
    ) -> Result<Arc<ControllerConfig>, ApiError> {
        let reply = match live {
            Some(live) if **live == wanted => return Ok(live.clone()),
            Some(_) => self.client.replace(&wanted).await,
            None => self.client.create(&wanted).await,
        };
        let stored = reply.map_err(|error| {
            stale_as_conflict(error).context(format_args!(
                "cannot write ControllerConfig {CONTROLLER_CONFIG}"
            ))
        })?;
        self.watch.record(stored.clone());
        Ok(Arc::new(stored))
    }
}

/// Reports an object that was created or deleted since its last watch event as a conflict.
pub(crate) fn stale_as_conflict(error: ApiError) -> ApiError {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::AlreadyExists => ApiError::new(ErrorKind::Conflict, error),
        _ => error,
    }
}

fn is_of_release(live: &ControllerConfig, config: &Config) -> bool {
    live.annotation(RELEASE_VERSION) == Some(config.settings.version.as_str())
}

/// `live` with our spec and annotations. Without a `build_version`, the one that is there stays.
fn desired(
    live: Option<&ControllerConfig>,
    config: &Config,
    build_version: Option<&str>,
) -> ControllerConfig {
    let mut object = live
        .cloned()
        .unwrap_or_else(|| ControllerConfig::new(CONTROLLER_CONFIG));
    object.spec.clone_from(&config.spec);
    let annotations = object.metadata.annotations.get_or_insert_default();
    annotations.insert(RELEASE_VERSION.to_owned(), config.settings.version.clone());
    annotations.extend(build_version.map(|version| (BUILD_VERSION.to_owned(), version.to_owned())));
    // The task `KubeconfigCA` starts and ends a rotation.
    annotations
        .entry(SERVICE_CA_ROTATE.to_owned())
        .or_insert_with(|| "false".to_owned());
    object
}

/// The fields that daemons put in place without a new configuration.
fn copy_credentials(from: &ControllerConfigSpec, to: &mut ControllerConfigSpec) {
    to.kube_api_server_serving_ca_data = from.kube_api_server_serving_ca_data.clone();
    to.internal_registry_pull_secret = from.internal_registry_pull_secret.clone();
    to.image_registry_bundle_data = from.image_registry_bundle_data.clone();
    to.image_registry_bundle_user_data = from.image_registry_bundle_user_data.clone();
}

/// Whether going from one spec to the other is a rollout. The release's image changes long before
/// our turn in an update, and upstream's operator embeds metadata and zero values that we leave out.
fn rolls_out(before: &ControllerConfigSpec, after: &ControllerConfigSpec) -> bool {
    let mut before = before.clone();
    before.release_image.clone_from(&after.release_image);
    copy_credentials(after, &mut before);
    if let (Some(before), Some(after)) = (&mut before.infra, &after.infra) {
        before.metadata.clone_from(&after.metadata);
    }
    if let (Some(before), Some(after)) = (&mut before.dns, &after.dns) {
        before.metadata.clone_from(&after.metadata);
    }
    without_zeros(json!(before)) != without_zeros(json!(after))
}

fn without_zeros(value: Value) -> Option<Value> {
    let value = match value {
        Value::Object(fields) => {
            let fields = fields
                .into_iter()
                .filter_map(|(key, value)| Some((key, without_zeros(value)?)));
            Value::Object(fields.collect())
        }
        Value::Array(items) => items.into_iter().map(without_zeros).collect(),
        value => value,
    };
    let zeros = [
        json!(null),
        json!(false),
        json!(0),
        json!(""),
        json!([]),
        json!({}),
    ];
    (!zeros.contains(&value)).then_some(value)
}

pub(crate) fn completion(live: &ControllerConfig) -> Outcome {
    let (generation, observed) = (
        live.metadata.generation.unwrap_or_default(),
        live.status.observed_generation,
    );
    let is = |state| {
        live.status
            .condition(&format!("TemplateController{state}"))
            .is_some_and(|condition| condition.is_true())
    };
    let why = match (is("Completed"), is("Running"), is("Failing")) {
        _ if generation != observed => {
            format!(
                "status for ControllerConfig {} is being reported for {observed}, expecting it for {generation}",
                live.name()
            )
        }
        (true, false, false) => return Outcome::Done,
        (completed, running, failing) => {
            format!(
                "ControllerConfig has not completed: completed({completed}) running({running}) failing({failing})"
            )
        }
    };
    Wait::new(format!("controllerconfig is not completed: {why}"))
        .with_step("waitForControllerConfigToBeCompleted")
        .with_limit(TIMEOUT)
        .with_progress(format!("ControllerConfig {generation}"))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_upstreams_operator_writes_differently_is_no_rollout() {
        let spec = |domain: &str, platform: Value, metadata: Value| {
            let dns =
                json!({"metadata": metadata, "spec": {"baseDomain": domain, "platform": platform}});
            serde_json::from_value(json!({"dns": dns})).unwrap()
        };
        let theirs = spec(
            "a",
            json!({"type": ""}),
            json!({"name": "cluster", "uid": "1"}),
        );
        assert!(!rolls_out(
            &theirs,
            &spec("a", Value::Null, json!({"name": "cluster"}))
        ));
        assert!(rolls_out(
            &theirs,
            &spec("b", Value::Null, json!({"name": "cluster"}))
        ));
    }

    #[test]
    fn completion_needs_the_generation_and_all_three_conditions() {
        let cases: [(i64, &[&str], Option<&str>); 5] = [
            (2, &["Completed"], None),
            (
                1,
                &["Completed"],
                Some("status for ControllerConfig c is being reported for 1, expecting it for 2"),
            ),
            (
                2,
                &[],
                Some(
                    "ControllerConfig has not completed: completed(false) running(false) failing(false)",
                ),
            ),
            (
                2,
                &["Completed", "Running"],
                Some(
                    "ControllerConfig has not completed: completed(true) running(true) failing(false)",
                ),
            ),
            (
                2,
                &["Completed", "Failing"],
                Some(
                    "ControllerConfig has not completed: completed(true) running(false) failing(true)",
                ),
            ),
        ];
        for (observed, true_types, why) in cases {
            let conditions: Vec<_> = true_types
                .iter()
                .map(
                    |state| json!({"type": format!("TemplateController{state}"), "status": "True"}),
                )
                .collect();
            let live = json!({"metadata": {"name": "c", "generation": 2}, "status": {"observedGeneration": observed, "conditions": conditions}});
            let found = match completion(&serde_json::from_value(live).unwrap()) {
                Outcome::Waiting(wait) => Some(wait.timed_out().to_string()),
                outcome => (!outcome.is_done()).then(String::new),
            };
            let prefix = "timed out waiting for the condition during waitForControllerConfigToBeCompleted: controllerconfig is not completed";
            assert_eq!(found, why.map(|why| format!("{prefix}: {why}")));
        }
    }
}
