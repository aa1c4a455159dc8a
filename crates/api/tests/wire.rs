//! The types against dumps of real clusters and OpenShift's own CRDs.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::{Path, PathBuf};

use plimsoll_api::*;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

fn data(folder: &str) -> Option<PathBuf> {
    Some(plimsoll_sandbox::test_data()?.join(folder))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

fn yaml(path: &Path) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn through<T: Serialize + DeserializeOwned>(value: &Value) -> Value {
    serde_json::to_value(serde_json::from_value::<T>(value.clone()).unwrap()).unwrap()
}

fn round_trip(object: &Value) -> Value {
    match object["kind"].as_str().unwrap() {
        "ClusterOperator" => through::<ClusterOperator>(object),
        "ClusterVersion" => through::<ClusterVersion>(object),
        "MachineConfigPool" => through::<MachineConfigPool>(object),
        "MachineConfig" => through::<MachineConfig>(object),
        "ControllerConfig" => through::<ControllerConfig>(object),
        "Infrastructure" => through::<Infrastructure>(object),
        "Network" => through::<Network>(object),
        "DNS" => through::<Dns>(object),
        "Proxy" => through::<Proxy>(object),
        "APIServer" => through::<ApiServer>(object),
        _ => Value::Null,
    }
}

/// To the API, an empty field and an absent one are the same.
fn without_empty_fields(value: &Value) -> Value {
    let empty = [
        json!(null),
        json!(""),
        json!(false),
        json!(0),
        json!([]),
        json!({}),
    ];
    match value {
        Value::Object(fields) => fields
            .iter()
            .map(|(key, field)| (key.clone(), without_empty_fields(field)))
            .filter(|(_, field)| !empty.contains(field))
            .collect(),
        Value::Array(items) => items.iter().map(without_empty_fields).collect(),
        other => other.clone(),
    }
}

#[test]
fn dumps_of_real_clusters_survive_a_round_trip() {
    let Some(clusters) = data("clusters") else {
        return;
    };
    let mut count = 0;
    for file in entries(&clusters).flat_map(|cluster| entries(&cluster)) {
        if file.ends_with("nodes.yaml") {
            continue;
        }
        let document = yaml(&file);
        for object in document["items"]
            .as_array()
            .cloned()
            .unwrap_or(vec![document])
        {
            let (before, after) = (&object, &round_trip(&object));
            assert_eq!(
                without_empty_fields(after),
                without_empty_fields(before),
                "{file:?}"
            );
            count += 1;
        }
    }
    assert!(count > 200, "only {count} objects were read");
}

/// An object with every field of the schema, and one that no schema has at every level.
fn example(schema: &Value, leaf: &dyn Fn(Value) -> Value) -> Value {
    match schema["type"].as_str() {
        Some("object") if schema["additionalProperties"].is_object() => json!({"key": "value"}),
        Some("object") => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            let mut object: Value = properties
                .filter(|(key, _)| *key != "metadata" && !key.ends_with("Selector"))
                .map(|(key, field)| (key.clone(), example(field, leaf)))
                .collect();
            object["addedNextYear"] = json!({"a": [1, null]});
            object
        }
        Some("array") => json!([example(&schema["items"], leaf)]),
        Some("boolean") => leaf(json!(true)),
        Some("integer") => leaf(json!(7)),
        _ if schema["format"] == "date-time" => leaf(json!("2026-01-02T03:04:05Z")),
        // Valid base64, and a value of no enum.
        _ => leaf(json!("text")),
    }
}

fn assert_required(schema: &Value, written: &Value, path: &str) {
    for item in written.as_array().into_iter().flatten() {
        assert_required(&schema["items"], item, path);
    }
    let Some(fields) = written.as_object() else {
        return;
    };
    for key in schema["required"].as_array().into_iter().flatten() {
        assert!(
            fields.contains_key(key.as_str().unwrap()),
            "{path}.{key} is not written"
        );
    }
    for (key, field) in fields {
        assert_required(&schema["properties"][key], field, &format!("{path}.{key}"));
    }
}

