//! Finds the programs that tests run, and installs pinned builds of missing ones.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use sha2::{Digest, Sha256};

use crate::{Error, error::chain};

type Cause = Box<dyn std::error::Error>;

/// A program that the sandbox can provide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    /// `etcd`.
    Etcd,
    /// `kube-apiserver`.
    KubeApiserver,
    /// `kubectl`.
    Kubectl,
    /// `oc`, OpenShift's client.
    Oc,
    /// `crane`, a registry client.
    Crane,
    /// `prometheus`, the server. conda-forge's package holds no `promtool`.
    Prometheus,
    /// `kube-controller-manager`.
    KubeControllerManager,
    /// `kube-scheduler`.
    KubeScheduler,
    /// `kubelet`.
    Kubelet,
    /// The CNI plugin `ptp`.
    CniPtp,
    /// The CNI plugin `host-local`.
    CniHostLocal,
    /// The CNI plugin `loopback`.
    CniLoopback,
    /// `cosign`, which signs images.
    Cosign,
    /// `helm`, with which the benchmark compares.
    Helm,
}

/// A conda-forge package for `linux-64`.
struct Package<'a> {
    file: &'a str,
    sha256: &'a str,
    /// The files that are unpacked, all from one download.
    programs: &'a [&'a str],
}

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    programs: &["bin/etcd"],
};
const SERVER: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    programs: &[
        "bin/kube-apiserver",
        "bin/kube-controller-manager",
        "bin/kube-scheduler",
    ],
};
const OLDEST_SERVER: Package = Package {
    file: "kubernetes-server-1.30.3-haa56f51_0.conda",
    sha256: "f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6",
    programs: &["bin/kube-apiserver"],
};
const CLIENT: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    programs: &["bin/kubectl"],
};
const NODE: Package = Package {
    file: "kubernetes-node-1.34.3-h6950dcc_0.conda",
    sha256: "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
    programs: &["bin/kubelet"],
};
const CNI: Package = Package {
    file: "cni-plugins-1.3.0-ha8f183a_0.conda",
    sha256: "0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245",
    programs: &["lib/cni/ptp", "lib/cni/host-local", "lib/cni/loopback"],
};
const OC: Package = Package {
    file: "openshift-cli-4.20.2-hfc2019e_0.conda",
    sha256: "8ba453cb89a23fc27d8b712c406e7ad06ad9e65b2a9b6a11b6a5b91527a648fc",
    programs: &["bin/oc"],
};
const CRANE: Package = Package {
    file: "crane-0.21.6-hfc2019e_0.conda",
    sha256: "9ea6c7b64f5599813539a0c28f8a1359efe8fc05ac32fdc30793e0d5927d6ae9",
    programs: &["bin/crane"],
};
const COSIGN: Package = Package {
    file: "cosign-3.0.4-ha1ccbab_0.conda",
    sha256: "047e710de2ebe65c847d811f9f9d8cc39fec1ecca160ef2d38522bd5e825793b",
    programs: &["bin/cosign"],
};
const HELM: Package = Package {
    file: "kubernetes-helm-4.2.0-h519d9b9_0.conda",
    sha256: "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
    programs: &["bin/helm"],
};
const PROMETHEUS: Package = Package {
    file: "prometheus-2.34.0-ha8f183a_0.tar.bz2",
    sha256: "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
    programs: &["bin/prometheus"],
};

/// A program, and the package that holds it.
struct Pin<'a> {
    program: &'a str,
    package: Package<'a>,
}

