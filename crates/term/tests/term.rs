//! Fitting text to a terminal, and keeping it text.

use plimsoll_term::{Line, Page, Style, Terminal, excerpt, shorten, span};
use proptest::{prelude::*, test_runner::RngSeed};

#[test]
fn durations_keep_their_two_largest_units() {
    let cases = [
        (-5, "0s"),
        (59, "59s"),
        (60, "1m"),
        (368, "6m8s"),
        (3498, "58m"),
        (7140, "1h59m"),
        (273_600, "3d4h"),
    ];
    for (seconds, text) in cases {
        assert_eq!(span(seconds), text);
    }
}

#[test]
#[expect(deprecated, reason = "it is released")]
fn a_gist_says_when_there_is_more() {
    use plimsoll_term::gist;
    assert_eq!([gist("a\n"), gist("a\nb")], ["a", "a …"]);
    assert_eq!(gist(&"é".repeat(300)), "é".repeat(200) + " …");
}

#[test]
fn an_excerpt_keeps_the_cause_at_the_end() {
    assert_eq!(excerpt("Two errors:\n* a\n\n* b\n"), "Two errors: a; b");
    for filler in ["wrapped: ", "line\n", "é"] {
        let message = format!("Cannot sync: {}connection refused", filler.repeat(400));
        let short = excerpt(&message);
        assert!(
            short.starts_with("Cannot sync: ") && short.ends_with("connection refused"),
            "{short}"
        );
        assert!(
            short.contains(" … ") && short.chars().count() <= 303,
            "{short}"
        );
    }
}

#[test]
fn a_bar_is_full_only_when_done_and_empty_only_before_the_start() {
    let filled = |done, total| {
        let bar = Line::bar(Style::Good, done, total, 10);
        assert_eq!(bar.width(), 10);
        bar.spans().flat_map(|(_, text)| text.matches('█')).count()
    };
    assert_eq!(
        [
            filled(0, 999),
            filled(1, 999),
            filled(998, 999),
            filled(999, 999),
            filled(0, 0)
        ],
        [0, 1, 9, 10, 10]
    );
}

#[test]
fn the_last_cell_of_a_table_wraps_under_itself_or_moves_below() {
    let mut page = Page::new();
    let row = |name: &str, text: &str| vec![Line::from(name), text.into()];
    page.table(
        2,
        [
            row("etcd", "two of three members are available"),
            row("dns", "fine"),
        ],
    );
    let at = |width| Terminal::plain().with_width(width).draw(&page);
    assert_eq!(
        at(34),
        "  etcd  two of three members are\n        available\n  dns   fine\n"
    );
    assert_eq!(
        at(24),
        "  etcd\n      two of three\n      members are\n      available\n  dns   fine\n"
    );
}

#[test]
fn control_characters_are_shown_and_never_sent() {
    let text = "a\x1b[2Jb\u{9b}c\x7f\r\n\u{202e}d";
    let mut page = Page::new();
    page.line(text);
    assert_eq!(
        Terminal::plain().draw(&page),
        "a\\u{1b}[2Jb\\u{9b}c\\u{7f}\\r\\n\\u{202e}d\n"
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn shortened_text_is_its_start_and_its_end(text in "[a-c 漢]{0,120}", most in 3..100_usize) {
        let short = shorten(&text, most);
        prop_assert_eq!(short.is_some(), text.chars().count() > most);
        if let Some(short) = short {
            let (head, tail) = short.split_once(" … ").unwrap();
            prop_assert!(text.starts_with(head) && text.ends_with(tail));
            prop_assert!(head.chars().count() + tail.chars().count() <= most);
        }
    }

    #[test]
    fn any_text_fits_any_width_and_loses_only_spaces(
        label in "[a-z 漢\x1b]{0,30}",
        body in "[a-zé 漢\u{301}\x07\n]{0,200}",
        width in 4..120_usize,
    ) {
        let mut page = Page::new();
        page.hang(&label, &body);
        for line in page.fit(Some(width)) {
            prop_assert!(line.width() <= width, "{line:?}");
        }
        let visible = |terminal: Terminal| terminal.draw(&page).replace([' ', '\n'], "");
        prop_assert_eq!(visible(Terminal::plain().with_width(width)), visible(Terminal::plain()));
        prop_assert!(!visible(Terminal::plain()).contains(char::is_control));
    }
}
