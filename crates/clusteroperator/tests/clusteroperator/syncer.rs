//! What the syncer promises beyond library-go's.

use std::time::Duration;

use plimsoll_api::RelatedObject;
use plimsoll_clusteroperator::ControllerStatus;
use plimsoll_conditions::{Inertia, Update};
use plimsoll_sandbox::{Action, condition};
use plimsoll_versionstore::VersionStore;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::site::{Site, run, text_of, versions_of};

const AT_REST: &str = "Progressing=False/AsExpected: All is well";

/// One process of an operator whose one controller runs the operand `web`.
struct Operator {
    web: ControllerStatus,
    store: VersionStore,
    _running: JoinSet<()>,
}

impl Operator {
    fn start(site: &Site, version: &str) -> Self {
        let store = VersionStore::new();
        let syncer = site.syncer(version, &store).with_operands(["web"]);
        let syncer = syncer.with_related([RelatedObject::new("", "namespaces", "", version)]);
        Self {
            web: syncer.controller("Web"),
            store,
            _running: run(syncer),
        }
    }

    async fn report(&self, progressing: bool) {
        let conditions = vec![
            Update::new("WebAvailable", true),
            Update::new("WebProgressing", progressing),
        ];
        self.web.report(&Ok::<_, String>(conditions)).await.unwrap();
    }

    async fn install(site: &Site) -> Self {
        let operator = Self::start(site, "1");
        operator
            .web
            .relate([RelatedObject::new("", "secrets", "shop", "key")]);
        operator.store.set("web", "1");
        operator.report(false).await;
        assert_eq!(versions_of(&site.shows(AT_REST).await), "operator=1 web=1");
        operator
    }
}

fn pending(version: &str, awaited: &str) -> String {
    format!(
        "Progressing=True/Version_Pending: VersionProgressing: Working towards {version}{awaited}"
    )
}

#[tokio::test]
async fn an_install_is_not_available_until_its_versions_are_reported() {
    let site = Site::new().await;
    let operator = Operator::start(&site, "1");
    operator.report(false).await;
    let waiting = site
        .shows(&pending("1", ", waiting for the version of web"))
        .await;
    assert_eq!(
        (
            condition(&waiting, "Available")["status"].as_str(),
            &*versions_of(&waiting)
        ),
        (Some("False"), "")
    );
    operator.store.set("web", "1");
    let installed = site.shows("Available=True/AsExpected: All is well").await;
    assert_eq!(versions_of(&installed), "operator=1 web=1");
}

#[tokio::test]
async fn a_version_that_is_recorded_early_waits_for_its_conditions() {
    let site = Site::new().await;
    drop(Operator::install(&site).await);
    let operator = Operator::start(&site, "2");
    operator.store.set("web", "2");
    let held = async |expected: &str| {
        assert_eq!(versions_of(&site.shows(expected).await), "operator=1 web=1")
    };

    // The stored conditions are all good, but they are those of version 1.
    held(&pending("2", ", waiting for the controller Web")).await;
    operator.report(true).await;
    held("Progressing=True/Version_Pending::Web: VersionProgressing: Working towards 2").await;
    let hidden = [
        Update::new("WebProgressing", false),
        Update::new("WebDegraded", true).with_message("no key"),
    ];
    operator.web.set(hidden).await.unwrap();
    held("Degraded=False/AsExpected: WebDegraded: no key").await;
    operator.report(false).await;
    assert_eq!(versions_of(&site.shows(AT_REST).await), "operator=2 web=2");
}

#[tokio::test]
async fn a_condition_that_the_watch_has_not_shown_holds_a_version_back() {
    let site = Site::new().await;
    drop(Operator::install(&site).await);
    let operator = Operator::start(&site, "2");
    operator.report(false).await;
    site.shows(&pending("2", ", waiting for the version of web"))
        .await;

    site.proxy.set_rule(|call| {
        if call.verb == "watch" {
            Action::hang()
        } else {
            Action::pass()
        }
    });
    site.proxy.stall_watches();
    site.set_conditions(&["WebAvailable=False/NoPod: none"])
        .await;
    operator.store.set("web", "2");
    let shown = site
        .shows("Available=False/Web_NoPod: WebAvailable: none")
        .await;
    assert_eq!(versions_of(&shown), "operator=1 web=1");
}

