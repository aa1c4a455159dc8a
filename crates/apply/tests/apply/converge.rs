//! Writing A and then applying B ends as creating B does. The server's own create is the reference.
//!
//! `PLIMSOLL_CONVERGE_ROUNDS` repeats the test with other authors and more pairs, from `PLIMSOLL_CONVERGE_SEED`.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::{StreamExt, stream};
use plimsoll_apply::{Action, Applier, LABEL, Options, RECREATE, Settings};
use plimsoll_runtime::{ApiError, ConnectArgs, Trigger};
use plimsoll_sandbox::{Cluster, Sandbox, eventually};
use serde_json::{Value, json};

use crate::{
    fixture::{manifest, oven_crd},
    pairs::{Kind, kinds, merge},
};

/// Who writes A. Only `kubectl` is the real program; for the others, the test sends the request that they send.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Author {
    ThisProcess,
    EarlierProcess,
    FirstRelease,
    Kubectl,
    KubectlServerSide,
    Helm3,
    Helm4,
    GoOperator,
}
use Author::*;
const AUTHORS: [Author; 8] = [
    ThisProcess,
    EarlierProcess,
    FirstRelease,
    Kubectl,
    KubectlServerSide,
    Helm3,
    Helm4,
    GoOperator,
];

struct Case<'k> {
    kind: &'k Kind,
    pair: [Value; 2],
    author: Author,
    has_additions: bool,
    /// Gives names and node ports to the object, and to the reference.
    number: usize,
}

struct Bench {
    cluster: Cluster,
    applier: Applier,
    earlier: Applier,
}

/// The server picks ports from 30086 up while it can, so the pairs that fix one have the lowest numbers.
fn port(number: usize) -> usize {
    30000 + number
}

fn placed(object: &Value, number: usize) -> Value {
    let text = object
        .to_string()
        .replace("NAME", &format!("case{number}x"));
    (text.replace("30000", &port(number).to_string()).parse()).unwrap()
}

impl Bench {
    async fn path(&self, object: &Value) -> String {
        self.applier.locate(&manifest(object)).await.unwrap().path()
    }

    async fn create(&self, object: &Value, query: &str) -> Result<Value, plimsoll_sandbox::Error> {
        let path = self.path(object).await;
        let path = format!("{}?{query}", path.rsplit_once('/').unwrap().0);
        self.cluster.request("POST", &path, Some(object)).await
    }

    async fn write_first(&self, case: &Case<'_>) {
        let (mut first, options) = (placed(&case.pair[0], case.number), Options::new());
        let helm = json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": "a", "meta.helm.sh/release-namespace": "default"}}});
        match case.author {
            Helm3 | Helm4 => merge(&mut first, &helm),
            FirstRelease => first["metadata"]["labels"][LABEL] = json!("test"),
            _ => {}
        }
        let apply_as = async |manager| {
            let path = format!("{}?fieldManager={manager}", self.path(&first).await);
            self.cluster
                .request("APPLY", &path, Some(&first))
                .await
                .unwrap()
        };
        match case.author {
            ThisProcess => drop(
                self.applier
                    .apply(&manifest(&first), &options)
                    .await
                    .unwrap(),
            ),
            // The first release encoded `stringData` too. Its pull secrets cannot be told from linked ones.
            FirstRelease
                if first["stringData"].is_null() && first["imagePullSecrets"].is_null() =>
            {
                drop(apply_as("plimsoll-test").await)
            }
            EarlierProcess | FirstRelease => drop(
                self.earlier
                    .apply(&manifest(&first), &options)
                    .await
                    .unwrap(),
            ),
            Helm4 => drop(apply_as("helm").await),
            Helm3 => drop(self.create(&first, "fieldManager=helm").await.unwrap()),
            GoOperator => drop(
                (self
                    .create(&first, "fieldManager=cluster-version-operator")
                    .await)
                    .unwrap(),
            ),
            Kubectl | KubectlServerSide => {}
        }
    }

