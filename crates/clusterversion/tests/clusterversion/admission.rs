use plimsoll_api::ClusterVersion;
use plimsoll_clusterversion::{
    admission::{Case, Contents, Decision, Ruling, Signing, admit},
    status::{Acceptance, Refusal, Target},
};
use plimsoll_verify::Unverified;
use serde_json::json;

use crate::{cluster, image, minute, release};

const WAIVE: &str = "plimsoll.dev/waive";
const WINDOW: &str = "plimsoll.dev/maintenance-window";

/// A cluster at 1.0.0, to which `target` is recommended.
fn offering(target: &str, annotations: &[(&str, &str)]) -> ClusterVersion {
    let mut cluster = cluster(json!({}), &["1.0.0"]);
    cluster.status.available_updates = Some(vec![release(target)]);
    cluster.metadata.annotations = Some(
        annotations
            .iter()
            .map(|&(k, v)| (k.into(), v.into()))
            .collect(),
    );
    cluster
}

fn loaded(version: &str) -> Contents {
    Contents::Loaded {
        version: version.into(),
        multi_architecture: false,
    }
}

fn decision(ruling: &Ruling) -> String {
    match &ruling.decision {
        Decision::Accept { verified, risks } => format!("accept {verified}: {risks}"),
        Decision::Hold(Acceptance::Refused(_, step, error)) => format!("{step:?}: {error}"),
        Decision::Hold(Acceptance::Waiting(_, _, opens)) => format!("wait until {opens}"),
        Decision::Hold(Acceptance::Retrieving(_)) => "retrieving".into(),
        other => panic!("{other:?}"),
    }
}

#[test]
#[rustfmt::skip]
fn nothing_is_read_before_its_signature_and_force_passes_only_that() {
    let unsigned = || Signing::Failed(Unverified::Tag.into());
    let broken = || Contents::Failed(Refusal::Loading, "bad".into());
    let cluster = offering("1.0.1", &[]);
    for (force, signing, contents, settled, may_fetch, expected, events) in [
        (false, Signing::Pending, loaded("1.0.1"), true, false, "retrieving", ""),
        (true, Signing::Pending, Contents::Pending, true, false, "retrieving", ""),
        (false, unsigned(), loaded("1.0.1"), true, false, "Verification: The update cannot be verified: release images", "RetrievePayloadFailed!"),
        (false, Signing::Verified, Contents::Pending, true, true, "retrieving", ""),
        (true, unsigned(), broken(), true, true, "Loading: bad", "RetrievePayload! LoadPayloadFailed!"),
        (true, Signing::Verified, loaded("1.0.2"), true, true, "Version: release image version 1.0.2", "LoadPayload VerifyPayloadVersionFailed!"),
        (false, Signing::Verified, loaded("1.0.1"), false, true, "retrieving", "LoadPayload"),
        (false, Signing::Verified, loaded("1.0.1"), true, true, "accept true: ", "LoadPayload PreconditionsPassed"),
        (true, Signing::Verified, loaded("1.0.1"), true, true, "accept true: ", "LoadPayload PreconditionsPassed"),
        (false, Signing::Own, loaded("1.0.1"), true, true, "accept false: ", "LoadPayload PreconditionsPassed"),
        (true, unsigned(), loaded("1.0.1"), true, true, "accept false: Target release", "RetrievePayload! LoadPayload PreconditionsPassed"),
    ] {
        let mut target = Target::new("1.0.1", image("1.0.1"));
        target.force = force;
        let mut case = Case::new(&cluster, &target);
        (case.signing, case.contents, case.settled) = (signing, contents, settled);
        let ruling = admit(&case, minute(0));
        assert!(decision(&ruling).starts_with(expected), "{expected}: {ruling:?}");
        assert_eq!((ruling.may_fetch, ruling.recheck), (may_fetch, None), "{expected}");
        let reasons = ruling.events[1..].iter().map(|e| format!("{}{}", e.reason, if e.is_warning { "!" } else { "" }));
        assert_eq!(Vec::from_iter(reasons).join(" "), events, "{expected}");
    }
}

#[test]
#[rustfmt::skip]
fn a_waiver_passes_its_own_checks_and_the_window_comes_last() {
    // The time is 08:00 on Friday, 15 January 2027.
    let (open, closed) = ((WINDOW, "Fri 08:00-09:00"), (WINDOW, "Sat 02:00-06:00 Europe/Berlin"));
    let (hop, blocked) = ((WAIVE, "1.2.0=GiantHop"), "Preconditions: Precondition \"ClusterVersionGiantHop\"");
    type Row<'a> = (&'a str, bool, &'a [(&'a str, &'a str)], &'a str);
    let rows: [Row<'_>; 14] = [
        ("1.2.0", false, &[], blocked),
        ("1.2.0", false, &[hop], "accept true: Waived by plimsoll.dev/waive: Precondition \"ClusterVersionGiantHop\""),
        ("1.2.0", false, &[(WAIVE, "example.com/release:1.2.0=GiantHop")], "accept true: Waived"),
        ("1.3.0", false, &[hop], blocked),
        ("1.2.0", false, &[(WAIVE, "1.2.0=Rollback,Upgradeable")], blocked),
        ("1.2.0", false, &[(WAIVE, "1.2.0=Hop")], "plimsoll.dev/waive waives nothing: \"Hop\" is not"),
        ("1.2.0", true, &[closed], "accept true: Forced through blocking failures"),
        ("1.2.0", false, &[closed], blocked),
        ("1.2.0", false, &[hop, closed], "wait until 2027-01-16T01:00:00Z"),
        ("1.0.1", false, &[closed], "wait until 2027-01-16T01:00:00Z"),
        ("1.0.1", false, &[open], "accept true"),
        ("1.0.1", false, &[(WINDOW, "none"), (WAIVE, "nonsense")], "accept true"),
        ("1.0.1", false, &[(WINDOW, "weekends")], "Preconditions: The annotation plimsoll.dev/maintenance-window is invalid"),
        ("0.9.0", false, &[(WAIVE, "0.9.0=Rollback")], "accept true: Waived"),
    ];
    for (version, force, annotations, expected) in rows {
        let (cluster, mut target) = (offering(version, annotations), Target::new("", image(version)));
        target.force = force;
        let mut case = Case::new(&cluster, &target);
        (case.signing, case.contents) = (Signing::Verified, loaded(version));
        let ruling = admit(&case, minute(0));
        assert!(decision(&ruling).contains(expected), "{annotations:?}: {ruling:?}");
        assert_eq!(ruling.recheck.is_some(), expected.starts_with("wait"));
        if let Some(opens) = ruling.recheck {
            assert!(decision(&admit(&case, opens)).starts_with("accept"));
        }
        if !force {
            case.signing = Signing::Failed(Unverified::NoTrust.into());
            assert!(decision(&admit(&case, minute(0))).starts_with("Verification"));
        }
    }
}

#[test]
fn a_request_for_multi_takes_no_other_image() {
    let cluster = cluster(
        json!({"desiredUpdate": {"architecture": "Multi"}}),
        &["1.0.0"],
    );
    let target = Target::new("1.0.1", image("1.0.1"));
    let mut case = Case::new(&cluster, &target);
    (case.signing, case.contents) = (Signing::Verified, loaded("1.0.1"));
    assert!(decision(&admit(&case, minute(0))).starts_with("Version: Multi was asked for"));
}
