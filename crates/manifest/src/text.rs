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

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The result has no marks, and each line ending
/// (LF, CRLF or CR) is `\n`.
pub fn decode_text<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    check_size(file, bytes.len())?;
    let (mut text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    // `cat` leaves a mark at the start of each file that it joins, and kubectl accepts that.
    if text.contains('\u{feff}') {
        text = text.replace("\n\u{feff}", "\n").into();
    }
    if is_malformed || text.contains('\0') {
        let is_valid = |line: &&str| !line.contains(['\0', char::REPLACEMENT_CHARACTER]);
        let cause = "is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as UTF-8";
        return Err(Error::new(file, cause).at_line(text.lines().take_while(is_valid).count() + 1));
    }
    Ok(text)
}
