//! The loop: a pass on each event or deadline, and none otherwise.

use std::{
    collections::{HashSet, VecDeque},
    fmt,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use plimsoll_api::RelatedObject;
use plimsoll_apply::{Applier, CREATE_ONLY, SUSPEND, Settings};
use plimsoll_clusteroperator::{Pass, Reporter, State};
use plimsoll_inventory::Keeper;
use plimsoll_runtime::{Process, Trigger};
use plimsoll_tasks::{Backoff, Outcome, Sequence, Wait};
use plimsoll_versionstore::VersionStore;
use serde_json::{Map, Value};
use tokio::time::{sleep, timeout};

use crate::{
    Context, Operator, Plan, RENDER_CONFIG, batch::is_deletion, inventory::InventorySync,
    verdict::ObjectNote,
};

/// Runs an [`Operator`] and reports on it.
pub struct Runner<'p> {
    process: &'p Process,
    name: String,
    version: String,
    namespace: String,
    trigger: Trigger,
    applier: Applier,
    reporter: Reporter,
    versions: VersionStore,
    /// The last plan that could be made.
    plan: Plan,
    /// The notes that the cluster is known to hold; `None` until the status has been read.
    stored: Option<Map<String, Value>>,
    /// The last wait that was logged.
    logged_wait: String,
    /// The last error in writing the status that was logged.
    logged_error: String,
}

/// Whether a pass must be repeated though no event comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Retry {
    No,
    /// A rejection ends when someone grants a permission or fixes a webhook, which gives us no
    /// event.
    Slow,
    Fast,
}

impl fmt::Debug for Runner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner")
            .field("name", &self.name)
            .field("namespace", &self.namespace)
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}

impl<'p> Runner<'p> {
    /// A runner for the ClusterOperator `name`, whose own namespace is `namespace`, at `version`.
    ///
    /// Make it inside [`Process::lead`]. A pass starts whenever `trigger` fires, so give it to the operator's watches.
    pub fn new(
        process: &'p Process,
        name: &str,
        namespace: &str,
        version: &str,
        settings: Settings,
        trigger: &Trigger,
    ) -> Self {
        Self {
            process,
            name: name.to_owned(),
            version: version.to_owned(),
            namespace: namespace.to_owned(),
            trigger: trigger.clone(),
            applier: Applier::new(
                process.client(),
                settings.default_namespace(namespace),
                trigger,
            ),
            reporter: Reporter::new(process.client(), name, process.recorder(), trigger),
            versions: VersionStore::new(),
            plan: Plan::new(),
            stored: None,
            logged_wait: String::new(),
            logged_error: String::new(),
        }
    }

    /// Run until the process stops or the operator must restart, then write the last status.
    pub async fn run(mut self, operator: &mut impl Operator) {
        let process = self.process;
        tokio::select! {
            biased;
            () = process.stopping() => {}
            () = self.repeat(operator) => process.stop(),
        }
        let mut backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
        while self
            .reporter
            .flush()
            .await
            .is_err_and(|error| error.is_transient())
        {
            sleep(backoff.next_delay()).await;
        }
    }

    async fn repeat(&mut self, operator: &mut impl Operator) {
        let mut fast = Backoff::new(Duration::from_millis(20), Duration::from_secs(5));
        let mut slow = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
        let (client, name, namespace) = (self.process.client(), &self.name, &self.namespace);
        let keeper = Keeper::new(
            client,
            &self.applier,
            operator.owner(),
            name,
            namespace,
            &self.trigger,
        );
        let mut inventory = InventorySync::new(client, &self.applier, keeper, name, namespace);
        while !operator.must_restart() {
            let began = Timestamp::now();
            let retry = match self.pass(operator, &mut inventory).await {
                Retry::Fast => fast.next_delay(),
                Retry::Slow => slow.next_delay(),
                Retry::No => {
                    fast.reset();
                    slow.reset();
                    Duration::MAX
                }
            };
            let deadline = self.reporter.state().next_deadline(began);
            let until = deadline.map_or(Duration::MAX, |deadline| {
                Timestamp::now()
                    .duration_until(deadline)
                    .try_into()
                    .unwrap_or_default()
            });
            let _ = timeout(retry.min(until), self.trigger.fired()).await;
        }
    }

