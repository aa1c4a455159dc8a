//! Installs under adverse conditions: many unrelated objects, latency and throttling.

use std::{
    collections::HashMap,
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use plimsoll_sandbox::{Action, Request};
use serde_json::{Value, json};

use super::{
    curl::Batch,
    generated,
    operator::{Operator, until_idle},
    release::Release,
    stage::{Stage, USER},
    table::{PLIMSOLL, Table},
};

pub(super) const LATENCY_TIME: &str = "Latency: install, s";
pub(super) const CROWDED_PEAK: &str = "Crowded: peak memory in an install, MiB";
/// How many unrelated objects one `curl` creates.
const BATCH: usize = 5000;

pub(super) async fn latency(
    table: &Table,
    operator: &Operator,
    release: &Release,
) -> anyhow::Result<()> {
    let mut stage = Stage::new(release).await?;
    let proxy = stage.sandbox.proxy(&stage.kubeconfig).await;
    proxy.set_latency(Duration::from_millis(20));
    stage.kubeconfig = proxy.kubeconfig().to_owned();
    let running = operator.roll_out(&mut stage, release, &[]).await?;
    release.check_stored(&stage.sandbox).await?;
    table.add(LATENCY_TIME, PLIMSOLL, running.seconds);
    Ok(())
}

/// The pods are in the namespace of a Deployment that then loses its own, which makes the operator watch pods there.
pub(super) async fn crowded(
    table: &Table,
    operator: &Operator,
    release: &Release,
    unrelated: usize,
) -> anyhow::Result<()> {
    let (mut stage, name) = (Stage::new(release).await?, generated::name(0));
    let data = json!({"data": {"key": "dmFsdWUh".repeat(32)}});
    for kind in ["ConfigMap", "Secret"] {
        create(&stage, kind, "default", &data, unrelated / 2).await?;
    }
    let mut audit = stage.sandbox.audit(USER).await;
    let running = operator.roll_out(&mut stage, release, &[]).await?;
    until_idle(&mut audit).await;
    table.add(CROWDED_PEAK, PLIMSOLL, running.cost()?.peak_mib);

    let containers = json!([{"name": "main", "image": "registry.example.com/unrelated:1"}]);
    let spec = json!({"spec": {"serviceAccountName": name, "containers": containers}});
    create(&stage, "Pod", &name, &spec, unrelated / 5).await?;
    let work = audit.take().await.into_iter().filter(Request::is_work);
    let row = "Crowded: requests while the pods are created";
    table.add(row, PLIMSOLL, work.count() as f64);

    stage.lose_pods(&name);
    tokio::time::sleep(Duration::from_secs(3)).await;
    let requests = until_idle(&mut audit).await;
    let for_pods = requests.iter().filter(|request| request.resource == "pods");
    let row = "Crowded: requests for pods once a Deployment is unavailable";
    table.add(row, PLIMSOLL, for_pods.count() as f64);
    let row = "Crowded: peak memory after that, MiB";
    table.add(row, PLIMSOLL, running.cost()?.peak_mib);
    Ok(())
}

/// Creates `count` objects of a core kind, as another user.
async fn create(
    stage: &Stage,
    kind: &str,
    namespace: &str,
    content: &Value,
    count: usize,
) -> anyhow::Result<()> {
    let path = format!("/api/v1/namespaces/{namespace}/{}s", kind.to_lowercase());
    let template = generated::object("v1", kind, namespace, "NAME", content.clone()).to_string();
    for first in (0..count).step_by(BATCH) {
        let mut batch = Batch::new(stage, "unrelated")?;
        for index in first..count.min(first + BATCH) {
            batch.create(
                &path,
                &template.replace("NAME", &format!("unrelated-{index}")),
            )?;
        }
        batch.send().await?;
    }
    Ok(())
}

pub(super) async fn throttled(
    table: &Table,
    operator: &Operator,
    release: &Release,
) -> anyhow::Result<()> {
    let mut stage = Stage::new(release).await?;
    let proxy = stage.sandbox.proxy(&stage.kubeconfig).await;
    stage.kubeconfig = proxy.kubeconfig().to_owned();
    let ((retried, retries), (renewed, renewals)) = (mpsc::channel(), mpsc::channel());
    let (mut refused, mut writes) = (HashMap::<String, Instant>::new(), 0);
    proxy.set_rule(move |call| {
        if call.resource == "leases" && call.is_write() {
            let _ = renewed.send(Instant::now());
        } else if let Some(when) = refused.remove(&call.uri) {
            let _ = retried.send(when.elapsed());
        } else if call.verb == "patch" {
            writes += 1;
            if writes % 10 == 0 {
                refused.insert(call.uri.clone(), Instant::now());
                return Action::throttle(1);
            }
        }
        Action::pass()
    });
    let flags = ["--leader-elect-retry-period=1s"];
    let running = operator.roll_out(&mut stage, release, &flags).await?;
    release.check_stored(&stage.sandbox).await?;
    let renewals = Vec::from_iter(renewals.try_iter());
    let gaps = renewals.windows(2).map(|pair| pair[1] - pair[0]);
    let longest = gaps.max().context("the lease was never renewed")?;
    let soonest = retries.try_iter().min().context("no apply was retried")?;
    for (row, seconds) in [
        ("Throttled: install, s", running.seconds),
        ("Throttled: soonest retry, s", soonest.as_secs_f64()),
        (
            "Throttled: longest gap between lease renewals, s",
            longest.as_secs_f64(),
        ),
    ] {
        table.add(row, PLIMSOLL, seconds);
    }
    ensure!(
        soonest >= Duration::from_secs(1),
        "Retry-After was not obeyed"
    );
    Ok(())
}
