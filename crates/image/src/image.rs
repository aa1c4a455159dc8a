//! An image's configuration and layers.

use bytes::Bytes;
use plimsoll_registry::Digest;
use plimsoll_runtime::Error;
use serde_json::{Value, json};

use crate::{Archive, gzip};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// The `created_by` history entry of a layer that [`Image::add`] made.
const ADDED_BY: &str = "plimsoll: add files";

/// An OCI image in memory.
#[derive(Clone, Debug)]
pub struct Image {
    /// An object whose `config`, `rootfs` and `history` have the types of the specification.
    config: Value,
    layers: Vec<(Digest, Bytes)>,
}

/// The entry of a manifest or an index for a blob.
fn descriptor(media_type: &str, (digest, bytes): &(Digest, Bytes)) -> Value {
    json!({"mediaType": media_type, "digest": digest.as_str(), "size": bytes.len()})
}

fn blob(json: &Value) -> (Digest, Bytes) {
    let bytes = Bytes::from(json.to_string());
    (Digest::of(&bytes), bytes)
}

impl Image {
    /// `None` if `config` is not an image's configuration with these layers.
    pub(crate) fn new(mut config: Value, layers: Vec<(Digest, Bytes)>) -> Option<Self> {
        let count = config["rootfs"]["diff_ids"].as_array()?.len();
        let is_map = |value: &Value| value.is_object() || value.is_null();
        if count != layers.len() || !is_map(&config["config"]) {
            return None;
        }
        if !config["config"]["Labels"].is_object() {
            config["config"]["Labels"] = json!({});
        }
        if config["history"].as_array().is_none_or(Vec::is_empty) {
            config["history"] = vec![json!({}); count].into();
        }
        Some(Self { config, layers })
    }

    /// How a container of it is run: the `config` of its configuration.
    pub(crate) fn settings(&mut self) -> &mut Value {
        &mut self.config["config"]
    }

    /// Sets a label.
    pub fn label(&mut self, key: &str, value: &str) {
        self.settings()["Labels"][key] = value.into();
    }

    /// Adds a layer on top, replacing the one that an earlier call added. A release can therefore
    /// be the base of the next without leaving files in it. Whiteouts are not used, because a
    /// rootless container runtime may fail on them.
    pub fn add(&mut self, layer: Archive) -> Result<(), Error> {
        let history = self.config["history"].as_array_mut();
        let is_ours = |entry: &mut Value| entry["created_by"] == ADDED_BY;
        if history.is_some_and(|entries| entries.pop_if(is_ours).is_some()) {
            self.layers.pop();
            (self.config["rootfs"]["diff_ids"].as_array_mut()).and_then(Vec::pop);
        }
        self.add_layer(layer, ADDED_BY)
    }

    pub(crate) fn add_layer(&mut self, layer: Archive, created_by: &str) -> Result<(), Error> {
        let failed = |error| Error::failed(format!("cannot make a layer: {error}"));
        let tar = layer.finish().map_err(failed)?;
        let packed = gzip(&tar).map_err(failed)?;
        self.layers.push((Digest::of(&packed), packed.into()));
        if let Some(ids) = self.config["rootfs"]["diff_ids"].as_array_mut() {
            ids.push(Digest::of(&tar).as_str().into());
        }
        let entry = json!({"created": self.config["created"], "created_by": created_by});
        if let Some(history) = self.config["history"].as_array_mut() {
            history.push(entry);
        }
        Ok(())
    }

    /// The layers, and then the configuration.
    pub(crate) fn blobs(&self) -> Vec<(Digest, Bytes)> {
        [&self.layers[..], &[blob(&self.config)]].concat()
    }

    /// The image manifest.
    pub fn manifest(&self) -> Value {
        let layer = |layer: &(Digest, Bytes)| {
            let packing = match layer.1[..] {
                [0x1f, 0x8b, ..] => "+gzip",
                [0x28, 0xb5, 0x2f, 0xfd, ..] => "+zstd",
                _ => "",
            };
            let media_type = format!("application/vnd.oci.image.layer.v1.tar{packing}");
            descriptor(&media_type, layer)
        };
        json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": descriptor("application/vnd.oci.image.config.v1+json", &blob(&self.config)),
            "layers": Vec::from_iter(self.layers.iter().map(layer)),
        })
    }

    pub(crate) fn manifest_blob(&self) -> (Digest, Bytes) {
        blob(&self.manifest())
    }

    /// Its entry in an index.
    pub(crate) fn descriptor(&self) -> Value {
        descriptor(MANIFEST, &self.manifest_blob())
    }

    /// The digest of the manifest.
    pub fn digest(&self) -> Digest {
        self.manifest_blob().0
    }
}
