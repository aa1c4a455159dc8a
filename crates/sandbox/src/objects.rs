//! Reads and writes objects as JSON values.

use serde_json::{Value, json};

use crate::{
    Cluster, Error,
    cluster::{items, name_of, text},
    discovery::Served,
    error::must,
};

/// The documents of a YAML or JSON text. Fails the test if it does not parse.
pub fn yaml(text: &str) -> Vec<Value> {
    must(try_yaml(text))
}

pub(crate) fn try_yaml(text: &str) -> Result<Vec<Value>, serde_saphyr::Error> {
    let options = serde_saphyr::options! { legacy_octal_numbers: true, budget: None };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options)?;
    Ok(documents
        .into_iter()
        .filter(|document| !document.is_null())
        .collect())
}

/// An object's condition of this type, or null: `condition(&operator, "Available")["status"] == "True"`.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"])
        .iter()
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

impl Cluster {
    /// Creates a namespace named `prefix` and a random suffix, and returns its name.
    pub async fn namespace(&self, prefix: &str) -> String {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": format!("{prefix}-")}});
        name_of(&self.create(&namespace).await)
    }

    async fn served_for(&self, object: &Value) -> Result<Served, Error> {
        let api_version = text(&object["apiVersion"]);
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let served = self
            .served(&format!("{}.{group}", text(&object["kind"])))
            .await?;
        Ok(Served {
            api_version: api_version.to_owned(),
            ..served
        })
    }

    /// Applies an object on the server's side, as the manager `sandbox`. A `status` is written too.
    pub async fn apply(&self, object: &Value) -> Value {
        must(self.try_apply(object).await)
    }

    /// Like [`apply`](Self::apply), but returns a refusal.
    pub async fn try_apply(&self, object: &Value) -> Result<Value, Error> {
        let path = self.served_for(object).await?.object(&name_of(object));
        let applied = self.request("APPLY", &path, Some(object)).await?;
        let status = &object["status"];
        if status.is_null()
            || *status == applied["status"]
            || object["kind"] == "CustomResourceDefinition"
        {
            return Ok(applied);
        }
        self.request(
            "PATCH",
            &format!("{path}/status"),
            Some(&json!({"status": status})),
        )
        .await
    }

    /// Applies each document of a YAML text, in order.
    pub async fn apply_yaml(&self, text: &str) {
        for object in yaml(text) {
            self.apply(&object).await;
        }
    }

    /// Creates an object with a plain `POST`.
    pub async fn create(&self, object: &Value) -> Value {
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .unwrap_or("default");
        let path = must(self.served_for(object).await).collection(namespace);
        must(self.request("POST", &path, Some(object)).await)
    }

    /// An object, or null if there is none.
    pub async fn get(&self, kind: &str, name: &str) -> Value {
        match self
            .request("GET", &self.path(kind, name).await, None)
            .await
        {
            Err(error) if error.code() == Some(404) => Value::Null,
            reply => must(reply),
        }
    }

    /// The objects of a kind in a namespace, or in all for `""`.
    pub async fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let path = must(self.served(kind).await).collection(namespace);
        items(&must(self.request("GET", &path, None).await)["items"]).to_vec()
    }

    /// Merges a patch into an object.
    pub async fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        must(
            self.request("PATCH", &self.path(kind, name).await, Some(&patch))
                .await,
        )
    }

    /// Merges `status` into an object's status.
    pub async fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        let path = format!("{}/status", self.path(kind, name).await);
        must(
            self.request("PATCH", &path, Some(&json!({"status": status})))
                .await,
        )
    }

    /// Deletes an object, which must exist.
    pub async fn delete(&self, kind: &str, name: &str) {
        // No garbage collector runs, so the finalizer of any other policy would stay for ever.
        let options = json!({"propagationPolicy": "Background"});
        must(
            self.request("DELETE", &self.path(kind, name).await, Some(&options))
                .await,
        );
    }
}
