//! Answers a registry's challenge.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use serde_json::Value;

use crate::ErrorKind;
use crate::error::Fault;
use crate::transport::{self, Transport};

/// The `Authorization` that a 401's `headers` ask for, or `None` if we have nothing to offer.
pub(crate) async fn answer(
    transport: &mut Transport,
    headers: &HeaderMap,
    repository: &str,
    basic: Option<&str>,
) -> Result<Option<HeaderValue>, Fault> {
    let challenges = (headers.get_all(WWW_AUTHENTICATE).iter())
        .filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok());
    let bearer =
        (challenges.flatten()).find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let Some(bearer) = bearer else {
        return Ok(basic.and_then(secret_header));
    };
    let parameter = |name: &str| {
        (bearer.params.iter())
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.to_unescaped())
    };
    let unusable = |cause: &str| ErrorKind::Denied.because(cause);
    let mut url = (parameter("realm").and_then(|realm| Url::parse(&realm).ok()))
        .ok_or_else(|| unusable("the registry asks for a token, and does not say from where"))?;
    (url.query_pairs_mut())
        .extend_pairs(parameter("service").map(|service| ("service", service)))
        .append_pair("scope", &format!("repository:{repository}:pull"));

    let credentials = basic.and_then(secret_header);
    let headers = (credentials.into_iter().map(|value| (AUTHORIZATION, value))).collect();
    let response = transport.get(&url, &headers).await?;
    if !response.status().is_success() {
        return Err(transport::refusal(response).await.during("getting a token"));
    }
    let body = transport::body(response, 1 << 20).await?;
    let reply: Value =
        (body.and_then(|body| serde_json::from_slice(&body).ok())).unwrap_or_default();
    (["token", "access_token"].iter())
        .find_map(|field| reply[field].as_str().filter(|token| !token.is_empty()))
        .and_then(|token| secret_header(&format!("Bearer {token}")))
        .map(Some)
        .ok_or_else(|| unusable("the token service's reply holds no token"))
}

fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
