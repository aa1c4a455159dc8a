//! `component init`: a first `component.yaml` for a folder of manifests.

use std::{collections::BTreeSet, fmt::Write as _, io::Write as _, path::PathBuf};

use plimsoll_rollout::RENDER_CONFIG;
use plimsoll_runtime::Error;
use plimsoll_tasks::failure_reason;
use serde_json::json;

use crate::{
    UNKNOWN_VERSION,
    component::Source,
    config::{API_VERSION, FILE, check_name, check_namespace},
    files,
};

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
    let name = match args.name {
        Some(name) => name,
        None => {
            let full = folder.canonicalize().map_err(|error| refuse(&error))?;
            let name = full
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase()
                .replace(['_', ' ', '.'], "-");
            check_name(&name).map_err(|cause| refuse(&format_args!("pass --name: {cause}")))?
        }
    };
    let tasks = tasks(&files::entries(folder).map_err(|error| refuse(&error))?)
        .map_err(|cause| refuse(&cause))?;
    let text = |namespace: &str| {
        format!(
            "apiVersion: {API_VERSION}\nkind: Component\nname: {}\nnamespace: {}\n{OPERANDS}tasks:\n{tasks}",
            json!(name),
            json!(namespace)
        )
    };

    let source = Source {
        folder: folder.clone(),
        version: UNKNOWN_VERSION.to_owned(),
        namespace: args.namespace.clone(),
    };
    let component = source
        .parse(text(&name).as_bytes(), &mut |_| {})
        .map_err(Error::usage)?;
    let named = component
        .manifests()
        .map(|manifest| manifest.id())
        .map(|id| {
            if id.is("", "Namespace") {
                id.name()
            } else {
                id.namespace()
            }
        });
    let named: BTreeSet<_> = named
        .filter(|namespace| check_namespace(namespace).is_ok())
        .collect();
    let namespace = args
        .namespace
        .as_deref()
        .or(named.first().copied().filter(|_| named.len() == 1))
        .unwrap_or(&name);

    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(text(namespace).as_bytes()))
        .map_err(|error| refuse(&error))?;
    Ok(format!(
        "Wrote {}. Check the order of its tasks, then run:\n  plimsoll component start {} --release-version 1.0.0\n",
        path.display(),
        folder.display()
    ))
}

const OPERANDS: &str = "\
# Reported under status.versions once rolled out. A *.gotmpl manifest reads one as {{ .Operands.web }}.
# operands:
#   web: registry.example.com/web:1.0.0
";

/// The folder's name in CamelCase, less the number that orders it, and made unique.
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

fn tasks(entries: &[PathBuf]) -> Result<String, String> {
    let file_name = |path: &PathBuf| {
        path.file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    };
    let mut tasks = vec![(
        "Manifests".to_owned(),
        entries
            .iter()
            .filter(|path| !path.is_dir())
            .map(file_name)
            .collect::<Vec<_>>(),
    )];
    for folder in entries.iter().filter(|path| path.is_dir()) {
        if !files::expand(folder, &mut |_| {})?.is_empty() {
            let taken = tasks.iter().filter(|(_, paths)| !paths.is_empty());
            let taken: Vec<_> = taken.map(|(name, _)| name.as_str()).collect();
            tasks.push((
                task_name(&file_name(folder), &taken),
                vec![file_name(folder) + "/"],
            ));
        }
    }
    let mut text = String::new();
    for (name, paths) in tasks.iter().filter(|(_, paths)| !paths.is_empty()) {
        // A JSON string is a YAML string, whatever it holds.
        let _ = writeln!(text, "  - name: {}\n    manifests:", json!(name));
        text.extend(
            paths
                .iter()
                .map(|path| format!("      - {}\n", json!(path))),
        );
    }
    if text.is_empty() {
        Err("it holds no .yaml, .yml, .json or .gotmpl file".to_owned())
    } else {
        Ok(text)
    }
}
