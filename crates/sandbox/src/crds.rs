//! Installs CustomResourceDefinitions.

use std::{
    fs,
    path::{Path, PathBuf},
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::{
    Cluster, Error,
    cluster::name_of,
    error::{fail, must},
    eventually,
    objects::{try_yaml, yaml},
    real_inputs,
    skip::note_generated_crds,
};

/// What `cargo xtask codegen` writes, by plural.
#[rustfmt::skip]
const OPENSHIFT_CRDS: &[(&str, &str)] = &[
    ("clusteroperators", include_str!("../crds/deploy/clusteroperators.yaml")),
    ("clusterversions", include_str!("../crds/deploy/clusterversions.yaml")),
    ("apiservers", include_str!("../crds/apiservers.yaml")),
    ("controllerconfigs", include_str!("../crds/controllerconfigs.yaml")),
    ("dnses", include_str!("../crds/dnses.yaml")),
    ("featuregates", include_str!("../crds/featuregates.yaml")),
    ("imagedigestmirrorsets", include_str!("../crds/imagedigestmirrorsets.yaml")),
    ("images", include_str!("../crds/images.yaml")),
    ("infrastructures", include_str!("../crds/infrastructures.yaml")),
    ("machineconfigpools", include_str!("../crds/machineconfigpools.yaml")),
    ("machineconfigs", include_str!("../crds/machineconfigs.yaml")),
    ("networks", include_str!("../crds/networks.yaml")),
    ("proxies", include_str!("../crds/proxies.yaml")),
];

impl Cluster {
    /// Installs the CRDs of OpenShift's kinds, named by their plurals, such as `featuregates`.
    ///
    /// The CRDs are compiled into this crate. Those of `clusteroperators` and `clusterversions` have
    /// a schema, and the others accept any spec and status. With `PLIMSOLL_TEST_CRDS=real`, it
    /// installs OpenShift's own from the [`data_folder`](crate::data_folder) instead.
    pub async fn install_openshift_crds(&self, plurals: &[&str]) {
        if let Some(data) = real_inputs() {
            return self.install_real_crds(&data, plurals).await;
        }
        note_generated_crds();
        let crds = Vec::from_iter(plurals.iter().flat_map(|plural| yaml(built_in(plural))));
        must(self.establish_all(&crds).await);
    }

    /// Installs OpenShift's own CRDs of these plurals, from the folder of real data.
    pub async fn install_real_crds(&self, data: &Path, plurals: &[&str]) {
        let folders = ["crds", "payload/release-manifests"].map(|folder| data.join(folder));
        let file = |plural| {
            let ends = ["", "-Default"].map(|set| format!("_{plural}{set}.crd.yaml"));
            find(&folders, plural, |name| {
                ends.iter().any(|end| name.ends_with(end))
            })
        };
        must(self.install_files(plurals.iter().copied().map(file)).await);
    }

    /// Installs the CRDs in a file, or in a folder's YAML files, and waits until they are served.
    pub async fn install_crds(&self, path: impl AsRef<Path>) {
        self.install_crds_matching(path, |_| true).await;
    }

    /// Like [`install_crds`](Self::install_crds), for the files whose name `wanted` accepts.
    pub async fn install_crds_matching(
        &self,
        path: impl AsRef<Path>,
        wanted: impl Fn(&str) -> bool,
    ) {
        must(self.try_install_crds(path.as_ref(), wanted).await);
    }

    /// Like [`install_crds_matching`](Self::install_crds_matching), but returns what went wrong.
    pub async fn try_install_crds(
        &self,
        path: &Path,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<(), Error> {
        let mut files = match fs::read_dir(path) {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path.to_owned()],
        };
        files.retain(|file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| name.ends_with(end))
                && wanted(&name)
        });
        match self.install_files(files).await? {
            0 => Err(Error::file(path)("it holds no such CRD")),
            _ => Ok(()),
        }
    }

    /// Installs the CRDs among the files' documents, and gives their number.
    async fn install_files(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
    ) -> Result<usize, Error> {
        let mut crds = Vec::new();
        for file in &Vec::from_iter(files) {
            let text = fs::read_to_string(file).map_err(Error::file(file))?;
            crds.extend(try_yaml(&text).map_err(Error::file(file))?);
        }
        crds.retain(|document| document["kind"] == "CustomResourceDefinition");
        self.establish_all(&crds).await?;
        Ok(crds.len())
    }

    async fn establish_all(&self, crds: &[Value]) -> Result<(), Error> {
        let installs: Vec<_> = crds.iter().map(|crd| self.establish(crd)).collect();
        let installs = stream::iter(installs).buffer_unordered(8);
        installs.try_collect().await
    }

    /// Installs a CRD that accepts any content, for a cluster-scoped kind of version `v1`. Use it
    /// where OpenShift's own is not available. `name` is `plural.group`.
    pub async fn install_schemaless_crd(&self, name: &str, kind: &str) {
        let (plural, group) = name.split_once('.').unwrap_or((name, ""));
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
        self.install_crd(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": name},
            "spec": {"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        }))
        .await;
    }

    /// Installs one CRD, and waits until it is served.
    pub async fn install_crd(&self, crd: &Value) {
        must(self.establish(crd).await);
    }

    async fn establish(&self, crd: &Value) -> Result<(), Error> {
        self.try_apply(crd).await?;
        let name = name_of(crd);
        // A list from the watch cache is refused until that cache is ready.
        let path = format!(
            "{}?resourceVersion=0",
            self.served(&name).await?.collection("")
        );
        let served = || async { self.request("GET", &path, None).await.ok() };
        eventually(&format!("{name} is served"), served).await;
        Ok(())
    }
}

fn built_in(plural: &str) -> &'static str {
    match OPENSHIFT_CRDS.iter().find(|(name, _)| *name == plural) {
        Some((_, text)) => text,
        None => {
            let known = Vec::from_iter(OPENSHIFT_CRDS.iter().map(|(name, _)| *name)).join(", ");
            fail(format!("there is no CRD of {plural}, only of {known}"))
        }
    }
}

/// The file that `wanted` accepts, in the first of `folders` that has one.
fn find(folders: &[PathBuf], plural: &str, wanted: impl Fn(&str) -> bool) -> PathBuf {
    let mut entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    match entries.find(|entry| wanted(&entry.file_name().to_string_lossy())) {
        Some(entry) => entry.path(),
        None => fail(format!("there is no CRD of {plural} in {folders:?}")),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_generated_crd_is_built_in_under_its_plural() {
        let folders = ["deploy/crds", "crates/sandbox/crds"];
        let entries = (folders.iter())
            .flat_map(|folder| fs::read_dir(crate::workspace_root().join(folder)).unwrap());
        let generated = entries.filter_map(|entry| {
            let name = entry.unwrap().file_name().into_string().unwrap();
            name.strip_suffix(".yaml").map(str::to_owned)
        });
        let built_in = OPENSHIFT_CRDS.iter().map(|(plural, text)| {
            assert_eq!(yaml(text)[0]["spec"]["names"]["plural"], *plural);
            (*plural).to_owned()
        });
        assert_eq!(
            BTreeSet::from_iter(built_in),
            BTreeSet::from_iter(generated)
        );
    }
}
