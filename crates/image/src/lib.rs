#![doc = include_str!("../README.md")]

mod archive;
mod image;
mod layout;
mod program;
mod remote;

pub use archive::{Archive, gzip};
pub use image::Image;
pub use layout::check_layout;
pub use program::PROGRAM;
pub use remote::{Destination, RegistryArgs};

/// The tag of a version. A tag cannot hold the `+` of its build metadata.
pub fn tag(version: &str) -> String {
    version.replace('+', "_")
}
