//! Go templates.

use plimsoll_manifest::template;
use serde_json::{Value, json};

fn data() -> Value {
    json!({"Version": "1.4.0", "Operands": {"web": "example.com/web", "db": "example.com/db"}})
}

#[test]
fn actions_behave_as_in_go() {
    for (text, expected) in [
        (
            "{{ .Operands.web }} {{ index .Operands \"db\" }}",
            "example.com/web example.com/db",
        ),
        ("{{ \"{{ $labels.name }}\" }}", "{{ $labels.name }}"),
        ("a \n{{- .Version | printf \"%q\" -}}\n b", "a\"1.4.0\"b"),
        (
            "{{ range $name, $_ := .Operands }}{{ $name }},{{ end }}",
            "db,web,",
        ),
        (
            "{{ if eq .Version \"1\" }}a{{ else if and .Version true }}b{{ end }}",
            "b",
        ),
        (
            "{{ define \"v\" }}v{{ . }}{{ end }}{{ template \"v\" .Version }}{{/* c */}}",
            "v1.4.0",
        ),
    ] {
        assert_eq!(template::render("t", text, &data()).unwrap(), expected);
    }
}

#[test]
fn a_failure_names_the_line_of_the_template() {
    for (text, message) in [
        (
            "\n{{ .Operands.wbe }}",
            "t:2: the template asks for \"wbe\", which is not set; did you mean \"web\"?",
        ),
        (
            "\n\n{{ index .Operands \"cache\" }}",
            "t:3: the template asks for \"cache\"",
        ),
        ("{{ if true }}\n{{ nothing 1 }}{{ end }}", "t:2"),
        ("a\n{{ .Version", "t:2:"),
        (
            "a\n{{ if true }}\nb\n",
            "t:2:1: not a valid template: a block has no `end`",
        ),
        (
            "{{ range 2 }}{{ if true }}{{ end -}}\n",
            "t:1:1: not a valid template: a block has",
        ),
        (
            "a\n{{ define \"b\" }}\nc",
            "t:3:1: not a valid template: a block has",
        ),
        (
            "a\nb\n{{ end }}\nlost\n",
            "t:3:1: not a valid template: an `end` or `else`",
        ),
        (
            "{{ else }}lost",
            "t:1:1: not a valid template: an `end` or `else`",
        ),
    ] {
        let error = template::render("t", text, &data())
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn manifests_and_their_problems_keep_the_lines_of_the_template() {
    let text = "{{/* three\nlines\nlong */}}\n{{ range $name, $_ := .Operands }}\n---\n\
        apiVersion: v1\nkind: Service\nmetadata: {name: {{ $name }}}\n{{ end }}";
    let manifests = template::parse("t", text.as_bytes(), &data()).unwrap();
    let found = manifests.iter().map(|m| (m.id().name(), m.origin().line()));
    assert!(found.eq([("db", 6), ("web", 6)]));

    let trimmed = "{{ `` }}\n\n{{- `` -}}\n\n{apiVersion: v1, kind: A}\n\n{{- `` }}";
    let errors = template::parse("t", trimmed.as_bytes(), &data()).unwrap_err();
    assert_eq!(errors.to_string(), "t:5: metadata.name is missing");

    let broken = text.replace("{{ $name }}", "1");
    let errors = template::parse("t", broken.as_bytes(), &data()).unwrap_err();
    assert!(errors.iter().map(|error| error.line()).eq([Some(8); 2]));
}