    async fn write_with_kubectl(&self, cases: &[Case<'_>]) {
        for (author, flag) in [(Kubectl, "false"), (KubectlServerSide, "true")] {
            let theirs = cases.iter().filter(|case| case.author == author);
            let items = Value::from_iter(theirs.map(|case| placed(&case.pair[0], case.number)));
            let file = self.cluster.dir().join("first.json");
            let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
            std::fs::write(&file, list.to_string()).unwrap();
            let (side, file) = (format!("--server-side={flag}"), file.to_str().unwrap());
            (self
                .cluster
                .kubectl(&["apply", "--validate=false", &side, "-f", file]))
            .await;
        }
    }

    /// As a controller does.
    async fn add_to(&self, object: &Value, case: &Case<'_>) {
        let Some(added) = case.kind.added.as_object().filter(|_| case.has_additions) else {
            return;
        };
        let certificate =
            BASE64_STANDARD.encode(std::fs::read(self.cluster.dir().join("ca.crt")).unwrap());
        let path = self.path(object).await;
        eventually("the additions are stored", || async {
            let mut live = self.cluster.request("GET", &path, None).await.unwrap();
            merge(&mut live, &json!({"metadata": {"annotations": {}}}));
            for (at, patch) in added {
                let patch = patch.to_string().replace("CERTIFICATE", &certificate);
                if let Some(parent) = live.pointer_mut(at) {
                    merge(parent, &patch.parse().unwrap());
                }
            }
            let path = format!("{path}?fieldManager=injector");
            self.cluster.request("PUT", &path, Some(&live)).await.ok()
        })
        .await;
    }

    async fn apply(&self, object: &Value) -> Result<Action, ApiError> {
        eventually("the apply ends", || async {
            match self.applier.apply(&manifest(object), &Options::new()).await {
                Err(error) if error.message().contains("being deleted") => {
                    let release = json!({"metadata": {"finalizers": null}});
                    let path = self.path(object).await;
                    drop(self.cluster.request("PATCH", &path, Some(&release)).await);
                    None
                }
                Err(error) if error.message().contains("has been modified") => None,
                result => Some(result.map(|applied| applied.action())),
            }
        })
        .await
    }

    /// What is wrong, if anything is.
    async fn judge(&self, case: &Case<'_>) -> Result<(), String> {
        let [first, mut second] = case.pair.each_ref().map(|it| placed(it, case.number));
        let reference = placed(&case.pair[1], case.number + 1);
        self.add_to(&first, case).await;
        self.add_to(&reference, case).await;
        let preview = (self.applier.preview(&manifest(&second), &Options::new())).await;
        let mut result = self.apply(&second).await;
        if let (Err(error), Ok(_)) = (&preview, &result) {
            return Err(format!("only the preview fails: {error}"));
        }
        // A refusal must say what to do, and that must work.
        if result
            .as_ref()
            .is_err_and(|error| error.message().contains(RECREATE))
        {
            second["metadata"]["annotations"][RECREATE] = json!("true");
            result = self.apply(&second).await;
        }
        let action = match result {
            Err(error) if error.message().contains("keep that version") => return Ok(()),
            result => result.map_err(|error| error.to_string())?,
        };
        let is_new = first["webhooks"] != second["webhooks"]
            || first["spec"]["conversion"] != second["spec"]["conversion"];
        if is_new || matches!(action, Action::Created | Action::Recreated) {
            self.add_to(&second, case).await;
        }
        let read = async |object: &Value, number| {
            let live = self
                .cluster
                .request("GET", &self.path(object).await, None)
                .await;
            comparable(
                live.unwrap(),
                number,
                object["spec"]["ports"][0]["nodePort"].is_number(),
            )
        };
        let found = read(&second, case.number).await;
        let mut differences = Vec::new();
        compare(
            "",
            &found,
            &read(&reference, case.number + 1).await,
            &mut differences,
        );
        differences
            .is_empty()
            .then_some(())
            .ok_or(differences.join("; "))
    }
}

/// Without what differs between any two objects, and our own marks.
fn comparable(mut live: Value, number: usize, has_fixed_port: bool) -> Value {
    let (uid, port) = (live["metadata"]["uid"].to_string(), port(number));
    let hide = |value: &mut Value| {
        if value.is_number() {
            *value = json!(if has_fixed_port && *value == port {
                "fixed"
            } else {
                "allocated"
            });
        }
    };
    (live
        .pointer_mut("/spec/ports")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten())
    .filter_map(|port| port.get_mut("nodePort"))
    .for_each(hide);
    live.pointer_mut("/spec/healthCheckNodePort").map(hide);
    if live["spec"]["clusterIP"]
        .as_str()
        .is_some_and(|ip| ip != "None")
    {
        merge(
            &mut live["spec"],
            &json!({"clusterIP": "allocated", "clusterIPs": null}),
        );
    }
    let ours = json!({"status": null, "metadata": {"creationTimestamp": null, "generation": null,
        "managedFields": null, "resourceVersion": null, "labels": {LABEL: null},
        "annotations": {RECREATE: null, "plimsoll.dev/own-entries": null, "deprecated.daemonset.template.generation": null}}});
    merge(&mut live, &ours);
    // The server gives a Job with no labels those of its pod, and ours always has one.
    if live["kind"] == "Job" {
        live["metadata"]["labels"] = json!({});
    }
    let text = live.to_string().replace(&uid, "\"UID\"");
    text.replace(&format!("case{number}x"), "NAME")
        .parse()
        .unwrap()
}

fn compare(at: &str, found: &Value, wanted: &Value, differences: &mut Vec<String>) {
    match (found, wanted) {
        (Value::Object(one), Value::Object(other)) => {
            for key in BTreeSet::from_iter(one.keys().chain(other.keys())) {
                compare(
                    &format!("{at}.{key}"),
                    &found[key],
                    &wanted[key],
                    differences,
                );
            }
        }
        (Value::Array(one), Value::Array(other)) if one.len() == other.len() => {
            (one.iter().zip(other))
                .for_each(|(a, b)| compare(&format!("{at}[]"), a, b, differences));
        }
        _ if found == wanted => {}
        _ => differences.push(format!("{at} is {found}, not {wanted}")),
    }
}

async fn round(kinds: &[Kind], seed: u64, extra: usize) -> Vec<String> {
    let sandbox = Sandbox::start().await.unwrap();
    sandbox.install_crd(&oven_crd("example.com")).await;
    let connect = ConnectArgs::default().with_kubeconfig(sandbox.kubeconfig());
    let client = connect.connect().await.unwrap();
    let applier = || Applier::new(&client, Settings::new("test"), &Trigger::new());
    let bench = &Bench {
        cluster: (*sandbox).clone(),
        applier: applier(),
        earlier: applier(),
    };
    let (mut random, mut drawn) = (fastrand::Rng::with_seed(seed), Vec::new());
    for kind in kinds {
        for pair in kind.pairs(extra, &mut random) {
            drawn.push(Case {
                kind,
                pair,
                author: AUTHORS[random.usize(..AUTHORS.len())],
                has_additions: random.bool(),
                number: 0,
            });
        }
    }
    drawn.sort_by_key(|case| !json!(case.pair).to_string().contains("30000"));
    (drawn.iter_mut().enumerate()).for_each(|(index, case)| case.number = 2 * index);
    let count = drawn.len();
    // Choices of two axes may contradict each other.
    let mut cases = Vec::new();
    for case in drawn {
        let (first, reference) = (
            placed(&case.pair[0], case.number),
            placed(&case.pair[1], case.number + 1),
        );
        if bench.create(&first, "dryRun=All").await.is_ok()
            && bench.create(&reference, "").await.is_ok()
        {
            bench.write_first(&case).await;
            cases.push(case);
        }
    }
    assert!(
        cases.len() * 100 > count * 97,
        "{} of {count} pairs are valid",
        cases.len()
    );
    bench.write_with_kubectl(&cases).await;
    println!("seed {seed}: {} pairs", cases.len());
    let judged = stream::iter(&cases).map(async |case| {
        let (problem, [a, b]) = (bench.judge(case).await.err()?, &case.pair);
        Some(format!(
            "seed {seed}, {:?}: {problem}\n  A: {a}\n  B: {b}",
            case.author
        ))
    });
    let problems: Vec<_> = judged.buffered(4).collect().await;
    problems.into_iter().flatten().collect()
}

#[tokio::test]
async fn an_update_ends_as_a_fresh_install_does() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, rounds) = (
        setting("PLIMSOLL_CONVERGE_SEED", 1),
        setting("PLIMSOLL_CONVERGE_ROUNDS", 1),
    );
    let (kinds, extra) = (kinds(), if rounds > 1 { 6 } else { 1 });
    for seed in seed..seed + rounds {
        let problems = round(&kinds, seed, extra).await;
        assert!(
            problems.is_empty(),
            "{} differ:\n{}",
            problems.len(),
            problems.join("\n")
        );
    }
}
