//! From files to manifests.

use std::fs;

use plimsoll_payload::{DEFAULT_PROFILE, Payload, Release, Source, layout};
use serde_json::json;

use crate::fixture::{INCLUDE, config_map, files, load, object, selector};

fn in_folder(extra: &[(&str, &str)]) -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files(extra) {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}

fn load_folder(dir: &tempfile::TempDir) -> Result<Payload, String> {
    Payload::load(Source::folder(dir), "", DEFAULT_PROFILE).map_err(|e| e.errors().to_string())
}

#[test]
fn files_are_read_in_byte_order_with_templates_first_from_a_folder_or_from_memory() {
    let [a, b, c, d, never] = ["a", "b", "c", "d", "never"].map(config_map);
    let extra = [
        ("a.json", &*d),
        ("Z.yml", &format!("{b}\n---\n# nothing\n---\n{c}")),
        ("manifests/z.yaml", &a),
        ("empty.yaml", "# soon\n"),
        ("notes.YAML", &never),
        ("release-manifests/below/a.yaml", &never),
        ("bootstrap/a.yaml", &never),
    ];
    for payload in [
        load(&extra).unwrap(),
        load_folder(&in_folder(&extra)).unwrap(),
    ] {
        let names: Vec<_> = payload.entries().iter().map(|e| e.id().name()).collect();
        assert_eq!(names, ["a", "b", "c", "d"]);
        let ignored = [
            "release-manifests/empty.yaml",
            "release-manifests/notes.YAML",
        ];
        assert_eq!(payload.ignored_files(), ignored);
    }
}

#[test]
fn two_threads_give_the_same_manifests_and_the_same_problems() {
    for broken in [None, Some(7)] {
        let text = |n| match broken.is_some_and(|every| n % every == 0) {
            true => "[".into(),
            false => config_map(&format!("m{n}")),
        };
        let many = (0..300).map(|n| (format!("release-manifests/{n}.yaml"), text(n)));
        let source = Source::memory("test", files(&[]).into_iter().chain(many));
        let [one, two] = [Payload::load, Payload::load_in_parallel].map(|load| {
            load(source.clone(), "", DEFAULT_PROFILE).map(|payload| payload.entries().to_vec())
        });
        assert_eq!(one.is_err(), broken.is_some());
        assert_eq!(one, two);
    }
}

#[test]
fn only_the_first_folder_is_templated() {
    let text = "{{.ReleaseImage}} {{.ClusterProfile}} {{index .Images `dns`}} {{`{{`}}";
    let manifest = object("ConfigMap", "a", json!({"text": text}));
    let payload = load(&[("manifests/a.yaml", &manifest), ("a.yaml", &manifest)]).unwrap();
    let texts = (payload.entries().iter()).filter_map(|entry| entry.manifest().annotation("text"));
    let filled = "example.com/release self-managed-high-availability example.com/dns {{";
    assert_eq!(texts.collect::<Vec<_>>(), [filled, text]);
}

#[test]
fn every_broken_file_is_named_and_none_is_skipped() {
    let excluded = object("ConfigMap", "twice", json!(null));
    let error = load(&[
        ("manifests/a.yaml", "\nimage: {{ .ReleaseImag }}"),
        ("manifests/b.yaml", "image: {{ index .Images `alias` }}"),
        ("c.yaml", "apiVersion: v1\nkind: Secret\n"),
        ("d.yaml", &format!("{excluded}\n{excluded}")),
        ("e.json", "{\"kind\": "),
        ("fine.yaml", &config_map("fine")),
    ])
    .unwrap_err();
    assert_eq!(error.reason(), "UpdatePayloadIntegrity");
    assert_eq!(
        error.to_string().lines().collect::<Vec<_>>(),
        [
            "Error loading manifests from test: manifests/a.yaml:2: the template asks for \
             \"ReleaseImag\", which is not set; did you mean \"ReleaseImage\"?",
            "manifests/b.yaml:1: the template asks for \"alias\", which is not set",
            "release-manifests/c.yaml:1:1: metadata.name is missing",
            "release-manifests/d.yaml:2: ConfigMap ns/twice is already in this file, on line 1",
            "release-manifests/e.json:1:9: not valid JSON: the file ends in the middle of a value",
        ]
    );
}

