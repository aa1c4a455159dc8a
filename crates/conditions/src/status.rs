//! The three values of a condition.

use std::fmt;

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    /// It holds.
    True,
    /// It does not hold.
    False,
    /// The controller cannot tell.
    #[default]
    Unknown,
}

impl Status {
    /// Reads Kubernetes' spelling. Anything but `True` and `False` is [`Status::Unknown`].
    pub fn parse(text: &str) -> Self {
        match text {
            "True" => Self::True,
            "False" => Self::False,
            _ => Self::Unknown,
        }
    }

    /// Kubernetes' spelling.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::True => "True",
            Self::False => "False",
            Self::Unknown => "Unknown",
        }
    }
}

impl From<bool> for Status {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Status {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for Status {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// An unquoted `True` in hand-written YAML arrives as a boolean.
        #[derive(serde::Deserialize)]
        #[serde(untagged, expecting = "True, False or Unknown")]
        enum Spelling {
            Text(String),
            Boolean(bool),
        }
        Ok(match Spelling::deserialize(deserializer)? {
            Spelling::Text(text) => Self::parse(&text),
            Spelling::Boolean(holds) => holds.into(),
        })
    }
}
