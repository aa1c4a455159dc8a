//! Logins, TLS, proxies and redirects.

use plimsoll_registry::ErrorKind::{Denied, InvalidInput, Unavailable, Untrusted};
use plimsoll_registry::{Digest, PullSecret, Puller};
use plimsoll_sandbox::Registry;
use serde_json::json;

use crate::front::{Front, REMOTE, Reply, Request, Tunnel};
use crate::release::{metadata, refused, release};

/// `user:password` and `user:wrong`.
const GOOD: &str = "dXNlcjpwYXNzd29yZA==";
const WRONG: &str = "dXNlcjp3cm9uZw==";

async fn registry() -> Registry {
    let registry = Registry::start().await;
    registry.push("ocp/release:1", &release("one")).await;
    registry
}

fn logged_in(scope: &str, auth: &str) -> Puller {
    let config = json!({"auths": {scope: {"auth": auth}}}).to_string();
    Puller::new().with_pull_secret(PullSecret::parse(config.as_bytes()).unwrap())
}

fn needs_login(request: &Request, reply: Reply) -> Reply {
    if request.header("authorization") == Some(&format!("Basic {GOOD}")) {
        return reply;
    }
    Reply::new(401, "www-authenticate: Basic realm=\"test\"", "")
}

#[tokio::test]
async fn basic_login_uses_the_pull_secret_and_a_refusal_says_whether_it_did() {
    let registry = registry().await;
    let front = Front::start(&registry, needs_login).await;
    let (image, host) = (front.pull_spec("ocp/release:1"), &front.address);

    assert_eq!(metadata(&logged_in(host, GOOD), &image).await, "one");
    let message = refused(&logged_in(host, WRONG), &image, Denied, "entry was used").await;
    assert!(!message.contains(WRONG));
    let elsewhere = logged_in(&front.pull_spec("other"), GOOD);
    refused(&elsewhere, &image, Denied, "has no entry for this image").await;
    refused(
        &logged_in(host, "???"),
        &image,
        InvalidInput,
        "not the base64",
    )
    .await;
}

#[tokio::test]
async fn a_token_is_fetched_for_the_repository_and_renewed_when_it_expires() {
    let registry = registry().await;
    let mut fields = vec![json!({"access_token": "second"}), json!({"token": "first"})];
    let tokens = Front::start(&registry, move |request: &Request, _| {
        let token = fields.pop().unwrap_or_default().to_string();
        needs_login(request, Reply::new(200, "", token))
    })
    .await;
    let challenge = format!(
        "www-authenticate: Bearer realm=\"http://{}/token?v=1\",service=\"a, b\"",
        tokens.address
    );
    let front = Front::start(&registry, move |request: &Request, reply| {
        match (request.is_blob(), request.header("authorization")) {
            (false, Some("Bearer first")) | (true, Some("Bearer second")) => reply,
            _ => Reply::new(401, &challenge, ""),
        }
    })
    .await;
    let (image, host) = (front.pull_spec("ocp/release:1"), &front.address);

    assert_eq!(metadata(&logged_in(host, GOOD), &image).await, "one");
    assert_eq!(
        tokens.requests()[0].path(),
        "/token?v=1&service=a%2C+b&scope=repository%3Aocp%2Frelease%3Apull"
    );
    refused(&logged_in(host, WRONG), &image, Denied, "getting a token").await;
    refused(&logged_in(host, GOOD), &image, Denied, "holds no token").await;
}

