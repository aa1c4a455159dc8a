//! Seeded random input. `PLIMSOLL_SEED` and `PLIMSOLL_CASES` choose which, and how much.

use fastrand::Rng;
use plimsoll_manifest::{Manifest, documents, objects, parse, template, typed};
use serde_json::{Value, json};

use crate::kubectl::assert_values_agree;
use crate::typed::Config;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

/// The generator, and the number of cases. A failing test shows the seed.
fn seeded() -> (Rng, u64) {
    let seed = setting("PLIMSOLL_SEED", 1);
    eprintln!("PLIMSOLL_SEED={seed}");
    (Rng::with_seed(seed), setting("PLIMSOLL_CASES", 2000))
}

fn joined(random: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..random.usize(1..=most))
        .map(|_| *random.choice(pieces).unwrap())
        .collect()
}

fn text(random: &mut Rng) -> String {
    let pieces = [
        "a", "é", "😀", "\"", "\\", "\n", "\r", "\0", " ", ": ", "#", "{", "]", ",", "1", "no",
    ];
    joined(random, &pieces, 5)
}

fn value(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i64(..).into(),
        3 => (f64::from(random.i16(..)) + 0.25).into(),
        4 => text(random).into(),
        5 => (0..random.u8(..4))
            .map(|_| value(random, depth - 1))
            .collect(),
        _ => (0..random.u8(..4))
            .map(|_| (text(random), value(random, depth - 1)))
            .collect(),
    }
}

const SAMPLES: [&str; 4] = [
    "apiVersion: v1\nkind: List\nitems:\n- &a\n  apiVersion: a/v1\n  kind: A\n  metadata:\n    \
     name: a\n    annotations: {k: 'v'}\n  text: |\n    é\n- <<: *a\n  mode: !!int 0744\n---\n# end\n",
    r#"{"apiVersion": "v1", "kind": "A", "metadata": {"name": "\u00e9"}, "list": [-1.5e3, null, true]}"#,
    "name: a\noperands: {web: b}\ntasks:\n- name: c\n  retries: 1\n",
    "{{ range $k, $v := .Map }}---\napiVersion: v1\nkind: A\nmetadata:\n  name: {{ $k | printf \"%q\" }}\n\
     {{- if eq (index $.Map `a`) 1 }}\nx: {{ slice $k 0 1 }}{{ end }}\n{{ end }}",
];

fn damaged(random: &mut Rng) -> Vec<u8> {
    let pieces = "\n|\n---\n|\r|\t| |  |: |- |? |&a |*a|<<: |!!binary |{{|}}|{|}|[|]|\"|'|\\|\\ud800|#|%|\
        \u{feff}|é|0x|1e999|-|.|>|$|(|)|end|kind: List|items: ";
    let pieces: Vec<_> = pieces.split('|').chain(["|"]).collect();
    let mut bytes = random.choice(SAMPLES).unwrap().as_bytes().to_vec();
    for _ in 0..random.u8(1..5) {
        let start = random.usize(..=bytes.len());
        let range = start..bytes.len().min(start + random.usize(..12));
        let replacement = match random.u8(..8) {
            0 => vec![random.u8(..)],
            1 => Vec::new(),
            2 => bytes[range.clone()].repeat(3),
            3 => [joined(random, &pieces, 3).as_bytes(), &bytes[range.clone()]].concat(),
            _ => joined(random, &pieces, 2).into(),
        };
        bytes.splice(range, replacement);
    }
    bytes
}

#[test]
fn damaged_files_give_sound_manifests_or_named_problems_and_never_a_panic() {
    let (mut random, cases) = seeded();
    let data = json!({"Map": {"a": 1, "b": 2}});
    for _ in 0..cases * 10 {
        let bytes = damaged(&mut random);
        let check = || {
            let _ = (objects("f", &bytes), typed::read::<Config>("f", &bytes));
            for result in [parse("f", &bytes), template::parse("f", &bytes, &data)] {
                for manifest in result.iter().flatten() {
                    let again =
                        Manifest::from_value(manifest.to_value(), manifest.origin().clone());
                    assert_eq!(again.unwrap().id(), manifest.id());
                    assert_eq!(
                        parse("f", manifest.json().as_bytes()).unwrap()[0],
                        *manifest
                    );
                }
                for error in result.err().into_iter().flatten() {
                    let message = error.to_string();
                    assert!(message.starts_with("f:") && !message.contains(char::is_control));
                }
            }
        };
        let outcome = std::panic::catch_unwind(check);
        assert!(outcome.is_ok(), "the input: {}", bytes.escape_ascii());
    }
}

#[test]
fn any_json_reads_back_as_json_and_as_yaml_in_any_encoding() {
    let (mut random, cases) = seeded();
    for _ in 0..cases {
        let expected = json!([value(&mut random, 4)]);
        let comment = random.choice(["", "# so that it is YAML\n"]).unwrap();
        let text = format!("{comment}{expected:#}");
        let text = text.replace('\n', random.choice(["\n", "\r\n", "\r"]).unwrap());
        let marked = format!("\u{feff}{text}");
        let bytes: Vec<u8> = match random.u8(..4) {
            0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            2 => marked.into(),
            _ => text.clone().into(),
        };
        assert_eq!(documents("f", &bytes).expect(&text)[0].value(), &expected);
    }
}

#[tokio::test]
async fn words_that_look_like_numbers_read_as_kubectl_reads_them() {
    let (mut random, cases) = seeded();
    let pieces = [
        "0", "0", "1", "7", "9", ".", "_", "-", "+", "e", "E", "x", "o", "b", "f", "y",
    ];
    for _ in 0..cases.div_ceil(2000) {
        let words = (0..2000).map(|_| joined(&mut random, &pieces, 5));
        assert_values_agree(&words.filter(|word| word != "-").collect::<Vec<_>>()).await;
    }
}
