//! CustomResourceDefinitions for clusters that are not OpenShift.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Resource;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use crate::{
    ClusterOperator, ClusterOperatorStatus, ClusterVersion, ClusterVersionSpec,
    ClusterVersionStatus, Extra,
};

/// The CRDs of ClusterOperator and ClusterVersion, in that order.
///
/// They print as OpenShift's do, and keep the fields that this crate does not name. On OpenShift,
/// the release brings its own.
///
/// # Errors
///
/// If a generated schema is not one that the chosen Kubernetes version can express.
pub fn crds() -> serde_json::Result<Vec<CustomResourceDefinition>> {
    let condition = |type_, field| format!(".status.conditions[?(@.type==\"{type_}\")].{field}");
    let column = |name, type_, path| json!({"name": name, "type": type_, "jsonPath": path});
    let status = |type_| column(type_, "string", condition(type_, "status"));
    let version = |path: &str| column("Version", "string", path.to_owned());
    let since = |type_| column("Since", "date", condition(type_, "lastTransitionTime"));

    let operator = definition::<ClusterOperator, Extra, ClusterOperatorStatus>(
        &["co"],
        &[
            version(".status.versions[?(@.name==\"operator\")].version"),
            status("Available"),
            status("Progressing"),
            status("Degraded"),
            since("Available"),
        ],
    );
    let cluster = definition::<ClusterVersion, ClusterVersionSpec, ClusterVersionStatus>(
        &[],
        &[
            version(".status.history[?(@.state==\"Completed\")].version"),
            status("Available"),
            status("Progressing"),
            since("Progressing"),
            column("Status", "string", condition("Progressing", "message")),
        ],
    );
    [operator, cluster]
        .into_iter()
        .map(serde_json::from_value)
        .collect()
}

fn definition<K: Resource<DynamicType = ()>, Spec: JsonSchema, Status: JsonSchema>(
    short_names: &[&str],
    columns: &[Value],
) -> Value {
    let (group, kind, plural) = (K::group(&()), K::kind(&()), K::plural(&()));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Cluster",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "plural": plural,
                "singular": kind.to_lowercase(),
                "shortNames": (!short_names.is_empty()).then_some(short_names),
            },
            "versions": [{
                "name": K::version(&()),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {
                        "apiVersion": {"type": "string"},
                        "kind": {"type": "string"},
                        "metadata": {"type": "object"},
                        "spec": schema::<Spec>(),
                        "status": schema::<Status>(),
                    },
                }},
            }],
        },
    })
}

/// The schema of what `T` writes, so the fields that are always written are the required ones.
fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().for_serialize().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value();
    make_structural(&mut schema);
    schema
}

/// Kubernetes wants a type on every node, and has its own word for "other fields may follow".
fn make_structural(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else {
        return;
    };
    for keyword in ["title", "default", "additionalProperties"] {
        node.remove(keyword);
    }
    if !node.contains_key("type") {
        node.insert("type".into(), "object".into());
        node.insert("nullable".into(), true.into());
    }
    if node.get("type").is_some_and(|type_| type_ == "object") {
        node.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    if let Some(Value::String(text)) = node.get_mut("description") {
        text.retain(|c| !matches!(c, '[' | ']'));
    }
    if let Some(Value::Object(properties)) = node.get_mut("properties") {
        properties.values_mut().for_each(make_structural);
    }
    if let Some(items) = node.get_mut("items") {
        make_structural(items);
    }
}
