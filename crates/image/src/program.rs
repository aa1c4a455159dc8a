//! The image of a `plimsoll` binary: one layer, and no shell.

use std::{collections::BTreeSet, env, fs, path::Path, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use plimsoll_payload::Release;
use plimsoll_runtime::Error;
use serde_json::json;

use crate::{Archive, Image};

/// Where the program is in its image.
pub const PROGRAM: &str = "/usr/bin/plimsoll";
/// A number, since a kubelet cannot tell whether a name is root's.
pub(crate) const USER: u32 = 65532;
pub(crate) const VERSION_LABEL: &str = "org.opencontainers.image.version";

impl Image {
    /// The image of the program that is running.
    pub(crate) fn of_this_program() -> Result<Self, Error> {
        if !cfg!(target_os = "linux") {
            return Err(Error::usage(
                "this program cannot run in a Linux container; name a published Plimsoll image to build on",
            ));
        }
        let binary = env::current_exe()
            .map_err(|error| Error::failed(format!("cannot find this program's file: {error}")))?;
        let architecture = Release::host_architecture();
        Self::of_program(&binary, architecture, Timestamp::UNIX_EPOCH)
    }

    /// The image of the `plimsoll` at `binary`, with the libraries that it loads. `architecture` is as OCI names it,
    /// and `time` is that of the image and its files.
    pub fn of_program(binary: &Path, architecture: &str, time: Timestamp) -> Result<Self, Error> {
        let read = |path: &Path| {
            fs::read(path)
                .map_err(|error| Error::failed(format!("cannot read {}: {error}", path.display())))
        };
        let mut files = Archive::new(time.as_second().unsigned_abs(), "");
        files.program(PROGRAM.trim_start_matches('/'), read(binary)?);
        files.link("usr/bin/cluster-version-operator", "plimsoll");
        files.link("usr/bin/machine-config-operator", "plimsoll");
        files.file("etc/ssl/certs/ca-certificates.crt", roots());
        files.file(
            "etc/passwd",
            format!("root:x:0:0::/root:/sbin/nologin\nplimsoll:x:{USER}:{USER}::/:/sbin/nologin\n"),
        );
        files.file("etc/group", format!("root:x:0:\nplimsoll:x:{USER}:\n"));
        files.file("etc/nsswitch.conf", "hosts: files dns\n");
        files.file("licenses/LICENSE", include_str!("../LICENSE"));
        files.folder("tmp", 0o1777);
        let (mut folders, mut variables) = (BTreeSet::new(), vec!["PATH=/usr/bin".to_owned()]);
        for library in libraries(binary)? {
            files.program(library.trim_start_matches('/'), read(library.as_ref())?);
            folders.extend(library.rsplit_once('/').map(|(path, _)| path.to_owned()));
        }
        if !folders.is_empty() {
            // The image has no ld.so.cache.
            let path = Vec::from_iter(folders).join(":");
            variables.push(format!("LD_LIBRARY_PATH={path}"));
        }
        let config = json!({
            "created": time,
            "os": "linux",
            "architecture": architecture,
            "config": {
                "User": format!("{USER}:{USER}"),
                "Entrypoint": [PROGRAM],
                "Env": variables,
                "Labels": {
                    "org.opencontainers.image.title": "plimsoll",
                    "org.opencontainers.image.licenses": "Apache-2.0",
                    VERSION_LABEL: env!("CARGO_PKG_VERSION"),
                },
            },
            "rootfs": {"type": "layers", "diff_ids": []},
            "history": [],
        });
        let mut image = Self::new(config, Vec::new())
            .ok_or_else(|| Error::failed("the image's configuration is not valid"))?;
        image.add_layer(files, "plimsoll")?;
        Ok(image)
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

/// What a binary from `cargo install` loads. A released one is static, and `ldd` lists nothing for it.
fn libraries(binary: &Path) -> Result<Vec<String>, Error> {
    let listing = match Command::new("ldd")
        .arg(binary)
        .env_remove("LD_PRELOAD")
        .output()
    {
        Ok(output) => output.stdout,
        Err(_) if cfg!(target_feature = "crt-static") => Vec::new(),
        Err(error) => {
            return Err(Error::failed(format!(
                "cannot run ldd to find the program's libraries: {error}"
            )));
        }
    };
    let listing = String::from_utf8_lossy(&listing);
    let paths = (listing.split_whitespace()).filter(|word| word.starts_with('/'));
    Ok(paths.map(str::to_owned).collect())
}
