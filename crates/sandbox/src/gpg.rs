//! Signing release digests with the real `gpg`.

use std::{fs, path::PathBuf, process::Command};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    Need,
    error::{fail, must},
    programs::on_path,
    skip,
};

const USER: &str = "releases@example.com";

/// An OpenPGP key in a home folder of its own, which is removed when this is dropped.
#[derive(Debug)]
pub struct Gpg {
    program: PathBuf,
    home: TempDir,
}

impl Gpg {
    /// Makes a signing key, such as `rsa2048` or `ed25519`. Without `gpg`, it [skips](skip) the test.
    pub fn generate(algorithm: &str) -> Option<Self> {
        let Some(program) = on_path("gpg") else {
            skip(Need::Gpg, "gpg is not on PATH");
            return None;
        };
        let home = must(TempDir::new());
        let gpg = Self { program, home };
        gpg.run(&["--quick-generate-key", USER, algorithm, "sign", "never"]);
        Some(gpg)
    }

    /// The armoured public key.
    pub fn public_key(&self) -> String {
        must(String::from_utf8(self.run(&["--armor", "--export"])))
    }

    /// Signs the digest of `image` as OpenShift's releases are signed.
    pub fn sign(&self, image: &str) -> Vec<u8> {
        let claim = json!({
            "critical": {
                "type": "atomic container signature",
                "image": {"docker-manifest-digest": image.rsplit('@').next()},
                "identity": {"docker-reference": image},
            },
            "optional": {"creator": "plimsoll-sandbox"},
        });
        self.sign_text(&claim.to_string(), &[])
    }

    /// Makes a signed message of any text, with further flags.
    pub fn sign_text(&self, text: &str, flags: &[&str]) -> Vec<u8> {
        must(fs::write(self.home.path().join("message"), text));
        self.run(&[flags, &["--output=-", "--sign", "message"]].concat())
    }

    /// Revokes the key, with the certificate that `gpg` made along with it.
    pub fn revoke(&self) {
        for entry in must(fs::read_dir(self.home.path().join("openpgp-revocs.d"))) {
            let text = must(fs::read_to_string(must(entry).path()));
            let file = self.home.path().join("revocation");
            must(fs::write(file, text.replace(":-----BEGIN", "-----BEGIN")));
            self.run(&["--import", "revocation"]);
        }
    }

    /// Runs `gpg` on this key's home folder, and returns what it printed.
    pub fn run(&self, args: &[&str]) -> Vec<u8> {
        let mut command = Command::new(&self.program);
        command.args(["--batch", "--pinentry-mode=loopback", "--passphrase="]);
        command.args(args).current_dir(self.home.path());
        let output = must(command.env("GNUPGHOME", self.home.path()).output());
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            fail(format!("gpg {args:?}: {}\n{errors}", output.status));
        }
        output.stdout
    }
}

impl Drop for Gpg {
    /// Stops the agent that `gpg` started for this home folder.
    fn drop(&mut self) {
        let mut command = Command::new("gpgconf");
        command.args(["--kill", "gpg-agent"]);
        let _ = command.env("GNUPGHOME", self.home.path()).output();
    }
}
