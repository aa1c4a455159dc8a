//! What is deleted when it leaves the manifests, and what never is.

use std::fs;

use plimsoll_sandbox::{Action, Signal, condition};
use serde_json::{Value, json};

use crate::site::*;

/// ConfigMaps. After a name may come more of the metadata.
pub(crate) fn maps(names: &[&str]) -> String {
    let map =
        |name| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n");
    names.iter().map(map).collect()
}

impl Site {
    /// One task of `config.yaml`, in a folder that changes as a mounted volume does.
    pub(crate) fn holds(&self, manifests: &str, keys: &str) {
        let _ = std::os::unix::fs::symlink(".", self.folder().join("..data"));
        self.write("config.yaml", manifests);
        let tasks = "[{name: All, manifests: [config.yaml]}]";
        self.write(
            "component.yaml",
            &format!("name: {}\ntasks: {tasks}\n{keys}", self.name),
        );
    }

    /// Runs a version that prunes until it has settled, and gives its remark.
    async fn roll_out(&self, version: &str, manifests: &str) -> String {
        self.holds(manifests, "prune: true");
        let operator = self.start(version);
        let settled = self.settled(version).await;
        operator.terminate().await;
        remark(&settled).to_owned()
    }

    /// The names of the ConfigMaps, the inventory aside.
    pub(crate) async fn maps(&self) -> String {
        let all = self.cluster.list("ConfigMap", &self.name).await;
        let names = all
            .iter()
            .filter_map(|map| map["metadata"]["name"].as_str());
        Vec::from_iter(names.filter(|name| !name.ends_with("-inventory"))).join(" ")
    }

    pub(crate) fn inventory(&self) -> String {
        self.id(&format!("plimsoll-{}-inventory", self.name))
    }
}

pub(crate) fn remark(operator: &Value) -> &str {
    let message = condition(operator, "Degraded")["message"].as_str();
    message.unwrap_or_default()
}

#[tokio::test]
async fn nothing_is_deleted_until_pruning_is_turned_on() {
    let site = Site::new().await;
    for (version, names) in [("1", &["a", "b"][..]), ("2", &["a"])] {
        site.holds(&maps(names), "");
        let operator = site.start(version);
        assert_eq!(remark(&site.settled(version).await), "");
        operator.terminate().await;
    }
    assert_eq!(site.maps().await, "a b");
    assert_eq!(site.roll_out("3", &maps(&["a"])).await, "");
    assert_eq!(site.maps().await, "a");
}

#[tokio::test]
async fn pruning_waits_for_a_complete_rollout() {
    let site = Site::new().await;
    site.roll_out("1", &maps(&["settings", "old"])).await;
    site.kubelet.hold("web");
    let web = workload("Deployment", "web").replace("{{ .Operands.web }}", "web");
    site.holds(
        &format!("{}\n---\n{web}", config_map("greeting", "hello")),
        "prune: true",
    );
    let _operator = site.start("2");
    site.awaiting("Deployment.apps web").await;
    site.round_trip().await;
    assert_eq!(site.maps().await, "old settings");
    site.kubelet.release("web");
    site.settled("2").await;
    assert_eq!(site.maps().await, "settings");
}

#[tokio::test]
async fn only_the_very_object_that_was_applied_and_has_left_is_deleted() {
    let site = Site::new().await;
    let map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": site.name}});
    site.cluster.create(&map("theirs")).await;
    let once = ", annotations: {release.openshift.io/create-only: 'true'}";
    let role = |namespace| {
        format!(
            "---\n{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: {}, namespace: {namespace}}}}}\n",
            site.name
        )
    };
    let [theirs, made] = ["theirs", "made"].map(|name| format!("{name}{once}"));
    let first = maps(&["spelled", "replaced", "disowned", "left", &theirs, &made]);
    site.roll_out("1", &(first + &role("a"))).await;

    let mut copy = site.cluster.get("ConfigMap", &site.id("replaced")).await;
    site.cluster.delete("ConfigMap", &site.id("replaced")).await;
    copy["metadata"]["resourceVersion"].take();
    site.cluster.create(&copy).await;
    let unlabel = json!({"metadata": {"labels": null}});
    (site
        .cluster
        .patch("ConfigMap", &site.id("disowned"), unlabel))
    .await;
    let spelled = format!("spelled, namespace: {}", site.name);
    let remark = site.roll_out("2", &(maps(&[&spelled]) + &role("b"))).await;
    assert!(
        remark.ends_with("/replaced is left behind: it has been replaced since it was applied"),
        "{remark}"
    );
    assert_eq!(site.maps().await, "disowned replaced spelled theirs");
    let requests = site.cluster.requests(&site.name).await;
    let deleted = requests.iter().filter(|request| request.verb == "delete");
    assert_eq!(Vec::from_iter(deleted.map(|r| &*r.name)), ["made", "left"]);
}

