//! An image as a folder, in the OCI image layout.

use std::{fs, io, path::Path};

use bytes::Bytes;
use plimsoll_runtime::Error;
use serde_json::{Value, json};

use crate::Image;

const INDEX: &str = "index.json";
const MARKER: &str = "oci-layout";
const TAG: &str = "org.opencontainers.image.ref.name";

/// Refuses a folder that holds anything but an OCI layout.
pub fn check_layout(folder: &Path) -> Result<(), Error> {
    entries(folder).map(drop)
}

/// The images that the layout in `folder` lists.
fn entries(folder: &Path) -> Result<Vec<Value>, Error> {
    let refuse = |cause: String| Error::usage(format!("{}: {cause}", folder.display()));
    let mut names = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        names => names.map_err(|error| refuse(error.to_string()))?,
    };
    if !folder.join(MARKER).is_file() && names.next().is_some() {
        return Err(refuse("it is neither empty nor an OCI layout".to_owned()));
    }
    let index = match fs::read(folder.join(INDEX)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        index => index.map_err(|error| refuse(format!("{INDEX}: {error}")))?,
    };
    let index: Value =
        serde_json::from_slice(&index).map_err(|error| refuse(format!("{INDEX}: {error}")))?;
    Ok(index["manifests"].as_array().cloned().unwrap_or_default())
}

impl Image {
    /// The files of a layout that holds this image under `tag`.
    pub fn layout(&self, tag: &str) -> Vec<(String, Bytes)> {
        self.layout_beside(tag, Vec::new())
    }

    /// The index comes last, so that it never names what has not been written.
    fn layout_beside(&self, tag: &str, mut entries: Vec<Value>) -> Vec<(String, Bytes)> {
        let mut entry = self.descriptor();
        entry["annotations"] = json!({TAG: tag});
        entries.retain(|other| other["annotations"][TAG] != tag);
        entries.push(entry);
        let json = |name: &str, value: Value| (name.to_owned(), Bytes::from(value.to_string()));
        let mut files = vec![json(MARKER, json!({"imageLayoutVersion": "1.0.0"}))];
        for (digest, bytes) in self.blobs().into_iter().chain([self.manifest_blob()]) {
            let path = format!("blobs/{}", digest.as_str().replace(':', "/"));
            files.push((path, bytes));
        }
        let index = json!({"schemaVersion": 2, "manifests": entries});
        files.push(json(INDEX, index));
        files
    }

    /// Writes the image under `tag`. The other images of a layout that is there are kept.
    pub fn write_layout(&self, folder: &Path, tag: &str) -> Result<(), Error> {
        for (name, bytes) in self.layout_beside(tag, entries(folder)?) {
            let path = folder.join(name);
            let partial = path.with_extension("partial");
            fs::create_dir_all(path.parent().unwrap_or(folder))
                .and_then(|()| fs::write(&partial, bytes))
                .and_then(|()| fs::rename(&partial, &path))
                .map_err(|error| {
                    Error::failed(format!("cannot write {}: {error}", path.display()))
                })?;
        }
        Ok(())
    }
}
