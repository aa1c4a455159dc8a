//! A payload joined from the manifests of 21 OpenShift repositories, with stand-ins for its operators.

use std::{collections::BTreeSet, path::Path, time::Duration};

use plimsoll_payload::{DEFAULT_PROFILE, Payload, Selector, Source};
use plimsoll_sandbox::{Kubelet, Operators, Process, Request, condition, data_or_skip};
use serde_json::{Value, json};

use crate::{
    release::{crd, object, with},
    site::{Site, USER, describe, history, stop},
};

const IMAGE: &str = "127.0.0.1:1/ocp/release:4.22.0";
const TECH_PREVIEW: &str = "TechPreviewNoUpgrade";
/// Only a TechPreview cluster gets this namespace.
const PREVIEW_NAMESPACE: &str = "openshift-lightspeed";

struct Install {
    site: Site,
    payload: Payload,
    _operators: Operators,
    /// Of the release's own operator, the one workload that belongs to no ClusterOperator.
    _kubelet: Kubelet,
}

impl Install {
    /// Supplies what an installer and other repositories would.
    async fn new(data: &Path) -> Self {
        let site = Site::with_real_crds(data).await;
        let payload =
            Payload::load(Source::folder(data.join("payload")), IMAGE, DEFAULT_PROFILE).unwrap();
        let migrations = crd(
            "migration.k8s.io",
            "v1alpha1",
            "StorageVersionMigration",
            "Cluster",
        );
        site.install_crd(&migrations).await;
        site.install_crd(&crd(
            "operators.coreos.com",
            "v1",
            "OperatorGroup",
            "Namespaced",
        ))
        .await;
        for name in "apiserver authentication kube-apiserver kube-controller-manager kube-scheduler oauth-apiserver service-ca".split(' ') {
            site.apply(&object("v1", "Namespace", &format!("openshift-{name}"))).await;
        }
        let operators = site.operators();
        let selection = payload.select(&Selector::new(payload.shipped_gates("Default")));
        for entry in selection
            .included()
            .filter(|entry| entry.id().kind() == "ClusterOperator")
        {
            let manifest = entry.manifest().to_value();
            let versions = manifest["status"]["versions"].as_array().unwrap().iter();
            let versions =
                versions.map(|v| (v["name"].as_str().unwrap(), v["version"].as_str().unwrap()));
            operators.report(entry.id().name(), &Vec::from_iter(versions));
        }
        Self {
            _kubelet: site.kubelet(crate::site::NAMESPACE),
            site,
            payload,
            _operators: operators,
        }
    }

    /// Publishes the gates of a feature set, as the config operator does.
    async fn set_features(&self, feature_set: &str) {
        let mut status = self
            .payload
            .shipped_feature_gate(feature_set)
            .unwrap()
            .to_value()["status"]
            .take();
        status["featureGates"][0]["version"] = "4.22.0".into();
        let spec = json!({"featureSet": feature_set.replace("Default", "")});
        let gate = object("config.openshift.io/v1", "FeatureGate", "cluster");
        self.site
            .apply(&with(with(gate, "spec", spec), "status", status))
            .await;
    }

    fn start(&self, data: &Path) -> Process {
        Process::spawn(
            self.site
                .command(&data.join("payload"), IMAGE)
                .arg("--listen="),
        )
    }

    /// Waits until every manifest of the feature set has its object, and gives their number.
    async fn has_everything(&self, feature_set: &str) -> usize {
        let selection = self
            .payload
            .select(&Selector::new(self.payload.shipped_gates(feature_set)));
        let applied = Vec::from_iter(
            selection
                .included()
                .filter(|e| !e.is_deletion())
                .map(|e| e.id()),
        );
        for (group, kind) in BTreeSet::from_iter(applied.iter().map(|id| (id.group(), id.kind()))) {
            let wanted = BTreeSet::from_iter(
                applied
                    .iter()
                    .filter(|id| id.is(group, kind))
                    .map(|id| id.name()),
            );
            // A list of CRDs is many megabytes, and their status is checked by the operator.
            if kind == "CustomResourceDefinition" {
                continue;
            }
            let live = self.site.list(&format!("{kind}.{group}"), "").await;
            let live =
                BTreeSet::from_iter(live.iter().map(|o| o["metadata"]["name"].as_str().unwrap()));
            assert_eq!(
                Vec::from_iter(wanted.difference(&live)),
                [&""; 0],
                "missing {kind}"
            );
        }
        selection.manifests().len()
    }

