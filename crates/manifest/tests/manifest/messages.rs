//! Bad input is named by file, place and cause.

use plimsoll_manifest::{objects, parse, read};

fn problems(bytes: impl AsRef<[u8]>) -> String {
    parse("a.yaml", bytes.as_ref()).unwrap_err().to_string()
}

#[test]
fn a_file_that_does_not_parse_is_an_error_with_its_place_and_likely_cause() {
    let cases: [(&[u8], _, _); _] = [
        (b"a:\n\tb: 1\n", "a.yaml:2:", "indented with a tab"),
        (b"a: 1\n<<<<<<< HEAD\nb: 2\n", "a.yaml:", "merge conflict"),
        (b"a: 1\n\x1b[0mb: [\n", "a.yaml:2:", "colour codes"),
        (
            b"a: {{ name }}\n",
            "a.yaml:1:",
            "unfilled {{ placeholder }}",
        ),
        (b"{\"a\": 1\n\"b\": 2}", "a.yaml:2:", "not valid JSON"),
        (b"{\"a\": [1,", "a.yaml:1:", "ends in the middle"),
        (b"{\"a\": 1}\n{}\n{\"b\" 2}", "a.yaml:3:", "not valid JSON"),
        (b"{\"a\": 1}\n---\n\nb: c: d", "a.yaml:", "a.yaml:4:"),
        (b"{a: 1, b", "a.yaml:1:", "not valid YAML"),
        (b"```yaml\na: 1\n```\n", "a.yaml:1:", "Markdown code fence"),
        (b"a:\xc2\xa01\nb: 2\n", "a.yaml:1:", "above has a no-break"),
        (b"// a\n{\n  \"b\": 1\n}", "a.yaml:", "is a comment"),
        (b"- a\n", "a.yaml:1:", "not a list"),
        (
            b"kind: List\nitems: none\n",
            "a.yaml:2:",
            "items must be a list",
        ),
    ];
    for (bytes, place, cause) in cases {
        let message = problems(bytes);
        assert!(
            message.starts_with(place) && message.contains(cause),
            "{cause}: {message}"
        );
    }
}

#[test]
fn every_problem_of_a_file_is_reported_in_reading_order() {
    let file = "apiVersion: a/b/c\nkind: A\nmetadata:\n  name: ../x\n  labels: {version: 4.10}\n\
        ---\nkind: [\n---\napiVersion: v1\nmetadata: {name: b, annotations: {ready: yes}}\n";
    let message = problems(file);
    let lines: Vec<_> = message.lines().collect();
    assert_eq!(
        [&lines[..3], &lines[4..]].concat(),
        [
            r#"a.yaml:1:13: apiVersion "a/b/c" is neither VERSION nor GROUP/VERSION"#,
            r#"a.yaml:4:9: metadata.name "../x" may not be "." or "..", or hold "/" or "%""#,
            r#"a.yaml:5:21: label "version" must be text, not the number 4.10; write "4.10" in quotes"#,
            "a.yaml:9:1: kind is missing",
            r#"a.yaml:10:42: annotation "ready" must be text, not the boolean yes; write "yes" in quotes"#,
        ]
    );
    assert!(lines[3].contains("not valid YAML"));
}

#[test]
fn problems_past_a_hundred_are_counted() {
    let message = problems("---\n1\n".repeat(130));
    assert_eq!(message.lines().count(), 101);
    assert!(message.ends_with("and 30 more"));
}

#[test]
fn names_and_content_cannot_drive_a_terminal_or_leak_through_debug() {
    let error = parse("\u{1b}[2J\n\u{202e}.yaml", b"1")
        .unwrap_err()
        .to_string();
    assert!(
        error.starts_with("\\u{1b}[2J\\n\\u{202e}.yaml:1:1: "),
        "{error}"
    );
    let secret = br#"{apiVersion: v1, kind: Secret, metadata: {name: "\e"}, data: {a: hunter2}}"#;
    let secret = parse("a.yaml", secret).unwrap();
    assert_eq!(
        format!("{secret:?}"),
        "[Manifest(Secret \\u{1b} from a.yaml:1)]"
    );
}

#[test]
fn only_a_regular_file_is_read() {
    let dir = tempfile::tempdir().unwrap();
    let socket = dir.path().join("socket");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    for (path, cause) in [
        (dir.path().into(), "is a folder"),
        (dir.path().join("absent"), "cannot be read"),
        (socket, "is not a regular file"),
    ] {
        let message = read(&path).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("{}: {cause}", path.display())),
            "{message}"
        );
    }
}

#[test]
fn saved_objects_keep_their_lines_and_need_no_name() {
    let list = b"apiVersion: v1\nkind: NodeList\nitems:\n- spec: {}\n- {kind: List, items: null}\n";
    let found = objects("a.yaml", list).unwrap();
    let node = serde_json::json!({"apiVersion": "v1", "kind": "Node", "spec": {}});
    assert_eq!(
        (found.len(), found[0].line(), found[0].value()),
        (1, 4, &node)
    );
}
