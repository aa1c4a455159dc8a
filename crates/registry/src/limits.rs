//! Bounds on an image, each well above what a real release needs.
//!
//! The payload in it is also held to `plimsoll_payload::layout` and `plimsoll_manifest::limits`.

/// The largest image manifest or index, in bytes.
pub const MANIFEST_BYTES: usize = 4 << 20;

/// The most indexes on the way to an image.
pub const INDEX_DEPTH: usize = 4;

/// The most layers.
pub const LAYERS: usize = 256;

/// The most that the layers add up to, packed or unpacked, in bytes.
pub const IMAGE_BYTES: u64 = 4 << 30;

/// The most that describes one file in a layer (its name and attributes), in bytes.
pub const HEADER_BYTES: u64 = 1 << 20;

/// The largest image configuration, in bytes.
pub const CONFIG_BYTES: usize = 4 << 20;

/// The largest cosign signature, in bytes.
pub const SIGNATURE_BYTES: usize = 256 << 10;

/// The most cosign signatures, and the most referrers, that are read at one location.
pub const SIGNATURES: usize = 100;
