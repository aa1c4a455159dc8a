//! The controller's second half and the daemons: nodes move to their pool's target, a step a round.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    Script, annotation, key,
    snapshot::{Kind, Snapshot, Write, name, selects},
};
use crate::{cluster::text, condition, standin::next_condition};

pub(super) fn plan(snapshot: &Snapshot, script: &mut Script) -> Vec<Write> {
    let mut pools: Vec<_> = snapshot.all(Kind::Pool).collect();
    pools.sort_by_key(|pool| (name(pool) != "master", name(pool) == "worker"));
    let mut members = BTreeMap::<_, Vec<_>>::new();
    for node in snapshot.all(Kind::Node) {
        if let Some(pool) = pools
            .iter()
            .find(|pool| selects(&pool["spec"]["nodeSelector"], node))
        {
            members.entry(name(pool)).or_default().push(Node(node));
        }
    }
    let mut writes = Vec::new();
    for object in pools {
        let pool = Pool {
            object,
            nodes: members.remove(name(object)).unwrap_or_default(),
        };
        if !pool.target().is_empty() {
            writes.extend(pool.report(script));
            writes.extend(pool.advance(script));
        }
    }
    writes
}

#[derive(Clone, Copy)]
struct Node<'a>(&'a Value);

impl<'a> Node<'a> {
    fn get(self, name: &str) -> &'a str {
        annotation(self.0, name)
    }

    fn is_at(self, config: &str) -> bool {
        self.get("state") == "Done"
            && self.get("currentConfig") == config
            && self.get("desiredConfig") == config
    }

    fn is_in_service(self) -> bool {
        condition(self.0, "Ready")["status"] == "True" && self.0["spec"]["unschedulable"] != true
    }

    fn is_unavailable(self) -> bool {
        !self.is_in_service() || self.get("currentConfig") != self.get("desiredConfig")
    }

    fn is_degraded(self) -> bool {
        matches!(self.get("state"), "Degraded" | "Unreconcilable")
    }

    fn annotate(self, entries: &[(&str, &str)]) -> Write {
        let annotations: BTreeMap<_, _> = entries
            .iter()
            .map(|(name, value)| (key(name), value))
            .collect();
        Write::new(
            "PATCH",
            Kind::Node,
            name(self.0),
            json!({"metadata": {"annotations": annotations}}),
        )
    }
}

struct Pool<'a> {
    object: &'a Value,
    nodes: Vec<Node<'a>>,
}

