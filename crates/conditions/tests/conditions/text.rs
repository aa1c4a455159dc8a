use plimsoll_conditions::*;
use proptest::prelude::*;

use crate::seeded;

#[test]
fn only_tokens_are_reasons() {
    for text in [
        "A",
        "AsExpected",
        "Node_NotReady2",
        "A_x::B",
        &"A".repeat(1024),
    ] {
        assert_eq!(text.parse::<Reason>().unwrap().to_string(), text);
    }
    for text in [
        "",
        "lower",
        "1A",
        "Two words",
        "A-b",
        "A:B",
        "A::",
        "A::b",
        "Ä",
        &"A".repeat(1025),
    ] {
        let error = Reason::new(text).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!("{text:?} is not a reason")),
            "{error}"
        );
    }
    assert!(Reason::from_static("Up") != "Down");
}

#[test]
fn any_name_can_be_made_a_reason() {
    for (text, reason) in [
        ("render-config failed", "RenderConfigFailed"),
        ("A_b::C", "A_b::C"),
        ("10 pods, 2 up", "Pods2Up"),
        ("42", "Unknown"),
        ("", "Unknown"),
    ] {
        assert_eq!(Reason::camel_case(text), reason);
    }
    assert_eq!(Reason::camel_case(&"a".repeat(2000)).as_str().len(), 1024);
}

#[test]
fn joined_reasons_are_sorted_distinct_and_bounded() {
    let join = |texts: &[&str]| Reason::join(texts.iter().map(|text| Reason::camel_case(text)));
    assert_eq!(join(&[]), None);
    assert_eq!(join(&["B", "A", "B"]).unwrap(), "A::B");
    assert_eq!(join(&["A", &"B".repeat(1022), "C"]).unwrap(), "A");
}

#[test]
fn a_message_is_cut_only_past_32_kib() {
    let full = "x".repeat(32_768);
    assert_eq!(bound_message(full.clone()), full);
    assert_eq!(bound_message(full + "x"), "x".repeat(32_765) + "...");
    let update = Update::new("Degraded", true).with_message("€".repeat(34_000));
    assert_eq!(update.message(), "€".repeat(10_921) + "...");
}

#[test]
fn a_status_is_spelt_as_kubernetes_does() {
    for (status, text) in [
        (Status::True, "True"),
        (Status::False, "False"),
        (Status::Unknown, "Unknown"),
    ] {
        assert_eq!(
            (Status::parse(text), status.to_string().as_str()),
            (status, text)
        );
    }
    assert_eq!(Status::parse("true"), Status::Unknown);
}

#[cfg(feature = "serde")]
#[test]
fn a_status_is_read_from_a_string_or_a_yaml_boolean() {
    let read: Vec<Status> = serde_json::from_str(r#"["True", false, "Odd"]"#).unwrap();
    assert_eq!(
        serde_json::to_string(&read).unwrap(),
        r#"["True","False","Unknown"]"#
    );
    assert!(serde_json::from_str::<Status>("1").is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn camel_case_is_valid_and_stable(text in ".{0,40}") {
        let reason = Reason::camel_case(&text);
        prop_assert!(Reason::is_valid(reason.as_str()));
        prop_assert_eq!(Reason::camel_case(reason.as_str()), reason);
    }

    #[test]
    fn a_long_message_keeps_as_much_as_fits(offset in 0..4_usize, letter in any::<char>()) {
        let message = "x".repeat(offset) + &letter.to_string().repeat(40_000);
        let cut = bound_message(message.clone());
        prop_assert!((MAX_MESSAGE_BYTES - 3..=MAX_MESSAGE_BYTES).contains(&cut.len()));
        prop_assert!(message.starts_with(cut.strip_suffix("...").unwrap()));
    }
}

#[test]
fn a_reason_is_checked_when_it_is_deserialized() {
    let read = |text: &str| serde_json::from_value::<Reason>(text.into());
    let reason = read("Signer_NoKey").unwrap();
    assert_eq!(serde_json::to_value(reason).unwrap(), "Signer_NoKey");
    let error = read("no key").unwrap_err().to_string();
    assert!(error.starts_with("\"no key\" is not a reason"), "{error}");
}
