#![doc = include_str!("../README.md")]

mod claim;
mod cosign;
mod openpgp;
mod signature;
mod trust;
mod verification;

pub use signature::{MAX_SIGNATURE_BYTES, Rejected, Signature};
pub use trust::{CONFIG_MAP_ANNOTATION, COSIGN_KEY_PREFIX, InvalidTrust, Trust};
pub use verification::{Unverified, Verification};
