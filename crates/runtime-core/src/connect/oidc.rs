//! The `oidc` auth provider of a kubeconfig.
//!
//! kube's own ignores the issuer's certificate authority, needs a client secret, and does not save
//! a rotated refresh token, which would log `kubectl` out.

use std::{collections::HashMap, fs, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::{Config, client::Body};
use serde_json::Value;
use tower::BoxError;

use super::{
    kubeconfig::certificates,
    route::{Route, parse_proxy, proxy_from_env},
};
use crate::{jwt, server::root_cause};

const ID_TOKEN: &str = "id-token";
const REFRESH_TOKEN: &str = "refresh-token";
/// A token that expires within this many seconds could expire on its way to the server.
const EXPIRY_MARGIN: f64 = 10.0;
const MAX_REPLY_BYTES: usize = 1 << 20;

pub(super) struct Oidc {
    /// Locked during a refresh, since a refresh token may be good for only one use.
    settings: tokio::sync::Mutex<Settings>,
    kubeconfigs: Vec<PathBuf>,
}

struct Settings(HashMap<String, String>);

impl Oidc {
    pub(super) fn new(settings: HashMap<String, String>, kubeconfigs: Vec<PathBuf>) -> Self {
        Self {
            settings: tokio::sync::Mutex::new(Settings(settings)),
            kubeconfigs,
        }
    }

    /// The ID token, which is refreshed first if it has expired.
    pub(super) async fn id_token(&self) -> Result<String, String> {
        let mut settings = self.settings.lock().await;
        if settings.get(ID_TOKEN).is_none_or(has_expired) {
            let reply = (settings.refresh().await).map_err(|error| {
                format!("cannot refresh the OIDC token: {}", root_cause(&*error))
            })?;
            for (key, field) in [(REFRESH_TOKEN, "refresh_token"), (ID_TOKEN, "id_token")] {
                if let Some(new) = reply[field].as_str().filter(|new| !new.is_empty())
                    && let Some(old) = settings.0.insert(key.to_owned(), new.to_owned())
                {
                    self.save(key, &old, new);
                }
            }
        }
        settings.require(ID_TOKEN).map(Into::into)
    }

    fn save(&self, key: &str, old: &str, new: &str) {
        for path in &self.kubeconfigs {
            let text = fs::read_to_string(path).unwrap_or_default();
            let updated = replace_value(&text, key, old, new);
            if updated != text
                && let Err(error) = fs::write(path, updated)
            {
                tracing::warn!("cannot save the new {key} in {}: {error}", path.display());
            }
        }
    }
}

impl Settings {
    fn get(&self, key: &str) -> Option<&str> {
        (self.0.get(key).map(String::as_str)).filter(|value| !value.is_empty())
    }

    fn require(&self, key: &str) -> Result<&str, String> {
        self.get(key)
            .ok_or_else(|| format!("the kubeconfig has no {key}"))
    }

    /// The issuer's reply, which holds an `id_token`.
    async fn refresh(&self) -> Result<Value, BoxError> {
        let refresh_token = self.require(REFRESH_TOKEN)?;
        let client_id = self.require("client-id")?;
        let issuer = self.require("idp-issuer-url")?.trim_end_matches('/');
        let discovery = Request::get(format!("{issuer}/.well-known/openid-configuration"));
        let (status, metadata) = self.send(discovery.body(Body::empty())?).await?;
        let endpoint = (metadata["token_endpoint"].as_str())
            .ok_or_else(|| format!("{issuer} answered {status}, with no token endpoint"))?;

        let grant = [
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ];
        let secret = self.get("client-secret");
        // An issuer takes the client's credentials either in a header or in the form.
        if let Some(secret) = secret {
            let [id, secret] = [client_id, secret]
                .map(|text| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes())));
            let basic = format!("Basic {}", STANDARD.encode(format!("{id}:{secret}")));
            let mut request = form(endpoint, &grant)?;
            (request.headers_mut()).insert(header::AUTHORIZATION, basic.try_into()?);
            let (_, reply) = self.send(request).await?;
            if reply["id_token"].is_string() {
                return Ok(reply);
            }
        }
        let mut fields = [&grant[..], &[("client_id", client_id)]].concat();
        fields.extend(secret.map(|secret| ("client_secret", secret)));
        let (status, reply) = self.send(form(endpoint, &fields)?).await?;
        if reply["id_token"].is_string() {
            return Ok(reply);
        }
        let cause = reply["error"].as_str().unwrap_or("no ID token");
        Err(format!("{issuer} answered {status} ({cause})").into())
    }

    /// The body is null if it is not JSON.
    async fn send(&self, request: Request<Body>) -> Result<(StatusCode, Value), BoxError> {
        let sending = self.route(request.uri())?.http1_client().request(request);
        let (head, body) = sending.await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await?;
        let reply = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
        Ok((head.status, reply))
    }

    fn route(&self, url: &http::Uri) -> Result<Route, BoxError> {
        let data = self.get("idp-certificate-authority-data");
        let authority = match (data, self.get("idp-certificate-authority")) {
            (Some(data), _) => Some(STANDARD.decode(data)?),
            (None, Some(path)) => Some(fs::read(path).map_err(|e| format!("{path}: {e}"))?),
            (None, None) => None,
        };
        let mut config = Config::new(url.clone());
        config.root_cert = authority.as_deref().map(certificates).transpose()?;
        let proxy = proxy_from_env(url).map(|proxy| parse_proxy(&proxy, url));
        Route::new(&config, proxy.transpose()?.as_ref())
    }
}

fn form(url: &str, fields: &[(&str, &str)]) -> Result<Request<Body>, http::Error> {
    let mut body = form_urlencoded::Serializer::new(String::new());
    Request::post(url)
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(body.extend_pairs(fields).finish().into_bytes().into())
}

/// A token whose expiry cannot be read is left for the API server to judge.
fn has_expired(token: &str) -> bool {
    let expiry = jwt::claims(token).and_then(|claims| claims["exp"].as_f64());
    let now = jiff::Timestamp::now().as_second() as f64;
    expiry.is_some_and(|expiry| expiry < now + EXPIRY_MARGIN)
}

/// Replaces `key: old` in YAML or JSON text, so that the file keeps its comments and layout.
fn replace_value(text: &str, key: &str, old: &str, new: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~+/=".contains(c);
    if old.is_empty() || !new.chars().all(is_plain) {
        return text.to_owned();
    }
    let (mut updated, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(old) {
        let end = start + old.len();
        let before =
            text[..start].trim_end_matches(|c: char| c.is_whitespace() || "\"':>|-".contains(c));
        if before.ends_with(key) && !text[end..].starts_with(is_plain) {
            updated.extend([&text[copied..start], new]);
            copied = end;
        }
    }
    updated + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_value_of_the_key_is_replaced() {
        for (text, expected) in [
            ("id-token: old # old\n", "id-token: new # old\n"),
            (r#"{"id-token":"old"}"#, r#"{"id-token":"new"}"#),
            ("id-token: >-\n  old\n", "id-token: >-\n  new\n"),
            ("name: old\nid-token: older", "name: old\nid-token: older"),
        ] {
            assert_eq!(replace_value(text, "id-token", "old", "new"), expected);
        }
        let text = "id-token: old";
        assert_eq!(replace_value(text, "id-token", "old", "a\nexec: b"), text);
    }
}
