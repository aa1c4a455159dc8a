#![doc = include_str!("../README.md")]

mod auth;
mod cache;
mod cosign;
mod curves;
mod digest;
mod docker;
mod error;
mod http;
mod image;
mod layer;
pub mod limits;
mod mirrors;
mod policy;
mod puller;
mod push;
mod reference;
mod repository;
mod search;
mod secret;
mod transport;
mod tree;
mod trust;

pub use cosign::CosignSignature;
pub use digest::Digest;
pub use error::{ErrorKind, InvalidInput, PullError};
pub use http::{Get, GetError, GetErrorKind, Http};
pub use mirrors::Mirrors;
pub use policy::RegistrySources;
pub use puller::{Pulled, Puller};
pub use push::Pusher;
pub use reference::Reference;
pub use secret::PullSecret;
