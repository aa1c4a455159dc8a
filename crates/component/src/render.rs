//! `component render`: the objects that run a component's operator in a cluster.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_featuregates::FeatureGate;
use plimsoll_image::{Archive, Destination, Image, RegistryArgs};
use plimsoll_manifest::{Errors, Manifest};
use plimsoll_rollout::{KeptRoles, Packaging, Permissions, own_role};
use plimsoll_runtime::Error;
use serde_json::{Map, Value, json};

use crate::{
    Bundle, SourceArgs,
    component::Component,
    mounted::{self, Mounted},
};

const DEFAULT_IMAGE: &str = concat!("plimsoll:", env!("CARGO_PKG_VERSION"));
const RBAC: &str = "rbac.authorization.k8s.io";
const MOUNT: &str = "/etc/component";
/// The API server's limit on the values of a ConfigMap or Secret.
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;

/// The flags of `component render`.
#[derive(Debug, clap::Args)]
pub struct RenderArgs {
    #[command(flatten)]
    source: SourceArgs,

    /// The Plimsoll image to run; with --push, to build on [default: plimsoll:VERSION; with --push, this program]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,

    /// Ship the folder in an image that is pushed here, so that it may have any size
    #[arg(long, value_name = "REF")]
    push: Option<Destination>,

    #[command(flatten)]
    registry: RegistryArgs,
}

/// How a component's files reach its operator.
#[derive(Clone, Copy)]
enum Files<'a> {
    Mounted,
    /// At this path of the operator's image.
    InImage(&'a str),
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
            image: Some(image.to_owned()),
            push: None,
            registry: RegistryArgs::default(),
        }
    }

    /// The objects, in an order that can be applied.
    pub fn objects(self) -> Result<Vec<Value>, Error> {
        let bundle = Bundle::load(self.source.into_source()).map_err(Error::usage)?;
        let image = self.image.as_deref().unwrap_or(DEFAULT_IMAGE);
        objects(&bundle, image, Files::Mounted, &[]).map_err(Error::usage)
    }

    /// Also prints warnings, and pushes the image if one is asked for.
    pub(crate) async fn run(self) -> Result<Vec<Value>, Error> {
        let bundle = Bundle::load(self.source.into_source()).map_err(Error::usage)?;
        let render = |image, files| objects(&bundle, image, files, &[]).map_err(Error::usage);
        crate::warn(&bundle.warnings());
        let Some(destination) = &self.push else {
            let image = self.image.as_deref().unwrap_or(DEFAULT_IMAGE);
            return render(image, Files::Mounted);
        };
        // Nothing is pushed for a component that is then refused.
        render(DEFAULT_IMAGE, Files::InImage(MOUNT))?;
        crate::warn(&bundle.exposed_secrets().collect());
        let mut layer = Archive::new(0, MOUNT.trim_start_matches('/'));
        for (path, text) in bundle.files() {
            layer.file(path, text);
        }
        let mut image = Image::base(self.image.as_deref(), &self.registry).await?;
        image.add(layer)?;
        let version = &bundle.source.version;
        let pushed = image.push(destination, version, &self.registry).await?;
        objects(&bundle, &pushed, Files::InImage(MOUNT), &[]).map_err(Error::usage)
    }
}

impl Bundle {
    /// The objects that run the component's operator from `image`, which holds the files at `path`. The CRDs of `neighbours` give
    /// the plural and scope of their kinds.
    pub fn objects(
        &self,
        image: &str,
        path: &str,
        neighbours: &[&Self],
    ) -> Result<Vec<Value>, Errors> {
        objects(self, image, Files::InImage(path), neighbours)
    }
}

fn objects(
    bundle: &Bundle,
    image: &str,
    files: Files<'_>,
    neighbours: &[&Bundle],
) -> Result<Vec<Value>, Errors> {
    let component = &bundle.component;
    let (name, namespace) = (component.operator_name(), &component.namespace);
    let folder = match files {
        Files::Mounted => MOUNT,
        Files::InImage(path) => path,
    };
    let args = [
        "component",
        "start",
        folder,
        &format!("--namespace={namespace}"),
    ];
    let mut packaging = Packaging::new(&name, namespace, image, &args)
        .env(json!({"name": "RELEASE_VERSION", "value": bundle.source.version}));
    let manifests = Vec::from_iter(component.manifests().cloned());
    let crds = crds_used(&manifests, neighbours);
    let (mut permissions, mut extra) = (permissions(component, &manifests, &crds), Vec::new());
    if component.prune {
        let kept = KeptRoles::new(&name, namespace, &manifests, &crds);
        permissions = kept.allow(permissions);
        extra.extend(kept.objects());
    }
    if let Files::Mounted = files {
        let (mounted, holder, volume) = mount(bundle)?;
        packaging = packaging
            .env(json!({"name": mounted::VARIABLE, "value": mounted.to_string()}))
            .mount(MOUNT, volume);
        permissions = allow_old_files(permissions, component, &mounted);
        extra.extend(own_role(
            &mounted::role_name(&name),
            namespace,
            namespace,
            &name,
        ));
        extra.push(holder);
    } else {
        packaging = packaging.env(json!({"name": "OPERATOR_IMAGE", "value": image}));
    }
    let created = component
        .manifests()
        .map(|manifest| manifest.id())
        .filter(|id| id.is("", "Namespace"));
    let packaging = created.fold(packaging, |packaging, id| {
        packaging.creates_namespace(id.name())
    });
    let objects = packaging.objects(&permissions, extra);
    name_conflicts(component, &objects).into_result(objects)
}

