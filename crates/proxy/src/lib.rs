#![doc = include_str!("../README.md")]

use std::{fmt, net::IpAddr};

use ipnet::IpNet;

/// The proxies for HTTP and for HTTPS, and the servers that are reached without them.
#[derive(Clone)]
pub struct Proxies {
    http: Option<String>,
    https: Option<String>,
    no_proxy: String,
}

impl Proxies {
    /// An empty proxy means a direct connection, and one with no scheme is an HTTP proxy.
    pub fn new(http: &str, https: &str, no_proxy: &str) -> Self {
        Self {
            http: proxy_url(http),
            https: proxy_url(https),
            no_proxy: no_proxy.to_ascii_lowercase(),
        }
    }

    /// Reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, or else their lower-case forms.
    pub fn from_env() -> Self {
        let [http, https, no_proxy] = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"].map(variable);
        Self::new(&http, &https, &no_proxy)
    }

    /// Uses `ALL_PROXY` where no proxy is set, as curl does and `kubectl` does not.
    #[must_use]
    pub fn or_all_proxy(mut self) -> Self {
        let all = proxy_url(&variable("ALL_PROXY"));
        self.http = self.http.or_else(|| all.clone());
        self.https = self.https.or(all);
        self
    }

    /// The URL of each proxy that is set.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        self.http.iter().chain(&self.https).map(String::as_str)
    }

    /// The URL of the proxy for a server, or `None` for a direct connection.
    pub fn select(&self, scheme: &str, host: &str, port: u16) -> Option<&str> {
        let proxy = match scheme {
            "https" => self.https.as_deref()?,
            _ => self.http.as_deref()?,
        };
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        let mut entries = self.no_proxy.split(',');
        let direct = is_loopback(&host) || entries.any(|entry| covers(entry.trim(), &host, port));
        (!direct).then_some(proxy)
    }
}

/// Leaves the URLs out, since they may hold a password.
impl fmt::Debug for Proxies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxies").finish_non_exhaustive()
    }
}

/// Whether the host of a URL is `localhost` or a loopback address.
pub fn is_loopback(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']);
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn variable(name: &str) -> String {
    let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    (read(name).or_else(|| read(&name.to_ascii_lowercase()))).unwrap_or_default()
}

fn proxy_url(text: &str) -> Option<String> {
    match text.trim() {
        "" => None,
        url if url.contains("://") => Some(url.to_owned()),
        authority => Some(format!("http://{authority}")),
    }
}

fn address(host: &str) -> Option<IpAddr> {
    Some(host.parse::<IpAddr>().ok()?.to_canonical())
}

/// Whether one entry of `NO_PROXY` covers a server. An entry that cannot be read covers none.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>() {
        return address(host).is_some_and(|address| network.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some((name, only_port)) if address(entry).is_none() && !entry.ends_with(']') => {
            if !only_port.is_empty() && only_port.parse() != Ok(port) {
                return false;
            }
            name
        }
        _ => entry,
    };
    let name = name.trim_matches(['[', ']']);
    if address(host).is_some() || address(name).is_some() {
        return address(host) == address(name);
    }
    match name.strip_prefix("*.").or_else(|| name.strip_prefix('.')) {
        Some(domain) => is_subdomain(host, domain),
        None => host == name || is_subdomain(host, name),
    }
}

fn is_subdomain(host: &str, domain: &str) -> bool {
    !domain.is_empty() && (host.strip_suffix(domain)).is_some_and(|rest| rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (no_proxy, host, direct) in [
            ("", "a.test", false),
            ("", "localhost", true),
            ("", "127.0.0.2", true),
            ("", "[::1]", true),
            ("", "localhost.test", false),
            ("*", "192.0.2.1", true),
            ("b.test, *", "a.test", true),
            ("b.test,", "a.test", false),
            ("b.test,", "a.test.", false),
            (", a.test ,,", "a.test", true),
            ("a.test", "API.A.test", true),
            ("A.TEST", "a.test", true),
            ("a.test", "nota.test", false),
            (".a.test", "api.a.test", true),
            (".a.test", "a.test", false),
            ("*.a.test", "api.a.test", true),
            ("*.a.test", "a.test", false),
            ("a.test:6443", "api.a.test", true),
            ("a.test:443", "a.test", false),
            ("192.0.2.1", "192.0.2.1", true),
            ("192.0.2.1:6443", "192.0.2.1", true),
            ("192.0.2.1:443", "192.0.2.1", false),
            ("2.1", "192.0.2.1", false),
            ("192.0.2.7/24", "192.0.2.1", true),
            ("192.0.2.0/24", "198.51.100.1", false),
            ("192.0.2.0/24", "a.test", false),
            ("2001:db8::1", "[2001:db8:0::1]", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]", true),
            ("[2001:db8::1]:443", "[2001:db8::1]", false),
            ("2001:db8::/32", "[2001:db8::1]", true),
            ("<local>,a b,:,/,a.test", "a.test", true),
        ] {
            let proxies = Proxies::new("", "proxy.test", no_proxy);
            let proxy = proxies.select("https", host, 6443);
            assert_eq!(proxy.is_none(), direct, "{no_proxy:?} for {host}");
        }
    }

    #[test]
    fn each_scheme_has_its_own_proxy() {
        let proxies = Proxies::new("plain.test:3128", "socks5://secure.test", "");
        let select = |scheme| proxies.select(scheme, "a.test", 1);
        assert_eq!(select("http"), Some("http://plain.test:3128"));
        assert_eq!(select("https"), Some("socks5://secure.test"));
        assert_eq!(Proxies::new("", "p", "").select("http", "a.test", 1), None);
    }
}
