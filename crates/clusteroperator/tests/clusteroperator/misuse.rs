//! Ways of using a `Pass` that are easy to fall into. Each gives the right status, or says what is wrong.

use plimsoll_clusteroperator::{Pass, Reporter, State};
use plimsoll_conditions::{Status, Update, reason};
use plimsoll_runtime::{ErrorKind, Recorder, Trigger};
use plimsoll_sandbox::condition;
use plimsoll_tasks::{Failure, Outcome, Outcome::Done, Wait};

use crate::{
    site::Site,
    story::{Story, pass},
};

fn finished(version: &str) -> Pass {
    pass(version, &[Done, Done, Done])
}

/// The pass of a controller whose last task ends so.
fn controller(version: &str, tasks: &[&str], last: Outcome) -> Pass {
    let mut pass = Pass::new([("operator", version)].into_iter().collect());
    pass.set_tasks(tasks.iter().copied());
    for task in tasks {
        pass.record(*task, Done);
    }
    pass.record(*tasks.last().unwrap(), last);
    pass
}

fn failed() -> Outcome {
    Failure::new("no key").into()
}

#[test]
fn an_operand_that_stays_down_is_unavailable_although_no_task_fails() {
    for mut down in [
        finished("1"),
        pass("1", &[Done, Wait::new("for ever").into()]),
        pass("1", &[Done]),
    ] {
        down.set_down(["web"]);
        let mut story = Story::installed();
        assert!(story.tell(&down).wait(119).tell(&down).is("Available"));
        assert_eq!(
            State::of(&story.status).next_deadline(story.now),
            Some(story.clone().wait(1).now)
        );
        let outage = "False/OperandDown: Cluster not available for 1: no replica is ready in web";
        assert_eq!(story.wait(1).tell(&down).reads("Available"), outage);
        assert_eq!(story.tell(&pass("1", &[Done])).reads("Available"), outage);
        assert!(story.tell(down.set_down([""; 0])).is("Available"));
    }
    assert!(
        !Story::new()
            .tell(finished("1").set_down(["web"]))
            .is("Available")
    );
}

