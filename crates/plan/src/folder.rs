//! The plan of a component's folder that is not part of a release.

use std::path::Path;

use plimsoll_component::Outline;
use plimsoll_featuregates::Gates;
use plimsoll_source::{Kind, Scope, Snapshot, Source, answer::Error};

use crate::{
    args::Args,
    basis::{Basis, Mode, Release},
    component::{Against, Loaded},
    report::Report,
};

pub(crate) fn is_component(name: &str) -> bool {
    Outline::is_at(Path::new(name))
}

pub(crate) async fn report(args: &Args) -> Result<Report, Error> {
    let refuse = |name: &str, why: &str| Err(Error::Usage(format!("{name}: {why}")));
    if args.explain.is_some() || args.graph {
        return refuse(
            &args.payload,
            "--explain and --graph are for a release, and this is a component",
        );
    } else if let Some(from) = args.from.as_ref().filter(|from| !is_component(from)) {
        return refuse(
            from,
            "a component can be compared only with another folder that holds a component.yaml",
        );
    }
    let read = |folder, version| Loaded::read(folder, version, args.namespace.as_deref());
    let mut next = read(&args.payload, args.release_version.as_deref())?;
    let (source, snapshot) = match args.offline || args.from.is_some() {
        true => (None, Snapshot::default()),
        false => {
            let source = args.source.open(Scope::Everything).await?;
            let snapshot = source
                .snapshot(&[Kind::ClusterOperator, Kind::FeatureGate])
                .await?;
            (Some(source), snapshot)
        }
    };
    let name = next.outline.name().to_owned();
    let reported =
        (snapshot.operators.get(&name)).and_then(|found| found.status.version("operator"));
    // So that templates which hold the version do not all seem to change.
    if args.release_version.is_none() && reported.is_some() {
        next = read(&args.payload, reported)?;
    }
    let version = args.release_version.as_deref().or(reported);
    let before = (args.from.as_deref())
        .map(|from| read(from, version))
        .transpose()?;

    let no_crd = source
        .as_ref()
        .and_then(|s| s.missing_crd(&snapshot, Kind::ClusterOperator));
    let mut notes = Vec::from_iter(no_crd);
    let gates_of = |version: Option<&str>| {
        Gates::resolve(snapshot.feature_gate.as_ref(), version.unwrap_or_default())
    };
    let mut gates = gates_of(version);
    if gates.is_unknown_version() && next.outline.tasks().any(|(_, gate, _)| gate.is_some()) {
        gates = gates_of(reported);
        notes.push(match gates.is_unknown_version() {
            true => {
                "The feature gates of this version are not known, so all are taken to be off".into()
            }
            false => format!("The feature gates of {} are used", gates.version()),
        });
    }
    let against = Against {
        source: source.as_ref(),
        before: before.as_ref().map(std::slice::from_ref),
        gates: &gates,
    };
    let component = next.plan(&against, &mut notes).await;
    let release = |version: Option<&str>| Release {
        version: version.unwrap_or_default().to_owned(),
        image: String::new(),
    };
    let basis = Basis {
        mode: match (&source, &before) {
            (Some(Source::Live(_)), _) => Mode::Cluster,
            (Some(Source::Saved(_)), _) => Mode::Saved,
            (None, Some(_)) => Mode::Releases,
            (None, None) => Mode::Offline,
        },
        release: release(version),
        from: reported.map(|version| release(Some(version))),
        feature_set: gates.feature_set().into(),
        profile: String::new(),
        enabled_capabilities: Vec::new(),
        disabled_capabilities: Vec::new(),
        notes,
        missing: Vec::new(),
    };
    Ok(Report::of_component(basis, component))
}
