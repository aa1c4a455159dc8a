//! Working out when files were saved, from the timestamps in them.

use std::{collections::BTreeMap, fmt};

use jiff::{SignedDuration, Timestamp};
use plimsoll_term::span;
use serde::Serialize;
use serde_json::Value;

use crate::kind::Kind;

/// Objects that are this far apart may still be from one collection, such as a must-gather.
pub(crate) const COLLECTION_TIME: SignedDuration = SignedDuration::from_hours(1);

/// Objects that seem to have been saved at another time than the ClusterVersion and ClusterOperators.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TimeGap {
    /// Their kinds.
    pub kinds: Vec<Kind>,
    /// The newest timestamp in them.
    pub time: Timestamp,
    /// How much later than the snapshot's "now" that is. It is negative if they are older.
    pub seconds: i64,
}

impl TimeGap {
    /// The whole seconds from `time` until `now`. A time after `now` comes from the newer objects
    /// of `gap`, and is measured against them.
    pub fn age(gap: Option<&Self>, now: Timestamp, time: Timestamp) -> i64 {
        let end = gap.filter(|_| time > now).map_or(now, |gap| gap.time);
        (end.as_second() - time.as_second()).max(0)
    }
}

impl fmt::Display for TimeGap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = Vec::from_iter(self.kinds.iter().map(|kind| format!("{kind}s")));
        let (kinds, gap) = (kinds.join(", "), span(self.seconds.abs()));
        let relation = if self.seconds > 0 { "newer" } else { "older" };
        write!(
            f,
            "Some objects ({kinds}) are {gap} {relation} than the release's own status, so the \
             files may not have been saved together."
        )?;
        if self.seconds > 0 {
            write!(f, " If they were, add --now {}.", self.time)?;
        }
        Ok(())
    }
}

/// The newest timestamps that saved objects hold.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    /// By kind. `None` stands for the kinds that a snapshot does not hold.
    newest: BTreeMap<Option<Kind>, Timestamp>,
    /// A running kubelet posts a heartbeat every few minutes, so it dates the Nodes closely.
    last_heartbeat: Option<Timestamp>,
}

impl Clock {
    pub(crate) fn add(&mut self, kind: Option<Kind>, object: &Value) {
        let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
        let renewed = time(&object["spec"]["renewTime"]).filter(|_| kind == Some(Kind::Lease));
        if let Some(found) = newest_time(object).max(renewed) {
            let newest = self.newest.entry(kind).or_insert(found);
            *newest = found.max(*newest);
        }
        if kind == Some(Kind::Node) {
            let conditions = object["status"]["conditions"]
                .as_array()
                .into_iter()
                .flatten();
            let heartbeats = conditions.filter_map(|c| time(&c["lastHeartbeatTime"]));
            self.last_heartbeat = self.last_heartbeat.max(heartbeats.max());
        }
    }

    pub(crate) fn newest(&self) -> Option<Timestamp> {
        self.newest.values().copied().max()
    }

    pub(crate) fn newest_of(&self, kind: Kind) -> Option<Timestamp> {
        self.newest.get(&Some(kind)).copied()
    }

    /// When the release's own objects were saved, and which others do not fit that time.
    /// `last_renewal` is that of the operators' Leases.
    pub(crate) fn read(&self, last_renewal: Option<Timestamp>) -> (Timestamp, Option<TimeGap>) {
        let statuses =
            [Kind::ClusterVersion, Kind::ClusterOperator].map(|kind| self.newest_of(kind));
        let Some(own) = statuses.into_iter().chain([last_renewal]).flatten().max() else {
            return (self.newest().unwrap_or_default(), None);
        };
        let is_near = |time: &Timestamp| time.duration_since(own) <= COLLECTION_TIME;
        let near = self.newest.values().copied().filter(is_near);
        let now = near.fold(own, Ord::max);
        let gap = |kinds, time: Timestamp| TimeGap {
            kinds,
            time: plimsoll_api::whole_seconds(time),
            seconds: time.as_second() - now.as_second(),
        };
        let far = self.newest.iter().filter(|(_, time)| !is_near(time));
        let (kinds, times): (Vec<_>, Vec<_>) = far
            .filter_map(|(kind, time)| Some(((*kind)?, *time)))
            .unzip();
        let newer = times.into_iter().max().map(|time| gap(kinds, time));
        let older = (self.last_heartbeat.and(self.newest_of(Kind::Node)))
            .filter(|time| now.duration_since(*time) > COLLECTION_TIME)
            .map(|time| gap(vec![Kind::Node], time));
        (now, newer.or(older))
    }
}

/// Only fields that record the past count: a certificate's expiry must not become "now".
pub(crate) fn newest_time(value: &Value) -> Option<Timestamp> {
    const PAST: &[&str] = &[
        "completionTime",
        "creationTimestamp",
        "lastHeartbeatTime",
        "lastTimestamp",
        "lastTransitionTime",
        "lastUpdateTime",
        "startedTime",
        "time",
    ];
    match value {
        Value::Array(items) => items.iter().filter_map(newest_time).max(),
        Value::Object(fields) => (fields.iter())
            .filter_map(|(key, value)| match value {
                Value::String(text) if PAST.contains(&key.as_str()) => text.parse().ok(),
                _ if key == "spec" => None,
                _ => newest_time(value),
            })
            .max(),
        _ => None,
    }
}
