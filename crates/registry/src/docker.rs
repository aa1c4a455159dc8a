//! The credentials that `docker login` or `podman login` has stored on this machine.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

use crate::reference::{DOCKER_HUB, canonical_registry};
use crate::{InvalidInput, PullSecret, Reference};

/// The name under which Docker keeps the credentials for its own registry.
const HUB_SERVER: &str = "https://index.docker.io/v1/";

impl PullSecret {
    /// The credentials for `image` in Docker's `config.json`, which may name a credential helper to run; or else
    /// those in Podman's `auth.json`. It is empty if there are none.
    pub fn from_docker(image: &Reference) -> Result<Self, InvalidInput> {
        for path in config_files() {
            let invalid = |cause: String| InvalidInput(format!("{}: {cause}", path.display()));
            let bytes = match fs::read(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                read => read.map_err(|error| invalid(error.to_string()))?,
            };
            if bytes.trim_ascii().is_empty() {
                continue;
            }
            let stored = Self::parse(&bytes).map_err(|error| invalid(error.0))?;
            let text = plimsoll_manifest::decode_text("", &bytes).unwrap_or_default();
            let config: Value = serde_json::from_str(&text).unwrap_or_default();
            let helped = match helper(&config, image.registry()) {
                Some(helper) => run_helper(helper, image.registry()).map_err(invalid)?,
                None => None,
            };
            let secret = helped.unwrap_or(stored);
            if secret.scope_for(image).is_some() {
                return Ok(secret);
            }
        }
        Ok(Self::default())
    }
}

fn config_files() -> Vec<PathBuf> {
    let path = |name| (env::var_os(name).filter(|path| !path.is_empty())).map(PathBuf::from);
    if let Some(folder) = path("DOCKER_CONFIG") {
        return vec![folder.join("config.json")];
    }
    let files = [
        env::home_dir().map(|home| home.join(".docker/config.json")),
        path("REGISTRY_AUTH_FILE"),
        path("XDG_RUNTIME_DIR").map(|folder| folder.join("containers/auth.json")),
    ];
    files.into_iter().flatten().collect()
}

fn helper<'a>(config: &'a Value, registry: &str) -> Option<&'a str> {
    let is_ours = |server: &str| match server {
        HUB_SERVER => registry == DOCKER_HUB,
        _ => canonical_registry(server) == registry,
    };
    let mut helpers = config["credHelpers"].as_object().into_iter().flatten();
    let own = helpers.find(|(server, _)| is_ours(server));
    let name = own.map_or(&config["credsStore"], |(_, name)| name);
    name.as_str().filter(|name| !name.is_empty())
}

/// `None` if the helper has nothing for this registry.
fn run_helper(helper: &str, registry: &str) -> Result<Option<PullSecret>, String> {
    let program = format!("docker-credential-{helper}");
    let server = match registry {
        DOCKER_HUB => HUB_SERVER,
        other => other,
    };
    let run = || {
        let mut command = Command::new(&program);
        let command = command.arg("get").stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        // A helper that does not read its input still gives its answer.
        let _ = (child.stdin.take()).map(|mut input| input.write_all(server.as_bytes()));
        child.wait_with_output()
    };
    let output = run().map_err(|error: io::Error| format!("cannot run {program}: {error}"))?;
    if !output.status.success() {
        let stdout = String::from_utf8_lossy(&output.stdout);
        return match stdout.trim() {
            stdout if stdout.contains("credentials not found") => Ok(None),
            stdout => Err(format!("{program} ended with {}: {stdout}", output.status)),
        };
    }
    let reply: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let entry = match (reply["Username"].as_str(), reply["Secret"].as_str()) {
        (Some("<token>"), Some(token)) => json!({"identitytoken": token}),
        (Some(user), Some(password)) => json!({"username": user, "password": password}),
        _ => return Err(format!("{program} gave no user name and secret")),
    };
    let config = json!({"auths": {registry: entry}}).to_string();
    (PullSecret::parse(config.as_bytes()).map(Some)).map_err(|error| error.0)
}
