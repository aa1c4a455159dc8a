//! Encodings and line endings.

use plimsoll_manifest::{decode_text, documents, parse, template, typed};
use serde_json::json;

use crate::{kubectl::utf16, typed::Config};

/// `text` in each supported encoding, with each line ending.
fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let encode = |ending| {
        let text = text.replace('\n', ending);
        let marked = format!("\u{feff}{text}");
        [
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            marked.into_bytes(),
            text.into_bytes(),
        ]
    };
    ["\n", "\r\n", "\r"].into_iter().flat_map(encode).collect()
}

/// What every reader makes of a file, with lines and columns.
fn results(bytes: &[u8]) -> String {
    let manifests = [
        parse("f", bytes),
        template::parse("f", bytes, &json!({"Name": "a"})),
    ];
    let contents = Vec::from_iter(manifests.iter().flatten().flatten().map(|m| m.json()));
    let config = typed::read::<Config>("f", bytes);
    let (text, documents) = (decode_text("f", bytes), documents("f", bytes));
    format!("{text:?}\n{documents:?}\n{manifests:?}\n{contents:?}\n{config:?}")
}

#[test]
fn every_encoding_and_line_ending_gives_the_same_values_and_positions() {
    for (text, expected) in [
        (
            "# é😀\n\napiVersion: v1\nkind: A\nmetadata: {name: a}\ntext: |\n  é\n\n  \u{fffd}\n",
            "Manifest(A a from f:3)",
        ),
        (
            "{{/* a\nb */}}\n{{ if 1 -}}\napiVersion: v1\nkind: A\nmetadata:\n  name: {{ .Name }}\n{{ end }}\n",
            "Manifest(A a from f:4)",
        ),
        ("a: 1\n\nb: {{ .Absent }}\n", "which is not set"),
        ("name: é\ntasks:\n- {name: 4.10}\n", "line: 3 }, column: 10"),
        ("{\n  \"a\": 1\n  \"b\": 2\n}\n", "not valid JSON"),
        ("a:\n\tb: 1\n", "indented with a tab"),
    ] {
        let clean = results(text.as_bytes());
        assert!(clean.contains(expected), "{clean}");
        for bytes in saved_forms(text) {
            assert_eq!(results(&bytes), clean, "{}", bytes.escape_ascii());
        }
    }
}

#[test]
fn anything_else_gets_one_error_with_its_line() {
    let unmarked = utf16("a: 1\n", u16::to_le_bytes);
    let cases: [(&str, &[u8], usize); _] = [
        ("Latin-1", b"a: 1\nb: caf\xe9\n", 2),
        ("Latin-1 with CR", b"a: 1\r\rb: caf\xe9\r", 3),
        ("a NUL byte", b"a: 1\nb: \0\n", 2),
        ("truncated UTF-16", b"\xff\xfea\0\n\0b", 2),
        ("UTF-16 with no mark", &unmarked, 1),
        ("UTF-32", b"\xff\xfe\0\0a\0\0\0", 1),
        ("gzip", b"\x1f\x8b\x08", 1),
        ("zip", b"PK\x03\x04\x14\0", 1),
    ];
    for (name, bytes, line) in cases {
        let expected = format!(
            "f:{line}: is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8"
        );
        let error = parse("f", bytes).unwrap_err();
        assert_eq!(error.to_string(), expected, "{name}");
    }
}
