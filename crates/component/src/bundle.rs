//! A component, read so that it can be shipped.

use std::path::{Component as Step, Path};

use plimsoll_manifest::{Error, Errors, Manifest, decode_text, read_bytes};

use crate::{
    UNKNOWN_VERSION,
    component::{Component, Source},
    config::FILE,
    init,
    order::{self, Dependency, Group},
    sources,
};

/// A component at one version: its manifests, and the files that they come from.
#[derive(Debug)]
pub struct Bundle {
    pub(crate) source: Source,
    pub(crate) component: Component,
    /// Each file's path inside the folder, and its text.
    files: Vec<(String, String)>,
}

impl Bundle {
    /// Reads and checks the component in `folder`.
    pub fn read(folder: &Path, version: &str) -> Result<Self, Errors> {
        Self::load(Source {
            folder: folder.to_owned(),
            version: version.to_owned(),
            namespace: None,
        })
    }

    /// The component that `component init` would make of `folder`. Nothing is written. The default name is the
    /// folder's.
    pub fn draft(folder: &Path, name: Option<&str>) -> Result<Self, Errors> {
        let config = init::draft(folder, name, None)?;
        let source = Source {
            folder: folder.to_owned(),
            version: UNKNOWN_VERSION.to_owned(),
            namespace: None,
        };
        let component = source.parse(config.as_bytes(), &mut |_| {})?;
        Self::new(source, component, Some(&config))
    }

    pub(crate) fn load(source: Source) -> Result<Self, Errors> {
        let component = source.load(&mut |_| {})?;
        Self::new(source, component, None)
    }

    fn new(source: Source, component: Component, config: Option<&str>) -> Result<Self, Errors> {
        let (mut files, mut errors) = (Vec::new(), Errors::new());
        for file in &component.files {
            let read = path_inside(&source.folder, file).and_then(|path| {
                let text = match config.filter(|_| path == FILE) {
                    Some(config) => config.to_owned(),
                    None => decode_text(&file.to_string_lossy(), &read_bytes(file)?)?.into_owned(),
                };
                Ok((path, text))
            });
            match read {
                Ok(file) => files.push(file),
                Err(error) => errors.push(error),
            }
        }
        errors.into_result(Self {
            source,
            component,
            files,
        })
    }

    /// The component's name.
    pub fn name(&self) -> &str {
        &self.component.name
    }

    /// The namespace of its operator, and of manifests that name none.
    pub fn namespace(&self) -> &str {
        &self.component.namespace
    }

    /// The manifests of all its tasks.
    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.component.manifests()
    }

    /// Each manifest with the namespace that its object will have, which is empty for a cluster-scoped one.
    pub fn placed_manifests(&self) -> Vec<(&Manifest, &str)> {
        let all = Vec::from_iter(self.manifests().cloned());
        let scopes = plimsoll_rollout::are_namespaced(&all);
        let placed = (self.manifests().zip(scopes)).map(|(manifest, is_namespaced)| {
            let namespace = order::namespace_of(manifest, self.namespace());
            (manifest, if is_namespaced { namespace } else { "" })
        });
        placed.collect()
    }

    /// Whether `path` is a manifest file, a folder that holds one, or a folder with a
    /// `component.yaml`.
    pub fn has_manifests(path: &Path) -> bool {
        match path.is_dir() {
            true => path.join(FILE).exists() || sources::holds_manifests(path),
            false => crate::files::is_manifest(path),
        }
    }

    /// Each file's path inside the folder and its text, `component.yaml` included.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        (self.files.iter()).map(|(path, text)| (path.as_str(), text.as_str()))
    }

    /// Likely mistakes that do not stop the component from running.
    pub fn warnings(&self) -> Errors {
        warnings(&self.source.folder, &self.component)
    }

    /// A warning for each Secret with values, for when the files go into an image.
    pub fn exposed_secrets(&self) -> impl Iterator<Item = Error> {
        let has_values = |secret: &&Manifest| {
            let secret = secret.to_value();
            let values = ["data", "stringData"].map(|key| secret[key].as_object());
            values.iter().flatten().any(|map| !map.is_empty())
        };
        let secrets = self.manifests().filter(|one| one.id().is("", "Secret"));
        secrets.filter(has_values).map(|secret| {
            let cause = format!("whoever may pull the image can read {}", secret.id());
            secret.origin().error(cause)
        })
    }

    /// The dependencies between these components, by their indices.
    pub fn dependencies<'a>(bundles: &[&'a Self]) -> Vec<Dependency<'a>> {
        let group = |bundle: &&'a Self| Group {
            namespace: bundle.namespace(),
            manifests: bundle.manifests().collect(),
        };
        order::dependencies(&Vec::from_iter(bundles.iter().map(group)))
    }
}

fn path_inside(folder: &Path, file: &Path) -> Result<String, Error> {
    let name = |step: Step<'_>| match step {
        Step::Normal(name) => name.to_str().map(str::to_owned),
        _ => None,
    };
    let steps = (file.strip_prefix(folder).ok())
        .and_then(|path| path.components().map(name).collect::<Option<Vec<_>>>());
    steps.map(|steps| steps.join("/")).ok_or_else(|| {
        let folder = folder.display();
        let cause = format!("only files inside {folder} can be mounted; copy it there");
        Error::new(file.to_string_lossy(), cause)
    })
}

pub(crate) fn warnings(folder: &Path, component: &Component) -> Errors {
    let mut warnings = Errors::from_iter(sources::kustomization(folder));
    for need in order::dependencies(&component.task_groups()) {
        if need.is_certain && need.provider > need.user {
            warnings.push(need.needing.origin().error(format!(
                "{} needs {}, which comes only with the later task {}; move that task up in {FILE}",
                need.needing.id(),
                need.providing.id(),
                component.tasks[need.provider].name
            )));
        }
    }
    for manifest in component.manifests() {
        let hooks = manifest.annotation("helm.sh/hook").unwrap_or_default();
        if !hooks.is_empty() && !hooks.contains("install") && !hooks.contains("upgrade") {
            warnings.push(manifest.origin().error(format!(
                "{} is a Helm hook for {hooks:?}, but will be applied at once like any manifest",
                manifest.id()
            )));
        }
    }
    warnings.extend(sources::unlisted(folder, &component.files));
    warnings
}
