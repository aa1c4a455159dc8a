//! A component's folder, read and checked as a whole.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
    time::Duration,
};

use plimsoll_apply::{DELETE, IgnoreRule};
use plimsoll_health::Awaiting;
use plimsoll_manifest::{
    Errors, Manifest, ObjectId, decode_text, read_bytes, template, typed, typed::Place,
};
use serde_json::{Value, json};

use crate::{
    config::{Config, FILE, TaskConfig},
    files, health, ignore,
    mounted::Mounted,
    order::{self, Group},
    sources, spelling,
};

/// Where a component is, and what the command line says about it.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub(crate) folder: PathBuf,
    pub(crate) version: String,
    pub(crate) namespace: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Component {
    pub(crate) name: String,
    pub(crate) namespace: String,
    pub(crate) operands: BTreeMap<String, String>,
    pub(crate) tasks: Vec<Task>,
    pub(crate) awaiting: HashMap<ObjectId, Awaiting>,
    pub(crate) ignore: Vec<IgnoreRule>,
    pub(crate) prune: bool,
    /// The files that hold no object. A template that renders to nothing counts only if the
    /// template itself is blank.
    pub(crate) blank_files: Vec<PathBuf>,
    /// ClusterOperator manifests, which tell a release what to expect and are not ours to apply.
    pub(crate) declarations: Vec<Manifest>,
    /// Every file that was read.
    pub(crate) files: BTreeSet<PathBuf>,
}

#[derive(Debug)]
pub(crate) struct Task {
    pub(crate) name: String,
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) timeout: Duration,
    pub(crate) gate: Option<String>,
}

impl Source {
    /// `visit` is called with each folder before it is read.
    pub(crate) fn load(&self, visit: &mut dyn FnMut(&Path)) -> Result<Component, Errors> {
        if self.folder.is_symlink() {
            self.folder.parent().into_iter().for_each(&mut *visit);
        }
        visit(&self.folder);
        // The kubelet updates a mounted ConfigMap by swapping this link. A swap during the read
        // would mix two versions.
        let mounted = || self.folder.join("..data").read_link().ok();
        loop {
            let before = mounted();
            let result = read_bytes(self.folder.join(FILE))
                .map_err(Errors::from)
                .and_then(|text| self.parse(&text, visit));
            if mounted() == before {
                return result;
            }
        }
    }

    /// Load with `text` as the content of `component.yaml`.
    pub(crate) fn parse(
        &self,
        text: &[u8],
        visit: &mut dyn FnMut(&Path),
    ) -> Result<Component, Errors> {
        let path = self.folder.join(FILE);
        let (config, top) = typed::read::<Config>(&path.to_string_lossy(), text)?;
        let mut errors = Errors::new();
        config.check(&top, &mut errors);
        let mut component = Component {
            namespace: self
                .namespace
                .clone()
                .or(config.namespace)
                .unwrap_or_else(|| config.name.clone()),
            name: config.name,
            operands: config.operands.unwrap_or_default(),
            tasks: Vec::new(),
            awaiting: HashMap::new(),
            ignore: Vec::new(),
            prune: config.prune.unwrap_or_default(),
            blank_files: Vec::new(),
            declarations: Vec::new(),
            files: BTreeSet::from([path]),
        };
        let data = json!({"Version": self.version, "Operands": component.operands});
        for (index, task) in config.tasks.iter().enumerate() {
            let place = top.key("tasks").item(index).key("manifests");
            let all = self
                .read_task(task, &place, &data, &mut component, visit)
                .unwrap_or_else(|problems| {
                    errors.append(problems);
                    Vec::new()
                });
            let (declarations, manifests): (Vec<_>, _) = all
                .into_iter()
                .partition(|manifest| manifest.id().is("config.openshift.io", "ClusterOperator"));
            component.declarations.extend(declarations);
            component.tasks.push(Task {
                name: task.name.clone(),
                manifests,
                timeout: task.timeout(),
                gate: task.feature_gate.clone(),
            });
        }
        component.check_objects(&mut errors);
        let (rules, manifests) = (
            config.health.unwrap_or_default(),
            Vec::from_iter(component.manifests()),
        );
        spelling::check_kinds(&manifests, &mut errors);
        let awaiting = health::awaiting(&rules, &top.key("health"), &manifests, &mut errors);
        let rules = config.ignore.unwrap_or_default();
        component.ignore = ignore::rules(&rules, &top.key("ignore"), &manifests, &mut errors);
        component.awaiting = awaiting;
        sources::explain_charts(&self.folder, errors).into_result(component)
    }