impl Program {
    fn pin(self) -> Pin<'static> {
        let (program, package) = match self {
            Self::Etcd => ("etcd", ETCD),
            Self::KubeApiserver => ("kube-apiserver", SERVER),
            Self::KubeControllerManager => ("kube-controller-manager", SERVER),
            Self::KubeScheduler => ("kube-scheduler", SERVER),
            Self::Kubectl => ("kubectl", CLIENT),
            Self::Kubelet => ("kubelet", NODE),
            Self::CniPtp => ("ptp", CNI),
            Self::CniHostLocal => ("host-local", CNI),
            Self::CniLoopback => ("loopback", CNI),
            Self::Oc => ("oc", OC),
            Self::Crane => ("crane", CRANE),
            Self::Cosign => ("cosign", COSIGN),
            Self::Helm => ("helm", HELM),
            Self::Prometheus => ("prometheus", PROMETHEUS),
        };
        Pin { program, package }
    }

    /// The program's path: in `$KUBEBUILDER_ASSETS`, on `PATH`, or else in the cache, where it is
    /// installed first if need be.
    pub async fn locate(self) -> Result<PathBuf, Error> {
        let pin = self.pin();
        let program = pin.program;
        let asset = env::var_os("KUBEBUILDER_ASSETS").map(|dir| Path::new(&dir).join(program));
        if let Some(found) = asset
            .filter(|file| file.is_file())
            .or_else(|| on_path(program))
        {
            return Ok(found);
        }
        pin.installed().await
    }
}

/// The API server of a sandbox without a node. `$PLIMSOLL_KUBERNETES` chooses a pinned version,
/// whatever is on `PATH`.
pub(crate) async fn api_server() -> Result<PathBuf, Error> {
    let package = match env::var("PLIMSOLL_KUBERNETES").unwrap_or_default().as_str() {
        "" => return Program::KubeApiserver.locate().await,
        "1.30" => OLDEST_SERVER,
        "1.34" => SERVER,
        other => {
            return Err(Error::Start(format!(
                "PLIMSOLL_KUBERNETES is {other:?}, and the pinned versions are 1.30 and 1.34"
            )));
        }
    };
    let program = "kube-apiserver";
    Pin { program, package }.installed().await
}

impl Pin<'static> {
    async fn installed(self) -> Result<PathBuf, Error> {
        let program = self.program;
        let install = move || {
            cache()
                .and_then(|cache| install(&self, &cache, |file| download(&self, file)))
                .map_err(|cause| chain(&*cause))
        };
        let outcome = tokio::task::spawn_blocking(install).await;
        outcome
            .unwrap_or_else(|cause| Err(cause.to_string()))
            .map_err(|cause| Error::Install { program, cause })
    }
}

pub(crate) fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|dir| dir.join(program))
        .find(|file| file.is_file())
}

pub(crate) fn cache() -> Result<PathBuf, Cause> {
    let set = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    set("PLIMSOLL_CACHE")
        .or_else(|| Some(set("XDG_CACHE_HOME")?.join("plimsoll")))
        .or_else(|| Some(env::home_dir()?.join(".cache/plimsoll")))
        .ok_or_else(|| "there is no home folder, and PLIMSOLL_CACHE is not set".into())
}

/// Concurrent processes queue on a file lock, and the program appears by rename: whole or not at all.
fn install(
    pin: &Pin,
    cache: &Path,
    fetch: impl FnOnce(&mut File) -> Result<(), Cause>,
) -> Result<PathBuf, Cause> {
    let dir = cache.join(
        pin.package
            .file
            .trim_end_matches(".conda")
            .trim_end_matches(".tar.bz2"),
    );
    let target = dir.join(pin.program);
    if target.is_file() {
        return Ok(target);
    }
    fs::create_dir_all(&dir).map_err(Error::file(&dir))?;
    let lock = File::create(dir.join(".lock")).map_err(Error::file(&dir))?;
    lock.lock()?;
    if target.is_file() {
        return Ok(target);
    }
    let mut package = tempfile::tempfile_in(&dir)?;
    fetch(&mut package)?;
    let found = sha256(&mut package)?;
    if found != pin.package.sha256 {
        return Err(format!(
            "{} has SHA-256 {found}, not the pinned {}",
            pin.package.file, pin.package.sha256
        )
        .into());
    }
    unpack(pin, package, &dir)?;
    Ok(target)
}

