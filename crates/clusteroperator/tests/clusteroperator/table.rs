//! Single situations, and their exact words.

use std::time::Duration;

use plimsoll_api::RelatedObject;
use plimsoll_clusteroperator::{Pass, STATE_KEY, State};
use plimsoll_conditions::{Update, reason};
use plimsoll_tasks::{Failure, Outcome, Outcome::Done, Wait};
use serde_json::json;

use crate::story::{Story, pass};

fn failed() -> Outcome {
    Failure::new("no quota").into()
}

fn waiting() -> Outcome {
    Wait::new("pods")
        .with_limit(Duration::from_secs(600))
        .into()
}

fn with(mut pass: Pass, change: impl FnOnce(&mut Pass) -> &mut Pass) -> Pass {
    change(&mut pass);
    pass
}

#[test]
fn each_situation_has_its_words() {
    let (up, fine) = (
        "True/AsExpected: Cluster has deployed 1",
        "False/AsExpected: ",
    );
    let at_rest = "False/AsExpected: Cluster version is 1";
    let rolling = |outcome| {
        with(pass("1", &[Done, outcome]), |pass| {
            pass.set_rolling_out(true)
        })
    };
    let resync = "True/AFailed: Failed to resync 1 because: no quota";
    for (mut story, pass, expected) in [
        (
            Story::new(),
            pass("1", &[Done]),
            ["False/: ", "True/: Cluster is bootstrapping 1", fine],
        ),
        (
            Story::new(),
            pass("1", &[Done, failed()]),
            [
                "False/: Cluster not available for 1",
                "True/: Unable to apply 1",
                "True/AFailed: Unable to apply 1: no quota",
            ],
        ),
        (
            Story::new(),
            pass("1", &[Done, Done, Done]),
            [up, at_rest, fine],
        ),
        (Story::installed(), pass("1", &[Done]), [up, at_rest, fine]),
        (
            Story::installed(),
            pass("1", &[Done, waiting()]),
            [up, at_rest, fine],
        ),
        (
            Story::installed(),
            rolling(waiting()),
            [up, "True/: Working towards 1", fine],
        ),
        (
            Story::installed(),
            rolling(Wait::transient("409").into()),
            [up, "True/: Working towards 1", fine],
        ),
        (
            Story::installed(),
            rolling(failed()),
            [up, "False/: Error while reconciling 1", resync],
        ),
        (
            Story::installed(),
            pass("2", &[Done]),
            [up, "True/: Working towards 2", fine],
        ),
        (
            Story::installed(),
            pass("2", &[failed()]),
            [
                up,
                "True/: Unable to apply 2",
                "True/RenderConfigFailed: Unable to apply 2: no quota",
            ],
        ),
    ] {
        story.tell(&pass);
        assert_eq!(
            ["Available", "Progressing", "Degraded"].map(|r#type| story.reads(r#type)),
            expected
        );
    }
}

#[test]
fn a_restart_nine_minutes_into_a_wait_leaves_one() {
    let (mut story, pass) = (Story::installed(), pass("2", &[Done, waiting()]));
    story.tell(&pass).wait(540).tell(&pass);
    assert_eq!(
        State::of(&story.status).next_deadline(story.now),
        Some(story.clone().wait(60).now)
    );
    assert_eq!(
        story.status.extension.as_ref().unwrap()["lastSyncError"],
        "pods"
    );
    assert!(!story.wait(59).tell(&pass).is("Degraded"));
    assert!(story.wait(1).tell(&pass).is("Degraded"));
}

#[test]
fn a_transient_error_fails_after_two_minutes() {
    let (mut story, pass) = (
        Story::installed(),
        pass("1", &[Done, Wait::transient("conflict").into()]),
    );
    assert!(!story.tell(&pass).wait(119).tell(&pass).is("Degraded"));
    assert_eq!(
        story.wait(1).tell(&pass).reads("Degraded"),
        "True/AFailed: Failed to resync 1 because: conflict"
    );
}

#[test]
fn available_is_false_for_a_failure_with_a_long_outage_but_not_for_a_slow_rollout() {
    let down = |outcome, names: &[&str]| {
        with(pass("2", &[Done, outcome]), |pass| {
            pass.set_down(names.iter().copied())
        })
    };
    let mut story = Story::installed();
    story.tell(&down(failed(), &["web"]));
    assert_eq!(
        State::of(&story.status).next_deadline(story.now),
        Some(story.clone().wait(120).now)
    );
    assert!(
        story
            .wait(119)
            .tell(&down(failed(), &["web"]))
            .is("Available")
    );
    assert_eq!(
        story
            .wait(1)
            .tell(&down(failed(), &["web"]))
            .reads("Available"),
        "False/: Cluster not available for 2"
    );
    assert_eq!(State::of(&story.status).next_deadline(story.now), None);
    assert!(!story.tell(&pass("2", &[Done])).is("Available"));
    assert!(!story.tell(&down(failed(), &["other"])).is("Available"));
    assert_eq!(
        story.tell(&down(failed(), &[])).reads("Available"),
        "True/AsExpected: Cluster has deployed 1"
    );

    let slow = down(waiting(), &["web"]);
    assert!(
        Story::installed()
            .tell(&slow)
            .wait(300)
            .tell(&slow)
            .is("Available")
    );
    assert_eq!(
        State::of(&Story::new().tell(&down(failed(), &["web"])).status),
        State::of(&Story::new().tell(&down(failed(), &[])).status)
    );
}

#[test]
fn an_update_of_an_operand_alone_stays_progressing_while_the_inputs_cannot_be_read() {
    let mut story = Story::installed();
    let mut digest = Pass::new([("operator", "1"), ("web", "web@2")].into_iter().collect());
    story.tell(
        digest
            .set_tasks(["RenderConfig", "A"])
            .record("RenderConfig", Done),
    );
    assert_eq!(
        story.tell(&pass("1", &[failed()])).reads("Progressing"),
        "True/: Unable to apply 1"
    );
}

#[test]
fn a_predecessors_status_is_taken_over() {
    let time = "2020-01-01T00:00:00Z";
    let degraded = |reason, message| {
        Story {
        status: serde_json::from_value(json!({
            "conditions": [
                {"type": "Available", "status": "True", "lastTransitionTime": time, "since": 1},
                {"type": "Degraded", "status": "True", "reason": reason, "message": message, "lastTransitionTime": time},
            ],
            "versions": [{"name": "operator", "version": "1", "since": 2}, {"name": "retired", "version": "1"}],
            "since": 3,
        }))
        .unwrap(),
        ..Story::new()
    }
    };
    let mut story = degraded("BFailed", "Failed to resync 1 because: a: b");
    assert_eq!(
        story.tell(&pass("2", &[Done, Done])).reads("Degraded"),
        "True/BFailed: Failed to resync 1 because: a: b"
    );
    story.tell(&pass("2", &[Done, Done, Done]));
    let stored = serde_json::to_value(&story.status).unwrap();
    assert_eq!(
        stored["versions"],
        json!([{"name": "operator", "version": "2", "since": 2}, {"name": "web", "version": "web:2"}])
    );
    assert_eq!(
        [
            &stored["since"],
            &stored["conditions"][0]["since"],
            &stored["conditions"][0]["lastTransitionTime"]
        ],
        [&json!(3), &json!(1), &json!(time)]
    );

    // A reason that is no task's stands until a pass ends.
    let mut story = degraded("not a token", "x: y");
    assert_eq!(
        story.tell(&pass("2", &[Done, Done])).reads("Degraded"),
        "True/NotAToken: Failed to resync 1 because: x: y"
    );
    assert!(
        !story
            .tell(&pass("2", &[Done, Done, waiting()]))
            .is("Degraded")
    );

    let mut story = degraded("", "");
    story.status.versions.clear();
    assert!(story.tell(&pass("2", &[Done, failed()])).is("Available"));
}

#[test]
fn what_the_operator_adds_is_kept_until_it_says_otherwise() {
    let object = |name| RelatedObject::new("", "secrets", "shop", name);
    let entries = |key: &str| [(key.to_owned(), json!(1))].into_iter().collect();
    let mut story = Story::new();
    story.tell(&with(pass("1", &[Done, waiting()]), |pass| {
        pass.set_upgradeable(Some((reason!("Pool"), "Fix it".into())))
            .set_condition(Update::new("Available", true));
        pass.relate([object("b"), object("a"), object("b")])
            .set_extension(entries("pool"))
            .set_notes(entries("note"))
    }));
    story.tell(&with(pass("1", &[Done]), |pass| pass.relate([object("c")])));
    assert_eq!(
        (story.reads("Upgradeable").as_str(), story.is("Available")),
        ("False/Pool: Fix it", false)
    );
    assert_eq!(story.status.related_objects, ["a", "b", "c"].map(object));
    assert_eq!(State::of(&story.status).notes(), &entries("note"));

    // The task that was waiting has gone from the release.
    story.tell(&with(pass("1", &[Done]), |pass| {
        pass.set_tasks(["RenderConfig"])
            .relate([object("c")])
            .set_upgradeable(None)
    }));
    assert_eq!(story.status.related_objects, [object("c")]);
    assert_eq!(story.reads("Upgradeable"), "True/AsExpected: ");
    assert_eq!(
        story.status.extension,
        Some(json!({"pool": 1, STATE_KEY: {"notes": {"note": 1}}}))
    );
}

#[test]
fn a_transient_error_does_not_end_a_rollout() {
    let mut story = Story::installed();
    story.tell(&with(pass("1", &[Done, waiting()]), |pass| {
        pass.set_rolling_out(true)
    }));
    assert!(
        story
            .tell(&pass("1", &[Done, Wait::transient("409").into()]))
            .is("Progressing")
    );
    assert!(!story.tell(&pass("1", &[Done, waiting()])).is("Progressing"));
}

#[test]
fn a_fixed_failure_leaves_no_word_in_an_installs_available() {
    let mut story = Story::new();
    story.tell(&pass("1", &[Done, failed()]));
    assert_eq!(
        story.tell(&pass("1", &[Done, Done])).reads("Available"),
        "False/: "
    );
}

#[test]
fn the_state_tells_what_is_down_and_what_waits() {
    let mut story = Story::installed();
    story.tell(&with(pass("2", &[Done, waiting()]), |pass| {
        pass.set_down(["web"])
    }));
    let state = State::of(&story.status);
    assert_eq!(
        (state.is_down("web"), state.is_down("other")),
        (true, false)
    );
    assert_eq!(state.deadlines().wait("A").unwrap().message(), "pods");
}

#[test]
fn the_last_sync_error_names_what_holds_the_pass_up_and_not_the_oldest_wait() {
    let awaited = |story: &mut Story, outcomes: &[Outcome]| {
        story.wait(1).tell(&pass("2", outcomes));
        story.status.extension.as_ref().unwrap()["lastSyncError"].clone()
    };
    let story = &mut Story::installed();
    assert_eq!(
        awaited(story, &[Done, Done, Wait::new("pools").into()]),
        "pools"
    );
    assert_eq!(awaited(story, &[Done, waiting()]), "pods");
    assert_eq!(awaited(story, &[Done]), "pods");
    assert_eq!(awaited(story, &[Done, Done]), "pools");
}

#[test]
fn a_state_that_names_no_version_takes_it_from_degraded() {
    let mut story = Story::installed();
    story.tell(&pass("2", &[Done, waiting()])).wait(600);
    story.tell(&pass("2", &[Done, waiting()]));
    let (before, state) = (
        story.reads("Degraded"),
        story.status.extension.as_mut().unwrap(),
    );
    let state = state[STATE_KEY].as_object_mut().unwrap();
    state.remove("waitsOfVersion").unwrap();
    state["failures"][0]
        .as_object_mut()
        .unwrap()
        .remove("version")
        .unwrap();

    let same = story
        .clone()
        .tell(&pass("2", &[Done, waiting()]))
        .reads("Progressing");
    assert_eq!(same, "True/: Unable to apply 2");
    story.tell(&pass("3", &[Done, waiting()]));
    assert_eq!(story.reads("Degraded"), before);
    assert_eq!(story.reads("Progressing"), "True/: Working towards 3");
}

#[test]
fn clocks_that_were_stored_with_tomorrows_date_count_from_now() {
    let mut story = Story::installed();
    let mut down = pass("1", &[Done, waiting()]);
    down.set_down(["web"]);
    story.wait(86_400).tell(&down).wait(-86_400).tell(&down);
    assert!(!story.wait(599).tell(&down).is("Degraded"));
    story.wait(1).tell(&down);
    assert_eq!((story.is("Degraded"), story.is("Available")), (true, false));
}