    async fn pass(&mut self, operator: &mut impl Operator, inventory: &mut InventorySync) -> Retry {
        self.applier.take_changed();
        let mut context = match self.reporter.status().await {
            Ok(status) => {
                let stored = (self.stored).get_or_insert_with(|| State::of(status).notes().clone());
                Context::new(
                    &self.applier,
                    &self.versions,
                    status.clone(),
                    stored.clone(),
                )
            }
            // Without the stored status, an update would read as an install.
            Err(error) if error.is_transient() => return Retry::Fast,
            Err(_) => return Retry::Slow,
        };
        let suspend = self.reporter.annotation(SUSPEND);
        context.all_suspended = suspend.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        self.applier.suspend_all(context.all_suspended);
        let started = Instant::now();
        let rendered = operator
            .render(&context)
            .await
            .map(|plan| self.adopt(plan, &mut context));
        let mut pass = Pass::new(self.plan.versions(&self.version));
        pass.relate([RelatedObject::new("", "namespaces", "", &self.namespace)]);

        let (operator, context) = (&*operator, &context);
        let sequences = rendered
            .as_ref()
            .map(|()| self.plan.sequences())
            .unwrap_or_default();
        let names = sequences.concat();
        if rendered.is_ok() {
            inventory.begin(&self.plan).await;
            pass.replace_tasks(
                [RENDER_CONFIG]
                    .into_iter()
                    .chain(names.iter().map(String::as_str)),
            );
        }
        let sequence = |names: &'_ Vec<String>| {
            names.iter().cloned().fold(Sequence::new(), |tasks, name| {
                tasks.task(
                    name.clone(),
                    async move { operator.run(&name, context).await },
                )
            })
        };
        let mut sequences: VecDeque<_> = sequences.iter().map(sequence).collect();
        let mut step = Some((
            RENDER_CONFIG.to_owned(),
            rendered.err().unwrap_or(Outcome::Done),
            started,
        ));
        let (mut retry, mut task_retry) = (Retry::No, Retry::No);
        while let Some((task, mut outcome, started)) = step.take() {
            self.process.metrics().observe_task(
                &task,
                started.elapsed(),
                matches!(outcome, Outcome::Failed(_)),
            );
            let is_last = task == names.last().map_or(RENDER_CONFIG, String::as_str);
            if is_last && outcome.is_done() && pass.stop().is_none() {
                outcome = self.finish(&mut pass, inventory, context).await;
            } else if task != RENDER_CONFIG && (is_last || !outcome.is_done()) {
                inventory.save().await;
            }
            task_retry = task_retry.max(match &outcome {
                Outcome::Waiting(wait) if wait.is_transient() => Retry::Fast,
                Outcome::Failed(_) => Retry::Slow,
                _ => Retry::No,
            });
            pass.record(task, outcome);
            // After a task that is not done, the status is reported only at the end of the pass.
            // Otherwise each pass would write it twice.
            if pass.stop().is_none() {
                retry = self.report(&mut pass, operator, context).await;
            }
            let started = Instant::now();
            while step.is_none()
                && let Some(tasks) = sequences.front_mut()
            {
                match tasks.next().await {
                    Some((task, outcome)) => step = Some((task, outcome, started)),
                    None => drop(sequences.pop_front()),
                }
            }
        }
        if pass.stop().is_some() {
            retry = self.report(&mut pass, operator, context).await;
        }
        let wait = match pass.stop() {
            Some((task, Outcome::Waiting(wait))) => format!("{task} is waiting: {wait}"),
            _ => String::new(),
        };
        if is_new_message(&mut self.logged_wait, wait) {
            tracing::info!("{}", self.logged_wait);
        }
        // A task may do more once its version is reported.
        if pass.is_complete() && context.changing_version {
            self.trigger.fire();
        }
        match inventory.must_retry(&self.plan) {
            true => retry.max(task_retry).max(Retry::Slow),
            false => retry.max(task_retry),
        }
    }

    /// Runs once every task is done: collects the versions, and prunes the objects that were
    /// removed from the manifests.
    async fn finish(
        &self,
        pass: &mut Pass,
        inventory: &mut InventorySync,
        context: &Context,
    ) -> Outcome {
        if let Err(failure) = self.plan.complete(&self.version, &self.versions) {
            return failure.into();
        }
        pass.set_versions(self.versions.snapshot());
        if context.all_suspended {
            inventory.save().await;
            return Outcome::Done;
        }
        let Some(remarks) = inventory.prune(&self.plan).await else {
            return Wait::new("what has left the manifests is yet to be pruned").into();
        };
        context.set_left_behind(remarks);
        Outcome::Done
    }

    fn adopt(&mut self, plan: Plan, context: &mut Context) {
        let ids: HashSet<_> = plan
            .manifests
            .iter()
            .map(|manifest| manifest.id())
            .collect();
        self.applier.retain(|id| ids.contains(id));
        let names: HashSet<_> = ids.iter().map(ToString::to_string).collect();
        context.retain_notes(|key, note| {
            names.contains(key) || ObjectNote::read(note.clone()).is_none()
        });
        context.retain_remarks(|key| names.contains(key));
        let reported = |(name, version)| context.reported().version(name) == Some(version);
        context.changing_version = !plan.versions(&self.version).iter().all(reported);
        self.plan = plan;
    }

    async fn report(
        &mut self,
        pass: &mut Pass,
        operator: &impl Operator,
        context: &Context,
    ) -> Retry {
        if pass.is_complete() {
            context.retain_notes(|_, note| {
                !matches!(
                    ObjectNote::read(note.clone()),
                    Some(ObjectNote::RolledOut(_))
                )
            });
        } else if pass.stop().is_some()
            && let Some(down) = self.operands_down().await
        {
            pass.set_down(down);
        }
        context.fill(pass);
        operator.annotate(pass);
        let error = self.reporter.report(pass).await.err();
        if error.is_none() {
            self.note_stored();
        }
        if is_new_message(
            &mut self.logged_error,
            error.as_ref().map(ToString::to_string).unwrap_or_default(),
        ) {
            tracing::warn!("{}", self.logged_error);
        }
        error.map_or(Retry::No, |error| {
            if error.is_transient() {
                Retry::Fast
            } else {
                Retry::Slow
            }
        })
    }

    /// A Job gets its TTL only once its completion is stored in the status, which takes another
    /// pass.
    fn note_stored(&mut self) {
        let (notes, before) = (self.reporter.state().notes().clone(), self.stored.take());
        let is_newly_finished = |(key, note): (&String, &Value)| {
            matches!(
                ObjectNote::read(note.clone()),
                Some(ObjectNote::Finished(_))
            ) && before.as_ref().and_then(|notes| notes.get(key)) != Some(note)
        };
        if notes.iter().any(is_newly_finished) {
            self.trigger.fire();
        }
        self.stored = Some(notes);
    }

    /// The workloads that have no ready pod, including those of tasks that the pass did not reach.
    /// `None` if that cannot be known.
    async fn operands_down(&self) -> Option<Vec<String>> {
        let (mut down, before) = (Vec::new(), self.reporter.state());
        for manifest in &self.plan.manifests {
            let id = manifest.id();
            let judged = !is_deletion(manifest) && manifest.annotation(CREATE_ONLY).is_none();
            if judged
                && id.group() == "apps"
                && matches!(id.kind(), "Deployment" | "DaemonSet" | "StatefulSet")
            {
                let (name, known) = (id.to_string(), self.applier.is_down(manifest).await.ok()?);
                down.extend(
                    known
                        .unwrap_or_else(|| before.is_down(&name))
                        .then_some(name),
                );
            }
        }
        self.plan.has_tasks().then_some(down)
    }
}

/// Stores `text`, and returns whether it is not empty and differs from what was last logged.
fn is_new_message(logged: &mut String, text: String) -> bool {
    std::mem::replace(logged, text) != *logged && !logged.is_empty()
}
