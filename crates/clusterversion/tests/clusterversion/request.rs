use plimsoll_clusterversion::{
    request::{requested, resumed, validate},
    status::Target,
};
use serde_json::json;

use crate::{cluster, image, release};

#[test]
#[rustfmt::skip]
fn an_invalid_field_is_named_and_asks_for_nothing() {
    let update = |update| json!({"desiredUpdate": update});
    for (spec, error, target) in [
        (json!({"clusterID": "0e5c8b62-5f4e-4c53-9b1a-6d1c7a3f2e90", "upstream": "https://[::1]:8/graph?a=%"}), "", None),
        (json!({"clusterID": "0e5c8b62-5f4e-1c53-9b1a-6d1c7a3f2e90"}), "must be a version-4 UUID", None),
        (json!({"clusterID": "0e5c8b62-5f4e-4c53-0b1a-6d1c7a3f2e90"}), "must be an RFC4122-variant UUID", None),
        (json!({"upstream": "http://host:port/"}), "must be a valid URL or empty", None),
        (json!({"upstream": "http://host/%zz"}), "must be a valid URL or empty", None),
        (update(json!({"force": true})), "spec.desiredUpdate: Required value: must specify architecture, version, or image", None),
        (update(json!({"version": "4.1", "image": "r/x"})), r#"spec.desiredUpdate.version: Invalid value: "4.1": must be a semantic version (1.2.3[-...])"#, None),
        (update(json!({"version": "4.1.9"})), "when image is empty the update must be an available update", None),
        (update(json!({"version": "4.1.2"})), "there are multiple possible payloads for this version, specify the exact image", None),
        (update(json!({"image": "r/x", "acceptRisks": [{"name": "Leak"}]})), "acceptRisks must not be specified", None),
        (update(json!({"version": "4.1.0"})), "", None),
        (update(json!({"version": "4.1.1"})), "", Some(image("4.1.1"))),
        (update(json!({"version": "4.1.1", "image": "r/x"})), "", Some("r/x".into())),
    ] {
        let mut cluster = cluster(spec.clone(), &["4.1.0"]);
        cluster.status.available_updates = Some(["4.1.1", "4.1.2", "4.1.2"].map(release).into());
        let errors = Vec::from_iter(validate(&cluster, false).iter().map(ToString::to_string));
        assert_eq!(errors.len(), usize::from(!error.is_empty()), "{spec}: {errors:?}");
        assert!(errors.concat().ends_with(error), "{spec}: {errors:?}");
        assert_eq!(requested(&cluster, false).map(|target| target.image), target, "{spec}");
    }
    let risks = cluster(update(json!({"acceptRisks": [{"name": "Leak"}]})), &[]);
    assert_eq!(validate(&risks, true), []);
}

#[test]
#[rustfmt::skip]
fn a_restart_neither_turns_back_nor_jumps_ahead() {
    // History, whether its newest entry was forced, the request, the process's own release, and what it applies.
    type Row<'a> = (&'a [&'a str], bool, Option<&'a str>, &'a str, &'a str);
    let rows: [Row<'_>; 9] = [
        (&[], false, Some("2.0.0"), "1.0.0", "1.0.0"),
        (&["0.9.0?"], false, Some("0.9.0"), "1.0.0", "1.0.0"),
        (&["1.0.0"], false, Some("2.0.0"), "1.0.0", "1.0.0"),
        (&["2.0.0?", "1.0.0"], true, Some("2.0.0"), "1.0.0", "2.0.0"),
        (&["2.0.0?", "1.0.0"], true, None, "1.0.0", "2.0.0"),
        (&["2.0.0?", "1.0.0"], true, Some("3.0.0"), "1.0.0", "2.0.0"),
        (&["1.0.0"], false, Some("2.0.0"), "2.0.0", "1.0.0"),
        // With no request, replacing the operator is how a release is changed, either way.
        (&["1.0.0"], true, None, "2.0.0", "2.0.0"),
        (&["2.0.0", "1.0.0"], false, None, "1.0.0", "1.0.0"),
    ];
    for (history, forced, request, own, expected) in rows {
        let mut cluster = cluster(json!({}), history);
        if forced {
            cluster.status.history[0].accepted_risks = "forced".into();
        }
        let request = request.map(|version| Target::new("", image(version)));
        let applied = resumed(&cluster, request.as_ref(), &release(own)).unwrap_or(release(own));
        assert_eq!(applied, release(expected), "{history:?} {request:?} {own}");
    }
}