    async fn installs(&self) -> Value {
        let ended = |v: &Value| {
            history(v) == "4.22.0 Completed" || condition(v, "Failing")["status"] == "True"
        };
        let limit = Duration::from_secs(300);
        let version = self
            .site
            .wait_for_within(limit, "ClusterVersion", "version", "the install", ended)
            .await;
        assert_eq!(describe(&version, "Failing"), "False : ");
        assert_eq!(
            describe(&version, "Available"),
            "True : Done applying 4.22.0"
        );
        version
    }
}

#[tokio::test]
async fn it_installs_under_default_and_is_then_idle() {
    let data = data_or_skip!();
    let install = Install::new(&data).await;
    let site = &install.site;
    install.set_features("Default").await;
    let revisions = site.record("ClusterVersion", "version").await;
    let operator = install.start(&data);
    let version = install.installs().await;
    let mut audit = site.audit(USER).await;
    assert_eq!(describe(&version, "Upgradeable"), "absent");
    assert_eq!(
        describe(&version, "ReconciliationIssues"),
        "False NoIssues: No issues found during reconciliation"
    );
    assert_eq!(install.has_everything("Default").await, 668);
    assert_eq!(site.get("Namespace", PREVIEW_NAMESPACE).await, Value::Null);

    // Whatever an object's own write had set off would come before this repair.
    let (kind, name) = ("Deployment", "openshift-dns-operator/dns-operator");
    site.patch(kind, name, json!({"spec": {"replicas": 0}}))
        .await;
    site.wait_for(kind, name, "the repair", |web| web["spec"]["replicas"] == 1)
        .await;
    stop(operator).await;
    let mut writes = audit.take().await;
    writes.retain(|r| r.is_write() && r.is_work());
    let written = BTreeSet::from_iter(writes.iter().map(|r| format!("{} {}", r.resource, r.name)));
    let since = (revisions.revisions().await.into_iter()).skip_while(|seen| *seen != version);
    assert_eq!(
        Vec::from_iter(written),
        ["deployments dns-operator"],
        "{writes:#?}\nThe ClusterVersion since the install: {:#}",
        Value::from_iter(since)
    );

    // The release brings its own CRDs, so the server is never made to list all of them.
    let requests = site.requests(USER).await;
    let lists_every_crd = |r: &&Request| {
        r.resource == "customresourcedefinitions"
            && r.verb == "list"
            && !r.uri.contains("Selector=")
    };
    assert_eq!(requests.iter().find(lists_every_crd), None);

    // Progress is written at most once a second. The first and the last status come at once.
    let requests = requests.into_iter();
    let is_status =
        |r: &Request| r.resource == "clusterversions" && r.subresource == "status" && r.code == 200;
    let times = Vec::from_iter(requests.filter(is_status).map(|request| request.received));
    let paced = times[..times.len() - 1]
        .windows(2)
        .all(|pair| pair[1].duration_since(pair[0]).as_secs() >= 1);
    assert!(paced, "{times:?}");
    let failing = revisions
        .changes(|version| describe(version, "Failing"))
        .await;
    assert_eq!(failing, ["absent", "False : "]);
    let progress = revisions
        .changes(|version| describe(version, "Progressing"))
        .await;
    assert!(
        progress.iter().any(|text| text.contains(" of 668 done (")),
        "{progress:#?}"
    );
}

#[tokio::test]
async fn it_installs_under_tech_preview() {
    let data = data_or_skip!();
    let install = Install::new(&data).await;
    install.set_features(TECH_PREVIEW).await;
    let revisions = install.site.record("ClusterVersion", "version").await;
    let operator = install.start(&data);
    install.installs().await;
    assert_eq!(install.has_everything(TECH_PREVIEW).await, 682);
    assert_ne!(
        install.site.get("Namespace", PREVIEW_NAMESPACE).await,
        Value::Null
    );
    assert_eq!(
        revisions
            .changes(|version| describe(version, "Failing"))
            .await,
        ["absent", "False : "]
    );

    // The CRD that the operator started with did not allow this capability.
    let lists = |v: &Value| {
        v["status"]["capabilities"]
            .to_string()
            .contains("ClusterAPI")
    };
    install
        .site
        .wait_for("ClusterVersion", "version", "ClusterAPI", lists)
        .await;

    let kind = "ClusterVersionOperator";
    install
        .site
        .patch(
            kind,
            "cluster",
            json!({"spec": {"operatorLogLevel": "Debug"}}),
        )
        .await;
    install
        .site
        .wait_for(kind, "cluster", "the new level", |o| {
            o["status"]["observedGeneration"] == 2
        })
        .await;
    assert!(!operator.logs().contains("DEBUG"));
    install
        .site
        .delete("Deployment", "openshift-dns-operator/dns-operator")
        .await;
    operator
        .wait_for_log("DEBUG applied Deployment.apps openshift-dns-operator/dns-operator")
        .await;
}
