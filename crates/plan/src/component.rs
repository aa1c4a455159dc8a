//! The plan of a component's own objects, alone or inside a release.

use std::path::{Component as PathStep, Path};

use plimsoll_apply::{CREATE_ONLY, DELETE};
use plimsoll_clusterversion::prepare::{Action as Intent, Step};
use plimsoll_component::Outline;
use plimsoll_featuregates::Gates;
use plimsoll_inventory::{Contents, Pruning, Uninstall};
use plimsoll_manifest::Manifest;
use plimsoll_payload::{Release, layout::COMPONENTS};
use plimsoll_source::{Source, answer::Error};
use serde::Serialize;

use crate::{
    compare,
    effect::{Action, Effect},
    item::{Item, Object},
    leftovers::{Leftovers, Successor},
    live::{DryRun, Place},
};

/// What would become of one component.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Component {
    /// Its name.
    pub name: String,
    /// Whether the release no longer holds it. It is then uninstalled if the release prunes, and else left behind.
    pub dropped: bool,
    /// Its tasks, in order.
    pub tasks: Vec<Task>,
    /// What it no longer applies.
    #[serde(flatten)]
    pub leftovers: Leftovers,
}

/// One task of a component.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Task {
    /// Its name.
    pub name: String,
    /// Its manifests.
    pub manifests: Vec<Item>,
}

/// A component that has been read.
pub(crate) struct Loaded {
    pub(crate) outline: Outline,
    /// The start of its files' paths, which a plan leaves out.
    root: String,
}

/// What components are compared with.
pub(crate) struct Against<'a> {
    pub(crate) source: Option<&'a Source>,
    /// Without a source, the components as they were.
    pub(crate) before: Option<&'a [Loaded]>,
    pub(crate) gates: &'a Gates,
}

impl Loaded {
    pub(crate) fn read(
        folder: &str,
        version: Option<&str>,
        namespace: Option<&str>,
    ) -> Result<Self, Error> {
        Ok(Self {
            outline: Outline::read(Path::new(folder), version, namespace)?,
            root: folder.trim_end_matches('/').to_owned(),
        })
    }

    /// The components whose folders a payload holds.
    pub(crate) fn all_in(source: &plimsoll_payload::Source) -> Result<Vec<Self>, Error> {
        let unusable =
            |cause: &dyn std::fmt::Display| Error::Usage(format!("{}: {cause}", source.location()));
        let files = source.component_files().map_err(|error| unusable(&error))?;
        // Loading the payload says what is wrong with its metadata.
        let Some(release) = Release::read(source).ok().filter(|_| !files.is_empty()) else {
            return Ok(Vec::new());
        };
        let copy = tempfile::tempdir().map_err(|error| unusable(&error))?;
        for file in &files {
            if !Path::new(file)
                .components()
                .all(|step| matches!(step, PathStep::Normal(_)))
            {
                return Err(unusable(&format_args!(
                    "{file:?} is not a path inside the release"
                )));
            }
            let (path, bytes) = (
                copy.path().join(file),
                source.read(file).map_err(|e| unusable(&e))?,
            );
            (path.parent().map_or(Ok(()), std::fs::create_dir_all))
                .and_then(|()| std::fs::write(&path, bytes))
                .map_err(|error| unusable(&error))?;
        }
        let root = copy.path().to_string_lossy().into_owned();
        let folders = files
            .iter()
            .filter_map(|file| file.strip_suffix("/component.yaml"));
        let is_top = |folder: &&str| Path::new(folder).parent() == Some(Path::new(COMPONENTS));
        let read = |folder: &str| {
            let outline = Outline::read(&copy.path().join(folder), Some(release.version()), None);
            let named = |errors: plimsoll_manifest::Errors| {
                errors.to_string().replace(&root, source.location())
            };
            Ok(Self {
                outline: outline.map_err(|errors| Error::Usage(named(errors)))?,
                root: root.clone(),
            })
        };
        folders.filter(is_top).map(read).collect()
    }

    /// Each with the number of its task.
    fn steps(&self, gates: &Gates) -> (Vec<Step>, Vec<usize>) {
        let tasks = self.outline.tasks().enumerate();
        let steps = tasks.flat_map(|(number, (_, gate, manifests))| {
            let is_on = gate.is_none_or(|gate| {
                gates.is_enabled(gate.trim_start_matches('-')) != gate.starts_with('-')
            });
            (manifests.iter())
                .map(move |manifest| (Step::new(manifest.clone(), intent(manifest, is_on)), number))
        });
        steps.unzip()
    }

