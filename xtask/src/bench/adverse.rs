//! Installs in a worse cluster: a crowded one, a distant one and an overloaded one.

use std::{
    collections::HashMap,
    sync::mpsc,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};
use plimsoll_sandbox::{Action, Request};
use serde_json::json;

use super::{
    generated,
    scenarios::{INSTALL, PEAK, repair, until_silent},
    stage::{Contender, Release, Stage, USER, peak_mib},
    table::Table,
};

const STRANGERS: usize = 50_000;
const PODS: usize = 10_000;

pub(super) async fn distant(
    table: &mut Table,
    contender: &Contender,
    release: &Release,
    runs: usize,
) -> anyhow::Result<()> {
    let row = "Install behind 20 ms, s";
    for _ in 0..runs {
        let mut stage = Stage::new(release).await?;
        let proxy = stage.sandbox.proxy(&stage.kubeconfig).await;
        proxy.set_latency(Duration::from_millis(20));
        stage.kubeconfig = proxy.kubeconfig().to_owned();
        table.add(
            row,
            contender.name,
            stage.roll_out(contender, release, &[]).await.1,
        );
    }
    table.add_ratio(
        "Behind 20 ms / nearby",
        contender.name,
        row,
        table.median(INSTALL, contender.name),
    );
    Ok(())
}

pub(super) async fn crowded(
    table: &mut Table,
    contender: &Contender,
    release: &Release,
) -> anyhow::Result<()> {
    let mut stage = Stage::new(release).await?;
    let create = async |index: usize| {
        let kind = ["ConfigMap", "Secret"][index % 2];
        let stranger = generated::object(
            "v1",
            kind,
            "default",
            &format!("stranger-{index}"),
            json!({"data": {"key": "dmFsdWUh".repeat(32)}}),
        );
        stage.sandbox.create(&stranger).await;
    };
    stream::iter(0..STRANGERS)
        .for_each_concurrent(32, create)
        .await;
    let (operator, seconds) = stage.roll_out(contender, release, &[]).await;
    // By now the watch has listed them all.
    repair(&stage, 0).await;
    let row = "Peak among 50,000 strangers, MiB";
    table.add("Install among 50,000 strangers, s", contender.name, seconds);
    table.add(row, contender.name, peak_mib(&operator)?);
    table.add_ratio(
        "Among strangers / alone",
        contender.name,
        row,
        table.median(PEAK, contender.name),
    );
    Ok(())
}

/// The pods lie in the namespace of a Deployment that is short of its own, which the operator then watches.
pub(super) async fn among_pods(
    table: &mut Table,
    contender: &Contender,
    release: &Release,
) -> anyhow::Result<()> {
    let (mut stage, name) = (Stage::new(release).await?, generated::name(0));
    let (operator, _) = stage.roll_out(contender, release, &[]).await;
    let mut audit = stage.sandbox.audit(USER).await;
    until_silent(&mut audit).await;
    table.add(
        "Peak before 10,000 pods, MiB",
        contender.name,
        peak_mib(&operator)?,
    );
    let create = async |index: usize| {
        let containers = json!([{"name": "main", "image": "registry.example.com/stranger:1"}]);
        let spec = json!({"spec": {"serviceAccountName": name, "containers": containers}});
        let pod = generated::object("v1", "Pod", &name, &format!("stranger-{index}"), spec);
        stage.sandbox.create(&pod).await;
    };
    stream::iter(0..PODS).for_each_concurrent(32, create).await;
    let work = audit.take().await.into_iter().filter(Request::is_work);
    table.add(
        "Requests while they are created",
        contender.name,
        work.count() as f64,
    );

    stage.lose_pods(&name);
    tokio::time::sleep(Duration::from_secs(3)).await;
    let requests = until_silent(&mut audit).await;
    let lists = requests.iter().filter(|request| request.resource == "pods");
    table.add(
        "Requests for pods once a Deployment is short",
        contender.name,
        lists.count() as f64,
    );
    table.add(
        "Peak among 10,000 pods, MiB",
        contender.name,
        peak_mib(&operator)?,
    );
    Ok(())
}

pub(super) async fn throttled(
    table: &mut Table,
    contender: &Contender,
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
    let (_operator, seconds) = stage
        .roll_out(contender, release, &["--leader-elect-retry-period=1s"])
        .await;
    let renewals: Vec<_> = renewals.try_iter().collect();
    let longest = renewals
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .max()
        .unwrap_or_default();
    table.add(
        "Install with every tenth apply answered 429, s",
        contender.name,
        seconds,
    );
    table.add(
        "Soonest retry after Retry-After: 1, s",
        contender.name,
        retries.try_iter().min().unwrap_or_default().as_secs_f64(),
    );
    table.add(
        "Longest gap between renewals due each second, s",
        contender.name,
        longest.as_secs_f64(),
    );
    Ok(())
}