#[test]
fn a_release_must_describe_itself_consistently() {
    let metadata = |version| format!("kind: cincinnati-metadata-v0\nversion: {version}");
    for (file, text, cause) in [
        (
            "release-metadata",
            metadata("4.10"),
            "write \"4.10\" in quotes",
        ),
        (
            "release-metadata",
            metadata("v4.22.0"),
            "not a semantic version",
        ),
        (
            "release-metadata",
            metadata("4.23.0"),
            "differs from the version \"4.23.0\"",
        ),
        (
            "release-metadata",
            "{kind: x, version: 4.22.0}".into(),
            "kind is \"x\"",
        ),
        (
            "release-metadata",
            String::new(),
            "release-metadata: is empty",
        ),
        (
            "image-references",
            "kind: ImageStream".into(),
            "\"metadata\" is missing",
        ),
    ] {
        let error = load(&[(file, &text), ("a.yaml", &config_map("a"))]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn metadata_gives_the_url_channels_and_architecture() {
    let metadata = json!({"kind": "cincinnati-metadata-v0", "version": "4.22.0", "next": [], "metadata": {
        "url": "https://example.com/4.22.0",
        "io.openshift.upgrades.graph.release.channels": "stable-4.22,fast-4.22",
        "release.openshift.io/architecture": "multi",
        "other": {"any": 1},
    }});
    let read = |extra| Release::read(&Source::memory("test", files(extra))).unwrap();
    let metadata = [("release-metadata", &*metadata.to_string())];
    let (multi, plain) = (read(&metadata), read(&[]));
    assert_eq!(multi.url(), Some("https://example.com/4.22.0"));
    assert_eq!(multi.channels(), ["fast-4.22", "stable-4.22"]);
    assert_eq!(multi.architecture(), "Multi");
    assert_eq!(plain.architecture(), Release::host_architecture());
}

#[test]
fn a_folder_with_nothing_to_apply_is_never_a_success() {
    let error = load_folder(&tempfile::tempdir().unwrap()).unwrap_err();
    assert!(error.contains("not the root of a release payload"));
    let dir = in_folder(&[]);
    assert!(load_folder(&dir).unwrap_err().contains("holds no manifest"));
    std::os::unix::fs::symlink("gone", dir.path().join("release-manifests/a.yaml")).unwrap();
    let error = load_folder(&dir).unwrap_err();
    assert!(error.starts_with("release-manifests/a.yaml: cannot be read"));
}

#[test]
fn a_payload_past_a_limit_is_refused() {
    let dir = in_folder(&[]);
    for name in 0..5 {
        let file = fs::File::create(dir.path().join(format!("release-manifests/{name}.yaml")));
        file.unwrap().set_len(30 << 20).unwrap();
    }
    let error = load_folder(&dir).unwrap_err();
    assert_eq!(
        error,
        "release-manifests/4.yaml: the payload passes the limit of 128 MiB"
    );

    let many = (0..=layout::MAX_FILES).map(|n| (format!("manifests/{n}.yaml"), ""));
    let error = Source::memory("test", many).list().unwrap_err();
    assert!(error.cause().ends_with("limit of 100000 files"));

    let half: String = (0..50_001)
        .map(|n| format!("---\napiVersion: v1\nkind: A\nmetadata: {{name: n{n}}}\n"))
        .collect();
    let error = load(&[("a.yaml", &half), ("b.yaml", &half)]).unwrap_err();
    assert!(error.to_string().ends_with("limit of 100000 manifests"));
}

#[test]
fn the_version_hash_is_fnv_of_the_json_that_go_would_write() {
    let yaml = format!(
        "kind: A\napiVersion: v1\nmetadata: {{name: a, annotations: {{{INCLUDE}: 'true'}}}}\n\
         text: \"<é> & \\L\"\n"
    );
    let excluded = object("ConfigMap", "b", json!(null));
    let payload = load(&[("a.yaml", &yaml), ("b.yaml", &excluded)]).unwrap();
    // Worked out apart from this crate, over JSON with `\u003c`, `\u003e`, `\u0026` and `\u2028`.
    assert_eq!(payload.select(&selector()).version_hash(), "I0xkY2Q0aTY=");
}
