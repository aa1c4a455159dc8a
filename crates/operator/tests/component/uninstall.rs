//! `component uninstall`, with the operator still running as a process.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use plimsoll_sandbox::Process;
use serde_json::{Value, json};

use crate::{pruning::maps, site::*};

fn command(site: &Site, flags: &[&str]) -> Command {
    let mut command = Command::new(PLIMSOLL);
    command
        .args(["component", "uninstall", &site.name])
        .args(flags);
    let user = format!("{}-admin", site.name);
    command.env("KUBECONFIG", site.cluster.kubeconfig_for(&user));
    command
}

/// The exit code, and the output with `shop` for the component's name.
fn uninstall(site: &Site, flags: &[&str], answer: &str) -> (i32, String) {
    let mut command = command(site, flags);
    (command.stdin(Stdio::piped()).stdout(Stdio::piped())).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    (child.stdin.take().unwrap().write_all(answer.as_bytes())).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (
        output.status.code().unwrap(),
        text.replace(&site.name, "shop"),
    )
}

async fn installed() -> (Site, Process) {
    let site = Site::new().await;
    let name = &site.name;
    let others = format!(
        "---\n{{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {{name: {name}}}}}
---\n{{apiVersion: {name}.example.com/v1, kind: Oven, metadata: {{name: big, finalizers: [example.com/cool]}}}}
---\n{{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: ovens.{name}.example.com}},
  spec: {{group: {name}.example.com, scope: Namespaced, names: {{kind: Oven, plural: ovens}},
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}}}
---\n{}",
        workload("Deployment", "web").replace("{{ .Operands.web }}", "web")
    );
    site.holds(&(maps(&["a", "b"]) + &others), "");
    let operator = site.install().await;
    (site, operator)
}

#[tokio::test]
async fn it_lists_and_asks_before_it_touches_anything() {
    let (site, operator) = installed().await;
    let listing = "Uninstalling shop stops its operator, and deletes:
  ValidatingWebhookConfiguration.admissionregistration.k8s.io shop
  Oven.shop.example.com shop/big
  Deployment.apps shop/web
  ConfigMap shop/b
  ConfigMap shop/a
  ClusterOperator.config.openshift.io shop
It leaves:
  CustomResourceDefinition.apiextensions.k8s.io ovens.shop.example.com: it may hold data
With --delete-data, it also deletes what may hold data.
";
    assert_eq!(
        uninstall(&site, &["--dry-run", "--yes"], ""),
        (0, listing.into())
    );
    for answer in ["", "n\n", "\n"] {
        let (code, text) = uninstall(&site, &[], answer);
        assert!(
            code == 1 && text.starts_with(listing) && text.contains("nothing was deleted"),
            "{text}"
        );
    }
    let (code, text) = uninstall(&site, &["--yes", "-n", "default"], "");
    assert!(
        code == 1 && text.contains("there is no inventory"),
        "{text}"
    );
    let requests = site.cluster.requests(&format!("{}-admin", site.name)).await;
    assert!(!requests.is_empty() && !requests.iter().any(|request| request.is_write()));
    assert_eq!(operator.status(), None);
}

#[tokio::test]
async fn it_keeps_a_controller_until_its_resources_are_gone_and_data_until_it_is_told() {
    let (site, operator) = installed().await;
    let (cluster, oven) = (&site.cluster, format!("Oven.{}.example.com", site.name));
    let (code, text) = uninstall(&site, &["--timeout=1ms"], "y\n");
    let held = "shop/big: it is being deleted, and the finalizer example.com/cool holds it";
    assert!(code == 1 && text.contains(held), "{text}");
    assert_eq!(operator.wait().await.code(), Some(1));
    let webhook = cluster
        .get("ValidatingWebhookConfiguration", &site.name)
        .await;
    assert!(webhook.is_null());
    assert!(cluster.get("Deployment", &site.id("web")).await.is_object());

    let again = Process::spawn(&command(&site, &["--yes"]));
    let free = json!({"metadata": {"finalizers": null}});
    cluster.patch(&oven, &site.id("big"), free).await;
    assert!(again.wait().await.success());
    assert!(again.stdout().ends_with("example.com: it may hold data\n"));
    assert_eq!(site.maps().await, "");
    for (kind, id) in [
        ("Deployment", site.id("web")),
        ("Lease", site.id(&site.name)),
        ("ClusterOperator", site.name.clone()),
    ] {
        assert_eq!(cluster.get(kind, &id).await, Value::Null, "{kind}");
    }

    assert_eq!(uninstall(&site, &["--yes", "--delete-data"], "").0, 0);
    let crd = format!("ovens.{}.example.com", site.name);
    (cluster.wait_for("CustomResourceDefinition", &crd, "its end", Value::is_null)).await;
    assert!(cluster.get("ConfigMap", &site.inventory()).await.is_null());
}
