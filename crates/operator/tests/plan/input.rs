//! Bad input, and output that is safe anywhere.

use std::process::Stdio;

use crate::given::{Release, command, config_map, end, first, plan};

#[tokio::test]
async fn bad_input_is_named_and_exits_2() {
    let (good, empty) = (first(), tempfile::tempdir().unwrap());
    let broken = first()
        .raw("a.yaml", "a:\n\tb")
        .raw("b.json", "{\"kind\": \"Secret\"}");
    let unmarked = Release::new("1.0.0").raw(
        "a.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: a}}",
    );
    let file = format!("{}/release-manifests/release-metadata", good.path());
    let both = format!(
        " {}/release-manifests/b.json:1:1: apiVersion is missing",
        broken.path()
    );
    for (arguments, cause) in [
        (&[broken.path()][..], "release-manifests/a.yaml:2:"),
        (&[broken.path()], &both),
        (
            &[empty.path().to_str().unwrap()],
            "not the root of a release payload",
        ),
        (&[unmarked.path()], "the release would apply nothing"),
        (&[&file], "is a file; give the folder"),
        (&["/absent/payload"], "neither a folder nor an image"),
        (&["./absent/payload:1"], "neither a folder nor an image"),
        (
            &[good.path(), "--profile=sno"],
            "its profiles are self-managed-high-availability",
        ),
        (
            &[good.path(), "--feature-set=TechPreview"],
            "TechPreviewNoUpgrade",
        ),
        (&[good.path(), "--capabilities=None,Consol"], "'Console'"),
        (&[good.path(), "--from", good.path()], "cannot be used with"),
    ] {
        let ended = plan(&[arguments, &["--offline"]].concat()).await;
        assert!(
            ended.code == 2 && ended.err.contains(cause),
            "{cause}: {ended:?}"
        );
        assert_eq!(ended.out, "");
    }
}

#[tokio::test]
async fn a_manifest_that_the_operator_would_refuse_fails_the_plan() {
    let unsure = config_map("a", "release.openshift.io/delete: maybe", "1");
    let ended = plan(&[first().with("30_a_1", &unsure).path(), "--offline"]).await;
    assert_eq!(ended.code, 1);
    assert!(
        ended.out.starts_with("1.0.0 would fail: 1 failing"),
        "{ended:?}"
    );
    assert!(
        ended
            .out
            .contains("in release-manifests/0000_30_a_1.yaml:1")
    );
}

#[tokio::test]
async fn a_releases_control_characters_never_reach_the_terminal() {
    let release = |value: &str| {
        let manifest = config_map("\"a\\e[2J\"", "", "VALUE").replace("VALUE", value);
        Release::new("1.0.0").with("10_a_\u{7}", &manifest)
    };
    let (old, new) = (
        release("one\\ntwo"),
        release("one\\n\\e]0;title\\a\\u009b\\u202e"),
    );
    for option in ["--details", "-ojson", "--explain=0000_10_a_\u{7}"] {
        let out = plan(&[new.path(), "--from", old.path(), option]).await.out;
        assert!(out.contains("[2J"), "{out}");
        assert!(
            !out.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'),
            "{out}"
        );
    }
    let mut coloured = command(&[new.path(), "--offline"]);
    coloured.env("CLICOLOR_FORCE", "1");
    assert!(end(coloured).await.out.contains("\u{1b}[1m"));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let release = first();
    for option in ["--details", "--graph"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = command(&[release.path(), "--offline", option]);
        let output = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}
