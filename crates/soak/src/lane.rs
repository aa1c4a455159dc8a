//! One operator under test, with its proxy, stand-ins and journal.

use std::{
    ffi::OsString,
    fmt,
    path::{Path, PathBuf},
    process::Command,
};

use plimsoll_sandbox::{Cluster, Journal, Objects, Process, Signal, eventually};
use serde_json::{Value, json};

use crate::{Operator, Promise, Tally, Violation, interceptor::Interceptor, subject::Subject};

/// How many of an operator's last log lines a violation includes.
const LOG_TAIL: usize = 40;

/// One operator on a cluster. Lanes of different operators can share a cluster.
pub struct Lane {
    pub(crate) cluster: Cluster,
    pub(crate) subject: Subject,
    pub(crate) journal: Journal,
    pub(crate) binary: PathBuf,
    pub(crate) interceptor: Interceptor,
    pub(crate) process: Option<Process>,
    /// The command line of the release that is deployed.
    pub(crate) args: Vec<OsString>,
    /// What the scenario adds to it, until the next reset.
    pub(crate) flags: &'static [&'static str],
    wrong_flags: &'static [&'static str],
    /// The objects as of the last change that was taken from the journal.
    pub(crate) objects: Objects,
    /// What an undisturbed install and an undisturbed update leave.
    pub(crate) end_states: Vec<Value>,
    pub(crate) tally: Tally,
    credentials: PathBuf,
    /// What this trial's earlier processes logged.
    past_logs: String,
}

impl fmt::Debug for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lane")
            .field("operator", &self.operator())
            .finish_non_exhaustive()
    }
}

impl Lane {
    /// Installs what `operator` needs. `binary` is `plimsoll`.
    pub async fn new(cluster: &Cluster, binary: &Path, operator: Operator, tally: &Tally) -> Self {
        let subject = Subject::new(cluster, operator).await;
        let credentials = credentials(cluster, &operator.to_string()).await;
        Self {
            cluster: cluster.clone(),
            journal: subject.journal().await,
            subject,
            binary: binary.to_owned(),
            interceptor: Interceptor::new(cluster, &credentials).await,
            process: None,
            args: Vec::new(),
            flags: &[],
            wrong_flags: &[],
            objects: Objects::new(),
            end_states: Vec::new(),
            tally: tally.clone(),
            credentials,
            past_logs: String::new(),
        }
    }

    /// The operator that it runs.
    pub fn operator(&self) -> Operator {
        self.subject.operator
    }

    /// Ends the operator and deletes all that it made, so that an install can follow.
    pub async fn reset(&mut self) {
        self.kill().await;
        self.interceptor = self.new_interceptor().await;
        self.flags = &[];
        self.past_logs.clear();
        self.subject.wipe().await;
        // A write that was on its way may still land, so look again until nothing is left.
        loop {
            self.journal.take().await;
            self.objects = self.journal.peek(Objects::clone);
            if self.objects.is_empty() {
                self.journal.take().await;
                return;
            }
            for (kind, name) in self.objects.keys() {
                self.cluster.delete(kind, name).await;
            }
        }
    }

    /// Gives these flags to every later process, to show that a check catches a wrong configuration.
    pub fn misconfigure(&mut self, flags: &'static [&'static str]) {
        self.wrong_flags = flags;
        // Such an operator ends in another state: without a Lease, its status names none.
        self.end_states.clear();
    }

    /// Starts the operator, which must not be running.
    pub fn start(&mut self) {
        self.interceptor.proxy.up();
        self.process = Some(self.spawn(&self.interceptor));
    }

    /// Kills the operator, and deletes its Lease so that the next need not wait.
    pub async fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.reap().await;
    }

    /// Stops the operator with SIGTERM.
    pub(crate) async fn terminate(&mut self) -> Result<(), Violation> {
        let Some(process) = &self.process else {
            return Ok(());
        };
        let status = process.terminate().await;
        self.reap().await;
        Promise::Converges.require(status.success(), || format!("SIGTERM gave {status}"))
    }

    async fn reap(&mut self) {
        if let Some(process) = self.process.take() {
            process.wait().await;
            self.keep_logs(&process);
        }
        self.interceptor.disconnect();
        if !self.lease().await.is_null() {
            self.cluster.delete("Lease", self.subject.lease()).await;
        }
    }

    pub(crate) fn signal(&self, signal: Signal) {
        self.process
            .iter()
            .for_each(|process| process.signal(signal));
    }

    pub(crate) fn spawn(&self, interceptor: &Interceptor) -> Process {
        let mut command = Command::new(&self.binary);
        command.args(&self.args).arg("--listen=");
        command.args(self.flags).args(self.wrong_flags);
        Process::spawn(
            command
                .arg("--kubeconfig")
                .arg(interceptor.proxy.kubeconfig()),
        )
    }

    pub(crate) async fn new_interceptor(&self) -> Interceptor {
        Interceptor::new(&self.cluster, &self.credentials).await
    }

    pub(crate) async fn lease(&self) -> Value {
        self.cluster.get("Lease", self.subject.lease()).await["spec"].take()
    }

    pub(crate) fn keep_logs(&mut self, process: &Process) {
        self.past_logs += &format!("{}(process {} ends)\n", process.logs(), process.id());
    }

    /// The last lines that the operator's processes logged.
    pub(crate) fn log_tail(&self) -> String {
        let logs =
            self.past_logs.clone() + &self.process.as_ref().map(Process::logs).unwrap_or_default();
        let lines = Vec::from_iter(logs.lines());
        lines[lines.len().saturating_sub(LOG_TAIL)..].join("\n")
    }
}

/// The permissions come from RBAC, so that an API server refuses them just after its start, as a real one does.
async fn credentials(cluster: &Cluster, user: &str) -> PathBuf {
    let group = "rbac.authorization.k8s.io";
    let binding = json!({
        "apiVersion": format!("{group}/v1"), "kind": "ClusterRoleBinding",
        "metadata": {"name": format!("soak-{user}")},
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": user}],
    });
    cluster.apply(&binding).await;
    let kubeconfig = cluster.kubeconfig_for_unprivileged(user);
    let user = cluster.through(&kubeconfig).await;
    let allowed = || async { user.request("GET", "/api/v1/namespaces", None).await.ok() };
    eventually("the binding holds", allowed).await;
    kubeconfig
}
