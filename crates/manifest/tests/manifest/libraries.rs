//! What serde-saphyr and gotmpl get wrong, for each part that this crate implements itself.
//!
//! If one of these fails after an upgrade of the library, that part may no longer be needed.

use gotmpl::Template;
use plimsoll_manifest::{documents, limits, template, typed};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::kubectl::assert_values_agree;

/// The library's settings that come closest to Kubernetes.
fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
    }
}

fn saphyr(text: &str) -> Option<Vec<Value>> {
    serde_saphyr::from_str_multiple_with_options(text, options()).ok()
}

fn ours(text: &str) -> Vec<Value> {
    let found = documents("f", text.as_bytes()).unwrap();
    found.into_iter().map(|one| one.into_value()).collect()
}

/// The reason for `scalar.rs` and `builder/`.
#[tokio::test]
async fn saphyr_reads_some_values_differently_from_kubectl() {
    assert_eq!(saphyr("a: 0744"), Some(vec![json!({"a": 484})]));
    let values = ["089", "1e3", "{on: a}", "[&a {x: 1}, {x: 2, <<: *a}]"];
    assert_values_agree(&values).await;
    for value in values {
        let text = format!("a: {value}");
        let found = saphyr(&text);
        println!("{text} gives {found:?}");
        assert_ne!(found, Some(ours(&text)), "{value}");
    }
}

/// The reason for `json.rs`.
#[test]
fn saphyr_rejects_some_valid_json() {
    assert_eq!(saphyr(r#"{"a": 1}"#), Some(vec![json!({"a": 1})]));
    for values in [
        vec![json!({"a": 1}), json!({"b": 2})],
        vec![json!({"a": "\u{7f}"})],
        vec![json!({"a": "\u{9b}"})],
    ] {
        let text = String::from_iter(values.iter().map(|value| format!("{value}\n")));
        assert_eq!(ours(&text), values);
        assert_eq!(saphyr(&text), None, "{text:?}");
    }
}

/// The reason for `typed/`.
#[test]
fn saphyr_reports_only_the_first_problem_of_a_configuration_file() {
    #[derive(Debug, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Config {
        #[serde(rename = "name")]
        _name: String,
    }
    let text = "name: a\nfirst: 1\nsecond: 2\n";
    let options = serde_saphyr::options! { with_snippet: false };
    let error = serde_saphyr::from_str_with_options::<Config>(text, options).unwrap_err();
    let error = error.to_string();
    assert!(
        error.contains("`first`") && !error.contains("second"),
        "{error}"
    );

    let errors = typed::read::<Config>("f", text.as_bytes()).unwrap_err();
    let lines = Vec::from_iter(errors.iter().filter_map(|error| error.line()));
    assert_eq!(lines, [2, 3]);
}

/// Runs `text` with the engine's one adjustable limit set far below ours.
fn gotmpl(text: &str) -> gotmpl::Result<String> {
    let template = Template::new("t").max_range_iters(30).parse(text)?;
    template.execute_to_string(&gotmpl::Value::Nil)
}

/// The reason for `bounded` in `template/bounds.rs`. Each further iteration doubles the memory.
#[test]
fn gotmpl_does_not_limit_the_text_that_functions_build() {
    assert!(gotmpl("{{ range 31 }}{{ end }}").is_err());
    let text = "{{ $a := `x` }}{{ range 24 }}{{ $a = print $a $a }}{{ end }}{{ len $a }}";
    assert_eq!(gotmpl(text).unwrap(), (16 << 20).to_string());
    let error = template::render("t", text, &json!({})).unwrap_err();
    assert!(error.cause().contains("limit of 8 MiB"), "{error}");
}

/// The reason for `action_bytes` in `template/bounds.rs`.
#[test]
fn gotmpl_does_not_limit_the_actions_that_it_parses() {
    let count = limits::TEMPLATE_ACTION_BYTES / 4;
    let text = "{{1}}".repeat(count);
    assert_eq!(gotmpl(&text).unwrap().len(), count);
    let error = template::render("t", &text, &json!({})).unwrap_err();
    assert!(error.cause().contains("limit of 128 KiB"), "{error}");
}
