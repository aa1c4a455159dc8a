//! `component render`: the objects that run a component's operator in a cluster.

use std::path::{Component as Step, Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_apply::CREATE_ONLY;
use plimsoll_featuregates::FeatureGate;
use plimsoll_manifest::{decode_text, read_bytes};
use plimsoll_rollout::{Packaging, Permissions};
use plimsoll_runtime::Error;
use serde_json::{Map, Value, json};

use crate::{
    SourceArgs,
    component::Component,
    mounted::{self, Mounted},
};

const RBAC: &str = "rbac.authorization.k8s.io";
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
        // A Secret's values must not become readable to everyone who may read ConfigMaps.
        let secret = (component.manifests()).any(|manifest| manifest.id().is("", "Secret"));
        let mounted = Mounted::new(&name, secret, &json!([data, items]), &source.version);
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
        let files = json!({
            "apiVersion": "v1",
            "kind": mounted.resource().kind(),
            "metadata": {"name": mounted.name, "namespace": namespace},
            "immutable": true,
            "data": data,
        });
        let args = [
            "component",
            "start",
            MOUNT,
            &format!("--namespace={namespace}"),
        ];
        let packaging = Packaging::new(&name, namespace, &self.image, &args)
            .env(json!({"name": "RELEASE_VERSION", "value": source.version}))
            .env(json!({"name": mounted::VARIABLE, "value": mounted.to_string()}))
            .mount(MOUNT, volume);
        let created = component
            .manifests()
            .map(|manifest| manifest.id())
            .filter(|id| id.is("", "Namespace"));
        let packaging = created.fold(packaging, |packaging, id| {
            packaging.creates_namespace(id.name())
        });
        let extra = own_role(&mounted::role_name(&name), namespace, &name)
            .into_iter()
            .chain([files]);
        let objects = packaging.objects(&permissions(&component, &mounted), extra);
        refuse_clashes(&component, &objects)?;
        Ok(objects)
    }
}

/// A Role whose rules the operator writes, and its binding. It has none here, so that applying it again keeps them.
fn own_role(role: &str, namespace: &str, account: &str) -> [Value; 2] {
    let metadata = json!({"name": role, "namespace": namespace});
    let mut created_once = metadata.clone();
    created_once["annotations"] = json!({CREATE_ONLY: "true"});
    [
        json!({"apiVersion": format!("{RBAC}/v1"), "kind": "Role", "metadata": created_once}),
        json!({
            "apiVersion": format!("{RBAC}/v1"),
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }),
    ]
}

fn permissions(component: &Component, mounted: &Mounted) -> Permissions {
    let manifests: Vec<_> = component.manifests().cloned().collect();
    let (operator, namespace) = (component.operator_name(), &component.namespace);
    let role = mounted::role_name(&operator);
    let mut permissions = Permissions::for_runner(&component.name, namespace, &component.name)
        .allow_manifests(&manifests, namespace)
        .allow(
            namespace,
            "apps",
            "deployments",
            &operator,
            &["list", "watch"],
        )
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
