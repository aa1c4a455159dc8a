//! Settings that reach a workload as environment variables.

use serde_json::{Value, json};

use super::error::PrepareError;

pub(super) fn proxy(
    workload: &mut Value,
    containers: &str,
    values: Option<&[String; 3]>,
) -> Result<(), PrepareError> {
    let Some([http, https, direct]) = values else {
        return Ok(());
    };
    let variables = [
        ("HTTP_PROXY", http.as_str()),
        ("HTTPS_PROXY", https),
        ("NO_PROXY", direct),
    ];
    (containers.split(',')).try_for_each(|name| set(workload, name.trim(), &variables))
}

/// Points the operator at the load balancer, so that it outlasts the API server on its own node.
pub(super) fn api_server(deployment: &mut Value, address: &str) -> Result<(), PrepareError> {
    if address.is_empty() {
        return Ok(());
    }
    let uri = address.parse::<http::Uri>().ok();
    let (host, port) = (uri.as_ref())
        .and_then(|uri| Some((uri.host()?, uri.port_u16().unwrap_or(443))))
        .ok_or_else(|| PrepareError::Address(address.into()))?;
    let variables = [
        ("KUBERNETES_SERVICE_PORT", &*port.to_string()),
        ("KUBERNETES_SERVICE_HOST", host.trim_matches(['[', ']'])),
    ];
    set(deployment, crate::NAME, &variables)
}

fn set(workload: &mut Value, name: &str, variables: &[(&str, &str)]) -> Result<(), PrepareError> {
    let pod = (workload.pointer_mut("/spec/template/spec")).and_then(Value::as_object_mut);
    let container = (pod.into_iter().flatten())
        .filter(|(key, _)| *key == "containers" || *key == "initContainers")
        .filter_map(|(_, list)| list.as_array_mut())
        .flatten()
        .find(|container| container["name"] == name)
        .ok_or_else(|| PrepareError::NoContainer(name.into()))?;
    let mut env = match container["env"].take() {
        Value::Array(env) => env,
        _ => Vec::new(),
    };
    for &(name, value) in variables {
        let variable = match value {
            "" => json!({"name": name}),
            _ => json!({"name": name, "value": value}),
        };
        match env.iter_mut().find(|entry| entry["name"] == name) {
            Some(entry) => *entry = variable,
            None => env.push(variable),
        }
    }
    container["env"] = env.into();
    Ok(())
}
