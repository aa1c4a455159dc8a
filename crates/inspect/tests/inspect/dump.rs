//! Whatever people save reads as a clean file does, or gives an error that names it.

use std::fs;

use plimsoll_inspect::{
    source::{Dump, Scope},
    status::Report,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::given::{Cluster, example_dir, read};

#[cfg(test)]
fn folder<N: AsRef<str>, B: AsRef<[u8]>>(files: impl IntoIterator<Item = (N, B)>) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = dir.path().join(name.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    dir
}

#[cfg(test)]
fn error(files: &[(&str, &str)]) -> String {
    let dir = folder(files.iter().copied());
    let errors = Dump::read(dir.path(), Scope::Release)
        .and_then(|dump| dump.snapshot())
        .unwrap_err();
    errors
        .to_string()
        .replace(dir.path().to_str().unwrap(), "DIR")
}

#[test]
fn every_way_of_saving_gives_the_same_report() {
    let objects = Cluster::updating().0;
    let list = format!(
        "{:#}",
        json!({"apiVersion": "v1", "kind": "List", "items": objects})
    );
    let each = |between: &str| {
        objects
            .iter()
            .map(Value::to_string)
            .collect::<Vec<_>>()
            .join(between)
    };
    let utf16 = format!("\u{feff}{}", list.replace('\n', "\r\n"));
    let unquoted = list
        .replace(r#""status": "True""#, r#""status": true"#)
        .replace(r#""status": "False""#, r#""status": false"#);
    let ways: [(&str, Vec<u8>); 7] = [
        ("list.json", list.clone().into()),
        ("deep/er/ALL.YML", each("\n---\n").into()),
        ("lines.json", each("\n").into()),
        ("items.json", json!(objects).to_string().into()),
        (
            "powershell.txt",
            utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ),
        ("no-extension", list.clone().into()),
        ("edited.yaml", unquoted.into()),
    ];
    let expected = Report::new(&read(&example_dir()));
    assert_eq!(expected.now.to_string(), "2026-03-12T14:54:00Z");
    for (name, bytes) in ways {
        let clutter = [
            ("notes.txt", "it: broke: again"),
            ("._list.json", "\0\x05"),
            ("empty.yaml", ""),
            ("other.json", "{\"a\": 1}"),
        ];
        let dir = folder(
            clutter
                .map(|(name, text)| (name, text.into()))
                .into_iter()
                .chain([(name, bytes)]),
        );
        assert_eq!(Report::new(&read(dir.path())), expected, "{name}");
        assert_eq!(
            Report::new(&read(&dir.path().join(name))),
            expected,
            "{name} alone"
        );
    }
}

#[test]
fn a_must_gather_is_read_by_its_layout() {
    let root = "must-gather.local.1/image-sha256-0a";
    let mut files = Vec::new();
    for object in Cluster::updating().0 {
        let text = |value: &Value| value.as_str().unwrap().to_lowercase();
        let group = text(&object["apiVersion"])
            .split_once('/')
            .map_or("core".into(), |(group, _)| group.to_owned());
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        files.push((
            format!("{root}/cluster-scoped-resources/{group}/{kind}s/{name}.yaml"),
            object.to_string(),
        ));
    }
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": "a", "name": "b"}});
    files.push((
        format!("{root}/namespaces/a/core/configmaps.yaml"),
        settings.to_string(),
    ));
    for not_objects in [
        "etcd_info/members.json",
        "monitoring/prometheus/rules.json",
        "namespaces/a/pods/p/p.yaml",
    ] {
        files.push((format!("{root}/{not_objects}"), "{ cut short".into()));
    }
    let dir = folder(files);
    assert_eq!(
        Report::new(&read(dir.path())),
        Report::new(&read(&example_dir()))
    );
    let count = |scope| Dump::read(dir.path(), scope).unwrap().objects().count();
    assert_eq!(count(Scope::Everything), count(Scope::Release) + 1);
}

#[test]
fn the_later_revision_counts_and_a_future_date_is_not_now() {
    let operator = |revision: &str, version: &str| {
        json!({
            "apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator",
            "metadata": {"name": "dns", "resourceVersion": revision, "creationTimestamp": "2026-01-01T00:00:00Z"},
            "status": {"versions": [{"name": "operator", "version": version}], "extension": {"expiry": "2036-01-01T00:00:00Z"}},
        })
        .to_string()
    };
    let snapshot = read(
        folder([
            ("a.json", operator("100", "new")),
            ("b.json", operator("99", "old")),
        ])
        .path(),
    );
    assert_eq!(
        snapshot.operators["dns"].status.version("operator"),
        Some("new")
    );
    assert_eq!(snapshot.now.to_string(), "2026-01-01T00:00:00Z");
}

#[test]
fn bad_input_is_named_with_its_place_and_cause() {
    let head =
        "apiVersion: config.openshift.io/v1\nkind: ClusterVersion\nmetadata: {name: version}\n";
    let with = |rest: &str| format!("{head}{rest}");
    let (a, b) = (with("spec: {clusterID: a}"), with("spec: {clusterID: b}"));
    let cases: [(&[(&str, &str)], &str); 10] = [
        (
            &[(
                "n.yaml",
                "{apiVersion: v1, kind: NODE, metadata: {name: a}}",
            )],
            "DIR/n.yaml:1: kind \"NODE\" must be spelt Node",
        ),
        (
            &[(
                "n.yaml",
                "{apiVersion: v1, kind: Node., metadata: {name: a}}",
            )],
            "DIR/n.yaml:1: kind \"Node.\" may hold only",
        ),
        (&[], "DIR: holds no ClusterVersion"),
        (
            &[(
                "pod.yaml",
                "{apiVersion: v1, kind: Pod, metadata: {name: a}}",
            )],
            "DIR: holds no ClusterVersion",
        ),
        (
            &[("cv.yaml", head), ("co.yaml", "a: 1\nb: [\n")],
            "DIR/co.yaml:",
        ),
        (
            &[
                ("cv.yaml", head),
                ("co.yaml", "NAME  VERSION\ndns  4.14.1\n"),
            ],
            "DIR/co.yaml:1: is text, not objects",
        ),
        (
            &[
                ("cv.yaml", head),
                ("co.yaml", "apiVersion: v1\nitems:\n- kind: Clus"),
            ],
            "DIR/co.yaml:1: is a list with no kind",
        ),
        (
            &[("cv.yaml", "kind: Node\napiVersion: v1\n")],
            "DIR/cv.yaml:1: a Node has no metadata.name",
        ),
        (
            &[("cv.yaml", &with("status: {history: [{startedTime: noon}]}"))],
            "DIR/cv.yaml:1: ClusterVersion.config.openshift.io version: status.history[0].startedTime: ",
        ),
        (
            &[("a/cv.yaml", &a), ("b/cv.yaml", &b)],
            "DIR/b/cv.yaml:1: is of another cluster than DIR/a/cv.yaml:1",
        ),
    ];
    for (files, start) in cases {
        let error = error(files);
        assert!(error.starts_with(start), "{error}");
    }
    assert_eq!(
        error(&[("a.json", "{"), ("b.json", "[")]).lines().count(),
        2,
        "every file is reported"
    );
    let absent = Dump::read("no/such/folder".as_ref(), Scope::Release).unwrap_err();
    assert!(
        absent
            .to_string()
            .starts_with("no/such/folder: cannot be read: ")
    );
}
