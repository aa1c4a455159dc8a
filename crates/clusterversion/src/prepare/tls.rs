//! The cluster's TLS profile, written into the operator configurations of a ConfigMap.

use plimsoll_api::TlsSecurityProfile;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Profile {
    min_version: String,
    suites: Vec<&'static str>,
}

impl Default for Profile {
    fn default() -> Self {
        Self::new(&TlsSecurityProfile::default())
    }
}

impl Profile {
    pub(super) fn new(profile: &TlsSecurityProfile) -> Self {
        Self {
            min_version: profile.min_version().to_owned(),
            suites: profile.cipher_suites(),
        }
    }
}

pub(super) fn inject(config_map: &mut Value, profile: &Profile) {
    let data = config_map.get_mut("data").and_then(Value::as_object_mut);
    for (_, entry) in data.into_iter().flatten() {
        if let Some(text) = entry.as_str().and_then(|text| rewrite(text, profile)) {
            *entry = text.into();
        }
    }
}

fn read(text: &str) -> Option<Value> {
    let mut documents = plimsoll_manifest::documents("", text.as_bytes()).ok()?;
    (documents.len() == 1).then(|| documents.remove(0).into_value())
}

/// `None` if `text` is not an operator's configuration.
fn rewrite(text: &str, profile: &Profile) -> Option<String> {
    let mut config = read(text)?;
    match (config["apiVersion"].as_str()?, config["kind"].as_str()?) {
        ("operator.openshift.io/v1alpha1", "GenericOperatorConfig")
        | ("config.openshift.io/v1", "GenericControllerConfig") => {}
        _ => return None,
    }
    let serving = &mut config["servingInfo"];
    if !serving.is_object() {
        *serving = json!({});
    }
    serving["cipherSuites"] = json!(profile.suites);
    serving["minTLSVersion"] = json!(profile.min_version);
    // An operator restarts when its file changes, so keep the text as far as it can be kept.
    let spliced = Some(splice(text, profile)).filter(|text| read(text).as_ref() == Some(&config));
    Some(spliced.unwrap_or_else(|| format!("{config:#}\n")))
}

/// Adds the two keys at the end of `servingInfo`. The result is right only for plain block style.
fn splice(text: &str, profile: &Profile) -> String {
    const KEY: &str = "servingInfo:";
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    let start = 1
        + (lines.iter().position(|line| line.trim_end() == KEY)).unwrap_or_else(|| {
            lines.push(KEY.into());
            lines.len() - 1
        });
    let inside = lines[start..].iter().take_while(|l| l.starts_with(' '));
    let end = start + inside.count();
    let suites = profile.suites.iter().map(|suite| format!("  - {suite}"));
    let added = (["  cipherSuites:".to_owned()].into_iter().chain(suites))
        .chain([format!("  minTLSVersion: {}", profile.min_version)]);
    lines.splice(end..end, added);
    lines.join("\n") + "\n"
}
