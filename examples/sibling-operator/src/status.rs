//! One pass: run the tasks, and report. This is all of the operator's status code.

use std::sync::Arc;

use jiff::Timestamp;
use kube::{
    Api,
    api::{Patch, PatchParams},
    runtime::controller::Action,
};
use plimsoll_api::RelatedObject;
use plimsoll_clusteroperator::Pass;
use plimsoll_conditions::{Reason, Update, reason};
use plimsoll_tasks::{Outcome, Sequence, failure_reason};
use serde_json::json;

use crate::{Context, Error, Flag, RETRY, greeter::Greeter, operands};

pub(crate) async fn reconcile(
    greeter: Arc<Greeter>,
    context: Arc<Context>,
) -> Result<Action, Error> {
    let (client, versions) = (&context.client, context.versions.snapshot());
    let image = versions.get("server").unwrap_or_default().to_owned();
    let mut tasks = Sequence::new()
        .task(
            "Config",
            operands::config(client, &greeter, context.gates.is_on(&Flag::Shout)),
        )
        .task("Server", operands::server(client, &greeter, &image));

    let mut pass = Pass::new(versions);
    pass.set_tasks(["Config", "Server"]).relate([
        RelatedObject::new("", "namespaces", "", &greeter.spec.namespace),
        RelatedObject::new("examples.plimsoll.dev", "greeters", "", "cluster"),
    ]);
    let mut reporter = context.reporter.lock().await;
    while let Some((task, outcome)) = tasks.next().await {
        reporter.report(pass.record(task, outcome)).await?;
    }

    // The Greeter's own condition is a `metav1.Condition`, and is written only when it changes.
    let (cause, message) = match pass.stop() {
        Some((task, Outcome::Failed(failure))) => {
            (Reason::camel_case(&failure_reason(task)), failure.message())
        }
        Some((_, Outcome::Waiting(wait))) => (reason!("Waiting"), wait.message()),
        _ => (Reason::AS_EXPECTED, ""),
    };
    let ready = Update::new("Ready", pass.is_complete())
        .with_reason(cause)
        .with_message(message);
    let ready = ready.with_observed_generation(greeter.metadata.generation.unwrap_or_default());
    let mut status = greeter.status.clone().unwrap_or_default();
    if plimsoll_conditions::set(&mut status.conditions, ready, Timestamp::now()) {
        let patch = json!({"metadata": {"resourceVersion": greeter.metadata.resource_version}, "status": status});
        let api = Api::<Greeter>::all(client.clone());
        match api
            .patch_status("cluster", &PatchParams::default(), &Patch::Merge(patch))
            .await
        {
            // Our copy was stale, and the newer one brings another pass.
            Err(kube::Error::Api(status)) if status.code == 409 => {}
            written => drop(written?),
        }
    }
    // An unfinished pass runs again, so that failures are retried and deadlines are noticed.
    Ok(if pass.is_complete() {
        Action::await_change()
    } else {
        Action::requeue(RETRY)
    })
}