/// The ConfigMap or Secret that holds the files, and the volume of it.
fn mount(bundle: &Bundle) -> Result<(Mounted, Value, Value), Errors> {
    let (component, (data, items)) = (&bundle.component, pack(bundle)?);
    // A Secret's values must not become readable to everyone who may read ConfigMaps. A Secret may
    // also be in a template's other branch, in a comment or inside another object, so the text is
    // searched too.
    let suggests_secret = |word: &str| word == "Secret" || word == "stringData";
    let may_hold_secret =
        |text: &str| (text.split(|c: char| !c.is_alphanumeric())).any(suggests_secret);
    let secret = (component.manifests()).any(|manifest| manifest.id().is("", "Secret"))
        || bundle.files().any(|(_, text)| may_hold_secret(text));
    let (name, content) = (component.operator_name(), json!([data, items]));
    let mounted = Mounted::new(&name, secret, &content, &bundle.source.version);
    let (data, volume) = match secret {
        true => (
            encoded(data),
            json!({"name": "component", "secret": {"secretName": mounted.name, "items": items}}),
        ),
        false => (
            data.into(),
            json!({"name": "component", "configMap": {"name": mounted.name, "items": items}}),
        ),
    };
    let holder = json!({
        "apiVersion": "v1",
        "kind": mounted.resource().kind(),
        "metadata": {"name": mounted.name, "namespace": component.namespace},
        "immutable": true,
        "data": data,
    });
    Ok((mounted, holder, volume))
}

fn allow_old_files(
    permissions: Permissions,
    component: &Component,
    mounted: &Mounted,
) -> Permissions {
    let namespace = &component.namespace;
    let role = mounted::role_name(&component.operator_name());
    let mut permissions = permissions
        .allow(namespace, RBAC, "roles", &role, &["get", "patch"])
        .allow(
            namespace,
            "",
            mounted.resource().plural(),
            &mounted.name,
            &["delete"],
        );
    for shared in component.shared_files() {
        let resource = shared.resource();
        permissions = permissions.allow(
            namespace,
            "",
            resource.plural(),
            &shared.name,
            &["get", "delete"],
        );
    }
    permissions
}

fn crds_used(manifests: &[Manifest], neighbours: &[&Bundle]) -> Vec<Manifest> {
    let is_used = |crd: &&Manifest| manifests.iter().any(|manifest| crd.defines(manifest.id()));
    let crds = neighbours.iter().flat_map(|bundle| bundle.manifests());
    let crds = crds.filter(|manifest| manifest.id().is_crd());
    crds.filter(is_used).cloned().collect()
}

fn permissions(component: &Component, manifests: &[Manifest], crds: &[Manifest]) -> Permissions {
    let (operator, namespace) = (component.operator_name(), &component.namespace);
    let permissions = Permissions::for_runner(&component.name, namespace, &component.name)
        .allow_manifests_beside(manifests, namespace, crds)
        .allow(
            namespace,
            "apps",
            "deployments",
            &operator,
            &["list", "watch"],
        );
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
fn pack(bundle: &Bundle) -> Result<(Map<String, Value>, Vec<Value>), Errors> {
    let (mut data, mut items, mut size) = (Map::new(), Vec::new(), 0);
    for (path, text) in bundle.files() {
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
    if size > MAX_CONFIG_MAP_BYTES {
        let cause = format!(
            "its {size} bytes do not fit a ConfigMap's {MAX_CONFIG_MAP_BYTES}; pass --push REF to ship the folder in an image"
        );
        let folder = bundle.source.folder.to_string_lossy();
        return Err(plimsoll_manifest::Error::new(folder, cause).into());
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

/// The manifests with which the operator would overwrite its own ServiceAccount, files or
/// Deployment.
fn name_conflicts(component: &Component, objects: &[Value]) -> Errors {
    let conflicting = component.manifests().filter(|manifest| {
        let id = manifest.id();
        let here = id.namespace().is_empty() || id.namespace() == component.namespace;
        here && id.kind() != "Namespace"
            && objects.iter().any(|object| {
                object["kind"] == id.kind() && object["metadata"]["name"] == id.name()
            })
    });
    Errors::from_iter(conflicting.map(|manifest| {
        manifest.origin().error(format!(
            "{} has the name of one of the operator's own objects; rename it or the component",
            manifest.id()
        ))
    }))
}