#[tokio::test]
async fn an_identity_token_is_traded_for_an_access_token_and_goes_nowhere_else() {
    let registry = registry().await;
    let elsewhere = Front::start(&registry, |_: &Request, reply| reply).await;
    let moved = format!("location: http://{}/token", elsewhere.address);
    let tokens = Front::start(&registry, move |request: &Request, _| {
        if request.body().contains("refresh_token=a%26b&") {
            return Reply::new(200, "", r#"{"access_token": "traded"}"#);
        }
        Reply::new(307, &moved, "")
    })
    .await;
    let realm = format!("http://{}/token", tokens.address);
    let challenge = format!("www-authenticate: Bearer realm=\"{realm}\",service=\"s\"");
    let front = Front::start(&registry, move |request: &Request, reply| {
        match request.header("authorization") {
            Some("Bearer traded") => reply,
            _ => Reply::new(401, &challenge, ""),
        }
    })
    .await;
    let image = front.pull_spec("ocp/release:1");
    let with = |entry| {
        let config = json!({"auths": {&front.address: entry}}).to_string();
        Puller::new().with_pull_secret(PullSecret::parse(config.as_bytes()).unwrap())
    };

    // `docker login` writes a user with no password beside the token.
    for entry in [
        json!({"identitytoken": "a&b"}),
        json!({"identitytoken": "a&b", "auth": "PHRva2VuPjo="}),
    ] {
        assert_eq!(metadata(&with(entry), &image).await, "one");
    }
    assert_eq!(
        tokens.requests()[0].body(),
        "service=s&scope=repository%3Aocp%2Frelease%3Apull&grant_type=refresh_token\
         &refresh_token=a%26b&client_id=plimsoll"
    );
    let other = with(json!({"identitytoken": "other"}));
    refused(&other, &image, Unavailable, "getting a token").await;
    assert!(elsewhere.requests().is_empty());
}

#[tokio::test]
async fn credentials_do_not_follow_a_redirect_to_storage() {
    let registry = registry().await;
    let storage = Front::start(&registry, |_: &Request, reply| reply).await;
    let address = storage.address.clone();
    let front = Front::start(&registry, move |request: &Request, reply| {
        let location = format!("location: http://{address}{}", request.path());
        let redirect = request.is_blob().then(|| Reply::new(307, &location, ""));
        needs_login(request, redirect.unwrap_or(reply))
    })
    .await;
    let puller = logged_in(&front.address, GOOD);
    assert_eq!(
        metadata(&puller, &front.pull_spec("ocp/release:1")).await,
        "one"
    );
    assert_eq!(storage.requests()[0].header("authorization"), None);

    let round = Front::start(&registry, |_: &Request, _| {
        Reply::new(302, "location: /", "")
    });
    let image = round.await.pull_spec("ocp/release:1");
    refused(
        &Puller::new(),
        &image,
        Unavailable,
        "more than 10 redirects",
    )
    .await;
}

#[tokio::test]
async fn tls_is_verified_on_loopback_too() {
    let registry = registry().await;
    let front = Front::start_tls(&registry, |_: &Request, reply| reply).await;
    let image = front.pull_spec("ocp/release:1");

    refused(
        &Puller::new(),
        &image,
        Untrusted,
        "invalid peer certificate",
    )
    .await;
    let trusting = Puller::new().with_authorities(&front.certificate);
    assert_eq!(metadata(&trusting, &image).await, "one");
}

#[tokio::test]
async fn a_remote_registry_is_reached_through_the_proxy_and_a_local_one_is_not() {
    let registry = registry().await;
    let front = Front::start_tls(&registry, |_: &Request, reply| reply).await;
    let proxy = Tunnel::to(&front).await;
    let puller = (Puller::new().with_authorities(&front.certificate)).with_proxy(&proxy.url, "");

    assert_eq!(
        metadata(&puller, &registry.pull_spec("ocp/release:1")).await,
        "one"
    );
    assert!(proxy.hosts.lock().unwrap().is_empty());
    assert_eq!(
        metadata(&puller, &format!("{REMOTE}/ocp/release:1")).await,
        "one"
    );
    assert_eq!(proxy.hosts.lock().unwrap()[0], format!("{REMOTE}:443"));
}

#[tokio::test]
async fn a_remote_registry_may_not_send_us_to_plain_http() {
    let registry = registry().await;
    let plain = Front::start(&registry, |_: &Request, reply| reply).await;
    let url = format!("http://{}/?signature=secret", plain.address);
    for (status, header) in [
        (307, format!("location: {url}")),
        (401, format!("www-authenticate: Bearer realm=\"{url}\"")),
    ] {
        let rule = move |_: &Request, _| Reply::new(status, &header, "");
        let front = Front::start_tls(&registry, rule).await;
        let proxy = Tunnel::to(&front).await;
        let puller = logged_in(REMOTE, GOOD).with_authorities(&front.certificate);
        let (puller, image) = (puller.with_proxy(proxy.url, ""), format!("{REMOTE}/a:1"));
        let message = refused(&puller, &image, Unavailable, "without HTTPS").await;
        assert!(!message.contains("secret"), "{message}");
    }
    assert!(plain.requests().is_empty());
}

#[tokio::test]
async fn a_push_asks_for_a_token_that_may_push_and_gives_it_to_no_other_host() {
    let registry = Registry::start().await;
    let token =
        |request: &Request, _| needs_login(request, Reply::new(200, "", r#"{"token": "t"}"#));
    let tokens = Front::start(&registry, token).await;
    let storage = Front::start(&registry, |_: &Request, _| Reply::new(201, "", "")).await;
    let challenge = format!(
        "www-authenticate: Bearer realm=\"http://{}/\"",
        tokens.address
    );
    let location = format!("location: http://{}/upload?state=1", storage.address);
    let front = Front::start(&registry, move |request: &Request, _| {
        match request.header("authorization") {
            Some("Bearer t") => Reply::new(202, &location, ""),
            _ => Reply::new(401, &challenge, ""),
        }
    })
    .await;

    let (image, digest) = (
        front.pull_spec("shop:1").parse().unwrap(),
        Digest::of(b"layer"),
    );
    let mut pusher = logged_in(&front.address, GOOD).pusher(&image).unwrap();
    pusher.push_blob(&digest, "layer".into()).await.unwrap();
    assert_eq!(
        tokens.requests()[0].path(),
        "/?scope=repository%3Ashop%3Apull%2Cpush"
    );
    let upload = &storage.requests()[0];
    let path = format!(
        "/upload?state=1&digest={}",
        digest.as_str().replace(':', "%3A")
    );
    assert_eq!(
        (upload.path(), upload.body(), upload.header("authorization")),
        (&*path, "layer", None)
    );
}
