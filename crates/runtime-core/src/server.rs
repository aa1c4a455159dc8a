//! Errors that name the server and the context, and say what to do.

use std::{error::Error, io, time::Duration};

use http::Uri;

use crate::{ApiError, ErrorKind};

/// The API server of a client, as messages describe it.
#[derive(Clone)]
pub(crate) struct Server {
    /// Such as `the API server https://example.com:6443 (context "admin")`.
    pub(crate) name: String,
    #[cfg(feature = "process")]
    pub(crate) has_pod_credentials: bool,
    connection_advice: &'static str,
    credentials_advice: String,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            name: "the API server".into(),
            #[cfg(feature = "process")]
            has_pod_credentials: false,
            connection_advice: "Check that it is running, and that the network lets this process reach it",
            credentials_advice: "Renew the token or the client certificate".into(),
        }
    }
}

impl Server {
    pub(crate) fn of_context(url: &Uri, context: &str, user: &str, proxy: Option<&Uri>) -> Self {
        let proxy = proxy.map(|proxy| format!(", proxy {}", without_password(proxy)));
        Self {
            name: format!(
                "the API server {} (context {context:?}{})",
                without_password(url),
                proxy.as_deref().unwrap_or_default()
            ),
            #[cfg(feature = "process")]
            has_pod_credentials: false,
            connection_advice: match proxy {
                Some(_) => "Check the proxy and the cluster, or list the server in NO_PROXY",
                None => "Check that the cluster is running, or choose another with --context",
            },
            credentials_advice: format!(
                "Log in again, or renew the credentials of the user {user:?} in the kubeconfig"
            ),
        }
    }

    pub(crate) fn of_pod(url: &Uri) -> Self {
        Self {
            name: format!("the API server {} (in-cluster)", without_password(url)),
            #[cfg(feature = "process")]
            has_pod_credentials: true,
            credentials_advice:
                "Check that the pod's ServiceAccount exists, and delete the pod to get a new token"
                    .into(),
            ..Self::default()
        }
    }

    /// A request got no reply because of `error`.
    pub(crate) fn unreachable(&self, error: &(dyn Error + 'static)) -> ApiError {
        let mut chain = std::iter::successors(Some(error), |&error| error.source());
        if let Some(ours) = chain.clone().find_map(|e| e.downcast_ref::<ApiError>()) {
            return ours.clone();
        }
        if let Some(plugin) = chain.find(|error| error.is::<kube::client::AuthError>()) {
            return self.no_credentials(&plugin.to_string());
        }
        let cause = root_cause(error);
        let advice = match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(_)) => {
                "Check the server's name and the certificate authority in the kubeconfig"
            }
            _ => self.connection_advice,
        };
        let message = format!("cannot reach {}: {cause}. {advice}", self.name);
        ApiError::new(ErrorKind::Connection, message)
    }

    pub(crate) fn timed_out(&self, timeout: Duration) -> ApiError {
        let (name, advice) = (&self.name, self.connection_advice);
        let message = format!("{name} did not answer within {timeout:?}. {advice}");
        ApiError::new(ErrorKind::Timeout, message)
    }

    /// Explains a 401.
    pub(crate) fn rejected(&self, error: ApiError) -> ApiError {
        let (name, advice) = (&self.name, &self.credentials_advice);
        let message = format!("{name} rejected the credentials: {error}. {advice}");
        error.with_message(message)
    }

    /// It is transient, since the cause may be an identity provider that is down.
    pub(crate) fn no_credentials(&self, cause: &str) -> ApiError {
        let (name, advice) = (&self.name, &self.credentials_advice);
        let message = format!("cannot get credentials for {name}: {cause}. {advice}");
        ApiError::new(ErrorKind::Unauthorized, message).into_transient()
    }
}

pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // The `source` of an I/O error skips the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    inner.map_or(error, root_cause)
}

fn without_password(url: &Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    format!(
        "{}://{}{}",
        url.scheme_str().unwrap_or_default(),
        authority.rsplit('@').next().unwrap_or_default(),
        url.path().trim_end_matches('/')
    )
}
