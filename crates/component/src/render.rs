//! `component render`: the objects that run a component's operator in a cluster.

use std::path::{Component as Step, Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_featuregates::FeatureGate;
use plimsoll_manifest::{decode_text, read_bytes};
use plimsoll_rollout::{Packaging, Permissions};
use plimsoll_runtime::Error;
use serde_json::{Map, Value, json};

use crate::{SourceArgs, component::Component};

const MOUNT: &str = "/etc/component";
/// What the API server allows a ConfigMap's values, and a Secret's.
const LARGEST: usize = 1 << 20;

/// The flags of `component render`.
#[derive(Debug, clap::Args)]
pub struct RenderArgs {
    #[command(flatten)]
    source: SourceArgs,

    /// The Plimsoll image to run
    #[arg(long, value_name = "IMAGE", default_value = concat!("plimsoll:", env!("CARGO_PKG_VERSION")))]
    image: String,
}

impl RenderArgs {
    /// Render the component in `folder` at `version`, to run from `image`.
    pub fn new(folder: &Path, version: &str, image: &str) -> Self {
        let source = SourceArgs {
            folder: folder.to_owned(),
            release_version: version.to_owned(),
            namespace: None,
        };
        Self {
            source,
            image: image.to_owned(),
        }
    }

    /// The objects, in an order that can be applied.
    pub fn objects(self) -> Result<Vec<Value>, Error> {
        let source = self.source.into_source();
        let component = source.load(&mut |_| {}).map_err(Error::usage)?;
        let (name, namespace) = (component.operator_name(), &component.namespace);
        let (data, items) = pack(&component, &source.folder)?;
        let metadata = json!({"name": name, "namespace": namespace});
        // A Secret's values must not become readable to everyone who may read ConfigMaps.
        let (files, volume) = if component
            .manifests()
            .any(|manifest| manifest.id().is("", "Secret"))
        {
            (
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": encoded(data)}),
                json!({"name": "component", "secret": {"secretName": name, "items": items}}),
            )
        } else {
            (
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
                json!({"name": "component", "configMap": {"name": name, "items": items}}),
            )
        };
        let args = [
            "component",
            "start",
            MOUNT,
            &format!("--namespace={namespace}"),
        ];
        let packaging = Packaging::new(&name, namespace, &self.image, &args)
            .env(json!({"name": "RELEASE_VERSION", "value": source.version}))
            .mount(MOUNT, volume);
        let created = component
            .manifests()
            .map(|manifest| manifest.id())
            .filter(|id| id.is("", "Namespace"));
        let packaging = created.fold(packaging, |packaging, id| {
            packaging.creates_namespace(id.name())
        });
        let objects = packaging.objects(&permissions(&component), [files]);
        refuse_clashes(&component, &objects)?;
        Ok(objects)
    }
}

fn permissions(component: &Component) -> Permissions {
    let manifests: Vec<_> = component.manifests().cloned().collect();
    let permissions =
        Permissions::for_runner(&component.name, &component.namespace, &component.name)
            .allow_manifests(&manifests, &component.namespace);
    if component.gates().is_empty() {
        return permissions;
    }
    let crd = format!("{}.{}", FeatureGate::PLURAL, FeatureGate::GROUP);
    permissions
        .allow(
            "",
            FeatureGate::GROUP,
            FeatureGate::PLURAL,
            FeatureGate::NAME,
            &["list", "watch"],
        )
        .allow(
            "",
            "apiextensions.k8s.io",
            "customresourcedefinitions",
            &crd,
            &["watch"],
        )
}

/// The files by key, and the volume items that put each back at its path.
fn pack(component: &Component, folder: &Path) -> Result<(Map<String, Value>, Vec<Value>), Error> {
    let (mut data, mut items, mut size) = (Map::new(), Vec::new(), 0);
    for file in &component.files {
        let shown = file.to_string_lossy();
        let inside = file.strip_prefix(folder).ok().filter(|path| {
            path.components()
                .all(|step| matches!(step, Step::Normal(_)))
        });
        let path = inside.and_then(Path::to_str).ok_or_else(|| {
            Error::usage(format!(
                "{shown}: only files inside {} can be mounted; copy it there",
                folder.display()
            ))
        })?;
        let bytes = read_bytes(file).map_err(Error::usage)?;
        let text = decode_text(&shown, &bytes).map_err(Error::usage)?;
        let mut key = path.replace(
            |c: char| !c.is_ascii_alphanumeric() && !".-".contains(c),
            "_",
        );
        while data.contains_key(&key) {
            key.insert(0, '_');
        }
        size += text.len();
        items.push(json!({"key": key, "path": path}));
        data.insert(key, text.into());
    }
    if size > LARGEST {
        let folder = folder.display();
        return Err(Error::usage(format!(
            "{folder}: its {size} bytes do not fit a ConfigMap's {LARGEST}; put the folder in an image of your own"
        )));
    }
    Ok((data, items))
}

/// With `stringData`, a server-side apply would never remove a file.
fn encoded(files: Map<String, Value>) -> Value {
    let encode = |text: Value| BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
    files
        .into_iter()
        .map(|(key, text)| (key, encode(text)))
        .collect()
}

/// The operator would overwrite its own account, files or Deployment.
fn refuse_clashes(component: &Component, objects: &[Value]) -> Result<(), Error> {
    let clash = component.manifests().find(|manifest| {
        let id = manifest.id();
        let here = id.namespace().is_empty() || id.namespace() == component.namespace;
        here && id.kind() != "Namespace"
            && objects.iter().any(|object| {
                object["kind"] == id.kind() && object["metadata"]["name"] == id.name()
            })
    });
    clash.map_or(Ok(()), |manifest| {
        Err(Error::usage(manifest.origin().error(format!(
            "{} has the name of one of the operator's own objects; rename it or the component",
            manifest.id()
        ))))
    })
}

/// The objects as one YAML stream.
pub fn to_yaml(objects: &[Value]) -> Result<String, Error> {
    let documents = objects
        .iter()
        .map(serde_saphyr::to_string)
        .collect::<Result<Vec<_>, _>>()
        .map_err(Error::failed)?;
    Ok(documents.join("---\n"))
}
