//! What a proxy's rule sees, and what it may decide.

use std::{pin::Pin, time::Duration};

use bytes::Bytes;
use serde_json::Value;

/// A request on its way to the API server.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Call {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: &'static str,
    /// The API group; empty for the core group.
    pub group: String,
    /// The plural; empty for discovery and other plain paths.
    pub resource: String,
    /// Such as `status`, or empty.
    pub subresource: String,
    /// The namespace, or empty.
    pub namespace: String,
    /// The object's name in the path, or empty.
    pub name: String,
    /// The path and query.
    pub uri: String,
    pub(super) body: Bytes,
}

impl Call {
    pub(super) fn parse(method: &http::Method, uri: &http::Uri, body: Bytes) -> Self {
        let segments: Vec<_> = uri
            .path()
            .split('/')
            .filter(|segment| !segment.is_empty())
            .collect();
        let (group, rest) = match segments.as_slice() {
            ["api", _, rest @ ..] => ("", rest),
            ["apis", group, rest @ ..] => (*group, rest.get(1..).unwrap_or_default()),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", _, "status" | "finalize"] => ("", rest),
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let part = |index: usize| rest.get(index).copied().unwrap_or_default().to_owned();
        let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let verb = match method.as_str() {
            "POST" => "create",
            "PUT" => "update",
            "PATCH" => "patch",
            "DELETE" => "delete",
            _ if query.any(|(key, value)| key == "watch" && (value == "true" || value == "1")) => {
                "watch"
            }
            _ if rest.len() == 1 => "list",
            _ => "get",
        };
        let (group, namespace, uri) = (group.to_owned(), namespace.to_owned(), uri.to_string());
        Self {
            verb,
            group,
            resource: part(0),
            name: part(1),
            subresource: part(2),
            namespace,
            uri,
            body,
        }
    }

    /// Whether it asks for a change. A dry run does not.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb, "get" | "list" | "watch") && !self.uri.contains("dryRun=")
    }

    /// The body, or null if it is not JSON.
    pub fn body(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

pub(super) type Hook = Pin<Box<dyn Future<Output = ()> + Send>>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Handling {
    Pass,
    Refuse { code: u16, retry_after: Option<u32> },
    Reset,
    Hang,
    LoseReply,
}

/// What the proxy does with one request.
#[must_use]
pub struct Action {
    pub(super) handling: Handling,
    pub(super) before: Vec<Hook>,
    pub(super) after: Vec<Hook>,
}

impl std::fmt::Debug for Action {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.handling.fmt(f)
    }
}

impl Action {
    fn new(handling: Handling) -> Self {
        Self {
            handling,
            before: Vec::new(),
            after: Vec::new(),
        }
    }

    /// Forwards the request and its reply.
    pub fn pass() -> Self {
        Self::new(Handling::Pass)
    }

    /// Answers with a `Status` of this code, such as 409, 500 or 503, without forwarding.
    pub fn status(code: u16) -> Self {
        Self::new(Handling::Refuse {
            code,
            retry_after: None,
        })
    }

    /// Answers 429 with `Retry-After`, without forwarding.
    pub fn throttle(seconds: u32) -> Self {
        Self::new(Handling::Refuse {
            code: 429,
            retry_after: Some(seconds),
        })
    }

    /// Closes the connection without forwarding.
    pub fn reset() -> Self {
        Self::new(Handling::Reset)
    }

    /// Keeps the connection open, and neither forwards nor answers.
    pub fn hang() -> Self {
        Self::new(Handling::Hang)
    }

    /// Forwards the request, and closes the connection once the server has answered.
    pub fn lose_reply() -> Self {
        Self::new(Handling::LoseReply)
    }

    /// Waits first.
    pub fn delayed(self, delay: Duration) -> Self {
        self.before(async move { tokio::time::sleep(delay).await })
    }

    /// Runs `hook` first.
    pub fn before(mut self, hook: impl Future<Output = ()> + Send + 'static) -> Self {
        self.before.push(Box::pin(hook));
        self
    }

    /// Runs `hook` when the server has answered a forwarded request, before the client gets the reply.
    pub fn after(mut self, hook: impl Future<Output = ()> + Send + 'static) -> Self {
        self.after.push(Box::pin(hook));
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_read_as_the_api_server_reads_them() {
        for (method, uri, expected) in [
            ("GET", "/apis", "get||||| "),
            ("GET", "/apis/apps/v1", "get|apps|||| "),
            ("GET", "/api/v1/namespaces", "list|||namespaces|| "),
            ("GET", "/api/v1/namespaces/a", "get|||namespaces|a| "),
            (
                "PUT",
                "/api/v1/namespaces/a/status",
                "update|||namespaces|a|status ",
            ),
            (
                "GET",
                "/api/v1/namespaces/a/pods?&watch=true",
                "watch||a|pods|| ",
            ),
            (
                "PATCH",
                "/apis/apps/v1/namespaces/a/deployments/b/status",
                "patch|apps|a|deployments|b|status ",
            ),
        ] {
            let c = Call::parse(
                &method.parse().unwrap(),
                &uri.parse().unwrap(),
                Bytes::new(),
            );
            let found = format!(
                "{}|{}|{}|{}|{}|{} ",
                c.verb, c.group, c.namespace, c.resource, c.name, c.subresource
            );
            assert_eq!(found, expected);
        }
    }
}