impl Pool<'_> {
    fn target(&self) -> &str {
        text(&self.object["spec"]["configuration"]["name"])
    }

    fn is_paused(&self) -> bool {
        self.object["spec"]["paused"] == true
    }

    fn count(&self, test: impl Fn(Node) -> bool) -> usize {
        self.nodes.iter().filter(|node| test(**node)).count()
    }

    fn max_unavailable(&self) -> usize {
        let limit = &self.object["spec"]["maxUnavailable"];
        let share = text(limit)
            .strip_suffix('%')
            .and_then(|percent| percent.parse::<usize>().ok());
        let number = limit.as_u64().and_then(|number| number.try_into().ok());
        share
            .map(|percent| self.nodes.len() * percent / 100)
            .or(number)
            .unwrap_or(1)
            .max(1)
    }

    fn advance(&self, script: &mut Script) -> Vec<Write> {
        let mut room = self
            .max_unavailable()
            .saturating_sub(self.count(|node| node.is_unavailable()));
        let mut writes = Vec::new();
        for &node in &self.nodes {
            if let Some(write) = self.step(node, script) {
                writes.push(write);
            } else if room > 0
                && !self.is_paused()
                && node.get("state") == "Done"
                && !node.is_unavailable()
                && !node.is_at(self.target())
            {
                room -= 1;
                writes.push(node.annotate(&[("desiredConfig", self.target())]));
            }
        }
        writes
    }

    /// What a node's daemon does next, or the controller at its request.
    fn step(&self, node: Node, script: &mut Script) -> Option<Write> {
        if let Some(reason) = script.node_failures.get(name(node.0)) {
            let reported = node.is_degraded() && node.get("reason") == reason;
            return (!reported)
                .then(|| node.annotate(&[("state", "Degraded"), ("reason", reason)]));
        }
        let (current, desired, request) = (
            node.get("currentConfig"),
            node.get("desiredConfig"),
            node.get("desiredDrain"),
        );
        if current.is_empty() {
            let boot = [
                ("currentConfig", self.target()),
                ("desiredConfig", self.target()),
                ("state", "Done"),
                ("reason", ""),
            ];
            return self
                .may_come_up(node, self.target(), script)
                .then(|| node.annotate(&boot));
        }
        if request != node.get("lastAppliedDrain") {
            let mut write = node.annotate(&[("lastAppliedDrain", request)]);
            write.body["spec"] = json!({"unschedulable": request.starts_with("drain-")});
            return Some(write);
        }
        if current == desired {
            return (node.get("state") != "Done")
                .then(|| node.annotate(&[("state", "Done"), ("reason", "")]));
        }
        let drain = format!("drain-{desired}");
        if request != drain || node.get("state") != "Working" {
            return Some(node.annotate(&[
                ("state", "Working"),
                ("reason", ""),
                ("desiredDrain", &drain),
            ]));
        }
        let rebooted = [
            ("desiredDrain", &*format!("uncordon-{desired}")),
            ("currentConfig", desired),
            ("state", "Done"),
        ];
        self.may_come_up(node, desired, script)
            .then(|| node.annotate(&rebooted))
    }

    fn may_come_up(&self, node: Node, config: &str, script: &mut Script) -> bool {
        let Some(left) = script.allowances.get_mut(name(self.object)) else {
            return true;
        };
        let ticket = (name(node.0).to_owned(), config.to_owned());
        if *left > 0 && script.allowed.insert(ticket.clone()) {
            *left -= 1;
        }
        script.allowed.contains(&ticket)
    }

    fn report(&self, script: &Script) -> Option<Write> {
        let (pool, target) = (self.object, self.target());
        let ready = self.count(|node| node.is_at(target) && node.is_in_service());
        let updated = ready == self.nodes.len();
        let complaint = |node: &Node| {
            format!(
                "Node {} is reporting: {:?}",
                name(node.0),
                node.get("reason")
            )
        };
        let complaints: Vec<_> = self
            .nodes
            .iter()
            .filter(|node| node.is_degraded())
            .map(complaint)
            .collect();
        let reason = match complaints.len() {
            0 => String::new(),
            count => format!("{count} nodes are reporting degraded status on sync"),
        };
        let unrendered = script
            .render_failures
            .get(name(pool))
            .or(script.refusal.as_ref());
        let status = json!({
            "observedGeneration": pool["metadata"]["generation"],
            "machineCount": self.nodes.len(),
            "updatedMachineCount": self.count(|node| node.is_at(target)),
            "readyMachineCount": ready,
            "unavailableMachineCount": self.count(|node| node.is_unavailable()),
            "degradedMachineCount": complaints.len(),
            "configuration": pool[if updated { "spec" } else { "status" }]["configuration"],
            "conditions": [
                next_condition(pool, "Updated", updated, "", ""),
                next_condition(pool, "Updating", !updated && !self.is_paused(), "", ""),
                next_condition(pool, "NodeDegraded", !complaints.is_empty(), &reason, &complaints.join(", ")),
                next_condition(pool, "RenderDegraded", unrendered.is_some(), "", unrendered.map_or("", String::as_str)),
                next_condition(pool, "Degraded", !complaints.is_empty() || unrendered.is_some(), "", ""),
            ],
        });
        let differs = status
            .as_object()?
            .iter()
            .any(|(field, value)| pool["status"][field] != *value);
        differs.then(|| {
            Write::new(
                "PATCH",
                Kind::Pool,
                &format!("{}/status", name(pool)),
                json!({"status": status}),
            )
        })
    }
}
