//! The container image: one layer, written as an OCI layout with no daemon.

use std::{path::Path, process::Command};

use anyhow::bail;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{
    Release,
    archive::{Archive, gzip},
    read, sha256,
};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// A number, since a kubelet cannot tell whether a name is root's.
const USER: u32 = 65532;

pub(super) struct Image {
    layer: Vec<u8>,
    config: Vec<u8>,
    manifest: Vec<u8>,
}

/// OCI's name for a target's processor.
pub(super) fn architecture(target: &str) -> anyhow::Result<&'static str> {
    Ok(
        match target
            .split('-')
            .next()
            .filter(|_| target.contains("-linux-"))
        {
            Some("x86_64") => "amd64",
            Some("aarch64") => "arm64",
            Some("powerpc64le") => "ppc64le",
            Some("s390x") => "s390x",
            _ => bail!(
                "an image needs Linux on x86_64, aarch64, powerpc64le or s390x, not {target}; give --target"
            ),
        },
    )
}

/// A tag cannot hold the `+` of a version's build metadata.
pub(super) fn tag(version: &str) -> String {
    version.replace('+', "_")
}

impl Image {
    pub(super) fn new(release: &Release, binary: &Path, licence: &Path) -> anyhow::Result<Self> {
        let mut files = Archive::new(release, "");
        files.program("usr/bin/plimsoll", read(binary)?);
        files.link("usr/bin/cluster-version-operator", "plimsoll");
        files.link("usr/bin/machine-config-operator", "plimsoll");
        files.file("etc/ssl/certs/ca-certificates.crt", roots());
        files.file(
            "etc/passwd",
            format!("root:x:0:0::/root:/sbin/nologin\nplimsoll:x:{USER}:{USER}::/:/sbin/nologin\n"),
        );
        files.file("etc/group", format!("root:x:0:\nplimsoll:x:{USER}:\n"));
        files.file("etc/nsswitch.conf", "hosts: files dns\n");
        files.file("licenses/LICENSE", read(licence)?);
        files.folder("tmp", 0o1777);
        for library in libraries(binary) {
            files.program(library.trim_start_matches('/'), read(library.as_ref())?);
        }
        let files = files.finish()?;

        let config = json!({
            "created": release.time,
            "os": "linux",
            "architecture": architecture(&release.target)?,
            "config": {
                "User": format!("{USER}:{USER}"),
                "Entrypoint": ["/usr/bin/plimsoll"],
                "Env": ["PATH=/usr/bin"],
                "Labels": {
                    "org.opencontainers.image.title": "plimsoll",
                    "org.opencontainers.image.licenses": "Apache-2.0",
                    "org.opencontainers.image.version": release.version,
                    "org.opencontainers.image.revision": release.commit,
                },
            },
            "rootfs": {"type": "layers", "diff_ids": [digest(&files)]},
            "history": [{"created": release.time, "created_by": "cargo xtask release"}],
        });
        let (layer, config) = (gzip(&files)?, serde_json::to_vec(&config)?);
        let manifest = serde_json::to_vec(&json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": descriptor("application/vnd.oci.image.config.v1+json", &config),
            "layers": [descriptor("application/vnd.oci.image.layer.v1.tar+gzip", &layer)],
        }))?;
        Ok(Self {
            layer,
            config,
            manifest,
        })
    }

    pub(super) fn digest(&self) -> String {
        digest(&self.manifest)
    }

    /// The layout as a tar archive. It also holds the `manifest.json` of `docker save`, for the tools that want that.
    pub(super) fn layout(&self, release: &Release, repository: &str) -> anyhow::Result<Vec<u8>> {
        let path = |blob| format!("blobs/sha256/{}", sha256(blob));
        let mut archive = Archive::new(release, "");
        for blob in [&self.layer, &self.config, &self.manifest] {
            archive.file(&path(blob), &blob[..]);
        }
        let tag = tag(&release.version);
        let mut entry = descriptor(MANIFEST, &self.manifest);
        entry["annotations"] = json!({"org.opencontainers.image.ref.name": tag});
        let saved = json!({"Config": path(&self.config), "Layers": [path(&self.layer)], "RepoTags": [format!("{repository}:{tag}")]});
        archive.file(
            "oci-layout",
            json!({"imageLayoutVersion": "1.0.0"}).to_string(),
        );
        archive.file(
            "index.json",
            json!({"schemaVersion": 2, "manifests": [entry]}).to_string(),
        );
        archive.file("manifest.json", json!([saved]).to_string());
        archive.finish()
    }
}

/// Mozilla's roots at the version in `Cargo.lock`, and not this machine's, which may trust more.
fn roots() -> String {
    let mut pem = String::new();
    for certificate in webpki_root_certs::TLS_SERVER_ROOT_CERTS {
        let lines: Vec<_> = certificate
            .chunks(48)
            .map(|line| BASE64_STANDARD.encode(line))
            .collect();
        pem += &format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            lines.join("\n")
        );
    }
    pem
}

/// What a dry run's `$PLIMSOLL_BINARY` loads. A release's own binary is static.
fn libraries(binary: &Path) -> Vec<String> {
    let listing = Command::new("ldd")
        .arg(binary)
        .output()
        .map(|output| output.stdout)
        .unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    listing
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .map(str::to_owned)
        .collect()
}

fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", sha256(bytes))
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Value {
    json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
}

#[cfg(test)]
mod tests {
    use std::{fs, time::SystemTime};

    use super::*;

    #[test]
    fn the_digest_follows_the_binarys_bytes_and_not_its_place_or_age() {
        let release = Release {
            version: "1.0.0".into(),
            target: "x86_64-unknown-linux-gnu".into(),
            commit: "abc".into(),
            time: jiff::Timestamp::UNIX_EPOCH,
        };
        let digest = |bytes: &str, modified| {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, bytes).unwrap();
            file.as_file().set_modified(modified).unwrap();
            Image::new(&release, file.path(), file.path())
                .unwrap()
                .digest()
        };
        assert_eq!(
            digest("a", SystemTime::now()),
            digest("a", SystemTime::UNIX_EPOCH)
        );
        assert_ne!(
            digest("a", SystemTime::UNIX_EPOCH),
            digest("b", SystemTime::UNIX_EPOCH)
        );
    }
}
