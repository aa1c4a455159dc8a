//! Pairs of manifests of one object, drawn from `kinds.yaml`.

use serde_json::{Value, json};

pub(crate) struct Kind {
    base: Value,
    /// For each axis, where its choices go, and those choices. The first changes nothing.
    axes: Vec<(String, Vec<Value>)>,
    /// How many of the axes, from the first, are its pod's.
    pod_axes: usize,
    /// What controllers add, by the JSON pointer of its parent.
    pub(crate) added: Value,
}

pub(crate) fn merge(base: &mut Value, patch: &Value) {
    let Some(patch) = patch.as_object() else {
        return *base = patch.clone();
    };
    if !base.is_object() {
        *base = json!({});
    }
    for (key, value) in patch {
        match value {
            Value::Null => drop(base.as_object_mut().unwrap().remove(key)),
            _ => merge(&mut base[key], value),
        }
    }
}

fn axes(document: &Value, prefix: &str) -> Vec<(String, Vec<Value>)> {
    let read = |axis: &Value| {
        let choices = axis["any"].as_array().unwrap().iter().cloned();
        let at = format!("{prefix}{}", axis["at"].as_str().unwrap());
        (at, [json!({})].into_iter().chain(choices).collect())
    };
    document["axes"]
        .as_array()
        .unwrap()
        .iter()
        .map(read)
        .collect()
}

pub(crate) fn kinds() -> Vec<Kind> {
    let documents = plimsoll_sandbox::yaml(include_str!("kinds.yaml"));
    let (pod, documents) = documents.split_first().unwrap();
    let read = |document: &Value| {
        let mut base = json!({"metadata": {"name": "NAME"}});
        let mut all = Vec::new();
        if let Some(at) = document["pod"].as_str() {
            let nest = |inner, name: &str| json!({name: inner});
            merge(
                &mut base,
                &at[1..].rsplit('/').fold(pod["base"].clone(), nest),
            );
            all = axes(pod, at);
        }
        merge(&mut base, &document["base"]);
        Kind {
            base,
            pod_axes: all.len(),
            axes: [all, axes(document, "")].concat(),
            added: document["added"].clone(),
        }
    };
    documents.iter().map(read).collect()
}

impl Kind {
    fn manifest(&self, choices: &[usize]) -> Value {
        let mut object = self.base.clone();
        for ((at, any), choice) in self.axes.iter().zip(choices) {
            merge(object.pointer_mut(at).unwrap(), &any[*choice]);
        }
        object
    }

    /// Every change along one axis, with the pod's axes tried on a Deployment alone; and `extra` pairs that differ
    /// anywhere.
    pub(crate) fn pairs(&self, extra: usize, random: &mut fastrand::Rng) -> Vec<[Value; 2]> {
        let mut pairs = Vec::new();
        let skipped = if self.base["kind"] == "Deployment" {
            0
        } else {
            self.pod_axes
        };
        for (axis, (_, any)) in self.axes.iter().enumerate().skip(skipped) {
            for from in 0..any.len() {
                pairs.extend((0..any.len()).filter(|to| *to != from).map(|to| {
                    [from, to].map(|choice| {
                        let mut choices = vec![0; self.axes.len()];
                        choices[axis] = choice;
                        self.manifest(&choices)
                    })
                }));
            }
        }
        let mut draw =
            || Vec::from_iter(self.axes.iter().map(|(_, any)| random.usize(..any.len())));
        let extra = extra * self.axes.len();
        pairs.extend((0..extra).map(|_| [draw(), draw()].map(|choices| self.manifest(&choices))));
        pairs
    }
}
