//! Bearer tokens that change while the process runs.

use std::{fs, path::PathBuf};

use http::HeaderValue;
use kube::config::AuthInfo;
use parking_lot::Mutex;

use super::oidc::Oidc;

pub(super) enum TokenSource {
    /// kube would send the line end that `echo` leaves in the file.
    File {
        path: PathBuf,
        last: Mutex<String>,
    },
    Oidc(Oidc),
}

impl TokenSource {
    /// Takes the credentials that are handled here out of `user`, and leaves the others to kube.
    pub(super) fn take(user: &mut AuthInfo, kubeconfigs: &[PathBuf]) -> Option<Self> {
        let source = match (user.auth_provider).take_if(|provider| provider.name == "oidc") {
            Some(provider) => Self::Oidc(Oidc::new(provider.config, kubeconfigs.to_vec())),
            None if user.auth_provider.is_some() => return None,
            None => {
                let path = PathBuf::from(user.token_file.as_ref()?);
                let last = Mutex::new(read(&path)?);
                Self::File { path, last }
            }
        };
        (user.token, user.token_file) = (None, None);
        Some(source)
    }

    /// The `Authorization` header for the next request, or why there is none.
    pub(super) async fn header(&self) -> Result<HeaderValue, String> {
        let token = match self {
            Self::File { path, last } => {
                let mut last = last.lock();
                if let Some(token) = read(path) {
                    *last = token;
                }
                last.clone()
            }
            Self::Oidc(oidc) => oidc.id_token().await?,
        };
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| "the token holds a control character")?;
        header.set_sensitive(true);
        Ok(header)
    }
}

fn read(path: &std::path::Path) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    Some(text.trim().to_owned()).filter(|token| !token.is_empty())
}
