//! The same bytes go to us and to the real `kubectl`, and must give the same objects.

use std::process::Command;

use plimsoll_manifest::{Manifest, parse};
use plimsoll_sandbox::{Process, Program, data_or_skip};
use serde_json::{Value, json};

const HEAD: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata:\n  name: a\n";

/// What `kubectl` makes of a file, or `None` if it refuses it.
pub(crate) async fn theirs(bytes: &[u8]) -> Option<Vec<Value>> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("input"), bytes).unwrap();
    // It needs no server. This port is ours and refuses, in case it looks for one.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut command = Command::new(Program::Kubectl.locate().await.unwrap());
    command
        .args([
            "patch",
            "--local",
            "--type=json",
            "--patch=[]",
            "-ojson",
            "-finput",
        ])
        .arg(format!("--server=http://{}", closed.local_addr().unwrap()))
        .env("KUBECONFIG", dir.path().join("none"))
        .current_dir(dir.path());
    let process = Process::spawn(&command);
    process.wait().await.success().then(|| {
        let output = process.stdout();
        let objects = serde_json::Deserializer::from_str(&output).into_iter();
        objects.map(Result::unwrap).collect()
    })
}

pub(crate) fn ours(bytes: &[u8]) -> Option<Vec<Value>> {
    let manifests = parse("input", bytes).ok()?;
    Some(manifests.iter().map(Manifest::to_value).collect())
}

pub(crate) fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Asserts that both read each piece of YAML, put under a key, as the same value.
pub(crate) async fn assert_values_agree(values: &[impl AsRef<str>]) {
    let document = |value: &str| format!("---\n{HEAD}value: {value}\n");
    let file: String = values
        .iter()
        .map(|value| document(value.as_ref()))
        .collect();
    let ours = parse("input", file.as_bytes()).unwrap();
    let theirs = theirs(file.as_bytes()).await.expect("kubectl reads it");
    assert_eq!((ours.len(), theirs.len()), (values.len(), values.len()));
    let differences: Vec<_> = (values.iter().zip(ours).zip(theirs))
        .map(|((text, ours), theirs)| (text.as_ref(), ours.to_value(), theirs))
        .filter(|(_, ours, theirs)| ours != theirs)
        .map(|(text, ours, theirs)| {
            format!(
                "{text:?}: {} here, {} there",
                ours["value"], theirs["value"]
            )
        })
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn octal_modes_and_yes_are_numbers_and_booleans() {
    let object = &ours(format!("{HEAD}defaultMode: 0744\nenabled: yes").as_bytes()).unwrap()[0];
    assert_eq!(
        (&object["defaultMode"], &object["enabled"]),
        (&json!(484), &json!(true))
    );
}

#[tokio::test]
async fn scalars_read_alike() {
    let plain = "0744 0o744 0x1F 0X1f 0b101 -0b101 0b-1 0b+1 0o-1 0x-1 -017 +12 089 1_000 _1 1__0 0_7 00 -0 +0x1 0x 0o8 \
        4.10 4.0 1. .5 -.5 +.5 ._5 .7_09 .7_ .1__0 .1e1_0 1e3 1E-3 1e 1.5e300 1e999 1_0.5 0.1e1 1.2.3 1,000 1:30 190:20:30 \
        9223372036854775807 -9223372036854775808 0x1p4 inf +inf -Infinity nan .Infinity \
        y Y n N yes Yes YES yEs no on On off OFF true True tRue null Null nULL ~ ~x = << \
        2001-12-14 2001-12-14T21:59:43Z 2001-12-14t21:59:43.10-05:00 500m 1Gi é 😀 a#b a:b -a ?a";
    let others = [
        "",
        "'yes'",
        "\"0744\"",
        "'it''s'",
        r#""\x41\u00e9\U0001F600\t\e\0\_\N\L\ ""#,
        "!!str 0744",
        "!!str yes",
        "!!int '12'",
        "!!float 1",
        "!!bool 'yes'",
        "!!null ''",
        "!!binary aGk=",
        "!custom 12",
        "! 12",
        "!!timestamp 2001-12-14",
        "a # comment",
        "a\n  b\n\n  c",
        "\"a\\\n  b\n  c\"",
    ];
    assert_values_agree(&plain.split(' ').chain(others).collect::<Vec<_>>()).await;
}

#[tokio::test]
async fn blocks_keys_anchors_and_merges_read_alike() {
    assert_values_agree(&[
        "|\n  a\n\n   b\n\n",
        "|-\n  a\n",
        "|+\n  a\n\n",
        "|2\n    a",
        ">\n  a\n  b\n\n  c\n    d",
        "|\n  ---\n  \ta # no comment",
        "|",
        "\n- a\n-\n- - b",
        "[a, b: c, {d}, ]",
        "[a,\nb]",
        "{a: 1,\n b: 2\n}",
        "\"a\nb\"",
        "{1: a, 1.50: b, yes: c, off: d, 0x10: e, 2001-12-14: f}",
        "{a: 1, a: 2}",
        "\n  ? a\n  : b",
        "[&a {x: 1}, *a, &a 2, *a]",
        "[&a key, {*a : 1}]",
        "[&a {x: 1, z: 1}, {<<: *a, x: 2}, {x: 2, <<: *a}]",
        "[&a {x: 1}, &b {x: 2, z: 2}, {<<: [*a, *b]}]",
        "{'<<': 1}",
        "!!set {a, b}",
        "\ta",
    ])
    .await;
}

#[tokio::test]
async fn files_as_people_save_them_read_alike() {
    let yaml = format!("{HEAD}script: |\n  é\n  two\n");
    let object = ours(yaml.as_bytes()).unwrap().remove(0);
    let json = serde_json::to_string_pretty(&object).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [object]});
    let untyped = json!({"metadata": object["metadata"], "script": object["script"]});
    let typed = json!({"apiVersion": "example.com/v1", "kind": "ThingList", "items": [untyped]});
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let files: [(&str, Vec<u8>); _] = [
        ("a Windows editor", windows(&yaml).into()),
        ("JSON from a Windows editor", windows(&json).into()),
        ("PowerShell", utf16(&windows(&yaml), u16::to_le_bytes)),
        ("big-endian JSON", utf16(&windows(&json), u16::to_be_bytes)),
        (
            "empty documents",
            format!("# a\n---\n---\n{yaml}--- # b\n# c\n").into(),
        ),
        ("an end marker", format!("{yaml}...\n").into()),
        ("a list", list.to_string().into()),
        ("a typed list", typed.to_string().into()),
        ("JSON with tabs", json.replace("  ", "\t").into()),
        (
            "JSON with escapes",
            json.replace('é', "\\u00e9").replace('/', "\\/").into(),
        ),
        ("JSON after a comment", format!("# note\n{json}").into()),
    ];
    for (name, bytes) in files {
        assert_eq!(ours(&bytes), Some(vec![object.clone()]), "{name}");
        assert_eq!(theirs(&bytes).await, Some(vec![object.clone()]), "{name}");
    }
    let joined = format!("\u{feff}{yaml}---\n\u{feff}{yaml}");
    for several in [format!("{json}{json}"), yaml.trim().into(), joined] {
        let theirs = theirs(several.as_bytes()).await;
        assert!(theirs.is_some());
        assert_eq!(ours(several.as_bytes()), theirs, "{several}");
    }
}

