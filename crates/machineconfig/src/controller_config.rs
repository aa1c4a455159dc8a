//! The ControllerConfig: what to write, and when the controller is done with it.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use plimsoll_api::{ControllerConfig, ControllerConfigSpec};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Watch};
use plimsoll_tasks::{Outcome, Wait};

use crate::{
    config::Config,
    names::{BUILD_VERSION, CONTROLLER_CONFIG, RELEASE_VERSION, SERVICE_CA_ROTATE},
};

const PATIENCE: Duration = Duration::from_secs(5 * 60);

/// Writes by update, not by apply: only a precondition can keep an annotation that is someone else's
/// today and was ours yesterday.
pub(crate) struct Writer {
    client: Client,
    watch: Watch<ControllerConfig>,
    build_version: Option<String>,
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
            last: Mutex::default(),
        }
    }

    /// Returns the live object, and calls `on_rollout` if this changed what nodes are to run.
    pub(crate) async fn write(
        &self,
        config: &Config,
        on_rollout: impl FnOnce(),
    ) -> Result<Arc<ControllerConfig>, ApiError> {
        let live = self.watch.get("", CONTROLLER_CONFIG)?;
        let mut wanted = desired(live.as_deref(), config, self.build_version.as_deref());
        if let Some([sent, stored]) = &*self.last.lock()
            && *sent == config.spec
        {
            wanted.spec.clone_from(stored);
        }
        let reply = match &live {
            Some(live) if **live == wanted => return Ok(live.clone()),
            Some(_) => self.client.replace(&wanted).await,
            None => self.client.create(&wanted).await,
        };
        let stored = reply.map_err(|error| {
            let deleted = error.kind() == ErrorKind::NotFound;
            let error = if deleted {
                ApiError::new(ErrorKind::Conflict, error)
            } else {
                error
            };
            error.context(format_args!(
                "cannot write ControllerConfig {CONTROLLER_CONFIG}"
            ))
        })?;
        if live.is_none_or(|live| rolls_out(&live.spec, &stored.spec)) {
            on_rollout();
        }
        *self.last.lock() = Some([config.spec.clone(), stored.spec.clone()]);
        self.watch.record(stored.clone());
        Ok(Arc::new(stored))
    }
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
    // We never start a rotation, so we do not call one off either.
    annotations
        .entry(SERVICE_CA_ROTATE.to_owned())
        .or_insert_with(|| "false".to_owned());
    object
}

/// Whether going from one spec to the other is a rollout. The release's image changes long before
/// our turn in an update, and registry tokens are renewed all the time.
fn rolls_out(before: &ControllerConfigSpec, after: &ControllerConfigSpec) -> bool {
    let mut before = before.clone();
    before.release_image.clone_from(&after.release_image);
    before
        .internal_registry_pull_secret
        .clone_from(&after.internal_registry_pull_secret);
    before != *after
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
        .with_limit(PATIENCE)
        .with_progress(format!("ControllerConfig {generation}"))
        .into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
        for (observed, raised, why) in cases {
            let conditions: Vec<_> = raised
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
