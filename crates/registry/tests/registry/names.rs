//! Pull specs, and the pull secret entries and mirrors that match them.

use plimsoll_registry::{Mirrors, PullSecret, Reference};
use serde_json::json;

fn reference(text: &str) -> Reference {
    text.parse().unwrap()
}

#[test]
fn pull_specs_are_completed_as_container_runtimes_complete_them() {
    for (text, whole) in [
        ("busybox", "docker.io/library/busybox"),
        ("index.docker.io/a/b:1", "docker.io/a/b:1"),
        ("localhost/a", "localhost/a"),
        (
            "host:5000/a__b/c--d.e:_V1.0-x",
            "host:5000/a__b/c--d.e:_V1.0-x",
        ),
        ("[::1]:5000/a", "[::1]:5000/a"),
        ("Registry.Test/a", "registry.test/a"),
    ] {
        assert_eq!(reference(text).to_string(), whole);
    }
    for (text, cause) in [
        ("", "repository"),
        ("https://a.test/b", "scheme"),
        ("a.test/Upper", "lower-case"),
        ("a.test/b/../c", "repository"),
        ("a.test/b..c", "repository"),
        ("a.test/b:", "tag"),
        ("a.test/b:1?x", "tag"),
        ("a.test:99999/b", "HOST:PORT"),
        ("a.test/b@sha256:abc", "64 lower-case"),
        ("a.test/b:1\n", "\"1\\n\""),
    ] {
        let error = text.parse::<Reference>().unwrap_err().to_string();
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

#[test]
fn any_text_is_refused_or_is_a_pull_spec_that_reads_back() {
    let setting = |name, default| std::env::var(name).map_or(default, |n| n.parse().unwrap());
    let seed: u64 = setting("PLIMSOLL_SEED", 1);
    let mut random = fastrand::Rng::with_seed(seed);
    let digest = format!("@sha256:{}", "a".repeat(64));
    let pieces = "a b0 a.test localhost / / : :80 . .. _ - @ [::1] é A % ? # \\ \n".split(' ');
    let pieces: Vec<_> = pieces.chain([&*digest]).collect();
    for _ in 0..setting("PLIMSOLL_CASES", 500) * 20 {
        let count = random.usize(..8);
        let text: String = (0..count)
            .filter_map(|_| random.choice(&pieces).copied())
            .collect();
        if let Ok(image) = text.parse::<Reference>() {
            assert_eq!(reference(&image.to_string()), image, "seed {seed}");
            let unsafe_in_url = text.contains(['%', '?', '#', '\\', '\n']) || text.contains("/.");
            assert!(!unsafe_in_url, "seed {seed}: {text:?}");
        }
    }
}

#[test]
fn the_most_specific_entry_of_a_pull_secret_is_used() {
    let entry = json!({"username": "user", "password": "hunter2"});
    let config = json!({"auths": {
        "a.test": entry, "a.test/team/": entry, "*.b.test": entry, "x.b.test": entry,
        "https://index.docker.io/v1/": entry, "a.test/team/empty": {},
    }});
    let secret = PullSecret::parse(format!("\u{feff}{config}\r\n").as_bytes()).unwrap();
    for (image, scope) in [
        ("a.test/team/app", Some("a.test/team")),
        ("a.test/team/empty", Some("a.test/team")),
        ("a.test/teammate", Some("a.test")),
        ("a.test:5000/app", None),
        ("a.test.c.test/app", None),
        ("x.b.test/app", Some("x.b.test")),
        ("y.b.test/app", Some("*.b.test")),
        ("b.test/app", None),
        ("busybox", Some("docker.io")),
    ] {
        assert_eq!(secret.scope_for(&reference(image)), scope, "{image}");
    }
    assert!(!format!("{secret:?}").contains("dXNlcj"));
}

#[test]
fn a_broken_pull_secret_is_refused_without_quoting_it() {
    for broken in [r#"{"auths": "hunter2"}"#, r#""hunter2""#, "{hunter2", ""] {
        let error = PullSecret::parse(broken.as_bytes())
            .unwrap_err()
            .to_string();
        assert!(error.starts_with("the pull secret") && !error.contains("hunter2"));
    }
}

#[test]
fn only_the_most_specific_source_gives_mirrors_and_only_for_digests() {
    let sets = [
        json!({"spec": {"imageDigestMirrors": [
            {"source": "*.a.test", "mirrors": ["wild.test/all"]},
            {"source": "x.a.test/ocp", "mirrors": ["one.test/ocp", "two.test"]},
            {"source": "y.a.test", "mirrorSourcePolicy": "NeverContactSource"},
        ]}}),
        json!({"spec": {"repositoryDigestMirrors": [
            {"source": "x.a.test/ocp", "mirrors": ["two.test", "three.test"]},
        ]}}),
    ];
    let mirrors = Mirrors::from_sets(&sets).unwrap();
    let digest = format!("@sha256:{}", "a".repeat(64));
    for (name, expected) in [
        (
            "x.a.test/ocp/r",
            &["one.test/ocp/r", "two.test/r", "three.test/r"][..],
        ),
        ("x.a.test/ocpx", &["wild.test/all/ocpx"]),
        ("y.a.test/r", &["wild.test/all/r"]),
        ("a.test/r", &[]),
    ] {
        let image = reference(&format!("{name}{digest}"));
        let expected: Vec<_> = expected
            .iter()
            .map(|name| format!("{name}{digest}"))
            .collect();
        assert_eq!(mirrors.locations(&image), expected);
        assert!(mirrors.allows_source(&image));
        assert!(
            mirrors
                .locations(&reference(&format!("{name}:1")))
                .is_empty()
        );
    }
    let broken = json!({"metadata": {"name": "m"}, "spec": {"imageDigestMirrors": [{}]}});
    assert_eq!(
        Mirrors::from_sets([broken]).unwrap_err().to_string(),
        "the mirror set \"m\": spec.imageDigestMirrors: missing field `source`"
    );
}
