//! From a file to bytes, and from bytes to text.

use std::borrow::Cow;
use std::io::Read as _;
use std::path::Path;

use crate::{Error, limits};

/// Reads a file of at most [`limits::FILE_BYTES`], following symbolic links.
///
/// Anything but a regular file is refused, since a pipe or a device may never end.
pub fn read_bytes(path: impl AsRef<Path>) -> Result<Vec<u8>, Error> {
    let path = path.as_ref();
    let name = path.to_string_lossy();
    let unreadable = |error: std::io::Error| Error::new(&name, format!("cannot be read: {error}"));
    let metadata = std::fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        let what = if metadata.is_dir() {
            "a folder, not a file"
        } else {
            "not a regular file"
        };
        return Err(Error::new(&name, format!("is {what}")));
    }
    let size = usize::try_from(metadata.len()).unwrap_or(usize::MAX);
    check_size(&name, size)?;
    let mut bytes = Vec::with_capacity(size);
    std::fs::File::open(path)
        .and_then(|file| {
            file.take(limits::FILE_BYTES as u64 + 1)
                .read_to_end(&mut bytes)
        })
        .map_err(unreadable)?;
    check_size(&name, bytes.len())?;
    Ok(bytes)
}

fn check_size(file: &str, size: usize) -> Result<(), Error> {
    if size > limits::FILE_BYTES {
        let limit = limits::FILE_BYTES >> 20;
        return Err(Error::new(
            file,
            format!("is larger than the limit of {limit} MiB for one file"),
        ));
    }
    Ok(())
}

/// Decodes UTF-8 or UTF-16, drops byte-order marks and turns every line ending into `\n`.
pub fn decode_text<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    check_size(file, bytes.len())?;
    let mut text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            return Err(Error::new(file, "is UTF-32; save it as UTF-8"));
        }
        [0x1F, 0x8B, ..] => {
            return Err(Error::new(file, "is compressed with gzip; unpack it first"));
        }
        [b'P', b'K', 3, 4, ..] => {
            return Err(Error::new(file, "is a zip archive; unpack it first"));
        }
        [0xFF, 0xFE, ..] | [1..=0x7F, 0, ..] => utf16(file, bytes, u16::from_le_bytes)?.into(),
        [0xFE, 0xFF, ..] | [0, 1..=0x7F, ..] => utf16(file, bytes, u16::from_be_bytes)?.into(),
        _ => Cow::Borrowed(utf8(file, bytes)?),
    };
    if text.as_bytes().contains(&b'\r') {
        // Two text-mode writers in a row leave CR CR LF.
        text = text
            .replace("\r\r\n", "\n")
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .into();
    }
    // Joining files leaves a mark at the start of each part.
    if text.as_bytes().contains(&0xEF) && text.contains('\u{feff}') {
        text = text
            .trim_start_matches('\u{feff}')
            .replace("\n\u{feff}", "\n")
            .into();
    }
    if text.as_bytes().contains(&0) {
        let before = text.split('\0').next().unwrap_or_default();
        return Err(Error::new(
            file,
            "holds a NUL byte, so it is not text, or it mixes encodings",
        )
        .at_line(last_line(before.as_bytes())));
    }
    Ok(text)
}

fn utf8<'a>(file: &str, bytes: &'a [u8]) -> Result<&'a str, Error> {
    std::str::from_utf8(bytes).map_err(|error| {
        let (valid, rest) = bytes.split_at(error.valid_up_to());
        let byte = rest.first().copied().unwrap_or_default();
        Error::new(
            file,
            format!("byte 0x{byte:02X} is not valid UTF-8; save the file as UTF-8"),
        )
        .at_line(last_line(valid))
    })
}

fn utf16(file: &str, bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Error> {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let mut text = String::with_capacity(pairs.len());
    let valid = char::decode_utf16(pairs.iter().copied().map(unit))
        .try_for_each(|decoded| decoded.map(|c| text.push(c)))
        .is_ok();
    if valid && odd.is_empty() {
        return Ok(text);
    }
    Err(
        Error::new(file, "is not valid UTF-16; save the file as UTF-8")
            .at_line(last_line(text.as_bytes())),
    )
}

fn last_line(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count() + 1
}
