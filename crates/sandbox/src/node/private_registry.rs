//! A second registry in a node's network, which wants TLS and a password.

use std::{
    fs,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::{Node, namespaces::Forward, packages};
use crate::{Error, cleanup::OwnedChild, eventually, server::spawn};

/// The bcrypt hash of [`PrivateRegistry::PASSWORD`], at the lowest cost.
const HASH: &str = "$2b$04$XIFWrCjAqQsLchabq713G.5/TJskXWDP15fX9B19lMUu9u/MHQyRO";

/// The CNCF Distribution registry. It has one address for this machine, the kubelet and `hostNetwork` pods, and stops
/// when this is dropped. The node trusts its CA, and has no credentials for it.
#[derive(Debug)]
pub struct PrivateRegistry {
    address: String,
    dir: PathBuf,
    _forward: Forward,
    _process: OwnedChild,
}

impl PrivateRegistry {
    /// The one user.
    pub const USER: &str = "sandbox";
    /// That user's password.
    pub const PASSWORD: &str = "sandbox-password";

    /// The host and port.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// The file of the CA that signed its certificate.
    pub fn authority(&self) -> PathBuf {
        self.dir.join("ca.crt")
    }

    /// What `docker login` would write to `config.json`.
    pub fn credentials(&self) -> String {
        let auth = STANDARD.encode(format!("{}:{}", Self::USER, Self::PASSWORD));
        json!({"auths": {&self.address: {"auth": auth}}}).to_string()
    }
}

impl Node {
    /// Starts the private registry. The node must be this process's own, and not a shared one.
    pub async fn private_registry(&self) -> Result<PrivateRegistry, Error> {
        let machine = (self.machine.as_ref()).ok_or_else(|| Error::start("the node is shared"))?;
        let locate = || packages::locate("docker-registry", "docker-registry");
        let program = (tokio::task::spawn_blocking(locate).await).map_err(Error::start)??;
        let listener = machine.private_port.try_clone().map_err(Error::start)?;
        let address = listener.local_addr().map_err(Error::start)?;
        let dir = self.dir();
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": dir.join("private-registry")}},
            "auth": {"htpasswd": {"realm": "sandbox", "path": "htpasswd"}},
            "http": {"addr": address, "tls": {"certificate": "serving.crt", "key": "serving.key"}},
        });
        let write = |path: &Path, text: String| fs::write(path, text).map_err(Error::file(path));
        write(&dir.join("private-registry.json"), config.to_string())?;
        let users = format!("{}:{HASH}\n", PrivateRegistry::USER);
        write(&dir.join("htpasswd"), users)?;

        let (namespaces, log) = (machine.namespaces(), dir.join("private-registry.log"));
        let mut command = namespaces.as_user(&program);
        command.args(["serve", "private-registry.json"]);
        let process = spawn(command.current_dir(dir), &log)?;
        let listens = || fs::read_to_string(&log).is_ok_and(|log| log.contains("listening on"));
        eventually("the private registry listens", || {
            std::future::ready(listens().then_some(()))
        })
        .await;
        Ok(PrivateRegistry {
            _forward: namespaces.forward(
                listener,
                &self.connection.busybox,
                ("127.0.0.1", address.port()),
            ),
            address: address.to_string(),
            dir: dir.to_owned(),
            _process: process,
        })
    }
}
