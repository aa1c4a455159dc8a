//! A cluster that is ready for the operator, and ways to read what it reports.

use std::{ops::Deref, path::PathBuf, process::Command};

use plimsoll_sandbox::{
    Audit, Kubelet, MCO_NAMESPACE, MachineConfigRelease as Release, Pools, Process, Recorder,
    Sandbox, condition, eventually,
};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_plimsoll");
pub(crate) const ACCOUNT: &str = "machine-config-operator";
pub(crate) const USER: &str =
    "system:serviceaccount:openshift-machine-config-operator:machine-config-operator";
pub(crate) const MACHINE_KINDS: &[&str] =
    &["controllerconfigs", "machineconfigpools", "machineconfigs"];

pub(crate) struct Site {
    pub(crate) kubelet: Kubelet,
    pub(crate) kubeconfig: PathBuf,
    mount: TempDir,
    sandbox: Sandbox,
}

impl Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Site {
    /// Only the required settings, and no machine-config CRD.
    pub(crate) async fn bare() -> Self {
        let sandbox = Sandbox::start().await.unwrap();
        let kinds = ["clusteroperators", "infrastructures", "networks", "dnses"];
        sandbox.install_openshift_crds(&kinds).await;
        sandbox.install_machine_config_settings().await;
        let kubeconfig = service_account(&sandbox).await;
        Self {
            kubelet: sandbox.kubelet(MCO_NAMESPACE),
            kubeconfig,
            mount: tempfile::tempdir().unwrap(),
            sandbox,
        }
    }

    /// With the machine-config CRDs, three masters and two workers.
    pub(crate) async fn with_nodes() -> (Self, Pools) {
        let site = Self::bare().await;
        site.install_openshift_crds(MACHINE_KINDS).await;
        let pools = site.pools();
        pools.add_nodes("master", 3).await;
        pools.add_nodes("worker", 2).await;
        (site, pools)
    }

    /// With release `1` rolled out, and its operator running.
    pub(crate) async fn installed() -> (Self, Pools, Process) {
        let (site, pools) = Self::with_nodes().await;
        let operator = site.deploy(&Release::new("1")).await;
        site.at(&Release::new("1")).await;
        (site, pools, operator)
    }

    pub(crate) fn images_json(&self) -> PathBuf {
        self.mount.path().join("images.json")
    }

    pub(crate) fn command(&self, release: &Release) -> Command {
        release.command(BINARY.as_ref(), &self.kubeconfig, &self.images_json())
    }

    /// Puts a release's inputs in place.
    pub(crate) async fn stage(&self, release: &Release) {
        release.write_images(&self.images_json());
        release.apply_os_config_map(self).await;
    }

    /// Puts a release's inputs in place and starts its operator.
    pub(crate) async fn deploy(&self, release: &Release) -> Process {
        self.stage(release).await;
        Process::spawn(&self.command(release))
    }

    /// Stops one operator and starts the next.
    pub(crate) async fn replace(&self, old: Process, release: &Release) -> Process {
        assert!(old.terminate().await.success());
        self.deploy(release).await
    }

    pub(crate) async fn record_status(&self) -> Recorder {
        self.record("ClusterOperator", "machine-config").await
    }

    pub(crate) async fn status_until(&self, what: &str, test: impl FnMut(&Value) -> bool) -> Value {
        self.wait_for("ClusterOperator", "machine-config", what, test)
            .await
    }

    /// Waits until the operator reports the release, and is at rest.
    pub(crate) async fn at(&self, release: &Release) -> Value {
        let expected = versions_of(release);
        let done = |operator: &Value| {
            versions(operator) == expected && flags(operator) == "True False False"
        };
        self.status_until(&format!("at rest at {expected}"), done)
            .await
    }

    /// Waits until a key of the extension holds `text`.
    pub(crate) async fn reports(&self, key: &str, text: &str) -> Value {
        self.status_until(&format!("{key} holds {text}"), |operator| {
            extension(operator, key).contains(text)
        })
        .await
    }

    /// Waits until Degraded has this reason, and a message that ends so.
    pub(crate) async fn fails(&self, reason: &str, ending: &str) -> Value {
        let test = |operator: &Value| {
            let degraded = condition(operator, "Degraded");
            degraded["reason"] == reason
                && degraded["message"]
                    .as_str()
                    .unwrap_or_default()
                    .ends_with(ending)
        };
        self.status_until(&format!("{reason}: {ending}"), test)
            .await
    }

    pub(crate) async fn workload(&self, operand: &str) -> Value {
        let kind = if operand == "controller" {
            "Deployment"
        } else {
            "DaemonSet"
        };
        self.get(kind, &format!("{MCO_NAMESPACE}/machine-config-{operand}"))
            .await
    }

