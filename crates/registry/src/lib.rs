#![doc = include_str!("../README.md")]

mod auth;
mod cache;
mod digest;
mod error;
mod image;
mod layer;
pub mod limits;
mod mirrors;
mod puller;
mod reference;
mod repository;
mod secret;
mod transport;
mod tree;

pub use digest::Digest;
pub use error::{ErrorKind, InvalidInput, PullError};
pub use mirrors::Mirrors;
pub use puller::{Pulled, Puller};
pub use reference::Reference;
pub use secret::PullSecret;