    pub(crate) async fn plan(&self, against: &Against<'_>, notes: &mut Vec<String>) -> Component {
        let (outline, home) = (&self.outline, self.outline.namespace());
        let (steps, numbers) = self.steps(against.gates);
        let next = Successor {
            operator: outline.name(),
            namespace: home,
            contents: Contents::new([], steps.iter().map(|step| &step.manifest)),
            pruning: outline.pruning(),
        };
        let (effects, leftovers) = match (against.source, against.before) {
            (Some(source), _) => {
                let effects = match source {
                    Source::Live(client) => {
                        // A task applies its manifests together.
                        let places = numbers
                            .iter()
                            .enumerate()
                            .map(|(group, &stage)| Place { stage, group });
                        let places = Vec::from_iter(places);
                        DryRun::of_component(client, outline)
                            .effects(&steps, &places, home)
                            .await
                    }
                    Source::Saved(dump) => compare::with_saved(&steps, dump, home),
                };
                (effects, Leftovers::on(source, &next, notes).await)
            }
            (None, Some(before)) => {
                let same = before
                    .iter()
                    .find(|old| old.outline.name() == outline.name());
                let before = same.map_or_else(Vec::new, |old| old.steps(against.gates).0);
                let effects = compare::with_release(&steps, &before);
                (effects, Leftovers::between(&before, &steps, &next, home))
            }
            (None, None) => (
                steps.iter().map(Effect::intended).collect(),
                Leftovers::default(),
            ),
        };
        let mut effects = effects.into_iter();
        let task = |(name, gate, manifests): (&str, Option<&str>, &[Manifest])| {
            let item = |(manifest, effect): (&Manifest, Effect)| self.item(manifest, effect, gate);
            Task {
                name: name.to_owned(),
                manifests: manifests.iter().zip(&mut effects).map(item).collect(),
            }
        };
        Component {
            name: outline.name().to_owned(),
            dropped: false,
            tasks: outline.tasks().map(task).collect(),
            leftovers,
        }
    }

    fn item(&self, manifest: &Manifest, effect: Effect, gate: Option<&str>) -> Item {
        let file = manifest.origin().file();
        let file = file.strip_prefix(&self.root).unwrap_or(file);
        Item {
            object: Object::new(manifest.id()),
            file: file.trim_start_matches('/').to_owned(),
            line: manifest.origin().line(),
            rule: None,
            effect: match gate.filter(|_| effect.action == Action::LeftOut) {
                Some(gate) => effect.noting(format!("its task needs the feature gate {gate}")),
                None => effect,
            },
        }
    }
}

fn intent(manifest: &Manifest, is_on: bool) -> Intent {
    let is_marked =
        |key| (manifest.annotation(key)).is_some_and(|v| v.eq_ignore_ascii_case("true"));
    match () {
        () if !is_on => Intent::Skip,
        () if is_marked(DELETE) => Intent::Delete,
        () if is_marked(CREATE_ONLY) => Intent::CreateOnly,
        () => Intent::Apply,
    }
}

/// The components whose operators are among a release's `leftovers`, with what uninstalling them would do.
pub(crate) async fn dropped(
    against: &Against<'_>,
    leftovers: &Leftovers,
    release: &Successor<'_>,
) -> Vec<Component> {
    let mut found = Vec::new();
    let lists = [
        (&leftovers.pruned, Pruning::On),
        (&leftovers.abandoned, Pruning::Off),
    ];
    for (objects, pruning) in &lists {
        for object in *objects {
            let id = object.id();
            let Some(name) = release.contents.dropped_component(&id) else {
                continue;
            };
            let mut leftovers = Leftovers::default();
            let earlier =
                (against.before.into_iter().flatten()).find(|old| old.outline.name() == name);
            if let Some(Source::Live(client)) = against.source {
                let Ok(Some(uninstall)) =
                    Uninstall::find(client, name, Some(id.namespace()), false).await
                else {
                    continue;
                };
                leftovers.add_surveyed(&uninstall.survey().await, pruning);
            } else if let Some(old) = earlier {
                let nothing = Successor {
                    contents: Contents::default(),
                    pruning: pruning.clone(),
                    ..*release
                };
                leftovers = Leftovers::between(
                    &old.steps(against.gates).0,
                    &[],
                    &nothing,
                    old.outline.namespace(),
                );
            } else {
                continue;
            }
            found.push(Component {
                name: name.to_owned(),
                dropped: true,
                tasks: Vec::new(),
                leftovers,
            });
        }
    }
    found
}
