//! The name under which a process holds a Lease, and the pod that it stands for.

use std::{env, fs};

use crate::jwt;

const TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

/// `{host}_{uuid}` as upstream has it, or `{host}_{pod UID}_{uuid}` in a pod.
///
/// The pod is part of the holder's name, so that no other holder can leave it behind on the Lease.
pub(crate) struct Identity {
    name: String,
    pod: Option<String>,
}

impl Identity {
    /// `has_pod_credentials` says that the process talks to the cluster as its own pod.
    pub(crate) fn of_this_process(has_pod_credentials: bool) -> Self {
        // Not every pod has the variable, but a token that the kubelet mounts names its pod. Under
        // a kubeconfig it proves nothing: the pod may be a CI job that runs many operators.
        let from_token = || pod_of_token(&fs::read_to_string(TOKEN).ok()?);
        let pod = (env::var("POD_UID").ok().filter(|uid| is_uid(uid)))
            .or_else(|| has_pod_credentials.then(from_token).flatten());
        Self::new(&rustix::system::uname().nodename().to_string_lossy(), pod)
    }

    fn new(host: &str, pod: Option<String>) -> Self {
        let unique = uuid::Uuid::new_v4();
        let name = match &pod {
            Some(pod) => format!("{host}_{pod}_{unique}"),
            None => format!("{host}_{unique}"),
        };
        Self { name, pod }
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Whether `holder` ran in this pod. A host name cannot tell: pods on the host's network share
    /// one, and a StatefulSet's pod may be replaced while it still runs.
    pub(crate) fn shares_pod_with(&self, holder: &str) -> bool {
        let parts: Vec<_> = holder.rsplitn(3, '_').collect();
        matches!(parts[..], [_, pod, _] if self.pod.as_deref() == Some(pod))
    }
}

/// It rules out a reference that was not expanded, such as `$(POD_UID)`, which all pods would share.
fn is_uid(text: &str) -> bool {
    !text.is_empty() && (text.bytes()).all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn pod_of_token(token: &str) -> Option<String> {
    let claims = jwt::claims(token)?;
    let uid = claims["kubernetes.io"]["pod"]["uid"].as_str()?;
    is_uid(uid).then(|| uid.to_owned())
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

    use super::*;

    #[test]
    fn only_the_same_pod_uid_is_the_same_pod() {
        let of = |host, pod: Option<&str>| Identity::new(host, pod.map(str::to_owned));
        for (ours, theirs, same) in [
            (of("a", Some("1")), of("a", Some("1")), true),
            (of("a_b", Some("1")), of("a_b", Some("1")), true),
            (of("a", Some("1")), of("a", Some("2")), false),
            (of("a", Some("1")), of("a", None), false),
            (of("1", Some("1")), of("1", None), false),
            (of("a", None), of("a", None), false),
        ] {
            let holder = theirs.name();
            assert_eq!(ours.shares_pod_with(holder), same, "{} {holder}", ours.name);
        }
    }

    #[test]
    fn a_token_names_a_pod_only_if_it_is_bound_to_one() {
        let token = |claims: &str| format!("e30.{}.c2ln\n", URL_SAFE_NO_PAD.encode(claims));
        let bound = token(r#"{"kubernetes.io": {"pod": {"name": "p", "uid": "1-a"}}}"#);
        assert_eq!(pod_of_token(&bound).as_deref(), Some("1-a"));
        let unbound = token(r#"{"kubernetes.io": {"serviceaccount": {"uid": "1-a"}}}"#);
        for other in [&unbound, &token("["), "", "a.!.c"] {
            assert_eq!(pod_of_token(other), None, "{other}");
        }
    }
}