#[tokio::test]
async fn what_opens_as_json_may_go_on_as_yaml() {
    let object = ours(HEAD.as_bytes()).unwrap().remove(0);
    let json = object.to_string();
    for (file, count) in [
        (json.replace("\"a\"", "\"a\","), 1),
        (format!("{json}\n---\n{HEAD}"), 2),
    ] {
        let expected = Some(vec![object.clone(); count]);
        assert_eq!(ours(file.as_bytes()), expected, "{file}");
        // `PATH` may hold an older `kubectl`, and 1.32 refuses these.
        if minor_version().await >= 34 {
            assert_eq!(theirs(file.as_bytes()).await, expected, "{file}");
        }
    }
}

async fn minor_version() -> u32 {
    let mut command = Command::new(Program::Kubectl.locate().await.unwrap());
    command.args(["version", "--client", "-ojson"]);
    let version: Value = serde_json::from_slice(&command.output().unwrap().stdout).unwrap();
    let tag = version["clientVersion"]["gitVersion"].as_str().unwrap();
    tag.split('.').nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn what_kubectl_refuses_is_refused() {
    for tail in [
        "a: .nan",
        "a: *nowhere",
        "a: &a [*a]",
        "a: {{ placeholder }}",
        "~: a",
        "a:\n\tb: 1",
        "a: b: c",
        "a: 'open",
        "a: !!int x",
        "<<: 1",
        "a: \u{1b}[0m",
        "---\njust words",
    ] {
        let file = format!("{HEAD}{tail}\n");
        assert_eq!(theirs(file.as_bytes()).await, None, "{tail}");
        assert_eq!(ours(file.as_bytes()), None, "{tail}");
    }
}

#[tokio::test]
async fn the_yaml_of_openshifts_manifests_reads_alike() {
    let folder = data_or_skip!().join("payload/release-manifests");
    let mut joined = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some() {
            joined.extend(b"\n---\n");
            joined.extend(std::fs::read(path).unwrap());
        }
    }
    let (ours, theirs) = (ours(&joined).unwrap(), theirs(&joined).await.unwrap());
    assert!(ours.len() > 750 && ours.len() == theirs.len());
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert!(ours == theirs, "{} differs", ours["metadata"]["name"]);
    }
}
