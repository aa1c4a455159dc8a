//! Compares each reported version with the pods that the kubelet says are running.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_sandbox::{Cluster, Entry, Journal, Objects, condition};
use serde_json::Value;

use super::shop::{COMPONENTS, OPERATOR_NAMESPACE, RELEASE};
use crate::{Promise, Violation};

/// How many of the pods' last changes a violation includes.
const RECENT_CHANGES: usize = 30;

/// Checks [`Promise::Running`] for a [`Shop`](crate::Shop). It reads pods, and never the status
/// of their workloads, on which the operators rely.
#[derive(Debug)]
pub struct Witness {
    journal: Journal,
    record: Record,
    recent_changes: Vec<String>,
}

impl Witness {
    /// Starts recording pods and reports. The cluster must have the reports' CRDs.
    pub async fn new(cluster: &Cluster) -> Self {
        let kinds = ["Pod", "ClusterOperator", "ClusterVersion"].map(|kind| (kind, ""));
        Self {
            journal: cluster.journal(&kinds).await,
            record: Record::default(),
            recent_changes: Vec::new(),
        }
    }

    /// Says which version a release image has, for one that pods name by its digest.
    pub fn name_release(&mut self, image: &str, version: &str) {
        self.record.releases.insert(image.into(), version.into());
    }

    /// The version that a release image was [named](Self::name_release) with.
    pub fn release(&self, image: &str) -> Option<&str> {
        self.record.releases.get(image).map(String::as_str)
    }

    /// Judges every change since the last call, and returns them.
    pub async fn judge(&mut self) -> Result<Vec<Entry>, Violation> {
        let entries = self.journal.take().await;
        for entry in entries.clone() {
            self.recent_changes.extend(describe(&entry));
            self.recent_changes
                .drain(..self.recent_changes.len().saturating_sub(RECENT_CHANGES));
            self.record
                .see(entry.key, entry.object)
                .map_err(|violation| {
                    let changes = self.recent_changes.join("\n");
                    violation.with(&format!(
                        "at revision {}, after:\n{changes}",
                        entry.revision
                    ))
                })?;
        }
        Ok(entries)
    }

    /// The pods and reports as of the last change that was judged.
    pub fn objects(&self) -> &Objects {
        &self.record.now
    }

    /// How often a report has changed to a version.
    pub fn versions_reported(&self) -> usize {
        self.record.versions_reported
    }

    /// The version that the ClusterVersion calls completed, unless an update has begun since.
    pub fn completed(&self) -> Option<&str> {
        let key = ("ClusterVersion".to_owned(), "version".to_owned());
        let claim = Claim::of(&key.0, self.record.now.get(&key)?)?;
        claim.is_settled.then_some(claim.version)
    }
}

fn describe(entry: &Entry) -> Option<String> {
    let ((kind, name), pod) = (&entry.key, &entry.object);
    let container = &pod["status"]["containerStatuses"][0];
    let state = match pod {
        Value::Null => "gone".to_owned(),
        _ => format!(
            "{} {} ready={} deleted={}",
            container["image"],
            container["state"],
            condition(pod, "Ready")["status"],
            pod["metadata"]["deletionTimestamp"]
        ),
    };
    (kind == "Pod").then(|| format!("{} {name}: {state}", entry.revision))
}

#[derive(Debug, Default)]
struct Record {
    now: Objects,
    /// Each workload and version of which all the wanted pods have been ready at one moment.
    have_run: BTreeSet<(String, String)>,
    /// The version in each report, by its name.
    reported: BTreeMap<String, String>,
    versions_reported: usize,
    /// The version of each release image, by its pull spec.
    releases: BTreeMap<String, String>,
}

impl Record {
    fn see(&mut self, key: (String, String), object: Value) -> Result<(), Violation> {
        match object {
            Value::Null => self.now.remove(&key),
            object => self.now.insert(key, object),
        };
        let pods = self.now.iter().filter(|((kind, _), _)| kind == "Pod");
        let pods =
            Vec::from_iter(pods.filter_map(|((_, name), pod)| Pod::of(name, pod, &self.releases)));
        for (workload, wanted) in workloads("version") {
            let healthy = || (pods.iter()).filter(|pod| pod.workload == workload && pod.is_healthy);
            for pod in healthy() {
                if healthy()
                    .filter(|other| other.version == pod.version)
                    .count()
                    >= wanted
                {
                    self.have_run.insert((workload.into(), pod.version.into()));
                }
            }
        }
        for ((kind, name), report) in &self.now {
            let Some(Claim {
                version,
                is_settled,
            }) = Claim::of(kind, report)
            else {
                continue;
            };
            let is_new = self
                .reported
                .insert(name.clone(), version.into())
                .as_deref()
                != Some(version);
            self.versions_reported += usize::from(is_new);
            for (workload, wanted) in workloads(name).filter(|_| is_new || is_settled) {
                let mismatch = (pods.iter())
                    .find(|pod| pod.workload == workload && pod.runs && pod.version != version);
                if let Some(Pod {
                    name: pod,
                    version: other,
                    ..
                }) = mismatch
                {
                    let why = format!("{kind} {name} reports {version}, and {pod} runs {other}");
                    return Err(Promise::Running.broken(why));
                }
                let has_run = self.have_run.contains(&(workload.into(), version.into()));
                Promise::Running.require(has_run, || {
                    format!("{kind} {name} reports {version}, which {wanted} of {workload}'s pods have not run")
                })?;
            }
        }
        Ok(())
    }
}

