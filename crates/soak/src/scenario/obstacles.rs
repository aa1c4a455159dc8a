//! A part of the API that is down for a while.

use std::{
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use fastrand::Rng;
use plimsoll_sandbox::{Action, eventually};
use serde_json::json;

use super::install_or_update;
use crate::{Lane, Promise, Release, Round, Violation, subject::LABEL};

/// The RBAC group answers 503 in an install. Other kinds must be applied meanwhile, and then the rest.
pub(super) async fn group_down(lane: &mut Lane, random: &mut Rng) -> Result<(), Violation> {
    let mut round = lane.prepare(Release::INSTALL).await?;
    let (refusals, wanted) = (Arc::new(AtomicUsize::new(0)), random.usize(2..6));
    let count = refusals.clone();
    round.lane.interceptor.set_rule(move |call| {
        (call.group == "rbac.authorization.k8s.io").then(|| {
            count.fetch_add(1, Ordering::Relaxed);
            Action::status(503)
        })
    });
    round.deliver().await;
    let applies_the_rest = |round: &Round<'_>| {
        let journal = &round.lane.journal;
        refusals.load(Ordering::Relaxed) >= wanted
            && journal.peek(|now| now.keys().any(|(kind, _)| kind == "ServiceAccount"))
    };
    round.wait_until(applies_the_rest).await?;
    round.lane.interceptor.clear_rule();
    (round.lane.tally).add(
        "discovery: requests answered 503",
        refusals.load(Ordering::Relaxed),
    );
    round.finish().await
}

/// The API server refuses the operator's workloads, since a webhook hangs up on it.
pub(super) async fn webhook_down(lane: &mut Lane, random: &mut Rng) -> Result<(), Violation> {
    let release = install_or_update(lane, random).await?;
    let (cluster, label) = (lane.cluster.clone(), lane.operator().label());
    let unusable = |error| Promise::Converges.broken(format_args!("cannot listen: {error}"));
    let listener = TcpListener::bind("127.0.0.1:0").map_err(unusable)?;
    listener.set_nonblocking(true).map_err(unusable)?;
    let url = format!("https://{}", listener.local_addr().map_err(unusable)?);
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": label},
        "webhooks": [{
            "name": "down.soak.example", "clientConfig": {"url": url}, "failurePolicy": "Fail",
            "sideEffects": "None", "admissionReviewVersions": ["v1"], "timeoutSeconds": 1,
            "objectSelector": {"matchLabels": {LABEL: label}},
            "rules": [{
                "apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"],
                "resources": ["deployments", "daemonsets"],
            }],
        }],
    });
    cluster.apply(&webhook).await;
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let probe = json!({
        "metadata": {"name": "probe", "labels": {LABEL: label}},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod},
    });
    let is_refused = || async {
        let path = "/apis/apps/v1/namespaces/default/deployments?dryRun=All";
        let error = cluster.request("POST", path, Some(&probe)).await.err()?;
        error
            .to_string()
            .contains("down.soak.example")
            .then_some(())
    };
    eventually("the webhook is in force", is_refused).await;
    while listener.accept().is_ok() {}

    let (mut calls, wanted) = (0, random.usize(2..6));
    let result = async {
        let mut round = lane.begin(release).await?;
        let has_tried = |_: &Lane| {
            calls += usize::from(listener.accept().is_ok());
            calls >= wanted
        };
        let refused = round.drive_until(has_tried).await?;
        Promise::Converges.require(refused, || "the webhook was never called".into())?;
        Ok(round)
    };
    let result: Result<_, Violation> = result.await;
    cluster
        .delete("ValidatingWebhookConfiguration", label)
        .await;
    let round = result?;
    round.lane.tally.add("webhook: calls that failed", calls);
    round.finish().await
}
