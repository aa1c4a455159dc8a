use plimsoll_sandbox::damaged;
use plimsoll_updates::{Check, Waiver, Window};

use crate::minute;

#[test]
fn a_waiver_covers_one_target() {
    let waiver: Waiver = " r/x@sha256:a = upgradeable, ClusterVersionRollback"
        .parse()
        .unwrap();
    let text = "r/x@sha256:a=ClusterVersionRollback,ClusterVersionUpgradeable";
    assert_eq!(waiver.to_string(), text);
    assert!(waiver.covers("1.0.0", "mirror/x@sha256:a"));
    assert!(!waiver.covers("1.0.0", "r/x@sha256:b"));
    let waiver = Waiver::new("1.0.0", [Check::GiantHop]);
    assert!(waiver.covers("1.0.0", "r/x:1") && !waiver.covers("1.0.1", "r/x:1"));
    for text in ["Rollback", "=Rollback", "1.0.0=", "1.0.0=Signature"] {
        assert!(text.parse::<Waiver>().is_err(), "{text}");
    }
}

#[test]
#[rustfmt::skip]
fn a_window_opens_by_the_local_clock() {
    let berlin = "Sat,Sun 02:00-06:00 Europe/Berlin";
    // 2026-01-03 is a Saturday. Berlin's clocks skip 02:00 on 03-29, and repeat it on 10-25.
    for (window, now, opens) in [
        (berlin, "2026-01-03T00:59:59Z", "2026-01-03T01:00:00Z"),
        (berlin, "2026-01-03T01:00:00Z", ""),
        (berlin, "2026-01-03T05:00:00Z", "2026-01-04T01:00:00Z"),
        (berlin, "2026-01-04T05:00:00Z", "2026-01-10T01:00:00Z"),
        (berlin, "2026-07-01T00:00:00Z", "2026-07-04T00:00:00Z"),
        (berlin, "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z"),
        (berlin, "2026-10-25T04:59:00Z", ""),
        ("Sun 02:00-03:00 Europe/Berlin", "2026-03-22T03:00:00Z", "2026-04-05T00:00:00Z"),
        ("Fri 22:00-02:00", "2026-01-03T01:00:00Z", ""),
        ("Fri 22:00-02:00", "2026-01-02T01:00:00Z", "2026-01-02T22:00:00Z"),
        ("Fri-Mon 00:00-24:00", "2026-01-05T23:59:59Z", ""),
        ("Fri-Mon 00:00-24:00", "2026-01-06T00:00:00Z", "2026-01-09T00:00:00Z"),
        ("9:00-10:00 Etc/GMT-14", "2026-01-01T00:00:00Z", "2026-01-01T19:00:00Z"),
    ] {
        let found = window.parse::<Window>().unwrap().next_opening(now.parse().unwrap());
        assert_eq!(found.map(|at| at.to_string()).unwrap_or_default(), opens, "{window} {now}");
    }
}

#[test]
#[rustfmt::skip]
fn a_window_is_read_as_people_write_it() {
    for (text, expected) in [
        ("sunday, SAT  2:00 – 06:00 europe/berlin\n", "Sat,Sun 02:00-06:00 Europe/Berlin"),
        ("Mon-Sun 00:00-24:00", "00:00-24:00 UTC"),
        ("Sat", "there are no hours"),
        ("Sa 02:00-06:00", "\"Sa\" is not a day of the week"),
        ("Sat 2-6", "\"2-6\" is not HH:MM-HH:MM"),
        ("02:00-25:00", "\"02:00-25:00\" is not HH:MM-HH:MM"),
        ("02:00-02:00", "it ends as it starts"),
        ("02:00-06:00 Europe/Bonn", "\"Europe/Bonn\" is not an IANA time zone"),
    ] {
        let found = text.parse::<Window>().map_or_else(|e| e.to_string(), |w| w.to_string());
        assert!(found.starts_with(expected), "{found}");
    }
}

#[test]
fn any_window_that_is_read_prints_as_itself_and_opens() {
    for bytes in damaged(&["Mon-Wed,Sat 22:00-06:30 Europe/Berlin".into()], 2000) {
        if let Ok(window) = String::from_utf8_lossy(&bytes).parse::<Window>() {
            assert_eq!(window.to_string().parse().as_ref(), Ok(&window));
            let opening = window.next_opening(minute(0)).unwrap_or(minute(0));
            assert_eq!(window.next_opening(opening), None);
        }
    }
}
