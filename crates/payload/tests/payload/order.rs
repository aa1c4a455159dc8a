//! Run levels, groups of manifests, and Jobs that run alone.

use plimsoll_payload::{Order, Selection};
use serde_json::json;

use crate::fixture::{load, object, selector};

/// One manifest a file; a Job if the name says so.
fn selection(names: &[impl AsRef<str>]) -> Selection {
    let files: Vec<_> = (names.iter().map(AsRef::as_ref))
        .map(|name| {
            let kind = if name.contains("job") {
                "Job"
            } else {
                "ConfigMap"
            };
            (format!("{name}.yaml"), object(kind, "a", json!({})))
        })
        .collect();
    let files: Vec<_> = files
        .iter()
        .map(|(name, text)| (&**name, &**text))
        .collect();
    load(&files).unwrap().select(&selector())
}

/// Stages are joined by ` > `, and each group is `NAME*MANIFESTS`.
fn sketch(selection: &Selection, order: Order) -> String {
    let stages = selection.stages(order).into_iter().map(|stage| {
        let nodes = stage.nodes().iter();
        let nodes = nodes.map(|node| format!("{}*{}", node.name(), node.range().len()));
        nodes.collect::<Vec<_>>().join(" ")
    });
    stages.collect::<Vec<_>>().join(" > ")
}

#[test]
fn a_file_name_gives_a_run_level_and_a_component_or_neither() {
    for (name, place) in [
        ("0000_50_cluster-dns_00_a", Some(("50", "cluster-dns"))),
        ("0000_050_A1_", Some(("050", "A1"))),
        ("0000_50_dns", None),
        ("0000_5a_dns_a", None),
        ("0000__dns_a", None),
        ("0000_50_a--b_a", None),
        ("0000_50_a.b_a", None),
        ("0001_50_dns_a", None),
    ] {
        let selection = selection(&[name]);
        let entry = &selection.manifests()[0];
        assert_eq!(entry.run_level().zip(entry.component()), place, "{name}");
    }
}

#[test]
fn an_update_goes_level_by_level_and_an_install_all_at_once() {
    let names = [
        "0000_10_a_1",
        "0000_10_a_2",
        "0000_10_b_1",
        "0000_20_a_1",
        "x",
        "y",
    ];
    let selection = selection(&names);
    assert_eq!(
        sketch(&selection, Order::ByRunLevel),
        "10_a*2 10_b*1 > 20_a*1 > x.yaml*1 > y.yaml*1"
    );
    assert_eq!(
        sketch(&selection, Order::Parallel),
        "10_a*2 10_b*1 20_a*1 x.yaml*1 y.yaml*1"
    );
}

#[test]
fn a_job_runs_alone_in_every_order() {
    let names = [
        "0000_10_a_1",
        "0000_10_b_1",
        "0000_10_b_2job",
        "0000_10_b_3",
        "0000_10_c_1",
    ];
    for order in [Order::Parallel, Order::ByRunLevel] {
        assert_eq!(
            sketch(&selection(&names), order),
            "10_a*1 10_b*1 > 10_b*1 > 10_b*1 10_c*1"
        );
    }
}

#[test]
fn any_payload_is_covered_once_in_order_with_no_two_levels_side_by_side() {
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let seed: u64 = setting("PLIMSOLL_SEED", 1);
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..setting("PLIMSOLL_CASES", 200) {
        let names: Vec<_> = (0..random.usize(1..16))
            .map(|n| {
                let mut pick = |choices: &[&'static str]| *random.choice(choices).unwrap();
                let (folder, level) = (pick(&["manifests/", "", ""]), pick(&["1", "10", "2", "x"]));
                let (component, job) = (pick(&["a", "a-b", "c"]), pick(&["job", "", "", ""]));
                format!("{folder}0000_{level}_{component}_{n}{job}")
            })
            .collect();
        let selection = selection(&names);
        for order in [Order::Parallel, Order::ByRunLevel] {
            let mut covered = Vec::new();
            for stage in selection.stages(order) {
                let indexes: Vec<_> = stage.nodes().iter().flat_map(|node| node.range()).collect();
                let members: Vec<_> = indexes
                    .iter()
                    .map(|at| &selection.manifests()[*at])
                    .collect();
                let has_job = members.iter().any(|member| member.id().kind() == "Job");
                let one_level = members
                    .iter()
                    .all(|m| m.run_level() == members[0].run_level());
                assert!(!has_job || members.len() == 1, "seed {seed}: {names:?}");
                assert!(
                    one_level || order == Order::Parallel,
                    "seed {seed}: {names:?}"
                );
                covered.extend(indexes);
            }
            assert!(
                covered.into_iter().eq(0..names.len()),
                "seed {seed}: {names:?}"
            );
        }
    }
}
