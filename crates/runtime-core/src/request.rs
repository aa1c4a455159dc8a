//! One request to the API server, and its reply.

use bytes::Bytes;
use http::Method;
use serde::Deserialize;

use crate::{ApiError, ErrorKind};

const JSON: &str = "application/json";

/// A request for [`Client::send`](crate::Client::send). Paths come from [`Resource::path`](crate::Resource::path).
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(crate) verb: &'static str,
    method: Method,
    pub(crate) path: String,
    query: String,
    accept: &'static str,
    content_type: &'static str,
    body: Bytes,
}

impl Request {
    fn new(
        verb: &'static str,
        method: Method,
        path: String,
        content_type: &'static str,
        body: Bytes,
    ) -> Self {
        Self {
            verb,
            method,
            path,
            query: String::new(),
            accept: JSON,
            content_type,
            body,
        }
    }

    /// Read an object.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new("get", Method::GET, path.into(), JSON, Bytes::new())
    }

    pub(crate) fn list(path: String) -> Self {
        Self {
            verb: "list",
            ..Self::get(path)
        }
    }

    pub(crate) fn watch(path: String) -> Self {
        Self {
            verb: "watch",
            ..Self::get(path)
        }
        .query("watch", "true")
    }

    /// Create an object in the collection at `path`.
    pub fn create(path: impl Into<String>, json: impl Into<Bytes>) -> Self {
        Self::new("create", Method::POST, path.into(), JSON, json.into())
    }

    /// Replace an object, if its `resourceVersion` still holds.
    pub fn update(path: impl Into<String>, json: impl Into<Bytes>) -> Self {
        Self::new("update", Method::PUT, path.into(), JSON, json.into())
    }

    /// A forced server-side apply.
    pub fn apply(path: impl Into<String>, manager: &str, json: impl Into<Bytes>) -> Self {
        Self::new(
            "apply",
            Method::PATCH,
            path.into(),
            "application/apply-patch+yaml",
            json.into(),
        )
        .query("fieldManager", manager)
        .query("force", "true")
    }

    /// A JSON merge patch (RFC 7386).
    pub fn merge_patch(path: impl Into<String>, json: impl Into<Bytes>) -> Self {
        Self::new(
            "patch",
            Method::PATCH,
            path.into(),
            "application/merge-patch+json",
            json.into(),
        )
    }

    /// A JSON patch (RFC 6902).
    pub fn json_patch(path: impl Into<String>, json: impl Into<Bytes>) -> Self {
        Self::new(
            "patch",
            Method::PATCH,
            path.into(),
            "application/json-patch+json",
            json.into(),
        )
    }

    /// Delete an object. `options` is a `DeleteOptions` in JSON, or empty.
    pub fn delete(path: impl Into<String>, options: impl Into<Bytes>) -> Self {
        Self::new("delete", Method::DELETE, path.into(), JSON, options.into())
    }

    /// Add a query parameter.
    pub fn query(mut self, key: &str, value: &str) -> Self {
        form_urlencoded::Serializer::new(&mut self.query).append_pair(key, value);
        self
    }

    /// Have the server validate the request, but store nothing.
    pub fn dry_run(self) -> Self {
        self.query("dryRun", "All")
    }

    /// Ask for the metadata alone. A server that cannot do that sends the whole object.
    pub fn metadata_only(mut self) -> Self {
        self.accept = match self.verb {
            "list" => {
                "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
            }
            _ => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
        };
        self
    }

    pub(crate) fn to_http(&self) -> Result<http::Request<Bytes>, ApiError> {
        let mark = if self.query.is_empty() { "" } else { "?" };
        let mut builder = http::Request::builder()
            .method(&self.method)
            .uri(format!("{}{mark}{}", self.path, self.query))
            .header(http::header::ACCEPT, self.accept);
        if !self.body.is_empty() {
            builder = builder.header(http::header::CONTENT_TYPE, self.content_type);
        }
        builder
            .body(self.body.clone())
            .map_err(|error| ApiError::new(ErrorKind::Invalid, error))
    }
}

/// Leaves the body out, since it may be a Secret.
impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.verb, self.path)
    }
}

/// A successful reply.
pub struct Reply {
    pub(crate) code: u16,
    pub(crate) body: Bytes,
}

/// Leaves the body out, since it may be a Secret.
impl std::fmt::Debug for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} with {} bytes", self.code, self.body.len())
    }
}

impl Reply {
    /// Whether the request created the object.
    pub fn created(&self) -> bool {
        self.code == 201
    }

    /// The body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// Decode the body. An empty or cut-off body is a broken connection, not a bad object.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        serde_json::from_slice(&self.body).map_err(|error| {
            let kind = if error.is_data() {
                ErrorKind::Decode
            } else {
                ErrorKind::Unavailable
            };
            ApiError::new(kind, format!("cannot decode the server's reply: {error}"))
        })
    }
}
