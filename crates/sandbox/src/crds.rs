//! Installs CustomResourceDefinitions.

use std::{
    fs,
    path::{Path, PathBuf},
};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{
    Cluster, Error,
    cluster::name_of,
    error::{fail, must},
    eventually,
    objects::try_yaml,
    real_inputs,
    skip::note_generated_crds,
    workspace_root,
};

impl Cluster {
    /// Installs the CRDs of OpenShift's kinds, named by their plurals, such as `featuregates`.
    ///
    /// They are those that `cargo xtask codegen` writes, or OpenShift's own under
    /// `PLIMSOLL_TEST_CRDS=real`. Where the real data is present, `cargo xtask test` runs each test
    /// that calls this in both ways.
    pub async fn install_openshift_crds(&self, plurals: &[&str]) {
        if let Some(data) = real_inputs() {
            return self.install_real_crds(&data, plurals).await;
        }
        note_generated_crds();
        let folders = ["deploy/crds", "crates/sandbox/crds"].map(|f| workspace_root().join(f));
        let file = |plural| find(&folders, plural, |name| name == format!("{plural}.yaml"));
        must(self.install_files(plurals.iter().copied().map(file)).await);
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
        let installs: Vec<_> = crds.iter().map(|crd| self.establish(crd)).collect();
        stream::iter(installs)
            .buffer_unordered(8)
            .try_collect::<()>()
            .await?;
        Ok(crds.len())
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

/// The file that `wanted` accepts, in the first of `folders` that has one.
fn find(folders: &[PathBuf], plural: &str, wanted: impl Fn(&str) -> bool) -> PathBuf {
    let mut entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    match entries.find(|entry| wanted(&entry.file_name().to_string_lossy())) {
        Some(entry) => entry.path(),
        None => fail(format!("there is no CRD of {plural} in {folders:?}")),
    }
}
