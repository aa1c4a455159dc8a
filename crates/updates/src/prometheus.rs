//! Prometheus's answers: the result of a risk's query, and the alerts that are risks.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Risk,
    risk::{Firing, storable_url},
};

const NO_RUNBOOK: &str =
    "https://github.com/openshift/runbooks/tree/master/alerts?runbook=notfound";
const NODE_DRAIN_ALERTS: [&str; 7] = [
    "KubeContainerWaiting",
    "KubeletHealthState",
    "KubeNodeNotReady",
    "KubeNodeReadinessFlapping",
    "KubeNodeUnreachable",
    "VirtHandlerDaemonSetRolloutFailing",
    "VMCannotBeEvicted",
];

fn data(body: &[u8]) -> Result<Value, String> {
    let mut reply: Map<_, _> = serde_json::from_slice(body).map_err(|e| e.to_string())?;
    if let Some(Value::String(error)) = reply.remove("error") {
        return Err(error);
    }
    (reply.remove("data")).ok_or_else(|| "the reply has no data".into())
}

/// Whether a risk applies, from the reply to `/api/v1/query` or the reason why there is none.
pub fn read_query(reply: Result<Vec<u8>, String>) -> Result<bool, String> {
    let data = reply.and_then(|body| data(&body));
    let data = data.map_err(|error| format!("executing PromQL query: {error}"))?;
    let type_ = data["resultType"].as_str().unwrap_or("none");
    if type_ != "vector" {
        return Err(format!("invalid PromQL result type is {type_}, not vector"));
    }
    let samples = data["result"].as_array().map_or(&[][..], Vec::as_slice);
    let [sample] = samples else {
        let count = samples.len();
        return Err(format!(
            "invalid PromQL result length must be one, but is {count}"
        ));
    };
    let value = sample["value"][1].as_str().unwrap_or_default();
    match value.parse::<f64>() {
        Ok(1.0) => Ok(true),
        Ok(0.0) => Ok(false),
        _ => Err(format!("invalid PromQL result (must be 0 or 1): {value}")),
    }
}

#[derive(Deserialize)]
struct Alerts {
    alerts: Option<Vec<Alert>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Alert {
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    state: String,
    active_at: Option<Timestamp>,
}

/// The risks that firing alerts pose to any update, from a reply to `/api/v1/alerts`.
pub fn read_alerts(body: &[u8]) -> Result<Vec<Risk>, String> {
    let reply: Alerts = serde_json::from_value(data(body)?).map_err(|e| e.to_string())?;
    let firing = reply
        .alerts
        .iter()
        .flatten()
        .filter(|a| a.state == "firing");
    let mut found = Vec::from_iter(firing.filter_map(|a| Some((a.risk()?, a.active_at))));
    // Prometheus lists instances in no fixed order, and the status must not change with it.
    found.sort_by(|a, b| a.0.1.cmp(&b.0.1));
    let mut by_name = BTreeMap::<_, (Risk, BTreeSet<_>, BTreeSet<_>)>::new();
    for ((risk, message), since) in found {
        let entry = by_name.entry(risk.name.clone());
        let (_, messages, times) = entry.or_insert((risk, BTreeSet::new(), BTreeSet::new()));
        messages.insert(message);
        times.extend(since);
    }
    let risks = by_name.into_values().map(|(risk, messages, times)| Risk {
        firing: Some(Firing {
            message: Vec::from_iter(messages).join("; "),
            since: times.first().copied(),
        }),
        ..risk
    });
    Ok(risks.collect())
}

impl Alert {
    /// The risk, and the message for this instance of the alert.
    fn risk(&self) -> Option<(Risk, String)> {
        fn get<'a>(map: &'a Option<BTreeMap<String, String>>, key: &str) -> &'a str {
            (map.as_ref().and_then(|map| map.get(key))).map_or("", String::as_str)
        }
        let (label, note) = (|k| get(&self.labels, k), |k| get(&self.annotations, k));
        let (name, severity) = (label("alertname"), label("severity"));
        let mut subject = String::new();
        let impact = if severity == "critical" {
            "suggesting significant cluster issues worth investigating"
        } else if name == "PodDisruptionBudgetAtLimit" {
            "which might slow node drains"
        } else if NODE_DRAIN_ALERTS.contains(&name) {
            "which may slow workload redistribution during rolling node updates"
        } else if label("openShiftUpdatePrecheck") == "true" {
            "suggesting issues worth investigating before updating the cluster"
        } else {
            return None;
        };
        if name.starts_with("PodDisruptionBudget") {
            let (namespace, budget) = (label("namespace"), label("poddisruptionbudget"));
            subject = format!("Namespace={namespace}, PodDisruptionBudget={budget}. ");
        }
        let summary = Some(note("summary")).filter(|text| !text.is_empty());
        let summary = summary.unwrap_or(name);
        let summary = format!("{}.", summary.strip_suffix('.').unwrap_or(summary));
        let parts = [note("description"), note("message")].into_iter();
        let description = match Vec::from_iter(parts.filter(|text| !text.is_empty())).join(" | ") {
            text if text.is_empty() => "The alert has no description.".into(),
            text => format!("The alert description is: {text}"),
        };
        let runbook = match note("runbook_url") {
            "" => "<alert does not have a runbook_url annotation>",
            url => url,
        };
        let url = storable_url(runbook).unwrap_or_else(|| NO_RUNBOOK.into());
        let message = format!(
            "{severity} alert {name} firing, {impact}. {subject}{summary} {description} {runbook}"
        );
        Some((Risk::local(name, &url, &summary), message))
    }
}
