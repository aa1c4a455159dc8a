//! The container image, as `plimsoll release build` makes its first layer.

use std::path::Path;

use anyhow::bail;
use plimsoll_image::Image;
pub(super) use plimsoll_image::tag;
use serde_json::{Value, json};

use super::Release;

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

pub(super) fn build(release: &Release, binary: &Path) -> anyhow::Result<Image> {
    let mut image = Image::of_program(binary, architecture(&release.target)?, release.time)?;
    image.label("org.opencontainers.image.version", &release.version);
    image.label("org.opencontainers.image.revision", &release.commit);
    Ok(image)
}

/// The layout as a tar archive. It also holds the `manifest.json` of `docker save`, for the tools that want that.
pub(super) fn layout(
    image: &Image,
    release: &Release,
    repository: &str,
) -> anyhow::Result<Vec<u8>> {
    let (tag, manifest, mut archive) =
        (tag(&release.version), image.manifest(), release.archive(""));
    for (path, bytes) in image.layout(&tag) {
        archive.file(&path, bytes);
    }
    let path = |blob: &Value| {
        let digest = blob["digest"].as_str().unwrap_or_default();
        format!("blobs/{}", digest.replace(':', "/"))
    };
    let saved = json!({"Config": path(&manifest["config"]), "Layers": [path(&manifest["layers"][0])], "RepoTags": [format!("{repository}:{tag}")]});
    archive.file("manifest.json", json!([saved]).to_string());
    Ok(archive.finish()?)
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
            build(&release, file.path()).unwrap().digest()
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
