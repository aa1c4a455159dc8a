//! Whether a workload runs the release's image. Admission can rewrite what we applied.

use plimsoll_manifest::ObjectId;
use plimsoll_tasks::{Failure, Outcome, Wait};
use serde::Deserialize;

use crate::quote::Quoted;

/// A live Deployment's or DaemonSet's images.
#[derive(Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Running {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
struct Metadata {
    generation: Option<i64>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
struct Spec {
    template: Template,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
struct Template {
    spec: Pod,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
struct Pod {
    containers: Vec<Container>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    image: String,
}

impl Running {
    /// `applied` is the generation that rolled out. At any other, one of the two watches is behind.
    pub(crate) fn carries(&self, id: &ObjectId, expected: &str, applied: Option<i64>) -> Outcome {
        let container = self
            .spec
            .template
            .spec
            .containers
            .iter()
            .find(|container| container.name == id.name());
        let found = container.map_or("", |container| &container.image);
        if found == expected {
            return Outcome::Done;
        }
        let message = format!(
            "{id} has the image {}, not the release's {}",
            Quoted(found),
            Quoted(expected)
        );
        if applied.is_some() && applied == self.metadata.generation {
            Failure::new(message).into()
        } else {
            Wait::transient(message).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn another_image_fails_only_at_the_generation_that_we_applied() {
        let containers =
            json!([{"name": "sidecar", "image": "wanted"}, {"name": "web", "image": "rewritten"}]);
        let live = json!({"metadata": {"generation": 2}, "spec": {"template": {"spec": {"containers": containers}}}});
        let (live, id) = (
            Running::deserialize(live).unwrap(),
            ObjectId::new("apps", "Deployment", "a", "web"),
        );
        let message = format!("{id} has the image \"rewritten\", not the release's \"wanted\"");
        assert_eq!(live.carries(&id, "rewritten", Some(2)), Outcome::Done);
        assert_eq!(
            live.carries(&id, "wanted", Some(2)),
            Failure::new(&message).into()
        );
        assert_eq!(
            live.carries(&id, "wanted", Some(3)),
            Wait::transient(&message).into()
        );
    }
}
