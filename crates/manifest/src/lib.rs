#![doc = include_str!("../README.md")]

mod builder;
mod crd;
mod document;
mod error;
mod id;
mod json;
pub mod limits;
mod manifest;
mod node;
mod scalar;
pub mod template;
mod text;
pub mod typed;
mod yaml;

pub use crd::DefinedKind;
pub use document::{Document, documents, objects};
pub use error::{Error, Errors, Origin};
pub use id::ObjectId;
pub use manifest::{Manifest, parse, read};
pub use text::{decode_text, read_bytes};
