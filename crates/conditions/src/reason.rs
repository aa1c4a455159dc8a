//! Reasons, which are tokens for machines and never hold error text.

use std::{borrow::Cow, fmt, str::FromStr};

/// The longest reason, in bytes, that Kubernetes' condition schema allows.
pub const MAX_REASON_BYTES: usize = 1024;

/// A CamelCase token, such as `RenderConfigFailed`.
///
/// It starts with a capital, and goes on with ASCII letters, digits and `_`. Several tokens may be
/// joined by `::`. Every value is also a valid `metav1.Condition` reason.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reason(Cow<'static, str>);

/// Text that is not a [`Reason`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a reason: use a CamelCase word of at most {MAX_REASON_BYTES} letters and digits"
)]
pub struct InvalidReason(String);

/// A [`Reason`] from a literal, checked when it is compiled.
///
/// ```
/// assert_eq!(plimsoll_conditions::reason!("PoolDegraded"), "PoolDegraded");
/// ```
///
/// ```compile_fail,E0080
/// let _ = plimsoll_conditions::reason!("connection refused");
/// ```
#[macro_export]
macro_rules! reason {
    ($text:expr) => {
        const { $crate::Reason::from_static($text) }
    };
}

impl Reason {
    /// Nothing is wrong.
    pub const AS_EXPECTED: Self = Self::from_static("AsExpected");
    /// There is nothing to judge by.
    pub const NO_DATA: Self = Self::from_static("NoData");

    /// Checks `text`.
    pub fn new(text: impl Into<String>) -> Result<Self, InvalidReason> {
        let text = text.into();
        if Self::is_valid(&text) {
            Ok(Self(text.into()))
        } else {
            Err(InvalidReason(text))
        }
    }

    /// A reason for a `const`. Elsewhere use [`reason!`](crate::reason!).
    ///
    /// # Panics
    ///
    /// If `text` is not a reason. In a `const`, that is a compile error.
    pub const fn from_static(text: &'static str) -> Self {
        assert!(Self::is_valid(text), "a reason is a CamelCase word");
        Self(Cow::Borrowed(text))
    }

    /// Makes a reason of any name: `render-config failed` gives `RenderConfigFailed`.
    ///
    /// Text that is a reason already is kept, and text with no letter gives `Unknown`.
    pub fn camel_case(text: &str) -> Self {
        Self::new(text).unwrap_or_else(|_| {
            let mut token = String::new();
            let from_first_letter = text.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
            for word in from_first_letter.split(|c: char| !c.is_ascii_alphanumeric()) {
                let mut letters = word.chars();
                token.extend(letters.next().map(|c| c.to_ascii_uppercase()));
                token.extend(letters);
            }
            token.truncate(MAX_REASON_BYTES);
            Self::new(token).unwrap_or(crate::reason!("Unknown"))
        })
    }

    /// Sorts `reasons` and joins the distinct ones with `::`, for as long as they fit.
    ///
    /// `None` if there are none.
    pub fn join(reasons: impl IntoIterator<Item = Self>) -> Option<Self> {
        let sorted: std::collections::BTreeSet<Self> = reasons.into_iter().collect();
        let mut reasons = sorted.into_iter();
        let mut joined = reasons.next()?;
        for next in reasons {
            let Ok(longer) = Self::new(format!("{joined}::{next}")) else {
                break;
            };
            joined = longer;
        }
        Some(joined)
    }

    /// Whether `text` is a reason.
    pub const fn is_valid(text: &str) -> bool {
        if text.len() > MAX_REASON_BYTES {
            return false;
        }
        let [b'A'..=b'Z', tail @ ..] = text.as_bytes() else {
            return false;
        };
        let mut rest = tail;
        loop {
            rest = match rest {
                [] => return true,
                [b':', b':', b'A'..=b'Z', tail @ ..]
                | [b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'_', tail @ ..] => tail,
                _ => return false,
            };
        }
    }

    /// The token.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Reason {
    type Err = InvalidReason;

    fn from_str(text: &str) -> Result<Self, InvalidReason> {
        Self::new(text)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl PartialEq<&str> for Reason {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Reason {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Reason {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
