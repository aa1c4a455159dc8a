//! `images.json`: the pull specs that the release gives the operator.

use std::collections::BTreeMap;

use plimsoll_manifest::{Errors, typed};
use serde::Deserialize;

use crate::{names::Operand, quote::Quoted};

/// The file as it is written, in either layout or a mix of both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Images {
    release_version: String,
    machine_config_operator: String,
    machine_config_controller: String,
    machine_config_daemon: String,
    machine_config_server: String,
    infra_image: String,
    keepalived_image: String,
    coredns_image: String,
    haproxy_image: String,
    baremetal_runtime_cfg_image: String,
    kube_rbac_proxy: String,
    docker_registry_image: String,
    /// Nothing runs it any more, but releases still name it.
    oauth_proxy: String,
}

impl Images {
    /// Unknown keys are ignored, since a later release may add some.
    pub(crate) fn parse(file: &str, bytes: &[u8]) -> Result<Self, Errors> {
        let (images, top) = typed::read_lenient::<Self>(file, bytes)?;
        let mut errors = Errors::new();
        let missing = Operand::ALL
            .into_iter()
            .filter(|operand| images.of(*operand).is_empty());
        let missing: Vec<_> = missing.map(Operand::images_key).collect();
        if !missing.is_empty() {
            errors.push(top.error(format!(
                "machineConfigOperator is missing, and so is {}",
                missing.join(", ")
            )));
        }
        for (key, pull_spec) in images.entries() {
            if !pull_spec.chars().all(|c| c.is_ascii_graphic()) {
                errors.push(
                    top.key(key)
                        .error(format!("{key} is not a pull spec: {}", Quoted(pull_spec))),
                );
            }
        }
        errors.into_result(images)
    }

    /// The unknown keys, which [`parse`](Self::parse) ignores. One may be a misspelt override.
    pub(crate) fn warnings(file: &str, bytes: &[u8]) -> Errors {
        typed::read::<Self>(file, bytes).err().unwrap_or_default()
    }

    pub(crate) fn release_version(&self) -> &str {
        &self.release_version
    }

    /// An operand's own image, or else the one for all.
    pub(crate) fn of(&self, operand: Operand) -> &str {
        let own = match operand {
            Operand::Controller => &self.machine_config_controller,
            Operand::Daemon => &self.machine_config_daemon,
            Operand::Server => &self.machine_config_server,
        };
        if own.is_empty() {
            &self.machine_config_operator
        } else {
            own
        }
    }

    /// The image of the sidecar that guards metrics, if the release has one.
    pub(crate) fn metrics_proxy(&self) -> Option<&str> {
        Some(self.kube_rbac_proxy.as_str()).filter(|image| !image.is_empty())
    }

    /// The image that holds all of upstream's programs. Nodes take the daemon's binary from it at first boot.
    pub(crate) fn shared(&self) -> &str {
        match self.machine_config_operator.as_str() {
            "" => self.of(Operand::Daemon),
            image => image,
        }
    }

    /// The ControllerConfig's `images`.
    pub(crate) fn for_templates(&self) -> BTreeMap<String, String> {
        let operator = self.shared();
        let entries = [
            ("machineConfigOperator", operator),
            ("apiServerWatcherKey", operator),
            ("infraImageKey", &self.infra_image),
            ("keepalivedImage", &self.keepalived_image),
            ("corednsImage", &self.coredns_image),
            ("haproxyImage", &self.haproxy_image),
            (
                "baremetalRuntimeCfgImage",
                &self.baremetal_runtime_cfg_image,
            ),
            ("kubeRbacProxyImage", &self.kube_rbac_proxy),
            ("dockerRegistryImage", &self.docker_registry_image),
        ];
        let given = entries.into_iter().filter(|(_, image)| !image.is_empty());
        given
            .map(|(key, image)| (key.to_owned(), image.to_owned()))
            .collect()
    }

    fn entries(&self) -> [(&'static str, &String); 11] {
        [
            ("machineConfigOperator", &self.machine_config_operator),
            ("machineConfigController", &self.machine_config_controller),
            ("machineConfigDaemon", &self.machine_config_daemon),
            ("machineConfigServer", &self.machine_config_server),
            ("infraImage", &self.infra_image),
            ("keepalivedImage", &self.keepalived_image),
            ("corednsImage", &self.coredns_image),
            ("haproxyImage", &self.haproxy_image),
            (
                "baremetalRuntimeCfgImage",
                &self.baremetal_runtime_cfg_image,
            ),
            ("kubeRbacProxy", &self.kube_rbac_proxy),
            ("dockerRegistryImage", &self.docker_registry_image),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn operands(bytes: &[u8]) -> Result<String, String> {
        let images = Images::parse("images.json", bytes).map_err(|errors| errors.to_string())?;
        Ok(Operand::ALL.map(|operand| images.of(operand)).join(" "))
    }

    #[test]
    fn an_operands_own_image_outranks_the_shared_one() {
        for (json, expected) in [
            (
                r#"{"machineConfigOperator": "all", "addedLater": {"a": 1}}"#,
                "all all all",
            ),
            (
                r#"{"machineConfigDaemon": "d", "machineConfigController": "c", "machineConfigServer": "s"}"#,
                "d c s",
            ),
            (
                r#"{"machineConfigOperator": "all", "machineConfigController": "c"}"#,
                "all c all",
            ),
            (
                r#"{"machineConfigOperator": "all", "machineConfigController": ""}"#,
                "all all all",
            ),
        ] {
            assert_eq!(operands(json.as_bytes()).as_deref(), Ok(expected), "{json}");
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "\u{feff}{\r\n  \"machineConfigOperator\": \"all\"\r\n}\r\n";
        let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), &utf16] {
            assert_eq!(operands(bytes).as_deref(), Ok("all all all"));
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_place_and_cause() {
        for (json, place, cause) in [
            ("", "images.json", ""),
            ("{\n\"machineConfigOperator\": \"a", "images.json:2:", ""),
            (
                "{\"machineConfigDaemon\": \"d\"}",
                "images.json:1:",
                "machineConfigOperator is missing, and so is machineConfigController, machineConfigServer",
            ),
            (
                "{\"machineConfigOperator\": \"a\",\n\"releaseVersion\": 4.10}",
                "images.json:2:",
                "write \"4.10\" in quotes",
            ),
            (
                "{\n\"machineConfigOperator\": \"a:1 \"}",
                "images.json:2:",
                "machineConfigOperator is not a pull spec: \"a:1 \"",
            ),
        ] {
            let error = operands(json.as_bytes()).unwrap_err();
            assert!(
                error.starts_with(place) && error.ends_with(cause),
                "{json}: {error}"
            );
        }
    }

    #[test]
    fn a_misspelt_override_is_pointed_out() {
        let warnings = Images::warnings(
            "images.json",
            br#"{"machineConfigOperator": "a", "machineConfigControler": "c"}"#,
        );
        assert!(
            warnings
                .to_string()
                .ends_with("did you mean \"machineConfigController\"?"),
            "{warnings}"
        );
    }
}
