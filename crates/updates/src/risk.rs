//! One known risk of an update, and whether it applies.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};
use url::Url;

/// The longest name that the ClusterVersion's schema allows in `riskNames`.
const MAX_NAME_BYTES: usize = 256;

/// A known risk of an update.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Risk {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) message: String,
    pub(crate) rules: Vec<Rule>,
    pub(crate) firing: Option<Firing>,
}

/// The state of a risk that is a firing alert.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Firing {
    /// The message of the `Applies` condition.
    pub(crate) message: String,
    pub(crate) since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    Always,
    PromQl(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Exposure {
    Applies,
    DoesNotApply,
    /// No rule could be evaluated, for this cause.
    Unknown(String),
    /// A query has yet to be answered.
    Pending,
}

impl Risk {
    /// A risk that comes from the state of the cluster, and therefore always applies. `name` is
    /// changed as needed to match `^[A-Z][A-Za-z0-9.-]*$`.
    pub fn local(name: &str, url: &str, message: &str) -> Self {
        let valid = |c: char| match c.is_ascii_alphanumeric() || c == '.' {
            true => c,
            false => '-',
        };
        let mut name = String::from_iter(name.chars().map(valid));
        if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
            name.insert_str(0, "Risk-");
        }
        name.truncate(MAX_NAME_BYTES);
        name[..1].make_ascii_uppercase();
        Self {
            message: if message.is_empty() { &name } else { message }.into(),
            name,
            url: url.into(),
            rules: vec![Rule::Always],
            firing: None,
        }
    }

    /// Its name, such as `AMD19hFirmware`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where to read about it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// What can go wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Reads a risk as graphs and statuses spell it. Invalid rules are left out.
    pub(crate) fn from_json(json: &Value) -> Self {
        let text = |key: &str| json[key].as_str().unwrap_or_default().to_owned();
        let rules = json["matchingRules"].as_array().into_iter().flatten();
        let rules = rules.filter_map(|rule| match (rule["type"].as_str()?, &rule["promql"]) {
            ("Always", Value::Null) => Some(Rule::Always),
            ("PromQL", promql) => (promql["promql"].as_str())
                .filter(|query| !query.is_empty())
                .map(|query| Rule::PromQl(query.into())),
            _ => None,
        });
        Self {
            name: text("name"),
            url: text("url"),
            message: text("message"),
            rules: rules.collect(),
            firing: None,
        }
    }

    /// The risk, if it can be evaluated and the ClusterVersion's schema takes it.
    pub(crate) fn validated(mut self) -> Result<Self, String> {
        let problem = match storable_url(&self.url) {
            _ if self.rules.is_empty() => "has no valid matching rule",
            _ if self.name.is_empty() || self.name.len() > MAX_NAME_BYTES => "has no valid name",
            _ if self.message.is_empty() => "has no message",
            None => "has no valid url",
            Some(url) => {
                self.url = url;
                return Ok(self);
            }
        };
        Err(format!("its risk {:?} {problem}", self.name))
    }

    pub(crate) fn to_json(&self) -> Value {
        let rules = Value::from_iter(self.rules.iter().map(|rule| match rule {
            Rule::Always => json!({"type": "Always"}),
            Rule::PromQl(query) => json!({"type": "PromQL", "promql": {"promql": query}}),
        }));
        json!({"name": self.name, "url": self.url, "message": self.message, "matchingRules": rules})
    }

    /// The queries that may decide it.
    pub(crate) fn queries(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map_while(|rule| match rule {
            Rule::Always => None,
            Rule::PromQl(query) => Some(query.as_str()),
        })
    }

    /// The first rule that can be evaluated decides.
    pub(crate) fn exposure(&self, answers: &BTreeMap<String, Result<bool, String>>) -> Exposure {
        let mut errors = Vec::new();
        for rule in &self.rules {
            let Rule::PromQl(query) = rule else {
                return Exposure::Applies;
            };
            match answers.get(query) {
                None => return Exposure::Pending,
                Some(Ok(true)) => return Exposure::Applies,
                Some(Ok(false)) => return Exposure::DoesNotApply,
                Some(Err(error)) => errors.push(error.as_str()),
            }
        }
        Exposure::Unknown(errors.join("; "))
    }
}

/// `text` in a form that the schema's `format: uri` takes. One that it refuses would fail every
/// write of the status.
pub(crate) fn storable_url(text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;
    let is_only = |text: &str, marks: &str| {
        (text.chars()).all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    if is_only(text, "-._~:/?=&,+") && text.starts_with(&format!("{}://", url.scheme())) {
        return Some(text.into());
    }
    let escapes_are_whole = url.as_str().split('%').skip(1).all(|rest| {
        (rest.get(..2)).is_some_and(|hex| hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
    });
    let is_valid =
        escapes_are_whole && url.path().starts_with('/') && is_only(url.authority(), "-._:[]");
    is_valid.then(|| url.into())
}
