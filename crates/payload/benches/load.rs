//! Loading and selecting a generated payload, and OpenShift's manifests where the test data is present.

#![cfg(test)]

use criterion::{BatchSize, Criterion};
use plimsoll_payload::{DEFAULT_PROFILE, Order, Payload, Selector, Source, layout};

/// 30 components of 30 ConfigMaps, of about 1 KB each.
fn generated() -> Source {
    let data: String = (0..30)
        .map(|key| format!("  key-{key}: a value of no interest\n"))
        .collect();
    let manifests = (0..900).map(|n| {
        let (component, level) = (n / 30, 10 + n / 90);
        let path = format!("release-manifests/0000_{level}_c{component}_{n:03}.yaml");
        let yaml = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: m{n}\n  annotations:\n    \
             include.release.openshift.io/{DEFAULT_PROFILE}: 'true'\ndata:\n{data}"
        );
        (path, yaml)
    });
    let release = [
        (
            layout::RELEASE_METADATA,
            "{kind: cincinnati-metadata-v0, version: 1.0.0}",
        ),
        (
            layout::IMAGE_REFERENCES,
            "{kind: ImageStream, metadata: {name: 1.0.0}}",
        ),
    ];
    let release = release.map(|(path, text)| (path.into(), text.into()));
    Source::memory("generated", manifests.chain(release))
}

fn real() -> Option<Source> {
    plimsoll_sandbox::test_data().map(|data| Source::folder(data.join("payload")))
}

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let load = |source| Payload::load(source, "example.com/release", DEFAULT_PROFILE).unwrap();
    for (name, source) in [("generated", Some(generated())), ("real", real())] {
        let Some(source) = source else { continue };
        let payload = load(source.clone());
        let selector = Selector::new(payload.shipped_gates("Default"));
        let selection = payload.select(&selector);

        let mut group = criterion.benchmark_group(name);
        group.bench_function("load", |bencher| {
            bencher.iter_batched(|| source.clone(), load, BatchSize::PerIteration);
        });
        group.bench_function("load in parallel", |bencher| {
            let load = |source| Payload::load_in_parallel(source, "", DEFAULT_PROFILE).unwrap();
            bencher.iter_batched(|| source.clone(), load, BatchSize::PerIteration);
        });
        group.bench_function("select and order", |bencher| {
            bencher.iter(|| payload.select(&selector).stages(Order::ByRunLevel));
        });
        group.bench_function("version hash", |bencher| {
            bencher.iter(|| selection.version_hash());
        });
    }
    criterion.final_summary();
}