#[tokio::test]
async fn an_object_that_two_components_apply_goes_with_the_last_of_them() {
    let (ours, theirs) = tokio::join!(Site::new(), Site::new());
    let shared = format!("shared, namespace: {}", ours.name);
    theirs.roll_out("1", &maps(&["own", &shared])).await;
    ours.roll_out("1", &maps(&["own", "shared"])).await;
    assert_eq!(ours.roll_out("2", &maps(&["own"])).await, "");
    assert_eq!(ours.maps().await, "own shared");
    theirs.roll_out("2", &maps(&["own"])).await;
    assert_eq!(ours.maps().await, "own");
}

#[tokio::test]
async fn what_a_gate_skips_stays_and_so_does_a_namespace_that_holds_it() {
    let site = Site::new().await;
    site.cluster.install_openshift_crds(&["featuregates"]).await;
    let annex = format!("{}-annex", site.name);
    let namespace = format!(
        "{{apiVersion: v1, kind: Namespace, metadata: {{name: {annex}, annotations: {{plimsoll.dev/prune: 'true'}}}}}}\n"
    );
    let gated = maps(&[&format!("gated, namespace: {annex}")]);
    site.roll_out("1", &(namespace + &gated)).await;

    site.write("config.yaml", &maps(&["a"]));
    site.write("gated.yaml", &gated);
    let tasks = "[{name: A, manifests: [config.yaml]}, {name: B, manifests: [gated.yaml], featureGate: Unheard}]";
    site.write(
        "component.yaml",
        &format!("name: {}\nprune: true\ntasks: {tasks}", site.name),
    );
    let _operator = site.start("2");
    let expected =
        format!("Namespace {annex} is left behind: it holds ConfigMap {annex}/gated, which stays");
    assert_eq!(remark(&site.settled("2").await), expected);
    let live = site
        .cluster
        .get("ConfigMap", &format!("{annex}/gated"))
        .await;
    assert!(live.is_object());
}

#[tokio::test]
async fn a_folder_that_is_being_written_does_not_prune() {
    let site = Site::new().await;
    fs::create_dir(site.folder().join("all")).unwrap();
    site.write("all/a.yaml", &config_map("greeting", "hello"));
    site.write("all/b.yaml", &maps(&["b", "c"]));
    let tasks = "[{name: All, manifests: [all]}]";
    site.write(
        "component.yaml",
        &format!("name: {}\nprune: true\ntasks: {tasks}", site.name),
    );
    let _operator = site.install().await;
    let history = site.cluster.record("ConfigMap", &site.id("b")).await;

    for half in ["", "# A licence\n"] {
        site.write("all/b.yaml", "{apiVersion: v1, ki");
        site.failing("RenderConfigFailed").await;
        site.write("all/b.yaml", half);
        let is_withheld = |now: &Value| remark(now).contains("b.yaml holds no object");
        site.until("the remark", is_withheld).await;
    }
    fs::remove_dir_all(site.folder().join("all")).unwrap();
    fs::create_dir(site.folder().join("all")).unwrap();
    site.failing("RenderConfigFailed").await;
    site.write("all/a.yaml", &config_map("greeting", "hello"));
    site.awaiting("yet to be pruned").await;
    assert_eq!(site.maps().await, "b c settings");

    site.write("all/b.yaml", &maps(&["b"]));
    let (cluster, id) = (&site.cluster, site.id("c"));
    (cluster.wait_for("ConfigMap", &id, "its end", Value::is_null)).await;
    assert_eq!(history.changes(Value::is_object).await, [true]);
}