#[tokio::test]
async fn an_update_that_finishes_at_once_still_shows_progressing() {
    let site = Site::new().await;
    drop(Operator::install(&site).await);
    let (history, store) = (
        site.cluster.record("ClusterOperator", &site.name).await,
        VersionStore::new(),
    );
    store.set("operator", "2");
    let _running = run(site.syncer("2", &store).with_version_removal());
    history
        .wait_for("version 2", |operator| {
            versions_of(operator) == "operator=2"
        })
        .await;
    let progressing = history
        .changes(|operator| text_of(operator, "Progressing"))
        .await;
    assert_eq!(progressing, [AT_REST, &pending("2", ""), AT_REST]);
}

#[tokio::test]
async fn neither_a_restart_nor_a_deletion_withdraws_anything() {
    let site = Site::new().await;
    drop(Operator::install(&site).await);
    let before = site.cluster.get("ClusterOperator", &site.name).await;
    let _restarted = Operator::start(&site, "1");
    site.writer()
        .set([Update::new("WebUpgradeable", true)])
        .await
        .unwrap();
    let after = site.shows("Upgradeable=True/AsExpected: All is well").await;
    let kept = |operator: &Value| {
        let status = &operator["status"];
        json!([
            status["versions"],
            status["relatedObjects"],
            condition(operator, "Available"),
            condition(operator, "Progressing")
        ])
    };
    assert_eq!(kept(&after), kept(&before));
    assert_eq!(
        after["status"]["relatedObjects"].as_array().unwrap().len(),
        2
    );

    site.cluster.delete("ClusterOperator", &site.name).await;
    assert_eq!(versions_of(&site.shows(AT_REST).await), "operator=1 web=1");
}

#[tokio::test]
async fn removed_needs_no_operand_and_a_missing_resource_is_unknown() {
    let site = Site::new().await;
    site.set_state("Removed").await;
    let operator = Operator::start(&site, "1");
    operator.report(false).await;
    assert_eq!(versions_of(&site.shows(AT_REST).await), "operator=1");

    site.cluster.delete("Shop", &site.name).await;
    let missing = site
        .shows(&format!(
            "Available=Unknown/StatusNotFound: Shop {} does not exist",
            site.name
        ))
        .await;
    assert_eq!(versions_of(&missing), "operator=1");
}

#[tokio::test]
async fn a_condition_that_cannot_be_written_is_degraded_once_the_inertia_ends() {
    let site = Site::new().await;
    let syncer = site
        .syncer("1", &VersionStore::new())
        .with_inertia(Inertia::new(Duration::from_millis(300)));
    let (web, _running) = (syncer.controller("Web"), run(syncer));
    site.proxy
        .set_rule(|call| match call.resource == "shops" && call.is_write() {
            true => Action::status(403),
            false => Action::pass(),
        });
    let error = web.report(&Err("no key")).await.unwrap_err();
    site.shows(&format!(
        "Degraded=True/WebStatus_WriteFailed: WebStatusDegraded: {error}"
    ))
    .await;

    site.proxy.clear_rule();
    web.report(&Err("no key")).await.unwrap();
    site.shows("Degraded=True/Web_SyncError: WebDegraded: no key")
        .await;
}

#[tokio::test]
async fn a_stale_condition_is_never_reported_and_is_removed() {
    let site = Site::new().await;
    site.set_conditions(&["OldDegraded=True/Gone: for good", "WebDegraded=False"])
        .await;
    let history = site.cluster.record("ClusterOperator", &site.name).await;
    let _running = run(site
        .syncer("1", &VersionStore::new())
        .with_stale_conditions(["OldDegraded"]));
    let removed = |shop: &Value| condition(shop, "OldDegraded").is_null();
    let shop = site
        .cluster
        .wait_for("Shop", &site.name, "the removal", removed)
        .await;
    assert_eq!(text_of(&shop, "WebDegraded"), "WebDegraded=False/: ");
    let degraded = history
        .changes(|operator| condition(operator, "Degraded")["status"].clone())
        .await;
    assert_eq!(degraded, [Value::Null, json!("False")]);
}
