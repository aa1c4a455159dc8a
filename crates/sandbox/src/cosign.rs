//! Signing images with the real `cosign`, offline.

use std::{fs, path::PathBuf};

use tempfile::TempDir;
use tokio::process::Command;

use crate::{
    PATIENCE, Program,
    error::{fail, must},
};

/// The flags with which cosign contacts no Sigstore service.
const OFFLINE: [&str; 4] = [
    "--key=cosign.key",
    "--use-signing-config=false",
    "--tlog-upload=false",
    "--yes",
];

/// A cosign key pair, which is removed when this is dropped. It signs only on loopback.
#[derive(Debug)]
pub struct Cosign(TempDir);

impl Cosign {
    /// Makes a key pair of cosign's default kind.
    pub async fn generate() -> Self {
        let cosign = Self(must(TempDir::new()));
        cosign.run(&["generate-key-pair"]).await;
        cosign
    }

    /// The path of `cosign.pub`.
    pub fn public_key_file(&self) -> PathBuf {
        self.0.path().join("cosign.pub")
    }

    /// The text of `cosign.pub`.
    pub fn public_key(&self) -> String {
        must(fs::read_to_string(self.public_key_file()))
    }

    /// Signs `image`, a pull spec by digest, in cosign 3's default format: a Sigstore bundle.
    pub async fn sign(&self, image: &str) {
        self.publish(&["sign"], image).await;
    }

    /// Signs `image` in cosign 2's format: simple signing.
    pub async fn sign_simple(&self, image: &str) {
        (self.publish(&["sign", "--new-bundle-format=false"], image)).await;
    }

    /// Attaches an attestation, which is stored as a signature is and is not one.
    pub async fn attest(&self, image: &str) {
        must(fs::write(self.0.path().join("predicate.json"), "{}"));
        let attest = ["attest", "--predicate=predicate.json", "--type=custom"];
        self.publish(&attest, image).await;
    }

    async fn publish(&self, command: &[&str], image: &str) {
        if !image.starts_with("127.0.0.1:") {
            fail(format!("{image} is not in a registry on loopback"));
        }
        self.run(&[command, &OFFLINE[..], &[image]].concat()).await;
    }

    async fn run(&self, args: &[&str]) {
        let mut command = Command::new(must(Program::Cosign.locate().await));
        command.args(args).current_dir(self.0.path()).env_clear();
        (command.env("HOME", self.0.path())).env("COSIGN_PASSWORD", "");
        let output = tokio::time::timeout(PATIENCE, command.kill_on_drop(true).output()).await;
        let output = must(must(output));
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            fail(format!("cosign {args:?}: {}\n{errors}", output.status));
        }
    }
}
