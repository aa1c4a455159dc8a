//! Input past a limit is refused, within 256 MiB.

use std::process::Command;

use plimsoll_manifest::{limits, parse, template};
use serde_json::json;

const CHILD: &str = "PLIMSOLL_LIMIT_CASE";

/// `piece` over and over, to just under the largest file.
fn filled(start: &str, piece: &str) -> String {
    let mut text = piece.repeat((limits::FILE_BYTES - 100) / piece.len());
    text.insert_str(0, start);
    text
}

fn numbered(piece: impl Fn(usize) -> String) -> String {
    let mut text = String::with_capacity(limits::FILE_BYTES);
    for n in 0.. {
        if text.len() > limits::FILE_BYTES - 100 {
            break;
        }
        text.push_str(&piece(n));
    }
    text
}

/// Each level holds the one before nine times.
fn laughs(first: &str, level: fn(&str) -> String) -> String {
    let levels = (1..20).map(|n| {
        let aliases = format!("*a{},", n - 1).repeat(9);
        format!("a{n}: &a{n} {}\n", level(&aliases))
    });
    format!("a0: &a0 {first}\n{}", levels.collect::<String>())
}

/// A name, the input, and what the refusal says.
type Case = (&'static str, fn() -> String, &'static str);

const FILES: &[Case] = &[
    (
        "size",
        || "#".repeat(limits::FILE_BYTES + 1),
        "limit of 32 MiB",
    ),
    ("flow depth", || filled("a: ", "["), "100 levels"),
    ("block depth", || filled("", "- "), "100 levels"),
    (
        "JSON depth",
        || "[".repeat(1 << 20) + &"]".repeat(1 << 20),
        "100 levels",
    ),
    (
        "alias depth",
        || {
            (0..200)
                .map(|n| {
                    format!(
                        "- &a{n} [{}]\n",
                        if n > 0 {
                            format!("*a{}", n - 1)
                        } else {
                            String::new()
                        }
                    )
                })
                .collect()
        },
        "100 levels",
    ),
    (
        "aliases",
        || laughs("x", |all| format!("[{all}]")),
        "aliases expand",
    ),
    (
        "merges",
        || laughs("{k: v}", |all| format!("{{<<: [{all}]}}")),
        "aliases expand",
    ),
    (
        "aliased text",
        || format!("- &a {}\n{}", "x".repeat(1 << 20), "- *a\n".repeat(999)),
        "aliases expand",
    ),
    ("numbers", || filled("", "- 1\r\n"), "keys and values"),
    (
        "JSON numbers",
        || filled("[", "1,") + "1]",
        "keys and values",
    ),
    (
        "keys",
        || numbered(|n| format!("{n}: 1\n")),
        "keys and values",
    ),
    (
        "anchors",
        || numbered(|n| format!("- &a{n} 1\n")),
        "limit of",
    ),
    ("documents", || filled("", "---\na: 1\n"), "limit of"),
    (
        "manifests",
        || "---\nkind: A\n".repeat(limits::MANIFESTS + 1),
        "100000 objects",
    ),
    (
        "items",
        || {
            format!(
                "apiVersion: v1\nkind: AList\nitems:\n{}",
                "- {}\n".repeat(500_000)
            )
        },
        "100000 objects",
    ),
    (
        "broken documents",
        || filled(&"\n".repeat(50), "---\n]\n"),
        "not valid YAML",
    ),
];

const TEMPLATES: &[Case] = &[
    (
        "steps",
        || "{{ range 99999 }}{{ range 99999 }}{{ end }}{{ end }}".into(),
        "limit",
    ),
    (
        "output",
        || format!("{{{{ range 99999 }}}}{}{{{{ end }}}}", "x\n".repeat(9999)),
        "limit",
    ),
    (
        "doubling",
        || "{{ $a := `x` }}{{ range 99 }}{{ $a = print $a $a }}{{ end }}".into(),
        "limit",
    ),
    (
        "recursion",
        || "{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}".into(),
        "template",
    ),
    (
        "copies",
        || {
            format!(
                "{{{{ $a := printf `%65000d` 1 }}}}{}",
                "{{ $b := slice $a 1 }}".repeat(5000)
            )
        },
        "limit",
    ),
    (
        "pipes",
        || format!("{{{{ 1{} }}}}{{{{ .Absent }}}}", "|not".repeat(30_000)),
        "not set",
    ),
    (
        "quoted ends",
        || filled("{{ print `}}` \"}}\\\"\"", " 1") + "}}",
        "limit",
    ),
    ("nesting", || "{{ if 1 }}".repeat(10_000), "template"),
    ("actions", || filled("", "{{1}}"), "limit"),
    ("arguments", || filled("{{ print", " 1") + "}}", "limit"),
    (
        "wide call",
        || {
            format!(
                "{{{{ $a := `{}` }}}}{{{{ print{} }}}}",
                "x".repeat(100_000),
                " $a".repeat(9000)
            )
        },
        "limit",
    ),
    (
        "padding",
        || format!("{{{{ printf `{}` 1 }}}}", "%999999[1]d".repeat(999)),
        "limit",
    ),
];

/// The peak belongs to the process, so each case gets one of its own.
#[test]
fn input_past_a_limit_is_refused_within_256_mib() {
    let cases = || FILES.iter().chain(TEMPLATES);
    let Ok(wanted) = std::env::var(CHILD) else {
        let fails = |name: &&str| {
            let output = Command::new(std::env::current_exe().unwrap())
                .args([
                    "--exact",
                    std::thread::current().name().unwrap(),
                    "--nocapture",
                ])
                .env(CHILD, name)
                .output()
                .unwrap();
            let log = String::from_utf8_lossy(&output.stderr);
            eprint!("{log}");
            !(output.status.success() && log.contains("peak"))
        };
        let failed: Vec<_> = cases().map(|case| case.0).filter(fails).collect();
        return assert!(failed.is_empty(), "{failed:?}");
    };
    let (name, input, cause) = cases().find(|case| case.0 == wanted).unwrap();
    let (input, start) = (input(), std::time::Instant::now());
    let result = if FILES.iter().any(|case| case.0 == wanted) {
        parse("a.yaml", input.as_bytes())
    } else {
        template::parse("a.yaml", input.as_bytes(), &json!({}))
    };
    // Only Linux tells.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or("VmHWM: 0 kB".into());
    let peak = status
        .split("VmHWM:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next();
    let mebibytes = peak.unwrap().parse::<u64>().unwrap() >> 10;
    eprintln!("{name}: {:.2?}, peak {mebibytes} MiB", start.elapsed());
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{name}: {message}");
    assert!(mebibytes < 256);
}

#[test]
fn input_at_the_depth_limit_is_read_whole() {
    let nested = |levels| {
        let value = "[".repeat(levels) + &"]".repeat(levels);
        let file = format!("{{apiVersion: v1, kind: A, metadata: {{name: a}}, value: {value}}}");
        parse("a.yaml", file.as_bytes()).map(|found| (found[0].to_value(), value))
    };
    let (object, value) = nested(limits::DEPTH - 1).unwrap();
    assert_eq!(object["value"].to_string(), value);
    assert!(nested(limits::DEPTH).is_err());
}
