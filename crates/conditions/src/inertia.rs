//! How long a bad condition must last before it counts.

use std::{fmt, sync::Arc, time::Duration};

type Matcher = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// How long a bad input must last before a [`Union`](crate::Union) reports it.
///
/// ```
/// use plimsoll_conditions::Inertia;
/// use std::time::Duration;
///
/// let inertia = Inertia::new(Duration::from_secs(120))
///     .with_override(|type_| type_.starts_with("Node"), Duration::from_secs(300));
/// assert_eq!(inertia.of("NodeInstallerDegraded").as_secs(), 300);
/// assert_eq!(inertia.of("ConfigDegraded").as_secs(), 120);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Inertia {
    default: Duration,
    overrides: Vec<(Matcher, Duration)>,
}

impl Inertia {
    /// The same duration for every type.
    pub fn new(default: Duration) -> Self {
        Self {
            default,
            overrides: Vec::new(),
        }
    }

    /// Another duration for the types that `matches` accepts. The first override to match wins.
    ///
    /// For a regular expression, pass `move |type_| regex.is_match(type_)`.
    pub fn with_override(
        mut self,
        matches: impl Fn(&str) -> bool + Send + Sync + 'static,
        duration: Duration,
    ) -> Self {
        self.overrides.push((Arc::new(matches), duration));
        self
    }

    /// The duration for one type.
    pub fn of(&self, type_: &str) -> Duration {
        self.overrides
            .iter()
            .find(|(matches, _)| matches(type_))
            .map_or(self.default, |(_, duration)| *duration)
    }
}

/// Two minutes, which is what OpenShift's operators give Degraded.
impl Default for Inertia {
    fn default() -> Self {
        Self::new(Duration::from_secs(120))
    }
}

impl fmt::Debug for Inertia {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let overrides: Vec<_> = self
            .overrides
            .iter()
            .map(|(_, duration)| duration)
            .collect();
        f.debug_struct("Inertia")
            .field("default", &self.default)
            .field("overrides", &overrides)
            .finish()
    }
}
