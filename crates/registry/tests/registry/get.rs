//! Bounded requests to servers that are no registries.

use std::time::Duration;

use plimsoll_registry::GetErrorKind::{Incomplete, InvalidRequest, Status, TooLarge, Unreachable};
use plimsoll_registry::{Get, Http};
use plimsoll_sandbox::Registry;

use crate::front::{Front, REMOTE, Reply, Request, Tunnel};

fn get(url: impl AsRef<str>) -> Get {
    Get::new(url, 5, Duration::from_secs(60))
}

fn hello(_: &Request, _: Reply) -> Reply {
    Reply::new(200, "", "hello")
}

#[tokio::test]
async fn each_way_to_fail_has_its_kind_and_is_tried_once() {
    let registry = Registry::start().await;
    let front = Front::start(&registry, |request: &Request, reply| match request.path() {
        "/moved" => Reply::new(302, "location: /hello", ""),
        "/busy" => Reply::new(503, "", ""),
        "/empty" => Reply::new(204, "", ""),
        "/long" => Reply::new(200, "", "hello!"),
        "/cut" => Reply {
            cut: Some(2),
            ..hello(request, reply)
        },
        "/silent" => Reply {
            silent: true,
            ..reply
        },
        _ => hello(request, reply),
    })
    .await;
    let (http, url) = (Http::new(), |path| {
        format!("http://{}{path}", front.address)
    });

    let request = get(url("/?a=b")).query("c", "d&e").header("Accept", "x/y");
    assert_eq!(http.get(request).await.unwrap(), b"hello");
    assert_eq!(front.requests()[0].path(), "/?a=b&c=d%26e");
    assert_eq!(front.requests()[0].header("accept"), Some("x/y"));
    assert_eq!(http.get(get(url("/moved"))).await.unwrap(), b"hello");

    let impatient = Get::new(url("/silent"), 5, Duration::from_millis(200));
    for (request, kind, text) in [
        (
            get(url("/busy")),
            Status(503),
            "status: 503 Service Unavailable",
        ),
        (get(url("/empty")), Status(204), "status: 204"),
        (get(url("/long")), TooLarge, "limit of 5 bytes"),
        (get(url("/cut")), Incomplete, "broke"),
        (impatient, Unreachable, "did not answer in time"),
        (get("file:///x"), InvalidRequest, "scheme \"file\""),
        (get("no url"), InvalidRequest, "not valid"),
        (get(url("/")).header("a", "\n"), InvalidRequest, "header"),
    ] {
        let error = http.get(request).await.unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(text), "{error}");
    }
    let requests = front.requests();
    assert_eq!(requests.iter().filter(|r| r.path() == "/busy").count(), 1);
}

#[tokio::test]
async fn the_proxy_is_used_by_scheme_unless_no_proxy_names_the_host() {
    let registry = Registry::start().await;
    let front = Front::start_tls(&registry, hello).await;
    let proxy = Tunnel::to(&front).await;
    let trusting = (Http::new().without_system_authorities())
        .with_authorities(&front.certificate)
        .with_address(REMOTE, front.address.parse().unwrap());
    let url = format!(
        "https://{REMOTE}:{}/",
        front.address.split(':').nth(1).unwrap()
    );

    for (for_http, for_https, no_proxy, proxied) in [
        ("", &*proxy.url, "other.test,", true),
        ("", &proxy.url, "other.test, registry.test", false),
        ("", &proxy.url, ".test", false),
        ("", &proxy.url, "*.test", false),
        ("", &proxy.url, "*", false),
        (&*proxy.url, "", "", false),
    ] {
        let http = trusting.clone().with_proxies(for_http, for_https, no_proxy);
        assert_eq!(http.get(get(&url)).await.unwrap(), b"hello");
        let hosts = std::mem::take(&mut *proxy.hosts.lock().unwrap());
        assert_eq!(hosts.len(), usize::from(proxied), "{no_proxy}");
    }
}

#[tokio::test]
async fn https_does_not_lead_to_plain_http() {
    let registry = Registry::start().await;
    let plain = Front::start(&registry, hello).await;
    let location = format!("location: http://{}/", plain.address);
    let rule = move |_: &Request, _| Reply::new(302, &location, "");
    let front = Front::start_tls(&registry, rule).await;
    let http = Http::new().with_authorities(&front.certificate);
    let error = http.get(get(format!("https://{}/", front.address))).await;
    assert!(error.unwrap_err().to_string().contains("without HTTPS"));
    assert!(plain.requests().is_empty());

    assert!(Http::check_authorities(&front.certificate).is_ok());
    assert!(Http::check_authorities("not PEM").is_err());
}
