//! Pull specs.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

use crate::{Digest, InvalidInput};

pub(crate) const DOCKER_HUB: &str = "docker.io";

/// A pull spec: `[REGISTRY/]REPOSITORY[:TAG][@DIGEST]`. With both, the digest decides.
///
/// ```
/// let image: plimsoll_registry::Reference = "localhost:5000/ocp/release:4.22.0".parse()?;
/// assert_eq!(image.registry(), "localhost:5000");
/// assert_eq!((image.repository(), image.tag()), ("ocp/release", Some("4.22.0")));
/// # Ok::<(), plimsoll_registry::InvalidInput>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    registry: String,
    repository: String,
    tag: Option<String>,
    digest: Option<Digest>,
}

impl Reference {
    /// The host, and its port if one is given.
    pub fn registry(&self) -> &str {
        &self.registry
    }

    /// The path within the registry.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// The registry and the repository.
    pub fn name(&self) -> String {
        format!("{}/{}", self.registry, self.repository)
    }

    /// The tag, if one is given.
    pub fn tag(&self) -> Option<&str> {
        self.tag.as_deref()
    }

    /// The digest, if one is given.
    pub fn digest(&self) -> Option<&Digest> {
        self.digest.as_ref()
    }
}

impl FromStr for Reference {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let invalid = |cause: String| Err(InvalidInput(format!("not a valid pull spec: {cause}")));
        if text.contains("://") {
            return invalid("it may not start with a scheme such as https://".into());
        }
        let (rest, digest) = match text.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest.parse()?)),
            None => (text, None),
        };
        let (name, tag) = match rest.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (rest, None),
        };
        let (registry, repository) = match name.split_once('/') {
            Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (host, path),
            _ => (DOCKER_HUB, name),
        };
        if !is_registry(registry) {
            return invalid(format!("{registry:?} is not HOST or HOST:PORT"));
        }
        if name.len() > 255 || !repository.split('/').all(is_path_component) {
            return invalid(format!(
                "the repository {repository:?} must be lower-case letters and digits, \
                 joined by \"/\", \".\", \"_\" or \"-\", and at most 255 long"
            ));
        }
        if let Some(tag) = tag.filter(|tag| !is_tag(tag)) {
            return invalid(format!(
                "the tag {tag:?} must be 1 to 128 letters, digits, \"_\", \".\" or \"-\""
            ));
        }
        let registry = canonical_registry(registry);
        let official = registry == DOCKER_HUB && !repository.contains('/');
        Ok(Self {
            repository: format!("{}{repository}", if official { "library/" } else { "" }),
            registry,
            tag: tag.map(Into::into),
            digest,
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name())?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        (self.digest.iter()).try_for_each(|digest| write!(f, "@{digest}"))
    }
}

pub(crate) fn canonical_registry(registry: &str) -> String {
    match registry.to_ascii_lowercase() {
        hub if hub == "index.docker.io" || hub == "registry-1.docker.io" => DOCKER_HUB.into(),
        other => other,
    }
}

/// What follows `scope` in `name`, if `scope` is `name`, a parent of it, or `*.` and its domain.
pub(crate) fn within<'a>(name: &'a str, scope: &str) -> Option<&'a str> {
    if let Some(domain) = scope.strip_prefix('*').filter(|rest| rest.starts_with('.')) {
        let (host, rest) = name.split_at(name.find([':', '/']).unwrap_or(name.len()));
        return host.ends_with(domain).then_some(rest);
    }
    (name.strip_prefix(scope)).filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Orders the scopes that hold one name. A wildcard is less specific than any host.
pub(crate) fn specificity(scope: &str) -> (bool, usize) {
    (!scope.starts_with('*'), scope.len())
}

fn is_registry(text: &str) -> bool {
    let is_port = |port: &str| !port.starts_with('+') && port.parse::<u16>().is_ok();
    let host = match text.rsplit_once(':') {
        Some((host, port)) if is_port(port) => host,
        _ => text,
    };
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && (label.bytes()).all(|c| c.is_ascii_alphanumeric() || c == b'-')
    };
    match host.strip_prefix('[') {
        Some(rest) => (rest.strip_suffix(']')).is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok()),
        None => host.split('.').all(is_label),
    }
}

fn is_path_component(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.chars().all(|c| c == '-');
    text.starts_with(plain) && text.ends_with(plain) && text.split(plain).all(is_separator)
}

fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && (text.bytes()).all(|c| c.is_ascii_alphanumeric() || b"_.-".contains(&c))
}
