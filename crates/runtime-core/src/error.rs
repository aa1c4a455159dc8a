//! What can go wrong with one request, and whether the error is transient.

use std::{fmt, sync::Arc};

use plimsoll_tasks::{Failure, Outcome, Wait};
use serde::Deserialize;

/// Server-side apply reports a manifest that does not fit its type as the server's own fault.
const TYPE_MISMATCH: [&str; 2] = [
    "failed to create typed patch object",
    "unable to convert unstructured object",
];

/// An object that is too large for etcd is reported in the same way, with a text that depends on its size.
const TOO_LARGE: [&str; 2] = [
    "etcdserver: request is too large",
    "message larger than max",
];

/// The class of an [`ApiError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The object does not exist.
    NotFound,
    /// The server does not serve this kind.
    NoSuchKind,
    /// The object's namespace does not exist, or is being deleted.
    NamespaceMissing,
    /// An object of this name exists.
    AlreadyExists,
    /// Someone else changed the object first.
    Conflict,
    /// The server does not accept the object or the request.
    Invalid,
    /// RBAC or admission refused.
    Forbidden,
    /// The credentials were not accepted.
    Unauthorized,
    /// The server is overloaded (429).
    Throttled,
    /// No answer came in time.
    Timeout,
    /// The server, or an extension server behind it, is down.
    Unavailable,
    /// The server reported an internal error.
    Internal,
    /// The connection could not be made, or broke.
    Connection,
    /// The resource version or page token is too old (410).
    Expired,
    /// The answer is not what was asked for.
    Decode,
    /// The write was not sent, because this process may no longer be the leader.
    Fenced,
    /// A watch has not finished its first list.
    Unsynced,
}

/// A request that failed. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct ApiError {
    kind: ErrorKind,
    transient: bool,
    message: Arc<str>,
    causes: Arc<[Cause]>,
}

/// One field that the server objects to.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Cause {
    /// Such as `FieldValueInvalid`.
    pub reason: String,
    /// Such as `spec.selector`.
    pub field: String,
    /// The server's explanation.
    pub message: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
    reason: String,
    message: String,
    details: Option<Details>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
    causes: Vec<Cause>,
}

impl ApiError {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        use ErrorKind::*;
        let transient = match kind {
            NotFound | Invalid | Forbidden | Unauthorized | Decode => false,
            NoSuchKind | NamespaceMissing | AlreadyExists | Conflict | Throttled | Timeout
            | Unavailable | Internal | Connection | Expired | Fenced | Unsynced => true,
        };
        Self {
            kind,
            transient,
            message: message.to_string().into(),
            causes: Arc::new([]),
        }
    }

    /// Read an error reply. `code` is 0 for an error inside a watch, which carries its own.
    pub(crate) fn from_reply(code: u16, body: &[u8], path: &str) -> Self {
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let code = if code == 0 { status.code } else { code };
        let details = status.details.unwrap_or_default();
        let terminating = details
            .causes
            .iter()
            .any(|cause| cause.reason == "NamespaceTerminating");
        let inside_namespace = path.split_once("/namespaces/").is_some_and(|(_, rest)| {
            rest.strip_prefix(&details.name)
                .is_some_and(|rest| rest.starts_with('/'))
        });
        let too_large = TOO_LARGE.iter().any(|sign| status.message.contains(sign));
        let kind = match code {
            413 | 500 if too_large => ErrorKind::Invalid,
            401 => ErrorKind::Unauthorized,
            403 if terminating => ErrorKind::NamespaceMissing,
            403 => ErrorKind::Forbidden,
            404 if details.name.is_empty() => ErrorKind::NoSuchKind,
            404 if details.kind == "namespaces" && inside_namespace => ErrorKind::NamespaceMissing,
            404 => ErrorKind::NotFound,
            408 | 504 => ErrorKind::Timeout,
            409 if status.reason == "AlreadyExists" => ErrorKind::AlreadyExists,
            409 => ErrorKind::Conflict,
            410 => ErrorKind::Expired,
            429 => ErrorKind::Throttled,
            400..=499 => ErrorKind::Invalid,
            500 if TYPE_MISMATCH
                .iter()
                .any(|sign| status.message.contains(sign)) =>
            {
                ErrorKind::Invalid
            }
            500 if status.reason == "ServerTimeout" => ErrorKind::Throttled,
            500 => ErrorKind::Internal,
            _ => ErrorKind::Unavailable,
        };
        let message = match kind {
            ErrorKind::NoSuchKind => format!("the server does not serve {path}"),
            ErrorKind::Invalid if too_large => {
                format!("the object is too large for etcd: {}", status.message)
            }
            _ if status.message.is_empty() => format!("the server answered {code}"),
            _ => status.message,
        };
        Self {
            causes: details.causes.into(),
            ..Self::new(kind, message)
        }
    }

    pub(crate) fn into_transient(mut self) -> Self {
        self.transient = true;
        self
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the same request may succeed if it is sent again.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// The fields that the server objects to.
    pub fn causes(&self) -> &[Cause] {
        &self.causes
    }

    /// The text of the error.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The same error with other text.
    #[must_use]
    pub fn with_message(mut self, message: impl fmt::Display) -> Self {
        self.message = message.to_string().into();
        self
    }

    /// Say what was being done: `cannot read X: cause`.
    #[must_use]
    pub fn context(self, doing: impl fmt::Display) -> Self {
        let message = format!("{doing}: {}", self.message);
        self.with_message(message)
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for ApiError {}

/// A transient error is a wait; any other error is a failure.
impl From<ApiError> for Outcome {
    fn from(error: ApiError) -> Self {
        if error.is_transient() {
            Wait::transient(error.message()).into()
        } else {
            Failure::new(error).into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{ErrorKind::*, *};

    #[test]
    fn replies_are_classified() {
        let no_namespace = r#"{"message":"m","details":{"name":"a","kind":"namespaces"}}"#;
        for (code, body, path, kind, transient) in [
            (404, "404 page not found", "/apis/x/v1/ys", NoSuchKind, true),
            (
                404,
                no_namespace,
                "/api/v1/namespaces/a/secrets/b",
                NamespaceMissing,
                true,
            ),
            (404, no_namespace, "/api/v1/namespaces/a", NotFound, false),
            (
                403,
                r#"{"details":{"causes":[{"reason":"NamespaceTerminating"}]}}"#,
                "",
                NamespaceMissing,
                true,
            ),
            (403, "{}", "", Forbidden, false),
            (
                409,
                r#"{"reason":"AlreadyExists"}"#,
                "",
                AlreadyExists,
                true,
            ),
            (422, "", "", Invalid, false),
            (
                500,
                r#"{"message":"failed to create typed patch object (x)"}"#,
                "",
                Invalid,
                false,
            ),
            (
                500,
                r#"{"message":"failed calling webhook"}"#,
                "",
                Internal,
                true,
            ),
            (502, "<html>", "", Unavailable, true),
            (0, r#"{"code":410}"#, "", Expired, true),
        ] {
            let error = ApiError::from_reply(code, body.as_bytes(), path);
            assert_eq!(
                (error.kind(), error.is_transient()),
                (kind, transient),
                "{code} {body}"
            );
        }
    }
}