#[test]
fn a_bad_standard_condition_is_reported_until_it_is_taken_back() {
    for (r#type, good) in [
        ("Available", true),
        ("Progressing", false),
        ("Degraded", false),
    ] {
        for status in [Status::from(!good), Status::Unknown] {
            let bad = Update::new(r#type, status)
                .with_reason(reason!("Mine"))
                .with_message("Why");
            let (mut story, expected) = (Story::installed(), format!("{status}/Mine: Why"));
            assert_eq!(
                story
                    .tell(finished("1").set_condition(bad.clone()))
                    .reads(r#type),
                expected
            );
            let before = story.status.clone();
            story
                .wait(5)
                .tell(&pass("1", &[Done]))
                .tell(finished("1").set_condition(bad));
            assert_eq!(story.status, before);

            let mut waiting = pass("1", &[Done, Wait::new("pods").into()]);
            assert_eq!(
                story
                    .clone()
                    .tell(waiting.set_condition(Update::new(r#type, good)))
                    .is(r#type),
                good
            );
            assert_eq!(
                story.tell(&finished("1")).reads(r#type),
                Story::installed().reads(r#type)
            );
        }
    }
}

#[test]
fn a_standard_condition_never_hides_a_failed_task() {
    let failure = "True/AFailed: Failed to resync 1 because: no key";
    for (degraded, expected) in [
        (false, failure.to_owned()),
        (true, format!("{failure}\nWhy")),
    ] {
        let mut pass = pass("1", &[Done, failed()]);
        pass.set_condition(Update::new("Degraded", degraded).with_message("Why"));
        assert_eq!(
            Story::installed().tell(&pass).tell(&pass).reads("Degraded"),
            expected
        );
    }
}

#[test]
fn a_pass_that_lacks_a_version_keeps_the_reported_ones_and_says_so() {
    for (versions, name) in [
        (vec![], "operator"),
        (vec![("web", "2")], "operator"),
        (vec![("operator", "")], "operator"),
        (vec![("operator", "1"), ("web", "")], "web"),
    ] {
        let (mut story, mut lacking) = (Story::installed(), finished("1"));
        story.tell(lacking.set_versions(versions.into_iter().collect()));
        assert_eq!(story.status.versions, Story::installed().status.versions);
        assert_eq!(
            story.reads("Available"),
            "True/AsExpected: Cluster has deployed 1"
        );
        let degraded = story.reads("Degraded");
        assert!(degraded.starts_with("True/InvalidPass: "), "{degraded}");
        assert!(
            degraded.ends_with(&format!("no version for {name:?}")),
            "{degraded}"
        );
        assert!(!story.tell(&finished("1")).is("Degraded"));
        assert!(!Story::new().tell(&lacking).is("Available"));
    }
}

#[test]
fn the_last_outcome_of_a_task_counts() {
    for first in [Wait::new("pods").into(), failed()] {
        let mut pass = pass("2", &[Done, Done, first]);
        let mut story = Story::installed();
        story.tell(&pass).tell(pass.record("B", Done));
        assert_eq!(
            (story.status.version("operator"), story.is("Degraded")),
            (Some("2"), false)
        );
        assert!(story.tell(pass.record("A", failed())).is("Degraded"));
    }
}

#[test]
fn a_misspelt_task_is_named() {
    let mut story = Story::installed();
    assert_eq!(
        story
            .tell(pass("2", &[Done, Done]).record("b", Done))
            .reads("Degraded"),
        r#"True/InvalidPass: Unable to apply 2: the pass records the task "b", but its tasks are ["RenderConfig", "A", "B"]"#
    );
    let degraded = story
        .tell(pass("2", &[Done, Done]).record("C", failed()))
        .reads("Degraded");
    assert_eq!(degraded, "True/CFailed: Unable to apply 2: no key");
    assert!(
        !story
            .tell(finished("2").record("Extra", Done))
            .is("Degraded")
    );
}

#[test]
fn one_controllers_success_clears_nothing_of_anothers() {
    for (signer, server) in [
        (&["Signer"][..], &["Server"][..]),
        (&["Config", "Signer"], &["Config", "Server"]),
    ] {
        for outcome in [failed(), Wait::new("a key").into()] {
            let mut story = Story::installed();
            let stuck = story.tell(&controller("2", signer, outcome)).status.clone();
            assert_eq!(story.tell(&controller("2", server, Done)).status, stuck);

            let both = story
                .tell(&controller("2", server, failed()))
                .reads("Degraded");
            assert!(both.starts_with("True/"), "{both}");
            let degraded = story.tell(&controller("2", signer, Done)).reads("Degraded");
            assert!(degraded.starts_with("True/ServerFailed"), "{degraded}");
            story.tell(&controller("2", server, Done));
            assert_eq!(
                (story.status.version("operator"), &story.status.extension),
                (Some("2"), &None)
            );
        }
    }
}

#[test]
fn the_failure_of_a_task_that_has_left_is_cleared() {
    let mut renamed = controller("1", &["Config", "New"], Done);
    renamed.replace_tasks(["Config", "New"]);
    for next in [
        renamed,
        controller("1", &["Config"], Done),
        controller("2", &["New"], Done),
    ] {
        let mut story = Story::installed();
        assert!(
            story
                .tell(&controller("1", &["Config", "Old"], failed()))
                .is("Degraded")
        );
        assert!(!story.tell(&next).is("Degraded"));
    }
}

#[tokio::test]
async fn a_second_reporter_keeps_a_failure_and_an_invalid_pass_is_an_error() {
    let site = Site::new().await;
    let (recorder, changed) = (Recorder::new(&site.client, "test"), Trigger::new());
    let reporter = || Reporter::new(&site.client, &site.name, &recorder, &changed);
    reporter()
        .report(&controller("1", &["Signer"], failed()))
        .await
        .unwrap();
    reporter()
        .report(&controller("1", &["Server"], Done))
        .await
        .unwrap();
    let operator = site.cluster.get("ClusterOperator", &site.name).await;
    assert_eq!(condition(&operator, "Degraded")["reason"], "SignerFailed");

    let error = reporter()
        .report(&controller("", &["Signer"], Done))
        .await
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(
        error.message().contains("no version for \"operator\""),
        "{error}"
    );
}
