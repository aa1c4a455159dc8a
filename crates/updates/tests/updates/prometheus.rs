use plimsoll_sandbox::{damaged, data_or_skip};
use plimsoll_updates::{Evidence, read_alerts, read_query, risk_conditions};
use serde_json::{Value, json};

use crate::{advised, graph, listed, steps};

fn reply(data: Value) -> Vec<u8> {
    json!({"status": "success", "data": data})
        .to_string()
        .into()
}

#[test]
#[rustfmt::skip]
fn only_one_sample_of_0_or_1_decides() {
    let vector = |values: &[&str]| {
        let samples = Value::from_iter(values.iter().map(|value| json!({"value": [1, value]})));
        Ok(reply(json!({"resultType": "vector", "result": samples})))
    };
    for (reply, expected) in [
        (vector(&["1"]), Ok(true)),
        (vector(&["0"]), Ok(false)),
        (vector(&["-0"]), Ok(false)),
        (vector(&["NaN"]), Err("invalid PromQL result (must be 0 or 1): NaN")),
        (vector(&[]), Err("invalid PromQL result length must be one, but is 0")),
        (vector(&["1", "1"]), Err("invalid PromQL result length must be one, but is 2")),
        (Ok(reply(json!({"resultType": "scalar"}))), Err("invalid PromQL result type is scalar, not vector")),
        (Err("refused".into()), Err("executing PromQL query: refused")),
    ] {
        assert_eq!(read_query(reply), expected.map_err(String::from));
    }
}

fn alerts() -> Vec<Value> {
    let alert = |name, state, hour: u8, mut labels: Value, annotations| {
        labels["alertname"] = Value::from(name);
        json!({"labels": labels, "annotations": annotations, "state": state, "activeAt": format!("2026-01-01T0{hour}:00:00.5Z")})
    };
    let budget =
        |name| json!({"severity": "warning", "namespace": "shop", "poddisruptionbudget": name});
    let notes = json!({"summary": "Full", "description": "D", "message": "M", "runbook_url": "https://example.com/b"});
    vec![
        alert(
            "PodDisruptionBudgetAtLimit",
            "firing",
            2,
            budget("web"),
            notes.clone(),
        ),
        alert(
            "PodDisruptionBudgetAtLimit",
            "firing",
            1,
            budget("db"),
            notes,
        ),
        alert(
            "etcdNoLeader",
            "firing",
            3,
            json!({"severity": "critical"}),
            json!({}),
        ),
        alert("KubeNodeNotReady", "pending", 3, json!({}), json!({})),
        alert("Watchdog", "firing", 3, json!({}), json!({})),
    ]
}

#[test]
fn firing_alerts_are_risks_of_every_update_in_any_order() {
    let mut evidence = Evidence::default();
    evidence.accepted = Some(Default::default());
    evidence.alerts = read_alerts(&reply(json!({"alerts": alerts()}))).unwrap();
    let reversed = Value::from_iter(alerts().into_iter().rev());
    assert_eq!(
        read_alerts(&reply(json!({"alerts": reversed}))).unwrap(),
        evidence.alerts
    );

    let status = advised(&steps(&graph(&[1], &[])), &evidence);
    assert_eq!(listed(&status), "1.0.1 False MultipleReasons");
    let [(etcd, critical), (_, budget)] = &risk_conditions(&status)[..] else {
        panic!("{status:?}");
    };
    assert_eq!((*etcd, &*critical.reason), ("EtcdNoLeader", "Alert:firing"));
    assert_eq!(
        critical.message,
        "critical alert etcdNoLeader firing, suggesting significant cluster issues worth \
         investigating. etcdNoLeader. The alert has no description. <alert does not have a \
         runbook_url annotation>"
    );
    let instance = |name| {
        format!(
            "warning alert PodDisruptionBudgetAtLimit firing, which might slow node drains. \
             Namespace=shop, PodDisruptionBudget={name}. Full. The alert description is: D | M \
             https://example.com/b"
        )
    };
    assert_eq!(budget.message, ["db", "web"].map(instance).join("; "));
    assert_eq!(
        budget.last_transition_time.to_string(),
        "2026-01-01T01:00:00Z"
    );
}

#[test]
fn a_real_clusters_alerts_are_read() {
    let path = data_or_skip!().join("graphs/recommend/4.16.27-degraded-monitoring-alerts.json");
    let risks = read_alerts(&std::fs::read(path).unwrap()).unwrap();
    let names = Vec::from_iter(risks.iter().map(|risk| risk.name()));
    assert!(
        names.contains(&"ClusterOperatorDown") && !names.contains(&"Watchdog"),
        "{names:?}"
    );
}

#[test]
fn any_damaged_list_of_alerts_is_refused_or_gives_valid_names() {
    for bytes in damaged(&[reply(json!({"alerts": alerts()}))], 2000) {
        for risk in read_alerts(&bytes).unwrap_or_default() {
            assert!(risk.name().starts_with(|c: char| c.is_ascii_uppercase()));
        }
        assert!(read_query(Ok(bytes)).is_err());
    }
}
