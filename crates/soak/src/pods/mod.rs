//! The lane on the real node, in which containers are killed and pods deleted in mid-update.

mod shop;
mod witness;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use plimsoll_sandbox::{Node, workspace_root};
use serde_json::{Value, json};
use shop::{COMPONENTS, OPERATOR_NAMESPACE};
pub use shop::{Flaw, Shop};
pub use witness::Witness;

use crate::{Promise, Tally, Violation, attempt};

const ROUND_LIMIT: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(250);
const FAULTS_PER_ROUND: usize = 4;
/// An undisturbed update takes about as long as this many pauses between faults.
const LONGEST_PAUSE_MS: u64 = 8000;

/// A [`Shop`] on a node of its own, and the checks on it.
#[derive(Debug)]
pub struct PodLane<'a> {
    node: &'a Node,
    binary: PathBuf,
    shop: Shop<'a>,
    witness: Witness,
    tally: Tally,
    updates: u32,
}

impl<'a> PodLane<'a> {
    /// Installs the release 1.0.0, undisturbed. `binary` is `plimsoll`.
    pub async fn install(node: &'a Node, binary: &Path, tally: &Tally) -> Result<Self, Violation> {
        node.install_crds(workspace_root().join("deploy/crds"))
            .await;
        let mut lane = Self {
            node,
            binary: binary.to_owned(),
            shop: Shop::new(node, binary),
            witness: Witness::new(node).await,
            tally: tally.clone(),
            updates: 0,
        };
        attempt(async {
            let installed = lane.shop.install("1.0.0").await;
            installed.map_err(|error| Promise::Converges.broken(error))?;
            lane.drive("1.0.0", 0, &mut fastrand::Rng::with_seed(0))
                .await
        })
        .await?;
        Ok(lane)
    }

    /// Updates to the next release. The seed chooses the faults and their times.
    pub async fn update(&mut self, seed: u64) -> Result<(), Violation> {
        self.updates += 1;
        let version = format!("1.0.{}", self.updates);
        attempt(async {
            let published = self.shop.publish(&version).await;
            published.map_err(|error| Promise::Converges.broken(error))?;
            let check = self.node.check(&self.binary, &[]).await;
            self.shop.request(&version).await;
            let random = &mut fastrand::Rng::with_seed(seed);
            self.drive(&version, FAULTS_PER_ROUND, random).await?;
            let report = check.end().await;
            Promise::Check.require(report["passed"] == true, || report.to_string())
        })
        .await
    }

    /// Judges every change so far.
    pub async fn judge(&mut self) -> Result<(), Violation> {
        let before = self.witness.versions_reported();
        let changes = self.witness.judge().await?.len();
        self.tally.add("object changes checked", changes);
        let versions = self.witness.versions_reported() - before;
        self.tally.add("versions reported", versions);
        Ok(())
    }

    async fn drive(
        &mut self,
        version: &str,
        mut faults: usize,
        random: &mut fastrand::Rng,
    ) -> Result<(), Violation> {
        let soon = |random: &mut fastrand::Rng| {
            Instant::now() + Duration::from_millis(random.u64(..LONGEST_PAUSE_MS))
        };
        let (deadline, mut next_fault) = (Instant::now() + ROUND_LIMIT, soon(random));
        loop {
            self.judge().await?;
            if self.witness.completed() == Some(version) {
                self.tally.add("rounds", 1);
                return Ok(());
            }
            Promise::Converges.require(Instant::now() < deadline, || {
                format!(
                    "{version} did not complete in {ROUND_LIMIT:?}\n{}",
                    self.reports()
                )
            })?;
            if faults > 0 && Instant::now() > next_fault && self.inject_fault(random).await {
                (faults, next_fault) = (faults - 1, soon(random));
            }
            self.free_leases().await;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn pods(&self) -> impl Iterator<Item = (&String, &Value)> {
        let objects = self.witness.objects().iter();
        objects.filter_map(|((kind, name), pod)| (kind == "Pod").then_some((name, pod)))
    }

    /// Deletes a pod or kills its container. Returns whether it did.
    async fn inject_fault(&self, random: &mut fastrand::Rng) -> bool {
        let live = self.pods().filter(|(_, pod)| {
            pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] != "Succeeded"
        });
        // The newest pods are those that the update is waiting for.
        let mut pods = Vec::from_iter(live);
        pods.sort_by_key(|(_, pod)| pod["metadata"]["creationTimestamp"].as_str());
        let skipped = if random.bool() {
            pods.len().saturating_sub(2)
        } else {
            0
        };
        let Some(&(name, pod)) = random.choice(&pods[skipped..]) else {
            return false;
        };
        // A container that is killed again and again is rightly reported as crashing.
        let is_fresh = pod["status"]["containerStatuses"][0]["restartCount"] == 0;
        let is_operator = name.contains("-operator-");
        let (injected, count) = if is_fresh && random.bool() {
            let count = match is_operator {
                true => "operators' containers killed",
                false => "operands' containers killed",
            };
            (self.node.kill_container(name).await, count)
        } else {
            let path = self.node.path("Pod", name).await;
            let count = match is_operator {
                true => "operators' pods deleted",
                false => "operands' pods deleted",
            };
            (
                self.node.request("DELETE", &path, None).await.is_ok(),
                count,
            )
        };
        self.tally.add(count, injected.into());
        injected
    }

    /// A leader whose container is killed, and whose pod is then replaced, leaves a Lease that
    /// would take minutes to expire.
    async fn free_leases(&self) {
        let namespaces = COMPONENTS.iter().map(|(name, _)| *name);
        for namespace in namespaces.chain([OPERATOR_NAMESPACE]) {
            for lease in self.node.list("Lease", namespace).await {
                let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
                let holds = |pod: &Value| {
                    (pod["metadata"]["uid"].as_str()).is_some_and(|uid| holder.contains(uid))
                };
                if holder.is_empty()
                    || self.pods().any(|(_, pod)| holds(pod))
                    || self.node.pods(namespace, "").await.iter().any(holds)
                {
                    continue;
                }
                let metadata = &lease["metadata"];
                let name = format!(
                    "{namespace}/{}",
                    metadata["name"].as_str().unwrap_or_default()
                );
                let free = json!({
                    "metadata": {"resourceVersion": metadata["resourceVersion"]},
                    "spec": {"holderIdentity": "", "leaseDurationSeconds": 1},
                });
                let path = self.node.path("Lease", &name).await;
                let freed = self.node.request("PATCH", &path, Some(&free)).await.is_ok();
                self.tally
                    .add("Leases released for a deleted pod", freed.into());
            }
        }
    }

    fn reports(&self) -> String {
        let lines = self.witness.objects().iter().map(|((kind, name), object)| {
            let part = if kind == "Pod" {
                "containerStatuses"
            } else {
                "conditions"
            };
            format!("{kind} {name}: {}\n", object["status"][part])
        });
        lines.collect()
    }
}