#[tokio::test]
async fn an_inventory_that_is_missing_damaged_or_of_a_later_format_prunes_nothing() {
    let site = Site::new().await;
    let (cluster, id) = (&site.cluster, site.inventory());
    site.roll_out("1", &maps(&["a", "b", "c", "d", "e"])).await;
    cluster.delete("ConfigMap", &id).await;
    site.roll_out("2", &maps(&["a", "b", "c", "d"])).await;
    let damage = json!({"binaryData": {"objects.json.gz": "AAAA"}});
    cluster.patch("ConfigMap", &id, damage).await;
    site.roll_out("3", &maps(&["a", "b", "c"])).await;
    assert_eq!(site.maps().await, "a b c d e");
    site.roll_out("4", &maps(&["a", "b"])).await;
    assert_eq!(site.maps().await, "a b d e");

    let later = (cluster.patch("ConfigMap", &id, json!({"data": {"format": "2"}}))).await;
    let remark = site.roll_out("5", &maps(&["a"])).await;
    assert!(remark.contains("it has format 2"), "{remark}");
    assert_eq!(site.maps().await, "a b d e");
    assert_eq!(cluster.get("ConfigMap", &id).await, later);
}

#[tokio::test]
async fn an_inventory_that_may_not_be_written_prunes_nothing() {
    let mut site = Site::new().await;
    site.roll_out("1", &maps(&["a", "b"])).await;
    let proxy = site.proxy().await;
    proxy.set_rule(
        |call| match call.is_write() && call.uri.contains("-inventory") {
            true => Action::status(403),
            false => Action::pass(),
        },
    );
    let remark = site.roll_out("2", &maps(&["a"])).await;
    assert!(
        remark.starts_with("nothing is pruned: cannot write the inventory"),
        "{remark}"
    );
    assert_eq!(site.maps().await, "a b");
}

#[tokio::test]
async fn an_object_whose_creator_died_before_it_heard_the_reply_is_not_forgotten() {
    let mut site = Site::new().await;
    site.roll_out("1", &maps(&["a"])).await;
    let proxy = site.proxy().await;
    site.holds(&maps(&["a", "brief"]), "prune: true");
    let mut command = site.command("2");
    let operator = plimsoll_sandbox::Process::spawn(command.arg("--leader-elect=false"));
    let signaller = operator.signaller();
    proxy.set_rule(
        move |call| match call.verb == "patch" && call.uri.contains("/brief") {
            true => {
                let signaller = signaller.clone();
                Action::lose_reply().after(async move { signaller.signal(Signal::KILL) })
            }
            false => Action::pass(),
        },
    );
    operator.wait().await;
    assert_eq!(site.maps().await, "a brief");
    site.roll_out("3", &maps(&["a"])).await;
    assert_eq!(site.maps().await, "a");
}

#[tokio::test]
async fn a_restart_sends_only_what_changed_or_drifted_while_no_operator_ran() {
    let site = Site::new().await;
    let secret =
        "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {a: b}}\n";
    let rest = maps(&["same", "deleted"]) + secret + "---\n" + &config_map("greeting", "hello");
    site.roll_out("1", &(maps(&["changed"]) + &rest)).await;
    let (cluster, edit) = (&site.cluster, json!({"data": {"greeting": "edited"}}));
    cluster.patch("ConfigMap", &site.id("settings"), edit).await;
    cluster.delete("ConfigMap", &site.id("deleted")).await;

    let mut audit = cluster.audit(&site.name).await;
    site.roll_out("2", &(maps(&["changed, labels: {a: b}"]) + &rest))
        .await;
    let mut requests = audit.take().await;
    requests.retain(|r| r.is_write() && ["configmaps", "secrets"].contains(&&*r.resource));
    let names = requests.iter().map(|request| &*request.name);
    let names = std::collections::BTreeSet::from_iter(names.filter(|n| !n.ends_with("-inventory")));
    assert_eq!(Vec::from_iter(names), ["changed", "deleted", "settings"]);
}

#[tokio::test]
async fn a_blank_template_with_a_byte_order_mark_does_not_prune() {
    let site = Site::new().await;
    site.roll_out("1", &maps(&["a", "b"])).await;
    site.write("config.yaml", &maps(&["a"]));
    site.write("b.yaml.gotmpl", "\u{feff}\r\n");
    let tasks = "[{name: All, manifests: [config.yaml, b.yaml.gotmpl]}]";
    let config = format!("name: {}\nprune: true\ntasks: {tasks}", site.name);
    site.write("component.yaml", &config);
    let _operator = site.start("2");
    let settled = site.settled("2").await;
    assert!(
        remark(&settled).contains("b.yaml.gotmpl holds no object"),
        "{settled}"
    );
    assert_eq!(site.maps().await, "a b");
}
