//! A release's folder, read and checked as a whole.

use std::{
    collections::HashMap,
    fs, io,
    path::{Path, PathBuf},
};

use plimsoll_apply::CREATE_ONLY;
use plimsoll_component::Bundle;
use plimsoll_manifest::{Error, Errors, Origin, decode_text, read_bytes, typed, typed::Place};
use plimsoll_payload::layout::COMPONENTS;
use plimsoll_verify::{COSIGN_KEY_PREFIX, Trust};
use serde_json::Value;

use super::{
    config::{Config, DEFAULT_RUN_LEVEL, FILE, OperatorConfig},
    operator::{IMAGE, operator},
};

pub(super) const COMPONENT_FILE: &str = "component.yaml";
/// A component of one of these names would have the objects or the label of the cluster-version operator.
const RESERVED: [&str; 3] = ["cluster-version", "cluster-version-operator", "version"];
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

pub(super) struct Platform {
    folder: PathBuf,
    pub(super) version: String,
    pub(super) members: Vec<Member>,
    /// Public keys in PEM.
    pub(super) trust: Vec<String>,
    pub(super) prune: bool,
    pub(super) operator: OperatorConfig,
}

pub(super) struct Member {
    pub(super) bundle: Bundle,
    pub(super) run_level: u8,
    /// The objects that run its operator.
    pub(super) objects: Vec<Value>,
    folder: PathBuf,
    place: Place,
}

impl Platform {
    /// Reports every problem.
    pub(super) fn read(folder: &Path, version: &str) -> Result<Self, Errors> {
        let path = folder.join(FILE);
        if folder.is_dir() && !path.exists() {
            let shown = folder.display();
            let cause = format!("there is no such file; `plimsoll release init {shown}` writes it");
            return Err(Error::new(path.to_string_lossy(), cause).into());
        }
        let (config, top) = typed::read::<Config>(&path.to_string_lossy(), &read_bytes(&path)?)?;
        let mut errors = Errors::new();
        config.check(&top, &mut errors);
        let mut platform = Self {
            folder: folder.to_owned(),
            version: version.to_owned(),
            members: Vec::new(),
            trust: Vec::new(),
            prune: config.prune == Some(true),
            operator: config.operator.unwrap_or_default(),
        };
        for (index, entry) in config.components.iter().enumerate() {
            let place = top.key("components").item(index);
            let level = entry.run_level().unwrap_or(DEFAULT_RUN_LEVEL);
            if let Err(problems) = platform.add(&entry.path, level, place) {
                errors.append(problems);
            }
        }
        for (index, path) in config.trust.iter().flatten().enumerate() {
            match read_key(&folder.join(path)) {
                Ok(key) => platform.trust.push(key),
                Err(error) => errors.push(top.key("trust").item(index).error(error.to_string())),
            }
        }
        platform.render(&mut errors);
        platform.check_objects(&mut errors);
        platform.check_pod_security(&mut errors);
        platform.check_order(&mut errors);
        errors.into_result(platform)
    }

    fn add(&mut self, path: &str, run_level: u8, place: Place) -> Result<(), Errors> {
        let folder = self.folder.join(path);
        let refuse = |cause: String| Err(place.key("path").error(cause).into());
        let shown = folder.display();
        if !folder.is_dir() {
            return refuse(format!("there is no folder {shown}"));
        } else if !folder.join(COMPONENT_FILE).exists() {
            return refuse(format!(
                "{shown} has no {COMPONENT_FILE}; `plimsoll component init {shown}` writes it"
            ));
        }
        let bundle = Bundle::read(&folder, &self.version)?;
        let name = bundle.name();
        if let Some(other) = (self.members.iter()).find(|other| other.bundle.name() == name) {
            let line = other.place.line();
            return refuse(format!("line {line} also has a component named {name}"));
        } else if RESERVED.contains(&name) {
            return refuse(format!("the name {name} is the cluster-version operator's"));
        } else if name.contains("--") {
            return refuse(format!(
                "the name {name} has two hyphens in a row, which a payload's file names cannot have"
            ));
        }
        self.members.push(Member {
            bundle,
            run_level,
            objects: Vec::new(),
            folder,
            place,
        });
        Ok(())
    }

    fn bundles(&self) -> Vec<&Bundle> {
        self.members.iter().map(|member| &member.bundle).collect()
    }

    fn render(&mut self, errors: &mut Errors) {
        let bundles = self.bundles();
        let rendered = Vec::from_iter(bundles.iter().map(|bundle| {
            let mut others = bundles.clone();
            others.retain(|other| other.name() != bundle.name());
            bundle.objects(IMAGE, &format!("/{COMPONENTS}/{}", bundle.name()), &others)
        }));
        for (member, objects) in self.members.iter_mut().zip(rendered) {
            match objects {
                Ok(objects) => member.objects = objects,
                Err(problems) => errors.append(problems),
            }
        }
    }