fn download(pin: &Pin, into: &mut File) -> Result<(), Cause> {
    if (env::consts::OS, env::consts::ARCH) != ("linux", "x86_64") {
        return Err("builds are pinned for Linux on x86-64 only".into());
    }
    let config = ChannelConfig::default_with_root_dir(PathBuf::from("/"));
    let channel = Channel::from_name("conda-forge", &config);
    let url = channel
        .platform_url(Subdir::Linux64)
        .join(pin.package.file)?;
    // An error here means that a provider is installed already.
    let _ = crate::identity::tls_provider().install_default();
    // The client follows HTTPS_PROXY and SSL_CERT_FILE. Its time-out is for each read.
    let client = reqwest::blocking::Client::builder()
        .timeout(Duration::from_secs(120))
        .build()?;
    writeln!(
        io::stderr(),
        "installing {} from {}",
        pin.program,
        pin.package.file
    )?;
    let mut attempt = || -> Result<(), Cause> {
        into.set_len(0)?;
        into.rewind()?;
        let response = client.get(url.clone()).send()?.error_for_status()?;
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}")?;
        let bar = ProgressBar::new(response.content_length().unwrap_or(0)).with_style(style);
        io::copy(&mut bar.wrap_read(response), into)?;
        bar.finish_and_clear();
        Ok(())
    };
    attempt().or_else(|_| attempt()).or_else(|_| attempt())
}

fn sha256(file: &mut File) -> io::Result<String> {
    file.rewind()?;
    let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => {
                return Ok(hash
                    .finalize()
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect());
            }
            n => hash.update(&buffer[..n]),
        }
    }
}

fn unpack(pin: &Pin, mut package: File, dir: &Path) -> Result<(), Cause> {
    package.rewind()?;
    let extract = |tar: &mut dyn Read| -> Result<(), Cause> {
        for entry in tar::Archive::new(tar).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if pin
                .package
                .programs
                .iter()
                .any(|wanted| path == Path::new(wanted))
            {
                let partial = dir.join(".partial");
                entry.unpack(&partial)?;
                fs::rename(partial, dir.join(path.file_name().unwrap_or_default()))?;
            }
        }
        if dir.join(pin.program).is_file() {
            return Ok(());
        }
        Err(format!("{} holds no {}", pin.package.file, pin.program).into())
    };
    match pin.package.file.strip_suffix(".conda") {
        Some(stem) => {
            let mut zip = zip::ZipArchive::new(package)?;
            extract(&mut zstd::Decoder::new(
                zip.by_name(&format!("pkg-{stem}.tar.zst"))?,
            )?)
        }
        None => extract(&mut bzip2::read::MultiBzDecoder::new(package)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn package() -> (Vec<u8>, String) {
        let mut tar = tar::Builder::new(bzip2::write::BzEncoder::new(
            Vec::new(),
            bzip2::Compression::fast(),
        ));
        let mut header = tar::Header::new_gnu();
        header.set_size(5);
        header.set_mode(0o755);
        tar.append_data(&mut header, "bin/tool", &b"hello"[..])
            .unwrap();
        let bytes = tar.into_inner().unwrap().finish().unwrap();
        let hash = Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        (bytes, hash)
    }

    #[test]
    fn concurrent_installs_download_once() {
        let (cache, (bytes, hash), downloads) =
            (tempfile::tempdir().unwrap(), package(), AtomicUsize::new(0));
        let pin = Pin {
            program: "tool",
            package: Package {
                file: "tool-1.tar.bz2",
                sha256: &hash,
                programs: &["bin/tool"],
            },
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let path = install(&pin, cache.path(), |file| {
                        downloads.fetch_add(1, Ordering::SeqCst);
                        Ok(file.write_all(&bytes)?)
                    });
                    assert_eq!(fs::read(path.unwrap()).unwrap(), b"hello");
                });
            }
        });
        assert_eq!(downloads.into_inner(), 1);
    }

    #[test]
    fn a_package_with_another_hash_is_not_unpacked() {
        let (cache, (bytes, hash)) = (tempfile::tempdir().unwrap(), package());
        let pin = Pin {
            program: "tool",
            package: Package {
                file: "tool-1.tar.bz2",
                sha256: "00",
                programs: &["bin/tool"],
            },
        };
        let error = install(&pin, cache.path(), |file| Ok(file.write_all(&bytes)?)).unwrap_err();
        assert_eq!(
            error.to_string(),
            format!("tool-1.tar.bz2 has SHA-256 {hash}, not the pinned 00")
        );
        assert!(!cache.path().join("tool-1/tool").exists());
    }
}
