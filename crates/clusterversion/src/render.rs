//! `render` and `image`: what the installer asks of a payload before there is a cluster.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use plimsoll_api::ClusterVersion;
use plimsoll_featuregates::{FeatureGate, Gates};
use plimsoll_manifest::{Errors, Manifest, template};
use plimsoll_payload::{Capabilities, Payload, Release, Source, layout};
use plimsoll_runtime::Error;

use crate::{ImageArgs, RenderArgs, prepare::Policy};

pub(crate) fn image(args: &ImageArgs) -> Result<String, Error> {
    let release = Release::read(&Source::folder(&args.payload.root)).map_err(Error::usage)?;
    let image = release.images().get(&args.name).cloned();
    image.ok_or_else(|| {
        Error::usage(format!(
            "{} lists no image {:?}",
            layout::IMAGE_REFERENCES,
            args.name
        ))
    })
}

pub(crate) fn render(args: &RenderArgs) -> Result<(), Error> {
    let source = Source::folder(&args.payload.root);
    let payload = Payload::load(source, &args.release_image, &args.payload.profile);
    let files = files(args, &payload.map_err(Error::usage)?).map_err(Error::usage)?;
    for (path, documents) in files {
        let path = args.output_dir.join(path);
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, documents.join("\n---\n") + "\n"))
            .map_err(|error| Error::failed(format!("cannot write {path:?}: {error}")))?;
    }
    Ok(())
}

/// The documents of each file to write.
fn files(args: &RenderArgs, payload: &Payload) -> Result<BTreeMap<PathBuf, Vec<String>>, Errors> {
    let cluster_version: ClusterVersion =
        read_one(&args.cluster_version_manifest_path, "ClusterVersion")?;
    let gate: FeatureGate = read_one(&args.feature_gate_manifest_path, "FeatureGate")?;
    let version = payload.release().version();
    // The installer's file lists one version, which it may spell otherwise than the payload.
    let listed = (gate.versions().find(|listed| *listed == version)).or(gate.versions().next());
    let gates = Gates::resolve(Some(&gate), listed.unwrap_or(version));
    let selector = (Policy::default().selector(&cluster_version, &gates))
        .with_capabilities(Capabilities::new(&gates).with_baseline(""));

    let mut files = BTreeMap::<PathBuf, Vec<String>>::new();
    let selection = payload.select(&selector);
    for selected in selection.included() {
        if !selected.is_deletion() && is_needed_early(selected.manifest()) {
            let path = Path::new(layout::MANIFESTS).join(selected.file_name());
            (files.entry(path).or_default()).push(selected.manifest().json().into());
        }
    }
    let data = payload
        .release()
        .template_data(payload.image(), payload.profile());
    for (name, bytes) in bootstrap_files(&args.payload.root.join(BOOTSTRAP))? {
        let path = Path::new(BOOTSTRAP).join(name);
        let manifests = template::parse(&path.to_string_lossy(), &bytes, &data)?;
        files.insert(path, manifests.iter().map(|m| m.json().into()).collect());
    }
    Ok(files)
}

const BOOTSTRAP: &str = "bootstrap";

/// The operator's own manifests, less those of monitoring, which comes much later; and the
/// policies that nodes need to pull their first images.
fn is_needed_early(manifest: &Manifest) -> bool {
    let id = manifest.id();
    match manifest.origin().file().strip_prefix("manifests/") {
        Some(name) => !name.starts_with("0000_90_"),
        None => (["ClusterImagePolicy", "ImagePolicy"].iter())
            .any(|kind| id.is("config.openshift.io", kind)),
    }
}

/// The templates of the operator's bootstrap pod, or ours where the image holds none.
fn bootstrap_files(folder: &Path) -> Result<Vec<(String, Vec<u8>)>, Errors> {
    let unreadable = |error: std::io::Error| {
        plimsoll_manifest::Error::new(folder.to_string_lossy(), error.to_string())
    };
    if !folder.try_exists().map_err(unreadable)? {
        let pod = include_bytes!("bootstrap-pod.yaml");
        return Ok(vec![("bootstrap-pod.yaml".into(), pod.into())]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if layout::holds_manifests(&name) {
            files.push((name, plimsoll_manifest::read_bytes(entry.path())?));
        }
    }
    Ok(files)
}

fn read_one<T: serde::de::DeserializeOwned + Default>(
    path: &Option<PathBuf>,
    kind: &str,
) -> Result<T, Errors> {
    let Some(path) = path else {
        return Ok(T::default());
    };
    match plimsoll_manifest::read(path)?.as_slice() {
        [one] if one.id().is("config.openshift.io", kind) => serde_json::from_str(one.json())
            .map_err(|error| one.origin().error(error.to_string()).into()),
        _ => {
            let cause = format!("must hold one {kind} and nothing else");
            Err(plimsoll_manifest::Error::new(path.to_string_lossy(), cause).into())
        }
    }
}
