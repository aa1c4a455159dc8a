//! A CycloneDX list of the crates in the binary.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use anyhow::Context;
use serde_json::{Value, json};

use super::{Checkout, Release, output};

/// From `cargo tree`, since `cargo metadata` would add what only tests and xtask turn on.
pub(super) fn of(release: &Release, checkout: &Checkout) -> anyhow::Result<Vec<u8>> {
    let args = [
        "tree",
        "--locked",
        "--package=plimsoll",
        "--edges=normal,no-proc-macro",
        "--prefix=depth",
        "--color=never",
        "--format=|{p}|{l}|",
    ];
    let tree = output(checkout.cargo(&args).args(["--target", &release.target]))?;
    let (mut components, dependencies) = graph(
        &tree,
        &fs::read_to_string(checkout.path().join("Cargo.lock"))?,
    )?;
    let mut program = components
        .remove(&purl("plimsoll", &release.version))
        .context("cargo tree lacks plimsoll")?;
    program["type"] = "application".into();

    let compiler = output(std::process::Command::new("rustc").arg("--version"))?;
    let properties = [
        ("commit", &release.commit),
        ("target", &release.target),
        ("compiler", &compiler),
    ];
    let properties =
        properties.map(|(name, value)| json!({"name": format!("plimsoll:{name}"), "value": value}));
    let mut components = Vec::from_iter(components.into_values());
    components.push(c_library(&release.target));
    let sbom = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.5",
        "version": 1,
        "metadata": {"timestamp": release.time, "component": program, "properties": properties},
        "components": components,
        "dependencies": Vec::from_iter(dependencies.iter().map(|(id, on)| json!({"ref": id, "dependsOn": on}))),
    });
    Ok(format!("{sbom:#}\n").into())
}

/// It is linked in, so a scanner of the image would not find it otherwise.
fn c_library(target: &str) -> Value {
    let (name, licence) = if target.contains("musl") {
        ("musl", "MIT")
    } else {
        ("glibc", "LGPL-2.1-or-later")
    };
    let mut library =
        json!({"type": "library", "name": name, "licenses": [{"expression": licence}]});
    let native = name == "glibc" && super::host().is_ok_and(|host| host == target);
    let stated =
        native.then(|| output(std::process::Command::new("getconf").arg("GNU_LIBC_VERSION")).ok());
    if let Some(stated) = stated.flatten() {
        library["version"] = stated.trim_start_matches("glibc ").into();
    }
    library
}

type Graph = (BTreeMap<String, Value>, BTreeMap<String, BTreeSet<String>>);

fn graph(tree: &str, lock: &str) -> anyhow::Result<Graph> {
    let ((mut components, mut dependencies), mut path) = (Graph::default(), Vec::<String>::new());
    for line in tree.lines() {
        let (depth, name, version, licence) =
            parse(line).with_context(|| format!("cargo tree printed {line:?}"))?;
        let id = purl(name, version);
        // Old crates write `MIT/Apache-2.0`, which is no SPDX expression.
        let licence = Vec::from_iter(licence.split('/').map(str::trim)).join(" OR ");
        let mut component = json!({"type": "library", "bom-ref": id, "purl": id, "name": name, "version": version, "licenses": [{"expression": licence}]});
        if let Some(checksum) = checksum(lock, name, version) {
            component["hashes"] = json!([{"alg": "SHA-256", "content": checksum}]);
        }
        components.insert(id.clone(), component);
        dependencies.entry(id.clone()).or_default();
        path.truncate(depth);
        if let Some(parent) = path.last() {
            dependencies
                .entry(parent.clone())
                .or_default()
                .insert(id.clone());
        }
        path.push(id);
    }
    Ok((components, dependencies))
}

fn parse(line: &str) -> Option<(usize, &str, &str, &str)> {
    let mut fields = line.split('|');
    let (depth, mut package) = (fields.next()?.parse().ok()?, fields.next()?.split(' '));
    Some((
        depth,
        package.next()?,
        package.next()?.strip_prefix('v')?,
        fields.nth_back(1)?,
    ))
}

fn checksum<'a>(lock: &'a str, name: &str, version: &str) -> Option<&'a str> {
    let (_, rest) = lock.split_once(&format!("\nname = \"{name}\"\nversion = \"{version}\"\n"))?;
    let mut entry = rest.lines().take_while(|line| !line.is_empty());
    Some(
        entry
            .find_map(|line| line.strip_prefix("checksum = "))?
            .trim_matches('"'),
    )
}

fn purl(name: &str, version: &str) -> String {
    format!("pkg:cargo/{name}@{}", version.replace('+', "%2B"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_crate_is_listed_once_with_its_own_checksum_and_dependencies() {
        let tree = "0|a v1.0.0 (/src/a)|MIT|\n1|b v2.0.0|MIT/Apache-2.0|\n2|c v3.0.0+x|ISC|\n1|c v3.0.0+x|ISC| (*)";
        let lock = "[[package]]\nname = \"a\"\nversion = \"1.0.0\"\n\n[[package]]\nname = \"b\"\nversion = \"2.0.0\"\nchecksum = \"bb\"\n";
        let (components, dependencies) = graph(tree, lock).unwrap();
        let [a, b, c] = [
            "pkg:cargo/a@1.0.0",
            "pkg:cargo/b@2.0.0",
            "pkg:cargo/c@3.0.0%2Bx",
        ];
        assert_eq!(json!(dependencies), json!({a: [b, c], b: [c], c: []}));
        assert!(components[a]["hashes"].is_null());
        assert_eq!(components[b]["hashes"][0]["content"], "bb");
        assert_eq!(
            components[b]["licenses"][0]["expression"],
            "MIT OR Apache-2.0"
        );
    }
}
