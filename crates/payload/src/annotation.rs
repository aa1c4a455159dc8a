//! The annotations that decide whether a manifest is applied.

/// Followed by a cluster profile; `true` includes the manifest there.
pub const INCLUDE_PREFIX: &str = "include.release.openshift.io/";

/// Followed by the value of `EXCLUDE_MANIFESTS`; `true` leaves the manifest out.
pub const EXCLUDE_PREFIX: &str = "exclude.release.openshift.io/";

/// The feature sets that get the manifest, separated by commas.
pub const FEATURE_SET: &str = "release.openshift.io/feature-set";

/// The gates that must be on, or with `-` off, separated by commas.
pub const FEATURE_GATE: &str = "release.openshift.io/feature-gate";

/// The major versions that get the manifest, or with `-` do not, separated by commas.
pub const MAJOR_VERSION: &str = "release.openshift.io/major-version";

/// The capabilities that must all be enabled, separated by `+`.
pub const CAPABILITY: &str = "capability.openshift.io/name";

/// `true` asks for the object to be deleted.
pub const DELETE: &str = "release.openshift.io/delete";

/// The component that a manifest belongs to, in a release that `plimsoll release build` made.
pub const COMPONENT: &str = "plimsoll.dev/component";
