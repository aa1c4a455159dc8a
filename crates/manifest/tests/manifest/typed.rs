//! Configuration files.

use std::collections::BTreeMap;

use plimsoll_manifest::typed;
use serde::Deserialize;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    name: String,
    operands: BTreeMap<String, String>,
    tasks: Vec<Task>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Task {
    name: String,
    retries: Option<u8>,
}

fn problems(text: &str) -> String {
    let result = typed::read::<Config>("c.yaml", text.as_bytes());
    result.unwrap_err().to_string()
}

#[test]
fn all_problems_are_reported_at_once_with_their_paths() {
    let text = "name: a\nname: b\noperands: {web: 4.10}\ntasks:\n- name: no\n  retrys: 1\n  x: 1\n";
    assert_eq!(
        problems(text).lines().collect::<Vec<_>>(),
        [
            r#"c.yaml:2:1: "name" is already set on line 1"#,
            r#"c.yaml:3:17: operands.web must be text, not the number 4.10; write "4.10" in quotes"#,
            r#"c.yaml:5:9: tasks[0].name must be text, not the boolean no; write "no" in quotes"#,
            r#"c.yaml:6:3: unknown key "retrys" in tasks[0]; did you mean "retries"?"#,
            r#"c.yaml:7:3: unknown key "x" in tasks[0]; the keys are name, retries"#,
        ]
    );
}

#[test]
fn a_file_of_the_wrong_shape_says_which_shape_is_wanted() {
    for (text, message) in [
        ("# nothing\n", "c.yaml: is empty"),
        ("name: a\n---\nname: b\n", "c.yaml:3:1: a second document"),
        ("- a\n", "c.yaml:1:1: the file must be a map, not a list"),
        ("tasks: a\n", "c.yaml:1:8: tasks must be a list, not text"),
        (
            "tasks: [{}]\n",
            "c.yaml:1:9: tasks[0]: the key \"name\" is missing",
        ),
        (
            "tasks: [{name: a, retries: 300}]",
            "c.yaml:1:28: tasks[0].retries: ",
        ),
    ] {
        assert!(problems(text).starts_with(message), "{}", problems(text));
    }
}

#[test]
fn a_lenient_read_ignores_unknown_keys_and_takes_the_last_of_a_repeated_one() {
    let text = b"name: a\nname: b\nextra: [1]\ntasks:\n";
    let (config, _) = typed::read_lenient::<Config>("c.yaml", text).unwrap();
    assert_eq!((&*config.name, config.tasks.len()), ("b", 0));
}
