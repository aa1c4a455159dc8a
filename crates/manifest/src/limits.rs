//! Limits on input, each well above what a real release needs.

/// The largest file, and the largest output of a template, in bytes.
pub const FILE_BYTES: usize = 32 << 20;

/// The most levels of nested maps and lists.
pub const DEPTH: usize = 100;

/// The most keys and values in one file, counting what aliases expand to.
pub const NODES: usize = 2_000_000;

/// The most text that the aliases of one file expand to, in bytes.
pub const ALIAS_BYTES: usize = 8 << 20;

/// The most anchors in one document.
pub const ANCHORS: usize = 10_000;

/// The most manifests in one file, or in one set of files that is applied together.
pub const MANIFESTS: usize = 100_000;

/// The most problems that are listed at once. The rest are counted.
pub const ERRORS: usize = 100;

/// The most actions and pieces of text that one template runs through.
pub const TEMPLATE_STEPS: usize = 1_000_000;

/// The most text between `{{` and `}}` in one template, in bytes.
pub const TEMPLATE_ACTION_BYTES: usize = 128 << 10;

/// The most text that one call of a template function, such as `printf`, takes, in bytes.
pub const TEMPLATE_CALL_BYTES: usize = 8 << 20;
