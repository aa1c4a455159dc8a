//! The plan of a release.

use plimsoll_apply::Options;
use plimsoll_clusterversion::{
    NAMESPACE, cluster, preconditions,
    prepare::{self, Step},
};
use plimsoll_payload::Order;
use plimsoll_runtime::Client;
use plimsoll_source::Source;

use crate::{
    admission::Admission,
    args::Args,
    choose::Choice,
    compare,
    component::{self, Against},
    effect::{Action, Effect},
    leftovers::{Leftovers, Successor},
    live::{DryRun, Place},
    report::Report,
};

pub(crate) async fn report(args: &Args, choice: &Choice) -> Report {
    let steps = prepare::steps(&choice.selection);
    let cluster_version = choice.cluster_version.as_ref();
    let next = Successor {
        operator: cluster::OPERATOR,
        namespace: NAMESPACE,
        contents: prepare::contents(&choice.payload, &steps),
        pruning: prepare::pruning(&choice.payload),
    };
    let (mut leftovers, mut notes) = (Leftovers::default(), Vec::new());
    if let Some(source) = &choice.source {
        leftovers = Leftovers::on(source, &next, &mut notes).await;
    }
    let mut effects = match (&choice.source, &choice.before) {
        (Some(Source::Live(client)), _) => dry_run(client, choice, &steps).await,
        (Some(Source::Saved(dump)), _) => compare::with_saved(&steps, dump, ""),
        (None, Some(before)) => {
            let before = prepare::steps(before);
            leftovers = Leftovers::between(&before, &steps, &next, "");
            compare::with_release(&steps, &before)
        }
        (None, None) => steps.iter().map(Effect::intended).collect(),
    };
    let against = Against {
        source: choice.source.as_ref(),
        before: choice.components_before.as_deref(),
        gates: &choice.gates,
    };
    let mut components = Vec::new();
    for component in &choice.components {
        components.push(component.plan(&against, &mut notes).await);
    }
    components.extend(component::dropped(&against, &leftovers, &next).await);
    for effect in &mut effects {
        if choice.installing && effect.action == Action::Delete {
            *effect = Effect::new(Action::Unchanged).noting("an install deletes nothing");
        }
    }
    let findings = cluster_version
        .filter(|_| !choice.installing)
        .filter(|cluster| cluster.status.desired.image != choice.payload.image())
        .map(|cluster| preconditions::check(cluster, choice.payload.release().version()));
    let mut report = Report::new(choice, effects, findings.unwrap_or_default(), leftovers);
    report.basis.notes.extend(notes);
    if let Some(admission) = Admission::check(args, choice).await {
        report.add_admission(admission);
    }
    report.with_components(components)
}

async fn dry_run(client: &Client, choice: &Choice, steps: &[Step]) -> Vec<Effect> {
    let options = (choice.cluster_version.as_ref())
        .filter(|_| choice.selection.sets_owner_references())
        .map_or(Options::new(), cluster::apply_options);
    let order = match choice.installing {
        true => Order::Parallel,
        false => Order::ByRunLevel,
    };
    let mut places = Vec::new();
    for (stage, groups) in choice.selection.stages(order).iter().enumerate() {
        for (group, members) in groups.nodes().iter().enumerate() {
            places.extend(members.range().map(|_| Place { stage, group }));
        }
    }
    let run = DryRun::of_release(client, options, steps).await;
    run.effects(steps, &places, "").await
}