    /// The name of the configuration that a pool is moving to.
    pub(crate) async fn target(&self, pool: &str) -> String {
        self.get("MachineConfigPool", pool).await["spec"]["configuration"]["name"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// Waits until admission refuses a request with these words. It is only ever tried as a dry run.
    pub(crate) async fn denies(&self, method: &str, path: &str, mut body: Value, words: &str) {
        if method == "DELETE" {
            body["dryRun"] = json!(["All"]);
        }
        let path = format!("{path}?dryRun=All");
        eventually(&format!("{method} {path} is denied: {words}"), || async {
            let error = self.request(method, &path, Some(&body)).await.err()?;
            error.to_string().contains(words).then_some(())
        })
        .await;
    }

    /// Waits until the status reports that this many workers are at the pool's target.
    pub(crate) async fn wait_for_workers(&self, count: usize) {
        let target = self.target("worker").await;
        let message = format!("all {count} nodes are at latest configuration {target}");
        self.reports("worker", &message).await;
    }

    /// Asserts that the events since `audit` began caused no request. A change that does need a
    /// status write follows them, and shows that the operator has seen them.
    pub(crate) async fn assert_idle_since(&self, mut audit: Audit) {
        self.patch_status("MachineConfigPool", "worker", json!({"machineCount": 7}))
            .await;
        self.reports("worker", "all 7 nodes").await;
        let requests = audit.take().await.into_iter();
        let work = requests.filter(|request| request.is_work() && request.resource != "events");
        assert_eq!(
            Vec::from_iter(work.map(|request| request.resource)),
            ["clusteroperators"]
        );
    }

    /// The operator's permissions are enough, and it writes no Node and no CRD.
    pub(crate) async fn assert_permissions_suffice(&self) {
        let requests = self.requests(USER).await;
        assert!(!requests.is_empty());
        for request in requests {
            let is_others = matches!(&*request.resource, "customresourcedefinitions" | "nodes");
            assert!(
                request.code != 403 && !(is_others && request.is_write()),
                "{request}"
            );
        }
    }
}

/// A ServiceAccount with the permissions that the operator asks for, and no others.
async fn service_account(sandbox: &Sandbox) -> PathBuf {
    sandbox.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": MCO_NAMESPACE, "name": ACCOUNT}})).await;
    for object in
        plimsoll_machineconfig::permissions()
            .unwrap()
            .objects(ACCOUNT, MCO_NAMESPACE, ACCOUNT)
    {
        sandbox.apply(&object).await;
    }
    let kubeconfig = sandbox
        .kubeconfig_for_service_account(&format!("{MCO_NAMESPACE}/{ACCOUNT}"))
        .await;
    let account = sandbox.through(&kubeconfig).await;
    let last = format!("/api/v1/namespaces/{MCO_NAMESPACE}/secrets");
    eventually("the roles hold", || async {
        account.request("GET", &last, None).await.ok()
    })
    .await;
    kubeconfig
}

/// Available, Progressing and Degraded.
pub(crate) fn flags(operator: &Value) -> String {
    ["Available", "Progressing", "Degraded"]
        .map(|kind| flag(operator, kind))
        .join(" ")
}

pub(crate) fn flag(operator: &Value, kind: &str) -> String {
    condition(operator, kind)["status"]
        .as_str()
        .unwrap_or("absent")
        .to_owned()
}

pub(crate) fn extension<'a>(operator: &'a Value, key: &str) -> &'a str {
    operator["status"]["extension"][key]
        .as_str()
        .unwrap_or_default()
}

pub(crate) fn versions(operator: &Value) -> Value {
    let entries = operator["status"]["versions"]
        .as_array()
        .into_iter()
        .flatten();
    entries
        .map(|entry| (entry["name"].as_str().unwrap(), entry["version"].clone()))
        .collect()
}

pub(crate) fn versions_of(release: &Release) -> Value {
    let images = release.images();
    let image = |key| images.get(key).unwrap_or(&images["machineConfigOperator"]);
    json!({
        "operator": release.version(),
        "operator-image": images["machineConfigOperator"],
        "machineconfigcontroller": image("machineConfigController"),
        "machineconfigdaemon": image("machineConfigDaemon"),
        "machineconfigserver": image("machineConfigServer"),
    })
}

/// Available never left True, Degraded never left False, and the versions went through `releases`.
pub(crate) async fn assert_smooth(history: &Recorder, releases: &[&Release]) {
    assert_eq!(
        history
            .changes(|operator| flag(operator, "Available"))
            .await,
        ["True"]
    );
    assert_eq!(
        history.changes(|operator| flag(operator, "Degraded")).await,
        ["False"]
    );
    assert_eq!(
        history.changes(versions).await,
        releases
            .iter()
            .map(|release| versions_of(release))
            .collect::<Vec<_>>()
    );
}
