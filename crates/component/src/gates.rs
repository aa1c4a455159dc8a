//! Which gated tasks run.

use std::collections::BTreeSet;

use plimsoll_featuregates::{FeatureGate, Gates, Mapping, Startup};
use plimsoll_rollout::Context;
use plimsoll_runtime::{ApiError, Client, Query, Resource, Trigger, Watch};
use serde_json::json;

/// The gates that were on at the last version that the FeatureGate listed.
const NOTE: &str = "enabledGates";

/// The gates that the tasks name, as they were when first read. A component with none never reads the FeatureGate.
pub(crate) struct TaskGates {
    watch: Watch<FeatureGate>,
    at_startup: Option<(BTreeSet<String>, Startup<String>)>,
}

impl TaskGates {
    pub(crate) fn start(client: &Client, trigger: &Trigger) -> Self {
        let resource = Resource::new(
            format!("{}/{}", FeatureGate::GROUP, FeatureGate::VERSION),
            FeatureGate::KIND,
            FeatureGate::PLURAL,
        );
        Self {
            watch: Watch::start(
                client,
                Query::new(resource).name(FeatureGate::NAME),
                trigger,
            ),
            at_startup: None,
        }
    }

    /// Those of `names` that count as on. A failed read is an error: to assume "off" would run the wrong tasks.
    pub(crate) async fn enabled(
        &mut self,
        names: BTreeSet<String>,
        version: &str,
        context: &Context,
    ) -> Result<BTreeSet<String>, ApiError> {
        let (names, startup) = match &mut self.at_startup {
            Some(at_startup) if at_startup.0 == names => at_startup,
            at_startup => {
                self.watch.settled().await;
                let gates =
                    Gates::resolve(self.watch.get("", FeatureGate::NAME)?.as_deref(), version);
                let startup = Startup::new(gates, Mapping::identity(names.iter().cloned()));
                tracing::info!("{startup}");
                at_startup.insert((names, startup))
            }
        };
        // Early in an update the FeatureGate does not list our version. The last known gates then
        // apply, so that what is deployed is still reconciled.
        let remembered: BTreeSet<String> = context
            .note(NOTE)
            .and_then(|note| serde_json::from_value(note).ok())
            .unwrap_or_default();
        let is_on = |name: &&String| {
            if startup.gates().is_unknown_version() {
                remembered.contains(*name)
            } else {
                startup.is_on(*name)
            }
        };
        let enabled: BTreeSet<_> = names.iter().filter(is_on).cloned().collect();
        context.set_note(NOTE, (!enabled.is_empty()).then(|| json!(enabled)));
        Ok(enabled)
    }

    pub(crate) fn forget(context: &Context) {
        context.set_note(NOTE, None);
    }

    pub(crate) fn have_changed(&self) -> bool {
        let (Some((_, startup)), Ok(now)) =
            (&self.at_startup, self.watch.get("", FeatureGate::NAME))
        else {
            return false;
        };
        startup
            .restart_needed(now.as_deref())
            .inspect(|why| tracing::info!("stopping: {why}"))
            .is_some()
    }
}
