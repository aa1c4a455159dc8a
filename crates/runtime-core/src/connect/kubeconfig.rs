//! Reading a kubeconfig as `kubectl` does.
//!
//! kube's own loader fails on an absent file in `KUBECONFIG`, and on values of `NO_PROXY` that
//! `kubectl` accepts.

use std::{ffi::OsStr, fmt::Display, path::PathBuf};

use kube::{
    Config,
    config::{Cluster, ExecAuthCluster, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use crate::Error;

/// The files that make up a kubeconfig, in order of precedence.
pub(super) struct Files {
    /// How the user named them.
    name: String,
    pub(super) paths: Vec<PathBuf>,
}

/// One context of a kubeconfig.
pub(super) struct Context {
    pub(super) name: String,
    pub(super) user: String,
    pub(super) proxy_url: Option<String>,
    pub(super) config: Config,
}

impl Files {
    /// `None` if no kubeconfig is named and there is none in the home folder.
    pub(super) fn find(flag: Option<&OsStr>) -> Option<Self> {
        let single = |path: PathBuf| Self {
            name: path.display().to_string(),
            paths: vec![path],
        };
        if let Some(path) = flag.filter(|path| !path.is_empty()) {
            return Some(single(path.into()));
        }
        let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
            let home = std::env::home_dir()?.join(".kube/config");
            return home.exists().then(|| single(home));
        };
        let paths = std::env::split_paths(&list);
        Some(Self {
            name: list.display().to_string(),
            paths: (paths.filter(|path| path.try_exists().unwrap_or(true))).collect(),
        })
    }

    /// Reads the context `name`, or else the current one.
    pub(super) fn context(&self, name: Option<&str>) -> Result<Context, Error> {
        select(self.merge()?, name).map_err(|cause| invalid(&self.name, cause))
    }

    fn merge(&self) -> Result<Kubeconfig, Error> {
        if self.paths.is_empty() {
            return Err(invalid(&self.name, "no file in KUBECONFIG exists"));
        }
        (self.paths.iter()).try_fold(Kubeconfig::default(), |merged, path| {
            Kubeconfig::read_from(path)
                .and_then(|mut next| {
                    next.current_context.take_if(|name| name.is_empty());
                    merged.merge(next)
                })
                .map_err(|error| invalid(path.display(), error))
        })
    }
}

/// Only the first line of the cause is kept: a parser's excerpt of the file could show a token.
fn invalid(file: impl Display, cause: impl Display) -> Error {
    let cause = cause.to_string();
    let first_line = cause.lines().next().unwrap_or_default();
    Error::usage(format!("{file}: {first_line}"))
}

fn select(kubeconfig: Kubeconfig, name: Option<&str>) -> Result<Context, String> {
    let contexts = &kubeconfig.contexts;
    let choices = || {
        let names = Vec::from_iter(contexts.iter().map(|context| &context.name));
        format!("pass --context with one of {names:?}")
    };
    if contexts.is_empty() {
        return Err("the kubeconfig has no context".into());
    }
    let name = (name.filter(|name| !name.is_empty()))
        .or(kubeconfig.current_context.as_deref())
        .ok_or_else(|| format!("there is no current context; {}", choices()))?;
    let context = (contexts.iter().find(|context| context.name == name))
        .and_then(|named| named.context.as_ref())
        .ok_or_else(|| format!("there is no context {name:?}; {}", choices()))?;
    let cluster = (kubeconfig.clusters.iter())
        .find(|cluster| cluster.name == context.cluster)
        .and_then(|named| named.cluster.as_ref())
        .ok_or_else(|| format!("there is no cluster {:?}", context.cluster))?;
    let in_cluster = |cause: String| format!("cluster {:?}: {cause}", context.cluster);
    let loaded = ExecAuthCluster::try_from(cluster).map_err(|e| in_cluster(e.to_string()))?;
    let mut config = cluster_config(cluster, &loaded).map_err(in_cluster)?;

    if let Some(namespace) = non_empty(&context.namespace) {
        config.default_namespace = namespace;
    }
    let user = context.user.clone().unwrap_or_default();
    config.auth_info = (kubeconfig.auth_infos.iter())
        .find(|named| named.name == user)
        .and_then(|named| named.auth_info.clone())
        .unwrap_or_default();
    if let Some(exec) = &mut config.auth_info.exec {
        exec.cluster = exec.provide_cluster_info.then_some(loaded);
    }
    Ok(Context {
        name: name.to_owned(),
        user,
        proxy_url: non_empty(&cluster.proxy_url),
        config,
    })
}

/// `loaded` is the same cluster with its certificate authority read.
fn cluster_config(cluster: &Cluster, loaded: &ExecAuthCluster) -> Result<Config, String> {
    let authority = loaded.certificate_authority_data.as_deref();
    let insecure = cluster.insecure_skip_tls_verify.unwrap_or_default();
    let server = non_empty(&cluster.server).ok_or("it has no server")?;
    let url = match server.contains("://") {
        true => server,
        false if authority.is_some() || insecure => format!("https://{server}"),
        false => format!("http://{server}"),
    };
    let url = (url.parse()).map_err(|error| format!("its server is not a URL: {error}"))?;
    let mut config = Config::new(url);
    config.accept_invalid_certs = insecure;
    config.tls_server_name = non_empty(&cluster.tls_server_name);
    config.root_cert = authority.map(certificates).transpose()?;
    // kube rereads the certificate authority only if it is told the file.
    if cluster.certificate_authority_data.is_none() {
        config.root_cert_file = cluster.certificate_authority.as_ref().map(PathBuf::from);
    }
    Ok(config)
}

/// The certificates of a PEM bundle, in DER.
pub(super) fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    (CertificateDer::pem_slice_iter(pem))
        .map(|certificate| certificate.map(|der| der.to_vec()))
        .collect::<Result<_, _>>()
        .map_err(|error| format!("the certificate authority is not valid PEM: {error}"))
}

fn non_empty(field: &Option<String>) -> Option<String> {
    field.clone().filter(|text| !text.is_empty())
}
