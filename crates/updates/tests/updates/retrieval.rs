use plimsoll_api::ClusterVersionSpec;
use plimsoll_sandbox::data_or_skip;
use plimsoll_updates::{Evidence, Failure, Question, Retrieval};
use serde_json::{Value, json};

use crate::{advised, graph, minute, steps};

const ID: &str = "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90";

fn ask(
    changes: Value,
    service: Option<&str>,
    version: &str,
    arch: &str,
) -> Result<Question, Failure> {
    let mut spec =
        json!({"clusterID": ID, "channel": "a b", "upstream": "http://127.0.0.1:1/g?k=v"});
    (spec.as_object_mut().unwrap()).extend(changes.as_object().unwrap().clone());
    let spec: ClusterVersionSpec = serde_json::from_value(spec).unwrap();
    Question::new(&spec, service, version, arch)
}

#[test]
#[rustfmt::skip]
fn the_question_follows_the_spec_and_the_first_failure_wins() {
    let url = |start: &str, arch| format!("{start}arch={arch}&channel=a+b&id={ID}&version=1.0.0");
    let ours = "http://127.0.0.1:1/g?k=v&";
    for (changes, service, version, arch, expected) in [
        (json!({}), None, "1.0.0", "amd64", url(ours, "amd64")),
        (json!({}), Some(""), "1.0.0", "Multi", url(ours, "multi")),
        (json!({}), Some("http://127.0.0.1:2"), "1.0.0", "arm64", url("http://127.0.0.1:2/?", "arm64")),
        (json!({"upstream": "://", "clusterID": ""}), None, "", "amd64", "InvalidURI".into()),
        (json!({"clusterID": "x"}), None, "", "amd64", "InvalidID".into()),
        (json!({"channel": ""}), None, "", "amd64", "NoCurrentVersion".into()),
        (json!({"channel": ""}), None, "x", "amd64", "NoChannel".into()),
        (json!({}), None, "x", "amd64", "InvalidCurrentVersion".into()),
        (json!({"upstream": "file:///graph"}), None, "1.0.0", "amd64", "InvalidRequest".into()),
    ] {
        let asked = ask(changes, service, version, arch);
        assert_eq!(asked.as_ref().map_or_else(|f| f.reason(), |q| q.url()), expected);
    }
}

#[test]
fn a_cluster_that_asks_for_multi_is_offered_only_its_own_version() {
    let reply = std::fs::read(data_or_skip!().join("graphs/candidate-4.12-multi.json")).unwrap();
    let wish = json!({"desiredUpdate": {"architecture": "Multi"}});
    let question = ask(wish, None, "4.12.0-rc.0", "amd64").unwrap();
    assert!(question.url().contains("arch=multi"));
    let mut evidence = Evidence::default();
    for (gate, architecture) in [(false, ""), (true, "Multi")] {
        evidence.architecture = gate;
        let status = advised(&question.read(&reply).unwrap(), &evidence);
        let updates = status.available_updates.unwrap();
        let found = Vec::from_iter(updates.iter().map(|r| (&*r.version, &*r.architecture)));
        assert_eq!(found, [("4.12.0-rc.0", architecture)]);
    }
}

#[test]
fn updates_outlast_an_outage_by_24_hours() {
    let question = ask(json!({}), None, "1.0.0", "amd64").unwrap();
    let good = Retrieval::after(None, Ok(steps(&graph(&[1], &[]))), minute(0));
    let after = |failure: &Failure, minutes| {
        let once = Retrieval::after(Some(good.clone()), Err(failure.clone()), minute(1));
        Retrieval::after(Some(once), Err(failure.clone()), minute(minutes))
    };
    let invalid = question.read(b"<html>").unwrap_err();
    for failure in [Failure::remote("x"), Failure::response("503"), invalid] {
        let kept = after(&failure, 24 * 60 - 1);
        assert_eq!((kept.steps(), kept.since()), (good.steps(), minute(0)));
        assert_eq!(kept.failure(), Some(&failure));
        assert_eq!(after(&failure, 24 * 60).steps(), None);
    }
    let missing = question.read(b"{}").unwrap_err();
    assert_eq!(
        missing.to_string(),
        "Unable to retrieve available updates: currently reconciling cluster version 1.0.0 not \
         found in the \"a b\" channel"
    );
    assert_eq!(after(&missing, 2).steps(), None);
}
