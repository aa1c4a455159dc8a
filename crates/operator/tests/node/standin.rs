//! The stand-in kubelet agrees with the real one: the same rollouts get the same verdicts.

use futures::future::join_all;
use plimsoll_health::{Kind, Live, Readiness};
use plimsoll_sandbox::{
    Cluster, Kubelet, Node,
    Rollout::{self, Complete, Down, Fail, Hold, ShortOfOne},
    Sandbox, Workload, condition, eventually, node_or_skip,
};
use serde_json::{Value, json};

const GOOD: &str = "standin:1";
const MISSING: &str = "standin:missing";

#[tokio::test]
async fn the_same_rollouts_get_the_same_verdicts() {
    let node = node_or_skip!(shared);
    node.push_workload(GOOD, Workload::Serve).await;
    let sandbox = Sandbox::shared().await.unwrap();
    let (real, simulated) = (
        node.namespace("real").await,
        sandbox.namespace("simulated").await,
    );
    let kubelet = sandbox.kubelet(&simulated);
    kubelet.set_nodes(1);

    let two = || json!({"replicas": 2});
    let surge = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    let scenarios: [(&str, Value, &[Rollout]); 16] = [
        ("Deployment", two(), &[Complete, ShortOfOne, Down]),
        ("Deployment", two(), &[Hold]),
        ("Deployment", json!({"replicas": 1}), &[Complete, Hold]),
        ("Deployment", json!({"replicas": 4}), &[Complete, Hold]),
        (
            "Deployment",
            json!({"strategy": {"type": "Recreate"}}),
            &[Complete, Hold],
        ),
        ("Deployment", two(), &[Complete, Fail]),
        ("DaemonSet", json!({}), &[Complete, Down]),
        ("DaemonSet", json!({}), &[Complete, Hold]),
        (
            "DaemonSet",
            json!({"updateStrategy": surge}),
            &[Complete, Hold],
        ),
        ("StatefulSet", two(), &[Complete, ShortOfOne, Down]),
        ("StatefulSet", two(), &[Complete, Hold]),
        ("StatefulSet", two(), &[Hold]),
        ("Job", json!({}), &[Complete]),
        ("Job", json!({}), &[Hold]),
        ("Job", json!({"backoffLimit": 0}), &[Fail]),
        ("Job", json!({"suspend": true}), &[Complete]),
    ];
    let scenarios = scenarios
        .iter()
        .enumerate()
        .map(async |(number, (kind, spec, steps))| {
            let subject = |namespace| Subject {
                kind,
                spec,
                namespace,
                name: format!("w{number}"),
            };
            let (real, simulated) = (subject(&real), subject(&simulated));
            for &step in *steps {
                let expected = simulated.simulate(&sandbox, &kubelet, step).await;
                real.bring_about(&node, step).await;
                // The pods are as they will stay, and their controller has only to count them.
                let what = format!("{spec} {step:?}, as the stand-in has it: {expected:?}");
                let agrees = |object: &Value| real.verdict(object) == expected;
                node.wait_for(kind, &real.path(), &what, agrees).await;
            }
        });
    join_all(scenarios).await;
    node.delete("Namespace", &real).await;
}

/// All that the operators make of a workload.
#[derive(Debug, PartialEq)]
struct Verdict {
    readiness: Readiness,
    is_down: bool,
    has_old_pods: bool,
    lacks_pods: bool,
    has_completed: bool,
    available: Value,
}

struct Subject<'a> {
    kind: &'a str,
    spec: &'a Value,
    namespace: &'a str,
    name: String,
}

impl Subject<'_> {
    fn path(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn group(&self) -> &str {
        if self.kind == "Job" { "batch" } else { "apps" }
    }

    fn verdict(&self, object: &Value) -> Verdict {
        let kind = Kind::of(self.group(), self.kind);
        let live = Live::parse(kind, object.to_string().as_bytes()).unwrap();
        let readiness = match live.readiness() {
            // After its reason, a controller's message names a ReplicaSet.
            Readiness::Failed(text) => Readiness::Failed(text.split(':').take(1).collect()),
            readiness => readiness,
        };
        Verdict {
            readiness,
            is_down: live.is_down(),
            has_old_pods: live.has_old_pods(),
            lacks_pods: live.lacks_pods(),
            has_completed: live.has_completed(),
            available: condition(object, "Available")["status"].clone(),
        }
    }

    /// The manifest whose rollout really goes as `step` says.
    fn manifest(&self, step: Rollout, image: impl Fn(&str) -> String) -> Value {
        let (mut spec, labels) = (self.spec.clone(), json!({"app": self.name}));
        let (name, args) = match (self.kind, step) {
            ("Job", Complete) => (GOOD, json!(["exit", "0"])),
            ("Job", Fail) => (GOOD, json!(["exit", "1"])),
            (_, Hold | Fail) => (MISSING, json!(["serve"])),
            _ => (GOOD, json!(["serve"])),
        };
        let container = json!({"name": "main", "image": image(name), "args": args});
        spec["template"] =
            json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        match self.kind {
            "Job" => spec["template"]["spec"]["restartPolicy"] = json!("Never"),
            _ => spec["selector"] = json!({"matchLabels": labels}),
        }
        if (self.kind, step) == ("Deployment", Fail) {
            spec["progressDeadlineSeconds"] = json!(1);
        }
        json!({
            "apiVersion": format!("{}/v1", self.group()),
            "kind": self.kind,
            "metadata": {"namespace": self.namespace, "name": self.name},
            "spec": spec,
        })
    }

    async fn simulate(&self, cluster: &Cluster, kubelet: &Kubelet, step: Rollout) -> Verdict {
        let before = cluster.get(self.kind, &self.path()).await;
        kubelet.set(&self.name, step);
        cluster.apply(&self.manifest(step, str::to_owned)).await;
        let reported = |now: &Value| {
            let status = &now["status"];
            let fields = ["observedGeneration", "startTime", "conditions"];
            *status != before["status"] && fields.iter().any(|key| !status[key].is_null())
        };
        let path = self.path();
        let object = cluster.wait_for(self.kind, &path, "a report", reported);
        self.verdict(&object.await)
    }

    /// Returns once the pods that cannot run have shown it.
    async fn bring_about(&self, node: &Node, step: Rollout) {
        let manifest = self.manifest(step, |name| node.pull_spec(name));
        node.apply(&manifest).await;
        let selector = format!("app={}", self.name);
        let pods = || node.pods(self.namespace, &selector);
        let lost = match step {
            ShortOfOne => 1,
            Down => usize::MAX,
            _ => 0,
        };
        // A pod whose image is changed loses its container, and still counts as updated.
        for pod in pods().await.iter().take(lost) {
            let image = format!("main={}", node.pull_spec(MISSING));
            let name = pod["metadata"]["name"].as_str().unwrap();
            node.kubectl(&["set", "image", "-n", self.namespace, "pod", name, &image])
                .await;
        }
        if step == Complete || (self.kind, step) == ("Job", Fail) {
            return;
        }
        let is_stuck = |pod: &Value| {
            let reason = &pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"];
            reason == "ErrImagePull" || reason == "ImagePullBackOff"
        };
        let should_be =
            |pod: &&Value| pod["spec"]["containers"][0]["image"] == node.pull_spec(MISSING);
        eventually("the pods cannot pull their image", || async {
            let pods = pods().await;
            let expected_to_fail = Vec::from_iter(pods.iter().filter(should_be));
            (!expected_to_fail.is_empty() && expected_to_fail.into_iter().all(is_stuck))
                .then_some(())
        })
        .await;
    }
}
