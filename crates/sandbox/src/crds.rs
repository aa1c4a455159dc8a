//! Installs CustomResourceDefinitions.

use std::{fs, path::Path};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::{Cluster, Error, cluster::name_of, error::must, eventually, objects::try_yaml};

impl Cluster {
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
        let mut crds = Vec::new();
        for file in &files {
            let text = fs::read_to_string(file).map_err(Error::file(file))?;
            crds.extend(try_yaml(&text).map_err(Error::file(file))?);
        }
        crds.retain(|document| document["kind"] == "CustomResourceDefinition");
        if crds.is_empty() {
            return Err(Error::file(path)("it holds no such CRD"));
        }
        let installs: Vec<_> = crds.iter().map(|crd| self.establish(crd)).collect();
        stream::iter(installs)
            .buffer_unordered(8)
            .try_collect()
            .await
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
