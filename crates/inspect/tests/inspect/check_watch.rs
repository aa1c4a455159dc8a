//! The rules that take a series of writes.

use plimsoll_inspect::{
    check::{Checker, Report, Rule},
    source::{Kind, Snapshot},
};
use serde_json::{Value, json};

use crate::given::{Cluster, good_operator, time};

/// An operator that is being watched. Edits gather until `write`, and each takes `step` seconds.
struct Watched {
    checker: Checker,
    snapshot: Snapshot,
    operator: Value,
    clock: i64,
    step: i64,
}

#[cfg(test)]
impl Watched {
    fn new(mut snapshot: Snapshot) -> Self {
        let (mut checker, operator) = (Checker::new(["dns"]), good_operator());
        snapshot.put(Kind::ClusterOperator, &operator).unwrap();
        checker.list(&snapshot);
        Self {
            checker,
            snapshot,
            operator,
            clock: 30,
            step: 30,
        }
    }

    fn condition(&mut self, type_: &str) -> &mut Value {
        let conditions = self.operator["status"]["conditions"]
            .as_array_mut()
            .unwrap();
        conditions
            .iter_mut()
            .find(|condition| condition["type"] == type_)
            .unwrap()
    }

    fn turn(&mut self, type_: &str, holds: bool) -> &mut Self {
        let message = if holds { "Working towards 2" } else { "" };
        let status = if holds { "True" } else { "False" };
        *self.condition(type_) = json!({
            "type": type_, "status": status, "reason": "Rollout", "message": message, "lastTransitionTime": time(self.clock),
        });
        self
    }

    fn field(&mut self, type_: &str, key: &str, value: Value) -> &mut Self {
        self.condition(type_)[key] = value;
        self
    }

    fn version(&mut self, version: &str) -> &mut Self {
        self.operator["status"]["versions"][0]["version"] = version.into();
        self
    }

    fn store(&mut self) {
        self.snapshot.now = time(self.clock);
        self.clock += self.step;
        self.operator["metadata"]["resourceVersion"] = self.clock.to_string().into();
        self.snapshot
            .put(Kind::ClusterOperator, &self.operator)
            .unwrap();
    }

    fn write(&mut self) -> &mut Self {
        self.store();
        self.checker.write("dns", &self.snapshot);
        self
    }

    fn finish(self) -> Report {
        self.checker.finish(&self.snapshot, Some(1))
    }
}

/// The rules that a story breaks, less `healthy`, which any failure breaks.
fn broken(story: impl FnOnce(&mut Watched) -> &mut Watched) -> Vec<Rule> {
    let mut watched = Watched::new(Snapshot::new(time(0)));
    story(&mut watched);
    let rules = watched
        .finish()
        .findings
        .into_iter()
        .map(|finding| finding.rule);
    rules.filter(|rule| *rule != Rule::Healthy).collect()
}

#[test]
fn an_update_with_a_reported_failure_passes() {
    let mut watched = Watched::new(Snapshot::new(time(0)));
    watched.turn("Progressing", true).write();
    watched
        .turn("Degraded", true)
        .write()
        .turn("Degraded", false)
        .write();
    watched.version("2").turn("Progressing", false).write();
    let report = watched.finish();
    assert!(report.passed);
    assert_eq!(
        (
            report.writes,
            report.findings.len(),
            report.findings[0].rule
        ),
        (4, 1, Rule::Healthy)
    );
}

#[test]
fn the_third_failure_in_five_minutes_is_flapping() {
    for (changes, step, flaps) in [(4, 1, false), (5, 1, true), (5, 75, true), (20, 76, false)] {
        let found = broken(|w| {
            w.step = step;
            (0..changes).fold(w, |w, change| w.turn("Degraded", change % 2 == 0).write())
        });
        assert_eq!(
            found.contains(&Rule::Flapping),
            flaps,
            "{changes} changes, {step} s apart"
        );
    }
}

