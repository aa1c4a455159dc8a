//! Compares the objects that two runs leave.

use plimsoll_sandbox::Objects;
use serde_json::Value;

/// The objects, without the fields that the server, the clock and the stand-ins set.
pub(crate) fn comparable(objects: &Objects, report: &(String, String)) -> Value {
    let entry = |(key, object): (&(String, String), &Value)| {
        let mut object = object.clone();
        // A watch event names its object's kind, and an item of a list may not.
        object["apiVersion"].take();
        object["kind"].take();
        if key != report {
            object["status"].take();
        } else if let Some(conditions) = object["status"]["conditions"].as_array_mut() {
            conditions.sort_by_key(|condition| condition["type"].to_string());
        }
        if matches!(&*key.0, "MachineConfigPool" | "ControllerConfig") {
            // The simulator moves a pool's spec, and this field follows another lane's ClusterVersion.
            object["metadata"]["generation"].take();
            object["spec"]["releaseImage"].take();
        }
        strip(&mut object);
        (format!("{} {}", key.0, key.1), object)
    };
    objects.iter().map(entry).collect()
}

fn strip(value: &mut Value) {
    const VOLATILE: [&str; 6] = [
        "uid",
        "resourceVersion",
        "Time",
        "Timestamp",
        "clusterIP",
        "clusterIPs",
    ];
    match value {
        Value::Object(fields) => {
            fields.retain(|key, _| !VOLATILE.iter().any(|end| key.ends_with(end)));
            fields.values_mut().for_each(strip);
        }
        Value::Array(items) => items.iter_mut().for_each(strip),
        _ => {}
    }
}

/// The first place at which two values differ.
pub(crate) fn difference(expected: &Value, found: &Value) -> Option<String> {
    let within =
        |place: &dyn std::fmt::Display, a, b| Some(format!("/{place}{}", difference(a, b)?));
    match (expected, found) {
        _ if expected == found => None,
        (Value::Object(a), Value::Object(b)) => {
            (a.keys().chain(b.keys())).find_map(|key| within(key, &expected[key], &found[key]))
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).find_map(|index| within(&index, &a[index], &b[index]))
        }
        _ => Some(format!(" is {found}, not {expected}")),
    }
}
