//! Content addresses.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest as _, Sha256, Sha512};

use crate::error::Fault;
use crate::{ErrorKind, InvalidInput};

/// A `sha256:` or `sha512:` digest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Digest(String);

impl Digest {
    /// The SHA-256 digest of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let mut hasher = Hasher::default();
        hasher.update(bytes);
        hasher.finish()
    }

    /// The algorithm, a colon and the hexadecimal value.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn hasher(&self) -> Hasher {
        if self.0.starts_with("sha512:") {
            Hasher::Sha512(Sha512::new())
        } else {
            Hasher::default()
        }
    }

    /// Checks what went through a hasher from [`hasher`](Self::hasher).
    pub(crate) fn confirm(&self, hasher: Hasher) -> Result<(), Fault> {
        let found = hasher.finish();
        if found == *self {
            return Ok(());
        }
        Err(ErrorKind::DigestMismatch
            .because(format!("the content has the digest {found}, not {self}")))
    }

    pub(crate) fn check(&self, bytes: &[u8]) -> Result<(), Fault> {
        let mut hasher = self.hasher();
        hasher.update(bytes);
        self.confirm(hasher)
    }
}

impl FromStr for Digest {
    type Err = InvalidInput;

    fn from_str(text: &str) -> Result<Self, InvalidInput> {
        let is_hex = |hex: &str| hex.bytes().all(|c| matches!(c, b'0'..=b'9' | b'a'..=b'f'));
        match text.split_once(':') {
            Some(("sha256", hex)) if hex.len() == 64 && is_hex(hex) => Ok(Self(text.into())),
            Some(("sha512", hex)) if hex.len() == 128 && is_hex(hex) => Ok(Self(text.into())),
            _ => Err(InvalidInput(format!(
                "the digest {text:?} is not sha256: and 64 lower-case hexadecimal digits, \
                 or sha512: and 128"
            ))),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) enum Hasher {
    Sha256(Sha256),
    Sha512(Sha512),
}

impl Default for Hasher {
    fn default() -> Self {
        Self::Sha256(Sha256::new())
    }
}

impl Hasher {
    pub(crate) fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha256(hasher) => hasher.update(bytes),
            Self::Sha512(hasher) => hasher.update(bytes),
        }
    }

    pub(crate) fn finish(self) -> Digest {
        let (algorithm, bytes) = match self {
            Self::Sha256(hasher) => ("sha256", hasher.finalize().to_vec()),
            Self::Sha512(hasher) => ("sha512", hasher.finalize().to_vec()),
        };
        let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        Digest(format!("{algorithm}:{hex}"))
    }
}
