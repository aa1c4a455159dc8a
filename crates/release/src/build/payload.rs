//! The files that a release adds to the Plimsoll image.

use std::collections::BTreeMap;

use plimsoll_apply::CREATE_ONLY;
use plimsoll_clusterversion::{NAME, NAMESPACE};
use plimsoll_payload::{
    DEFAULT_PROFILE, Payload, Source,
    annotation::{COMPONENT, INCLUDE_PREFIX},
    layout::{self, COMPONENTS, IMAGE_REFERENCES, MANIFESTS, RELEASE_METADATA},
};
use plimsoll_runtime::Error;
use plimsoll_verify::{CONFIG_MAP_ANNOTATION, COSIGN_KEY_PREFIX};
use serde_json::{Value, json};

use super::{
    operator::{IMAGE, configure, operator},
    platform::{Member, Platform},
};

const CRDS: [&str; 2] = [
    include_str!("../../crds/clusteroperators.yaml"),
    include_str!("../../crds/clusterversions.yaml"),
];

/// Each file's text, by its path from the image's root.
pub(super) fn files(platform: &Platform) -> Result<BTreeMap<String, String>, Error> {
    let version = &platform.version;
    let mut details = json!({"plimsoll.dev/owner-references": "false"});
    if platform.prune {
        details["plimsoll.dev/prune"] = "true".into();
    }
    let metadata =
        json!({"kind": "cincinnati-metadata-v0", "version": version, "metadata": details});
    let references = json!({
        "apiVersion": "image.openshift.io/v1",
        "kind": "ImageStream",
        "metadata": {"name": version},
        "spec": {"tags": []},
    });
    let mut files = BTreeMap::from([
        (RELEASE_METADATA.to_owned(), format!("{metadata:#}\n")),
        (IMAGE_REFERENCES.to_owned(), format!("{references:#}\n")),
        template(0, NAME, own_objects(platform)?)?,
    ]);
    for member in &platform.members {
        let (name, objects) = (member.bundle.name(), objects(platform, member));
        files.extend([template(member.run_level, name, objects)?]);
    }
    // Check that an operator can load the payload before it is pushed.
    let source = Source::memory("the release", files.clone());
    Payload::load(source, IMAGE, DEFAULT_PROFILE).map_err(Error::usage)?;

    for bundle in platform.members.iter().map(|member| &member.bundle) {
        for (path, text) in bundle.files() {
            let path = format!("{COMPONENTS}/{}/{path}", bundle.name());
            files.insert(path, text.to_owned());
        }
    }
    let size: usize = (files.iter().map(|(path, text)| path.len() + text.len())).sum();
    if size > layout::MAX_BYTES || files.len() > layout::MAX_FILES {
        return Err(Error::usage(format!(
            "the release passes the limit of {} MiB or {} files",
            layout::MAX_BYTES >> 20,
            layout::MAX_FILES
        )));
    }
    Ok(files)
}

/// Run level 0, which is also what `plimsoll install` creates.
fn own_objects(platform: &Platform) -> Result<Vec<Value>, Error> {
    let mut objects = Vec::new();
    for crd in CRDS {
        let manifests = plimsoll_manifest::parse("a CRD", crd.as_bytes()).map_err(Error::failed)?;
        objects.extend(manifests.iter().map(|manifest| manifest.to_value()));
    }
    for mut object in configure(operator(IMAGE), &platform.operator) {
        if object["kind"] == "Namespace" && platform.operator.has_host_network() {
            object["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] =
                "privileged".into();
        }
        if object["kind"] == "Deployment" && !platform.trust.is_empty() {
            objects.push(trust(&platform.trust));
        }
        objects.push(object);
    }
    Ok(objects)
}

fn trust(keys: &[String]) -> Value {
    let entries = (1..).zip(keys);
    let entries = entries.map(|(number, key)| (format!("{COSIGN_KEY_PREFIX}{number}"), key));
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {
            "name": "release-verification",
            "namespace": NAMESPACE,
            "annotations": {CONFIG_MAP_ANNOTATION: ""},
        },
        "data": BTreeMap::from_iter(entries),
    })
}

/// The objects that run a component's operator, and the ClusterOperator that the release waits for.
fn objects(platform: &Platform, member: &Member) -> Vec<Value> {
    let name = member.bundle.name();
    let mut objects = configure(member.objects.clone(), &platform.operator);
    // The image tells two builds of one version apart.
    let versions = json!([
        {"name": "operator", "version": platform.version},
        {"name": "operator-image", "version": IMAGE},
    ]);
    objects.push(json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": name},
        "spec": {},
        "status": {"versions": versions},
    }));
    for object in &mut objects {
        object["metadata"]["annotations"][COMPONENT] = name.into();
        // A component may have a manifest of its namespace, which must then be the only one that counts.
        if object["kind"] == "Namespace" {
            object["metadata"]["annotations"][CREATE_ONLY] = "true".into();
        }
    }
    objects
}

/// A path and a Go template. Braces in a user's names stay text.
fn template(level: u8, name: &str, mut objects: Vec<Value>) -> Result<(String, String), Error> {
    for object in &mut objects {
        let profile = format!("{INCLUDE_PREFIX}{DEFAULT_PROFILE}");
        object["metadata"]["annotations"][profile] = "true".into();
    }
    let text = plimsoll_component::to_yaml(&objects)?
        .replace("{{", r#"{{"{{"}}"#)
        .replace(&format!(" {IMAGE}\n"), " \"{{.ReleaseImage}}\"\n");
    let path = format!("{MANIFESTS}/0000_{level:02}_{name}_operator.yaml");
    Ok((path, text))
}
