//! `release init`: a first `release.yaml` for a folder of components.

use std::{
    fmt::Write as _,
    fs::File,
    io::Write as _,
    path::{Path, PathBuf},
};

use plimsoll_component::Bundle;
use plimsoll_manifest::{Error, Errors};
use serde_json::json;

use super::{
    config::{API_VERSION, DEFAULT_RUN_LEVEL, FILE},
    platform::{COMPONENT_FILE, entries, read_key},
};

/// Returns what to tell the user. Nothing is written unless every component can be read.
pub(super) fn run(folder: &Path) -> Result<Vec<String>, Errors> {
    let refuse = |path: &Path, cause: &str| Error::new(path.to_string_lossy(), cause);
    if folder.join(FILE).exists() {
        let cause = format!("{FILE} is there already, and was left as it is");
        return Err(refuse(folder, &cause).into());
    }
    let paths = entries(folder).map_err(|error| refuse(folder, &error.to_string()))?;
    let (folders, loose): (Vec<_>, Vec<_>) = (paths.iter())
        .filter(|path| Bundle::has_manifests(path))
        .partition(|path| path.is_dir());
    if folders.is_empty() || folder.join(COMPONENT_FILE).exists() {
        let cause = "a release needs a folder for each component; move the manifests into one";
        return Err(refuse(folder, cause).into());
    }

    let (mut bundles, mut drafts, mut errors) = (Vec::new(), Vec::new(), Errors::new());
    for path in &folders {
        let is_new = !path.join(COMPONENT_FILE).exists();
        let bundle = match is_new {
            true => Bundle::draft(path, numbered(path).map(|(_, rest)| rest).as_deref()),
            false => Bundle::read(path, "1.0.0"),
        };
        match bundle {
            Ok(bundle) => {
                let config = bundle.files().find(|(name, _)| *name == COMPONENT_FILE);
                let config = config.filter(|_| is_new);
                drafts.extend(config.map(|(name, text)| (path.join(name), text.to_owned())));
                bundles.push(bundle);
            }
            Err(problems) => errors.append(problems),
        }
    }
    errors.into_result(())?;
    let is_key = |path: &&PathBuf| path.extension().is_some_and(|found| found == "pub");
    let keys = Vec::from_iter((paths.iter().filter(is_key)).filter(|path| read_key(path).is_ok()));
    let levels = run_levels(&folders, &Vec::from_iter(&bundles));
    drafts.push((folder.join(FILE), text(&folders, &levels, &keys)));

    let mut output = Vec::new();
    for (path, text) in drafts {
        (File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())))
            .map_err(|error| refuse(&path, &error.to_string()))?;
        output.push(format!("Wrote {}", path.display()));
    }
    let left_out =
        |path: &&PathBuf| refuse(path, "it is in no component's folder, so it is left out");
    plimsoll_component::warn(&loose.iter().map(left_out).collect());
    output.push("Check the run levels, then run:".to_owned());
    output.push(format!(
        "  plimsoll release build {} --version 1.0.0 --push REGISTRY/NAME",
        folder.display()
    ));
    Ok(output)
}

fn name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// The run level and the name that a folder such as `20-database` gives.
fn numbered(path: &Path) -> Option<(u8, String)> {
    let name = name(path);
    let (level, rest) = name.split_once(['-', '_'])?;
    Some((level.parse::<u8>().ok()?.clamp(1, 99), rest.to_owned()))
}

/// A folder's name may give a run level. Each component is then moved after those that it depends
/// on.
fn run_levels(folders: &[&PathBuf], bundles: &[&Bundle]) -> Vec<u8> {
    let levels = folders.iter().map(|path| Some(numbered(path)?.0));
    let mut levels = Vec::from_iter(levels.map(|level| level.unwrap_or(DEFAULT_RUN_LEVEL)));
    let mut needs = Bundle::dependencies(bundles);
    needs.retain(|need| need.is_certain);
    for step in plimsoll_component::steps(bundles.len(), &needs) {
        let outside = (needs.iter())
            .filter(|need| step.contains(&need.user) && !step.contains(&need.provider));
        let after = outside.map(|need| (levels[need.provider] + 10).min(99));
        let level = after.chain(step.iter().map(|index| levels[*index])).max();
        for index in step {
            levels[index] = level.unwrap_or(DEFAULT_RUN_LEVEL);
        }
    }
    levels
}

fn text(folders: &[&PathBuf], levels: &[u8], keys: &[&PathBuf]) -> String {
    let mut text = format!(
        "apiVersion: {API_VERSION}\nkind: Release\n\
         # An update finishes one run level before it starts the next.\ncomponents:\n"
    );
    let mut components = Vec::from_iter(levels.iter().zip(folders));
    components.sort();
    for (level, path) in components {
        // A JSON string is a YAML string, whatever it holds.
        let _ = writeln!(
            text,
            "  - {{path: {}, runLevel: {level}}}",
            json!(name(path))
        );
    }
    text += "# The cosign public keys that may sign the next release.\n";
    let _ = match keys {
        [] => writeln!(text, "# trust: [cosign.pub]"),
        _ => writeln!(
            text,
            "trust: {}",
            json!(Vec::from_iter(keys.iter().map(|key| name(key))))
        ),
    };
    text + "# Uninstall a component that is taken off the list.\nprune: true\n"
}