/// The workloads that a report covers, and how many pods each wants.
fn workloads(report: &str) -> impl Iterator<Item = (&'static str, usize)> {
    let is_release = report == "version";
    let components = COMPONENTS
        .iter()
        .filter(move |(name, _)| is_release || *name == report);
    let operands = components.flat_map(|(_, operands)| operands);
    (operands.map(|operand| (operand.name, operand.pods))).chain(is_release.then_some((RELEASE, 1)))
}

struct Claim<'a> {
    version: &'a str,
    /// The report does not say that it is on its way to another version.
    is_settled: bool,
}

impl<'a> Claim<'a> {
    fn of(kind: &str, report: &'a Value) -> Option<Self> {
        let status = &report["status"];
        let (entry, is_settled) = match kind {
            "ClusterVersion" => (
                (status["history"].as_array()?.iter()).find(|e| e["state"] == "Completed")?,
                status["history"][0]["state"] == "Completed",
            ),
            _ => (
                (status["versions"].as_array()?.iter()).find(|e| e["name"] == "operator")?,
                condition(report, "Progressing")["status"] != "True",
            ),
        };
        let version = entry["version"].as_str()?;
        Some(Self {
            version,
            is_settled,
        })
    }
}

struct Pod<'a> {
    name: &'a str,
    workload: &'a str,
    version: &'a str,
    /// Its container runs, and it has not been told to stop.
    runs: bool,
    /// It runs and is ready, or is a Job's and has succeeded.
    is_healthy: bool,
}

impl<'a> Pod<'a> {
    /// From the image that the container runtime reports, not the one that was asked for.
    fn of(name: &'a str, pod: &'a Value, releases: &'a BTreeMap<String, String>) -> Option<Self> {
        let container = &pod["status"]["containerStatuses"][0];
        let release = (container["imageID"].as_str()).and_then(|image| releases.get(image));
        let (workload, version) = match release {
            Some(version) if name.starts_with(OPERATOR_NAMESPACE) => (RELEASE, version.as_str()),
            // The components' operators run the release's image too.
            Some(_) => return None,
            None => (container["image"].as_str()?.rsplit_once('/')?.1).split_once(':')?,
        };
        let stays = pod["metadata"]["deletionTimestamp"].is_null();
        let is_running = !container["state"]["running"].is_null();
        let is_ready = is_running && condition(pod, "Ready")["status"] == "True";
        let is_healthy = match pod["metadata"]["ownerReferences"][0]["kind"].as_str() {
            Some("Job") => pod["status"]["phase"] == "Succeeded",
            // A pod that is deleted as it starts can still become ready. These kinds create no
            // other until it has ended, and their controllers count it.
            Some("DaemonSet" | "StatefulSet") => is_ready,
            _ => is_ready && stays,
        };
        let runs = is_running && stays;
        Some(Self {
            name,
            workload,
            version,
            runs,
            is_healthy,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Replays steps such as `web-a 1 ready` and `report 1 progressing`.
    fn replay(story: &str) -> Result<(), Violation> {
        let mut record = Record::default();
        let install = "web-a 1 ready, web-b 1 ready, agent-a 1 ready, report 1 rest";
        install.split(", ").chain(story.split(", ")).try_for_each(|step| {
            let [name, version, state] = Vec::from_iter(step.split(' '))[..] else {
                unreachable!("{step}");
            };
            let is = |wanted| if state == wanted { "True" } else { "False" };
            let Some((workload, _)) = name.split_once('-') else {
                let status = json!({
                    "versions": [{"name": "operator", "version": version}],
                    "conditions": [{"type": "Progressing", "status": is("progressing")}],
                });
                return record.see(("ClusterOperator".into(), "storefront".into()), json!({"status": status}));
            };
            let container = json!({"image": format!("host:1/shop/{workload}:{version}"), "state": {"running": {}}});
            let pod = json!({
                "metadata": {"deletionTimestamp": (state == "stopping").then_some("now")},
                "status": {"containerStatuses": [container], "conditions": [{"type": "Ready", "status": is("ready")}]},
            });
            record.see(("Pod".into(), name.into()), pod)
        })
    }

    #[test]
    fn a_version_needs_all_of_its_pods_and_none_of_another() {
        let begin = "report 1 progressing, agent-a 2 ready, web-a 2 ready";
        for (rest, kept) in [
            ("web-b 2 ready, report 2 rest", true),
            ("web-c 2 ready, web-b 1 stopping, report 2 rest", true),
            ("web-b 2 ready, web-b 2 unready, report 2 rest", true),
            ("web-b 2 unready, report 2 rest", false),
            ("web-b 2 unready, report 2 progressing", false),
            ("web-a 2 unready, web-b 2 ready, report 2 rest", false),
            ("web-c 2 ready, report 2 rest", false),
            ("web-b 2 ready, report 1 rest", false),
            ("web-b 2 ready, report 2 rest, web-c 3 unready", false),
        ] {
            let result = replay(&format!("{begin}, {rest}"));
            assert_eq!(result.is_ok(), kept, "{rest}: {result:?}");
        }
    }
}
