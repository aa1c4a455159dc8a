//! `component init`: a first `component.yaml` for a folder of manifests.

use std::{
    collections::BTreeSet,
    fmt::Write as _,
    io::Write as _,
    path::{Path, PathBuf},
};

use plimsoll_manifest::{Errors, Manifest};
use plimsoll_rollout::RENDER_CONFIG;
use plimsoll_runtime::Error;
use plimsoll_tasks::failure_reason;
use serde_json::json;

use crate::{
    UNKNOWN_VERSION,
    component::{Component, Source},
    config::{API_VERSION, FILE, check_name, check_namespace},
    files, order, sources,
};

struct Task {
    name: String,
    paths: Vec<String>,
}

/// The flags of `component init`.
#[derive(Debug, clap::Args)]
pub struct InitArgs {
    /// A folder of manifests. Its files become one task, and each folder in it another
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// The component's name [default: the folder's]
    #[arg(long, value_parser = check_name)]
    name: Option<String>,

    /// Its namespace [default: the one that the manifests name, or else the component's name]
    #[arg(long, short, value_parser = check_namespace)]
    namespace: Option<String>,
}

/// Returns what to tell the user.
pub(crate) fn run(args: InitArgs) -> Result<String, Error> {
    let (folder, path) = (&args.folder, args.folder.join(FILE));
    let refuse =
        |cause: &dyn std::fmt::Display| Error::usage(format!("{}: {cause}", folder.display()));
    if path.exists() {
        return Err(refuse(&format_args!(
            "{FILE} is there already, and was left as it is"
        )));
    }
    let text = draft(folder, args.name.as_deref(), args.namespace).map_err(Error::usage)?;
    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| refuse(&error))?;
    Ok(format!(
        "Wrote {}. Check the order of its tasks, then run:\n  plimsoll component start {} --release-version 1.0.0\n",
        path.display(),
        folder.display()
    ))
}

/// The text of a `component.yaml` for `folder`.
pub(crate) fn draft(
    folder: &Path,
    name: Option<&str>,
    namespace: Option<String>,
) -> Result<String, Errors> {
    let refuse = |cause: String| plimsoll_manifest::Error::new(folder.to_string_lossy(), cause);
    let entries = files::entries(folder).map_err(|error| refuse(error.to_string()))?;
    if let Some(error) = sources::kustomization(folder) {
        return Err(error.into());
    }
    let tasks = tasks(&entries).map_err(refuse)?;
    if tasks.is_empty() {
        let none = || refuse("it holds no .yaml, .yml, .json or .gotmpl file".to_owned());
        return Err(sources::packaged_chart(folder).unwrap_or_else(none).into());
    }
    let name = name_of(folder, name).map_err(refuse)?;
    let source = Source {
        folder: folder.to_owned(),
        version: UNKNOWN_VERSION.to_owned(),
        namespace: namespace.clone(),
    };
    let mut component = source.parse(text(&name, &name, &tasks).as_bytes(), &mut |_| {})?;
    component.namespace = (namespace.or_else(|| namespace_of(&component))).unwrap_or(name);

    // Folders that need each other become one task, whose waves then order their objects.
    let steps = order::steps(tasks.len(), &order::dependencies(&component.task_groups()));
    let join = |step: &Vec<usize>| {
        let paths = step.iter().flat_map(|index| tasks[*index].paths.clone());
        Some(Task {
            name: tasks[*step.first()?].name.clone(),
            paths: paths.collect(),
        })
    };
    let ordered = Vec::from_iter(steps.iter().filter_map(join));
    Ok(text(&component.name, &component.namespace, &ordered))
}

fn name_of(folder: &Path, given: Option<&str>) -> Result<String, String> {
    let full = folder.canonicalize().map_err(|error| error.to_string())?;
    let own = full.file_name().unwrap_or_default().to_string_lossy();
    let name = given.unwrap_or(&own);
    check_name(&name.to_lowercase().replace(['_', ' ', '.'], "-"))
        .map_err(|cause| format!("pass --name to `plimsoll component init`: {cause}"))
}

/// The component's namespace, if there is exactly one candidate: first from the bindings of its
/// ServiceAccounts, then from its Namespace manifests, then from the other manifests.
fn namespace_of(component: &Component) -> Option<String> {
    let ids = || component.manifests().map(Manifest::id);
    let created = ids().filter(|id| id.is("", "Namespace"));
    let is_unplaced = |account: &str| {
        ids().any(|id| id.is("", "ServiceAccount") && (id.namespace(), id.name()) == ("", account))
    };
    let expected = (component.manifests())
        .flat_map(|binding| order::bound_accounts(binding, ""))
        .filter(|(_, account)| is_unplaced(account));
    let candidates: [BTreeSet<String>; 3] = [
        expected.map(|(namespace, _)| namespace).collect(),
        created.map(|id| id.name().to_owned()).collect(),
        ids().map(|id| id.namespace().to_owned()).collect(),
    ];
    candidates.into_iter().find_map(|mut names| {
        names.retain(|name| check_namespace(name).is_ok());
        names.pop_first().filter(|_| names.is_empty())
    })
}

fn text(name: &str, namespace: &str, tasks: &[Task]) -> String {
    // A JSON string is a YAML string, whatever it holds.
    let (name, namespace) = (json!(name), json!(namespace));
    let mut text = format!(
        "apiVersion: {API_VERSION}\nkind: Component\nname: {name}\nnamespace: {namespace}\n{PRUNE}{OPERANDS}tasks:\n"
    );
    for Task { name, paths } in tasks {
        let _ = writeln!(text, "  - name: {}\n    manifests:", json!(name));
        for path in paths {
            let _ = writeln!(text, "      - {}", json!(path));
        }
    }
    text
}

const PRUNE: &str = "\
# Delete the objects that leave this folder. Namespaces, CRDs, claims and volumes are left.
prune: true
";

const OPERANDS: &str = "\
# Reported under status.versions once rolled out. A *.gotmpl manifest reads one as {{ .Operands.web }}.
# operands:
#   web: registry.example.com/web:1.0.0
";

/// The folder's name in CamelCase, without its leading number, and made unique.
fn task_name(folder: &str, taken: &[&str]) -> String {
    let words = folder.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
    let reason = failure_reason(if words.is_empty() { "Manifests" } else { words });
    let stem: String = reason
        .strip_suffix("Failed")
        .unwrap_or(&reason)
        .chars()
        .take(60)
        .collect();
    let (mut name, mut count) = (stem.clone(), 1);
    while name == RENDER_CONFIG || taken.contains(&name.as_str()) {
        count += 1;
        name = format!("{stem}{count}");
    }
    name
}

fn tasks(entries: &[PathBuf]) -> Result<Vec<Task>, String> {
    let file_name = |path: &PathBuf| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let (folders, files): (Vec<_>, Vec<_>) = entries.iter().partition(|path| path.is_dir());
    let mut tasks = Vec::new();
    if !files.is_empty() {
        tasks.push(Task {
            name: "Manifests".to_owned(),
            paths: files.into_iter().map(file_name).collect(),
        });
    }
    for folder in folders {
        if !files::expand(folder, &mut |_| {})?.is_empty() {
            let taken = Vec::from_iter(tasks.iter().map(|task| task.name.as_str()));
            let name = task_name(&file_name(folder), &taken);
            tasks.push(Task {
                name,
                paths: vec![file_name(folder) + "/"],
            });
        }
    }
    Ok(tasks)
}
