//! The gates of a version.

use insta::assert_snapshot;
use plimsoll_inspect::{gates::Report, source::Kind, term::json};

use crate::given::{Cluster, text};

#[test]
fn a_version_its_difference_and_unknown_versions() {
    let snapshot = Cluster::updating().snapshot();
    let report = |version, from| Report::new(&snapshot, version, from).unwrap();
    let absent = Cluster::updating().without(&[Kind::FeatureGate]).snapshot();
    let pages = [
        report(None, None).page(false),
        report(Some("4.21.6"), None).page(false),
        report(Some("4.21.6"), Some("4.22.0")).page(true),
        report(Some("4.23.0"), None).page(false),
        report(None, Some("4.20.0")).page(true),
        Report::new(&absent, None, None).unwrap().page(false),
    ];
    assert_snapshot!("pages", pages.map(|page| text(&page)).join("~~~~\n"));
    assert_snapshot!("json", json(&report(None, None), true).unwrap());
}

#[test]
fn a_feature_gate_that_cannot_be_read_is_an_error_and_not_all_off() {
    let mut cluster = Cluster::updating();
    cluster.get("cluster")["status"]["featureGates"] = "all".into();
    let error = Report::new(&cluster.snapshot(), None, None).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with("the gates are not known: cluster does not decode: status.featureGates"),
        "{error}"
    );
}