    /// Two operators that apply the same object would keep overwriting each other.
    fn check_objects(&self, errors: &mut Errors) {
        // By object, the component and manifest that hold it; none for an operator's own.
        let mut seen = HashMap::<_, Option<(&str, &Origin)>>::new();
        let own = operator(IMAGE);
        let all = (self.members.iter()).flat_map(|member| &member.objects);
        for object in own.iter().chain(all) {
            let text = |pointer| object.pointer(pointer).and_then(Value::as_str);
            let group = text("/apiVersion").and_then(|version| version.split_once('/'));
            let [kind, namespace, name] =
                ["/kind", "/metadata/namespace", "/metadata/name"].map(|at| text(at).unwrap_or(""));
            let key = (group.map_or("", |(group, _)| group), kind, namespace, name);
            if kind != "Namespace" {
                seen.insert(key, None);
            }
        }
        for bundle in self.members.iter().map(|member| &member.bundle) {
            for (manifest, namespace) in bundle.placed_manifests() {
                let (id, origin) = (manifest.id(), manifest.origin());
                let is_shared = manifest.annotation(CREATE_ONLY).is_some();
                let key = (id.group(), id.kind(), namespace, id.name());
                match seen.get(&key) {
                    _ if is_shared => {}
                    Some(None) => errors.push(origin.error(format!(
                        "{id} has the name of an operator's own object; rename it"
                    ))),
                    Some(Some((owner, first))) if *owner != bundle.name() => {
                        errors.push(origin.error(format!(
                            "{id} is also in the component {owner}, at {first}; keep one, or mark the other {CREATE_ONLY}"
                        )));
                    }
                    _ => drop(seen.insert(key, Some((bundle.name(), origin)))),
                }
            }
        }
    }

    fn check_pod_security(&self, errors: &mut Errors) {
        let bundles = self.bundles();
        let hosts_operator = |name: &str| bundles.iter().any(|one| one.namespace() == name);
        for manifest in bundles.iter().flat_map(|bundle| bundle.manifests()) {
            let (id, origin) = (manifest.id(), manifest.origin());
            if self.operator.has_host_network()
                && id.is("", "Namespace")
                && hosts_operator(id.name())
                && let Some(level) =
                    manifest.to_value()["metadata"]["labels"][POD_SECURITY].as_str()
                && level != "privileged"
            {
                errors.push(origin.error(format!(
                        "{id} enforces the Pod Security level {level:?}, which forbids the operator's hostNetwork"
                    )));
            }
        }
    }

    fn check_order(&self, errors: &mut Errors) {
        for need in Bundle::dependencies(&self.bundles()) {
            let [user, provider] = [need.user, need.provider].map(|index| &self.members[index]);
            if need.is_certain && provider.run_level > user.run_level {
                errors.push(user.place.error(format!(
                    "{} is at run level {}, but its {} ({}) needs {}, which {} brings only at run level {}",
                    user.bundle.name(),
                    user.run_level,
                    need.needing.id(),
                    need.needing.origin(),
                    need.providing.id(),
                    provider.bundle.name(),
                    provider.run_level,
                )));
            }
        }
    }

    pub(super) fn warnings(&self) -> Errors {
        let mut warnings = Errors::new();
        if self.trust.is_empty() {
            let cause = "trust names no key, so every update from this release will need --force";
            warnings.push(Error::new(self.folder.join(FILE).to_string_lossy(), cause));
        }
        let real = |path: &Path| path.canonicalize().unwrap_or_default();
        let listed = Vec::from_iter(self.members.iter().map(|member| real(&member.folder)));
        for path in entries(&self.folder).unwrap_or_default() {
            let is_listed = listed.iter().any(|member| member.starts_with(real(&path)));
            let is_inside = listed.iter().any(|member| real(&path).starts_with(member));
            if !is_listed && !is_inside && !path.ends_with(FILE) && Bundle::has_manifests(&path) {
                let cause = format!("{FILE} does not list this, so it is left out");
                warnings.push(Error::new(path.to_string_lossy(), cause));
            }
        }
        for member in &self.members {
            warnings.append(member.bundle.warnings());
            warnings.extend(member.bundle.exposed_secrets());
        }
        warnings
    }
}

/// The entries of a folder that are not hidden, sorted by name.
pub(super) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with('.') {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

pub(super) fn read_key(path: &Path) -> Result<String, Error> {
    let (name, bytes) = (path.to_string_lossy(), read_bytes(path)?);
    let text = decode_text(&name, &bytes)?;
    if text.contains("PRIVATE KEY") {
        let cause =
            "is a private key, which must not be shipped; name the public one, such as cosign.pub";
        return Err(Error::new(&name, cause));
    }
    let entry = format!("{COSIGN_KEY_PREFIX}1");
    Trust::parse(&[(entry.clone(), text.to_string())].into()).map_err(|error| {
        Error::new(
            &name,
            error.to_string().replacen(&format!("{entry}: "), "", 1),
        )
    })?;
    Ok(format!("{}\n", text.trim()))
}
