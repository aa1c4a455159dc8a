//! Where things are in a payload, and how large it may be.

/// The folder of templates, which is read first.
pub const MANIFESTS: &str = "manifests";

/// The folder of manifests that are taken literally.
pub const RELEASE_MANIFESTS: &str = "release-manifests";

/// Both folders, in the order of reading.
pub const FOLDERS: [&str; 2] = [MANIFESTS, RELEASE_MANIFESTS];

/// The folder that holds a folder for each component. Its files are not the payload's manifests.
pub const COMPONENTS: &str = "release-manifests/components";

/// Whether a path from the root lies inside [`COMPONENTS`].
pub fn is_component_file(path: &str) -> bool {
    (path.strip_prefix(COMPONENTS)).is_some_and(|rest| rest.starts_with('/'))
}

/// The file that gives the version.
pub const RELEASE_METADATA: &str = "release-manifests/release-metadata";

/// The file that lists the release's images.
pub const IMAGE_REFERENCES: &str = "release-manifests/image-references";

/// The most that the files of a payload, or the manifests made of them, may add up to, in bytes.
pub const MAX_BYTES: usize = 128 << 20;

/// The most files in the two folders together.
pub const MAX_FILES: usize = plimsoll_manifest::limits::MANIFESTS;

/// Whether a file of this name is read for manifests.
pub fn holds_manifests(name: &str) -> bool {
    [".yaml", ".yml", ".json"]
        .iter()
        .any(|extension| name.ends_with(extension))
}