    fn read_task(
        &self,
        task: &TaskConfig,
        place: &Place,
        data: &Value,
        component: &mut Component,
        visit: &mut dyn FnMut(&Path),
    ) -> Result<Vec<Manifest>, Errors> {
        let (mut manifests, mut errors, mut templated) = (Vec::new(), Errors::new(), false);
        for (index, entry) in task.manifests.iter().enumerate() {
            let found = match files::expand(&self.folder.join(entry), visit) {
                Ok(_) if entry.is_empty() => Err("a path is empty".to_owned()),
                Ok(found) if found.is_empty() => Err(format!(
                    "the folder {entry:?} holds no .yaml, .yml, .json or .gotmpl file"
                )),
                other => other,
            };
            for path in found
                .inspect_err(|cause| errors.push(place.item(index).error(cause)))
                .unwrap_or_default()
            {
                let is_template = path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("gotmpl"));
                templated |= is_template;
                match read_file(&path, is_template.then_some(data)) {
                    Ok(found) if found.is_empty() && (!is_template || is_blank(&path)) => {
                        component.blank_files.push(path.clone());
                    }
                    Ok(found) => manifests.extend(found),
                    Err(problems) => errors.append(problems),
                }
                component.files.insert(path);
            }
        }
        // A template may render to nothing for some versions.
        if manifests.is_empty() && errors.is_empty() && !templated {
            errors.push(place.error(format!("the task {:?} has no manifests", task.name)));
        }
        errors.into_result(manifests)
    }
}

fn is_blank(path: &Path) -> bool {
    read_bytes(path)
        .is_ok_and(|bytes| decode_text("", &bytes).is_ok_and(|text| text.trim().is_empty()))
}

fn read_file(path: &Path, data: Option<&Value>) -> Result<Vec<Manifest>, Errors> {
    match data {
        Some(data) => template::parse(&path.to_string_lossy(), &read_bytes(path)?, data),
        None => plimsoll_manifest::read(path),
    }
}

impl Component {
    /// The names of the gates that tasks depend on.
    pub(crate) fn gates(&self) -> BTreeSet<String> {
        self.tasks
            .iter()
            .filter_map(|task| Some(task.gate.as_deref()?.trim_start_matches('-').to_owned()))
            .collect()
    }

    pub(crate) fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.tasks.iter().flat_map(|task| &task.manifests)
    }

    pub(crate) fn task_groups(&self) -> Vec<Group<'_>> {
        let groups = self.tasks.iter().map(|task| Group {
            namespace: &self.namespace,
            manifests: task.manifests.iter().collect(),
        });
        groups.collect()
    }

    /// The name of the Deployment that runs this component's operator.
    pub(crate) fn operator_name(&self) -> String {
        format!("{}-operator", self.name)
    }

    /// The ConfigMap and Secret that may hold the files if Plimsoll 0.1.0 rendered the component.
    pub(crate) fn shared_files(&self) -> Vec<Mounted> {
        let is_free = |files: &Mounted| {
            let resource = files.resource();
            let matches = |id: &ObjectId| id.is("", resource.kind()) && id.name() == files.name;
            !self.manifests().map(Manifest::id).any(matches)
        };
        let all = Mounted::shared(&self.operator_name());
        all.into_iter().filter(is_free).collect()
    }

    fn check_objects(&self, errors: &mut Errors) {
        let mut seen = HashMap::<_, Vec<(&Task, &Manifest)>>::new();
        for (task, manifest) in self
            .tasks
            .iter()
            .flat_map(|task| task.manifests.iter().map(move |manifest| (task, manifest)))
        {
            let id = manifest.id();
            if let Some(value) = manifest.annotation(DELETE).filter(|value| *value != "true") {
                errors.push(manifest.origin().error(format!(
                    "the annotation {DELETE} must be \"true\", not {value:?}"
                )));
            }
            let namespace = order::namespace_of(manifest, &self.namespace);
            let others = seen
                .entry((id.group(), id.kind(), namespace, id.name()))
                .or_default();
            if let Some((_, first)) = others.iter().find(|(other, _)| !task.excludes(other)) {
                errors.push(manifest.origin().error(format!(
                    "duplicate object {id}: it is also at {}",
                    first.origin()
                )));
            } else {
                others.push((task, manifest));
            }
        }
    }
}

impl Task {
    /// Whether one needs a gate on that the other needs off.
    fn excludes(&self, other: &Self) -> bool {
        let opposite = |on: &Self, off: &Self| {
            on.gate.is_some()
                && off.gate.as_deref().and_then(|gate| gate.strip_prefix('-')) == on.gate.as_deref()
        };
        opposite(self, other) || opposite(other, self)
    }
}
