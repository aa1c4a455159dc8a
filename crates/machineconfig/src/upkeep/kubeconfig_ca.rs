//! The task `KubeconfigCA`: hands the API server's CA to the nodes, whose kubeconfig must trust it.
//!
//! Each step is noted on the copy itself, so a restart at any point loses no rotation.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};

use crate::{
    config::sources::{BUNDLE, KUBECONFIG_DATA, bundle},
    timer::remaining,
};

/// A new CA comes in several edits, and kubelets may restart for each one that is passed on.
const STABLE: Duration = Duration::from_secs(60);
/// A daemon acts only on what it sees when it looks.
const ANNOUNCED: Duration = Duration::from_secs(60);

/// The source's resourceVersion, and since when it has differed from the copy.
const PENDING: &str = "plimsoll.dev/pending-since";
/// Empty until the daemons have been told of the copy, and then the time at which they were.
const ROTATING: &str = "plimsoll.dev/rotating-since";

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    Idle,
    Wait(Duration),
    /// Set the ControllerConfig's `service-ca-rotate`.
    Announce(bool),
    Write(Box<ConfigMap>),
}

/// `announced` is the ControllerConfig's `service-ca-rotate`, if there is a ControllerConfig.
pub(crate) fn next(
    source: Option<&ConfigMap>,
    copy: Option<&ConfigMap>,
    announced: Option<bool>,
    now: Timestamp,
) -> Step {
    let note = |key: &str| Some(copy?.metadata.annotations.as_ref()?.get(key)?.as_str());
    let noted = |note: Option<(&str, String)>| {
        let mut copy = copy.cloned().unwrap_or_default();
        copy.metadata.namespace = Some(KUBECONFIG_DATA.0.to_owned());
        copy.metadata.name = Some(KUBECONFIG_DATA.1.to_owned());
        let annotations = copy.metadata.annotations.get_or_insert_default();
        annotations.retain(|key, _| key != PENDING && key != ROTATING);
        annotations.extend(note.map(|(key, value)| (key.to_owned(), value)));
        Box::new(copy)
    };
    match (note(ROTATING).map(str::parse), announced) {
        (Some(_), Some(false)) => return Step::Announce(true),
        (Some(Err(_)), Some(true)) => return Step::Write(noted(Some((ROTATING, now.to_string())))),
        (Some(Ok(since)), Some(true)) => {
            return remaining(since, ANNOUNCED, now)
                .map_or_else(|| Step::Write(noted(None)), Step::Wait);
        }
        (None, Some(true)) => return Step::Announce(false),
        (Some(_), None) => return Step::Idle,
        (None, _) => {}
    }
    let Some((source, wanted)) = source.and_then(|source| Some((source, bundle(source, BUNDLE)?)))
    else {
        return Step::Idle;
    };
    if let Some(current) = copy.and_then(|copy| bundle(copy, BUNDLE)) {
        if current == wanted {
            return note(PENDING).map_or(Step::Idle, |_| Step::Write(noted(None)));
        }
        let edit = format!(
            "{} ",
            source
                .metadata
                .resource_version
                .as_deref()
                .unwrap_or_default()
        );
        let Some(since) = note(PENDING).and_then(|note| note.strip_prefix(&edit)?.parse().ok())
        else {
            return Step::Write(noted(Some((PENDING, format!("{edit}{now}")))));
        };
        if let Some(left) = remaining(since, STABLE, now) {
            return Step::Wait(left);
        }
    }
    let mut copy = noted(Some((ROTATING, String::new())));
    copy.data = None;
    copy.binary_data = Some(BTreeMap::from([(BUNDLE.to_owned(), ByteString(wanted))]));
    Step::Write(copy)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_ca_is_passed_on_once_it_has_been_stable_for_a_minute() {
        let (mut copy, mut announced, mut story) = (None, false, Vec::new());
        for second in 0..400 {
            let ca = match second {
                ..100 => "a",
                100..130 => "b",
                _ => "c",
            };
            let source = json!({"metadata": {"resourceVersion": ca}, "data": {BUNDLE: ca}});
            let (source, now) = (
                serde_json::from_value(source).unwrap(),
                Timestamp::from_second(second).unwrap(),
            );
            loop {
                match next(Some(&source), copy.as_ref(), Some(announced), now) {
                    Step::Write(written) => copy = Some(*written),
                    Step::Announce(yes) => {
                        announced = yes;
                        let held = bundle(copy.as_ref().unwrap(), BUNDLE).unwrap();
                        story.push(format!("{second} {} {yes}", held.escape_ascii()));
                    }
                    Step::Idle | Step::Wait(_) => break,
                }
            }
        }
        assert_eq!(
            story,
            ["0 a true", "60 a false", "190 c true", "250 c false"]
        );
        assert_eq!(
            next(None, copy.as_ref(), Some(false), Timestamp::UNIX_EPOCH),
            Step::Idle
        );
    }
}