#[test]
fn many_updates_are_not_flapping_but_progressing_for_nothing_is() {
    for (updates, expected) in [(true, &[][..]), (false, &[Rule::Flapping])] {
        let found = broken(|w| {
            w.step = 1;
            (0..6).fold(w, |w, round| {
                let version = if updates {
                    format!("2.{round}")
                } else {
                    "1".into()
                };
                w.turn("Progressing", true)
                    .field(
                        "Progressing",
                        "message",
                        json!(format!("Towards {version}")),
                    )
                    .write();
                w.version(&version).turn("Progressing", false).write()
            })
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn a_transition_time_moves_with_the_status_and_only_then() {
    assert_eq!(
        broken(|w| w.turn("Degraded", false).write()),
        [Rule::TransitionTime]
    );
    assert_eq!(
        broken(|w| w.field("Available", "status", json!("False")).write()),
        [Rule::TransitionTime]
    );
    assert_eq!(
        broken(|w| w.field("Available", "message", json!("Two pods")).write()),
        []
    );
    let within_one_second = broken(|w| {
        w.step = 0;
        w.turn("Degraded", true)
            .write()
            .turn("Degraded", false)
            .write()
    });
    assert_eq!(within_one_second, []);
}

#[test]
fn the_old_version_stays_until_the_end() {
    assert_eq!(
        broken(|w| w.version("2").turn("Progressing", true).write()),
        [Rule::EarlyVersion]
    );
    assert_eq!(
        broken(|w| w.turn("Progressing", true).write().version("2").write()),
        [Rule::EarlyVersion]
    );
    assert_eq!(broken(|w| w.version("2").write()), [Rule::Progressing]);
    assert_eq!(
        broken(|w| w
            .turn("Progressing", true)
            .write()
            .version("3")
            .turn("Progressing", false)
            .write()),
        [Rule::Message]
    );
    let slow = broken(|w| {
        w.step = 21 * 60;
        w.turn("Progressing", true)
            .write()
            .version("2")
            .turn("Progressing", false)
            .write()
    });
    assert_eq!(slow, [Rule::UpdateTime]);
}

#[test]
fn available_may_drop_only_outside_an_update() {
    assert_eq!(broken(|w| w.turn("Available", false).write()), []);
    assert_eq!(
        broken(|w| w
            .turn("Progressing", true)
            .write()
            .turn("Available", false)
            .write()),
        [Rule::AvailableInUpdate]
    );

    let mut watched = Watched::new(Cluster::updating().snapshot());
    watched
        .turn("Available", false)
        .write()
        .turn("Progressing", true)
        .write();
    let rules: Vec<_> = watched
        .finish()
        .findings
        .iter()
        .map(|finding| finding.rule)
        .collect();
    assert_eq!(
        rules,
        [Rule::AvailableInUpdate, Rule::Healthy, Rule::Progressing],
        "the cluster's update counts too"
    );
}

#[test]
fn an_install_may_start_empty_but_not_be_available_early() {
    for (early, expected) in [(false, &[][..]), (true, &[Rule::EarlyAvailable])] {
        let found = broken(|w| {
            w.operator = json!({"metadata": {"name": "dns", "uid": "b"}});
            w.write().operator["status"] = good_operator()["status"].take();
            w.turn("Available", false)
                .turn("Progressing", true)
                .write()
                .turn("Available", true);
            if early {
                w.write()
            } else {
                w.turn("Progressing", false).write()
            }
        });
        assert_eq!(found, expected);
    }
}

#[test]
fn order_and_timestamps_alone_make_an_empty_write() {
    for (first, second, empty) in [
        ("A is down\nB is down", "B is down\nA is down", true),
        (
            "Synced at 2026-03-12T14:54:00Z",
            "Synced at 2026-03-13T09:00:01.25Z",
            true,
        ),
        (
            "As of 2026-03-12 14:54:00.1 +0000 UTC m=+3.5",
            "As of 2026-03-12 14:55:00.77 +0000 UTC m=+63.25",
            true,
        ),
        ("2 of 3 pods", "3 of 3 pods", false),
        ("Same", "Same", false),
    ] {
        let found = broken(|w| {
            w.field("Available", "message", json!(first))
                .write()
                .field("Available", "message", json!(second))
                .write()
        });
        assert_eq!(found == [Rule::EmptyWrite], empty, "{first}");
    }
    let shuffled = broken(|w| {
        w.operator["status"]["relatedObjects"]
            .as_array_mut()
            .unwrap()
            .reverse();
        w.write()
    });
    assert_eq!(shuffled, [Rule::EmptyWrite]);
}

#[test]
fn nothing_is_concluded_across_a_gap() {
    let mut watched = Watched::new(Snapshot::new(time(0)));
    watched.turn("Degraded", false).version("2").store();
    watched.checker.list(&watched.snapshot);
    let report = watched.finish();
    assert_eq!((report.gaps, report.findings), (1, vec![]));
}

#[test]
fn findings_stay_few_however_many_writes_there_are() {
    let mut watched = Watched::new(Snapshot::new(time(0)));
    for attempt in 0..100 {
        watched
            .field(
                "Degraded",
                "reason",
                json!(format!("attempt {attempt} failed")),
            )
            .write();
    }
    let findings = watched.finish().findings;
    assert_eq!(
        (
            findings.len(),
            findings.iter().map(|finding| finding.count).sum()
        ),
        (10, 100_usize)
    );
}
