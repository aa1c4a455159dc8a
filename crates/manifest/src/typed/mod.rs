//! Reads a configuration file into your own type, and finds the line of anything in it.
//!
//! Unknown keys, repeated keys and numbers where text is wanted are all reported at once. This
//! needs no `deny_unknown_fields`, but does not reach inside `flatten` or `untagged`.
//!
//! ```
//! use plimsoll_manifest::typed;
//!
//! #[derive(Debug, serde::Deserialize)]
//! struct Release {
//!     version: String,
//!     #[serde(default)]
//!     steps: Vec<String>,
//! }
//!
//! let (release, top) = typed::read::<Release>("r.yaml", b"version: '4.10'\nsteps:\n- a\n- b\n")?;
//! assert_eq!(release.version, "4.10");
//! assert_eq!(top.key("steps").item(1).error("no such step").to_string(), "r.yaml:4:3: no such step");
//!
//! let errors = typed::read::<Release>("r.yaml", b"version: 4.10\nstep: []\n").unwrap_err();
//! assert_eq!(
//!     errors.to_string(),
//!     "r.yaml:1:10: version must be text, not the number 4.10; write \"4.10\" in quotes\n\
//!      r.yaml:2:1: unknown key \"step\"; did you mean \"steps\"?"
//! );
//! # Ok::<(), plimsoll_manifest::Errors>(())
//! ```

mod deserializer;
mod place;
mod spelling;

use serde::de::DeserializeOwned;

use self::deserializer::Strictness;
pub use self::place::Place;
pub use self::spelling::closest;
use crate::builder::Parsed;
use crate::{Error, Errors, decode_text, document};

/// Reads a file of one YAML or JSON document. The [`Place`] is that of the whole document.
pub fn read<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<(T, Place), Errors> {
    read_as(file, bytes, Strictness::Strict)
}

/// Like [`read`], for a file that another program writes: unknown keys are ignored, and the last
/// of a repeated key counts.
pub fn read_lenient<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<(T, Place), Errors> {
    read_as(file, bytes, Strictness::Lenient)
}

fn read_as<T: DeserializeOwned>(
    file: &str,
    bytes: &[u8],
    strictness: Strictness,
) -> Result<(T, Place), Errors> {
    let text = decode_text(file, bytes)?;
    let Parsed {
        documents,
        errors,
        repeated_keys,
    } = document::parse(file, &text);
    let document = match errors.into_result(&documents[..])? {
        [document] => document,
        [] => return Err(Error::new(file, "is empty").into()),
        [_, second, ..] => {
            return Err(Error::located(
                file,
                second.at,
                "a second document starts here; the file must hold one",
            )
            .into());
        }
    };
    let mut errors = if strictness == Strictness::Strict {
        repeated_keys
    } else {
        Errors::new()
    };
    match deserializer::deserialize(file, document, strictness, &mut errors) {
        Some(value) if errors.is_empty() => Ok((value, Place::new(file, document))),
        _ => Err(errors.sorted()),
    }
}
