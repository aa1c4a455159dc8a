//! Answers a registry's challenge.

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::ErrorKind;
use crate::error::Fault;
use crate::secret::Login;
use crate::transport::{self, Transport};

/// The `Authorization` that a 401's `headers` ask for, or `None` if we have nothing to offer.
pub(crate) async fn answer(
    transport: &mut Transport,
    headers: &HeaderMap,
    scope: &str,
    login: Option<&Login>,
) -> Result<Option<HeaderValue>, Fault> {
    let basic = login.and_then(|login| secret_header(login.basic.as_deref()?));
    let challenges = (headers.get_all(WWW_AUTHENTICATE).iter())
        .filter_map(|header| http_auth::parse_challenges(header.to_str().ok()?).ok());
    let bearer =
        (challenges.flatten()).find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
    let Some(bearer) = bearer else {
        return Ok(basic);
    };
    let parameter = |name: &str| {
        (bearer.params.iter())
            .find(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.to_unescaped())
    };
    let unusable = |cause: &str| ErrorKind::Denied.because(cause);
    let mut url = (parameter("realm").and_then(|realm| Url::parse(&realm).ok()))
        .ok_or_else(|| unusable("the registry asks for a token, and does not say from where"))?;
    let mut pairs = Vec::from_iter(parameter("service").map(|service| ("service", service)));
    pairs.push(("scope", scope.into()));

    let response = match login.and_then(|login| login.identity_token.as_deref()) {
        Some(token) => {
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(pairs)
                .append_pair("grant_type", "refresh_token")
                .append_pair("refresh_token", token)
                .append_pair("client_id", "plimsoll")
                .finish();
            let kind = HeaderValue::from_static("application/x-www-form-urlencoded");
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, kind)]);
            (transport.send(&Method::POST, &url, &headers, Some(&form.into()))).await?
        }
        None => {
            url.query_pairs_mut().extend_pairs(pairs);
            let headers = (basic.into_iter().map(|value| (AUTHORIZATION, value))).collect();
            transport.get(&url, &headers).await?
        }
    };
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