fn schema_of(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

#[test]
fn every_field_of_the_real_crds_survives_and_may_be_null() {
    let Some(crds) = data("crds") else { return };
    let mut kinds = 0;
    for crd in entries(&crds).map(|file| yaml(&file)) {
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
        let object = |leaf: &dyn Fn(Value) -> Value| {
            let mut object = example(schema_of(&crd), leaf);
            object["kind"] = kind.into();
            object
        };
        let full = object(&|value| value);
        let written = round_trip(&full);
        if written.is_null() {
            continue;
        }
        assert_eq!(
            without_empty_fields(&written),
            without_empty_fields(&full),
            "{kind}"
        );
        assert_required(
            schema_of(&crd),
            &round_trip(&object(&|_| Value::Null)),
            kind,
        );
        assert_required(schema_of(&crd), &round_trip(&json!({"kind": kind})), kind);
        kinds += 1;
    }
    assert_eq!(kinds, 10);
}

#[test]
fn required_nulls_are_written() {
    let mut cluster = ClusterVersion::new("version");
    cluster.status.history.push(UpdateHistory::default());
    let written = serde_json::to_value(&cluster).unwrap();
    assert_eq!(written["apiVersion"], "config.openshift.io/v1");
    assert_eq!(
        written["status"].get("availableUpdates"),
        Some(&Value::Null)
    );
    assert_eq!(
        written["status"]["history"][0].get("completionTime"),
        Some(&Value::Null)
    );
}

#[test]
fn a_null_in_place_of_an_object_or_item_reads_as_empty() {
    let cluster: ClusterVersion = serde_json::from_value(json!({
        "metadata": null, "spec": null, "status": {"desired": null, "history": [null]},
    }))
    .unwrap();
    assert_eq!(cluster, ClusterVersion::default());
}

#[test]
fn our_crds_are_named_and_print_like_the_real_ones() {
    let Some(folder) = data("crds") else { return };
    let real: Vec<_> = entries(&folder).map(|file| yaml(&file)).collect();
    let columns = |crd: &Value| {
        let columns = crd["spec"]["versions"][0]["additionalPrinterColumns"]
            .as_array()
            .unwrap();
        let shown = |c: &Value| json!([c["name"], c["type"], c["jsonPath"]]);
        columns.iter().map(shown).collect::<Vec<_>>()
    };
    for ours in crds().unwrap() {
        let ours = serde_json::to_value(ours).unwrap();
        let name = &ours["metadata"]["name"];
        let real = real
            .iter()
            .find(|crd| crd["metadata"]["name"] == *name)
            .unwrap();
        assert_eq!(ours["spec"]["names"], real["spec"]["names"]);
        assert_eq!(columns(&ours), columns(real));
        // What OpenShift accepts at the least, ours must accept too.
        assert_no_stricter(schema_of(&ours), schema_of(real), "");
    }
}

#[test]
fn the_crds_for_tests_are_served_like_the_real_ones() {
    let Some(folder) = data("crds") else { return };
    let ours = plimsoll_sandbox::workspace_root().join("crates/sandbox/crds");
    let served = |crd: &Value| {
        let (spec, version) = (&crd["spec"], &crd["spec"]["versions"][0]);
        let status = &version["subresources"]["status"];
        json!([
            spec["names"]["kind"],
            spec["scope"],
            version["name"],
            status
        ])
    };
    let mut compared = 0;
    for real in entries(&folder).map(|file| yaml(&file)) {
        let plural = real["spec"]["names"]["plural"].as_str().unwrap();
        let file = ours.join(format!("{plural}.yaml"));
        if file.exists() {
            assert_eq!(served(&yaml(&file)), served(&real));
            compared += 1;
        }
    }
    assert_eq!(compared, 9);
}

fn assert_no_stricter(ours: &Value, real: &Value, path: &str) {
    assert_eq!(ours["type"], real["type"], "{path}");
    for key in ours["required"].as_array().into_iter().flatten() {
        assert!(
            real["required"].as_array().unwrap().contains(key),
            "{path}.{key}"
        );
    }
    assert!(
        real["nullable"] != true || ours["nullable"] == true,
        "{path}"
    );
    if ours["items"].is_object() {
        assert_no_stricter(&ours["items"], &real["items"], path);
    }
    for (key, field) in ours["properties"].as_object().into_iter().flatten() {
        assert_no_stricter(field, &real["properties"][key], &format!("{path}.{key}"));
    }
}
