//! A read-only view of what a component's operator would apply, for `plimsoll plan`.

use std::path::Path;

use plimsoll_apply::{Applier, Settings};
use plimsoll_inventory::Pruning;
use plimsoll_manifest::{Errors, Manifest};
use plimsoll_runtime::{Client, Trigger};

use crate::{
    UNKNOWN_VERSION,
    component::{Component, Source},
    config::FILE,
};

/// A component at one version.
#[derive(Debug)]
pub struct Outline(Component);

impl Outline {
    /// Whether `path` is a component's folder.
    pub fn is_at(path: &Path) -> bool {
        path.join(FILE).is_file()
    }

    /// Reads and checks it as its operator would. Without a version, it has the operator's default one.
    pub fn read(
        folder: &Path,
        version: Option<&str>,
        namespace: Option<&str>,
    ) -> Result<Self, Errors> {
        let source = Source {
            folder: folder.to_owned(),
            version: version.unwrap_or(UNKNOWN_VERSION).to_owned(),
            namespace: namespace.map(Into::into),
        };
        source.load(&mut |_| {}).map(Self)
    }

    /// The component's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The namespace of its operator, and of manifests that name none.
    pub fn namespace(&self) -> &str {
        &self.0.namespace
    }

    /// Each task's name, the feature gate that it needs, and its manifests.
    pub fn tasks(&self) -> impl Iterator<Item = (&str, Option<&str>, &[Manifest])> {
        (self.0.tasks.iter()).map(|task| (&*task.name, task.gate.as_deref(), &*task.manifests))
    }

    /// Whether it deletes the objects that were removed from its manifests.
    pub fn pruning(&self) -> Pruning {
        self.0.pruning()
    }

    /// An applier with the same settings as its operator's, for dry runs.
    pub fn applier(&self, client: &Client) -> Applier {
        let applier = Applier::new(client, self.0.settings(), &Trigger::new());
        applier.ignore(&self.0.ignore);
        applier.expect(self.0.manifests());
        applier
    }
}

impl Component {
    pub(crate) fn settings(&self) -> Settings {
        let settings = Settings::new(&self.name).default_namespace(&self.namespace);
        settings.own_deployment(&self.namespace, &self.operator_name())
    }
}
