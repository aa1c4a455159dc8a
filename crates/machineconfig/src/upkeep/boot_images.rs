//! The images that new machines boot from: who updates them, and whether they are too old for the next release.

use plimsoll_featuregates::Gates;
use serde_json::{Value, json};

use crate::{
    gates::Gate,
    json::{items, text},
    platform::Platform,
};

const MACHINE_API: &str = "machine.openshift.io";
const MACHINE_SETS: &str = "machinesets";
const CONTROL_PLANE: &str = "controlplanemachinesets";
const MANAGED: &str = "managedBootImagesStatus";
const SKEW: &str = "bootImageSkewEnforcementStatus";

/// What decides the boot images' status, besides the MachineConfiguration.
pub(crate) struct Facts<'a> {
    pub(crate) platform: &'a Platform,
    pub(crate) gates: &'a Gates,
    pub(crate) first_version: String,
    /// Whether bare-metal machines boot from an image that was chosen at installation.
    pub(crate) provisions_from_url: bool,
}

/// Brings the fields about boot images up to date.
pub(super) fn fill(status: &mut Value, spec: &Value, facts: &Facts) {
    if facts.platform.manages_boot_images() {
        status[MANAGED] =
            json!({"machineManagers": managers(status, &spec["managedBootImages"], facts)});
    }
    if Gate::BootImageSkew.is_on(facts.gates, !status[SKEW].is_null()) {
        status[SKEW] = skew(status, &spec["bootImageSkewEnforcement"], facts);
    }
}

fn manager<'a>(managed: &'a Value, resource: &str) -> Option<&'a Value> {
    let mut managers = items(&managed["machineManagers"]).iter();
    managers.find(|manager| manager["resource"] == resource && manager["apiGroup"] == MACHINE_API)
}

fn updates_all(status: &Value) -> bool {
    manager(&status[MANAGED], MACHINE_SETS)
        .is_some_and(|manager| manager["selection"]["mode"] == "All")
}

/// Whether the default, and no administrator, turns boot image updates on between one status and the next.
pub(super) fn opts_in(spec: &Value, before: &Value, after: &Value) -> bool {
    manager(&spec["managedBootImages"], MACHINE_SETS).is_none()
        && !updates_all(before)
        && updates_all(after)
}

pub(crate) fn covers_control_plane(status: &Value, gates: &Gates) -> bool {
    Gate::ControlPlaneBootImages.is_on(gates, manager(&status[MANAGED], CONTROL_PLANE).is_some())
}

fn managers(status: &Value, wanted: &Value, facts: &Facts) -> Vec<Value> {
    if wanted["machineManagers"] == json!([]) {
        return Vec::new();
    }
    let control_plane = facts.platform.manages_control_plane_boot_images()
        && covers_control_plane(status, facts.gates);
    let defaults = [(MACHINE_SETS, "All")]
        .into_iter()
        .chain(control_plane.then_some((CONTROL_PLANE, "None")));
    let choose = |(resource, mode)| {
        let default =
            || json!({"resource": resource, "apiGroup": MACHINE_API, "selection": {"mode": mode}});
        manager(wanted, resource).cloned().unwrap_or_else(default)
    };
    defaults.map(choose).collect()
}

fn skew(status: &Value, wanted: &Value, facts: &Facts) -> Value {
    let follows_release = facts.platform.name == "BareMetal" && !facts.provisions_from_url;
    let version = match numbers(&facts.first_version)[..] {
        [major, minor, patch, ..] => format!("{major}.{minor}.{patch}"),
        _ => "0.0.0".to_owned(),
    };
    if !wanted["mode"].is_null() {
        wanted.clone()
    } else if facts.platform.is_single_node() || follows_release {
        json!({"mode": "None"})
    } else if !updates_all(status) {
        json!({"mode": "Manual", "manual": {"mode": "OCPVersion", "ocpVersion": version}})
    } else if status[SKEW]["mode"] == "Automatic" {
        // The controller advances it as it updates the images.
        status[SKEW].clone()
    } else {
        json!({"mode": "Automatic", "automatic": {"ocpVersion": version}})
    }
}

/// The numbers with which a version starts.
fn numbers(version: &str) -> Vec<u64> {
    version
        .split(['.', '-', '+'])
        .map_while(|part| part.parse().ok())
        .collect()
}

fn condition<'a>(status: &'a Value, name: &str) -> Option<&'a Value> {
    items(&status["conditions"])
        .iter()
        .find(|condition| condition["type"] == name)
}

/// Why the controller cannot update the boot images.
pub(super) fn failure(status: &Value) -> Option<String> {
    let degraded = condition(status, "BootImageUpdateDegraded")
        .filter(|condition| condition["status"] == "True")?;
    Some(format!(
        "boot images cannot be updated: {}",
        text(&degraded["message"])
    ))
}

/// The message of `Upgradeable=False`, reason `ClusterBootImageSkewError`.
pub(crate) fn upgrade_blocker(status: &Value, gates: &Gates) -> Option<String> {
    let skew = Some(&status[SKEW]).filter(|_| Gate::BootImageSkew.is_on(gates, true))?;
    let cause = match text(&skew["mode"]) {
        "Manual" => too_old(&skew["manual"]),
        "Automatic" => failure(status).or_else(|| {
            condition(status, "BootImageUpdateProgressing")
                .filter(|condition| condition["status"] == "False")?;
            too_old(&skew["automatic"])
        }),
        _ => None,
    }?;
    Some(format!(
        "New machines might not join after an upgrade, because {cause}. Update the boot images, or set \
         spec.bootImageSkewEnforcement of MachineConfiguration cluster."
    ))
}

fn too_old(images: &Value) -> Option<String> {
    let (release, os) = (text(&images["ocpVersion"]), text(&images["rhcosVersion"]));
    if let [major, minor, ..] = numbers(release)[..] {
        return ((major, minor) < (4, 13)).then(|| {
            format!("the boot images are of OpenShift {release}, which is older than 4.13.0")
        });
    }
    let rhel = match numbers(os)[..] {
        // As in 48.84.202208021106-0, which is RHEL 8.4.
        [release, rhel, ..] if release >= 41 => (rhel / 10, rhel % 10),
        [major, minor, ..] => (major, minor),
        _ => return None,
    };
    (rhel < (9, 2))
        .then(|| format!("the boot images are of RHCOS {os}, which is older than RHEL 9.2"))
}

#[cfg(test)]
mod tests {
    use plimsoll_featuregates::FeatureGate;

    use super::*;

    fn gates(version: &str, on: bool) -> Gates {
        let names: &[_] = if on {
            &["BootImageSkewEnforcement", "ManagedBootImagesCPMS"]
        } else {
            &[]
        };
        Gates::resolve(
            Some(&FeatureGate::new("Default").with_version("1", names, &[])),
            version,
        )
    }

    /// The managers' modes and the skew's, in a line.
    fn filled(status: &mut Value, infrastructure: Value, spec: &Value, gates: &Gates) -> String {
        let platform = &Platform::with_status(infrastructure);
        fill(
            status,
            spec,
            &Facts {
                platform,
                gates,
                first_version: "4.18.0-rc.1".into(),
                provisions_from_url: false,
            },
        );
        let modes = items(&status[MANAGED]["machineManagers"])
            .iter()
            .map(|manager| text(&manager["selection"]["mode"]));
        format!(
            "[{}] {}",
            Vec::from_iter(modes).join(" "),
            text(&status[SKEW]["mode"])
        )
    }

    #[test]
    fn the_spec_outranks_the_platforms_defaults() {
        let on = |name| json!({"platform": name});
        let stack =
            json!({"platformStatus": {"type": "Azure", "azure": {"cloudName": "AzureStackCloud"}}});
        let none = json!({"resource": MACHINE_SETS, "apiGroup": MACHINE_API, "selection": {"mode": "None"}});
        for (infrastructure, spec, expected) in [
            (on("AWS"), json!({}), "[All None] Automatic"),
            (on("VSphere"), json!({}), "[All] Automatic"),
            (stack, json!({}), "[] Manual"),
            (on("BareMetal"), json!({}), "[] None"),
            (
                json!({"controlPlaneTopology": "SingleReplica"}),
                json!({}),
                "[] None",
            ),
            (
                on("GCP"),
                json!({"managedBootImages": {"machineManagers": []}}),
                "[] Manual",
            ),
            (
                on("GCP"),
                json!({"managedBootImages": {"machineManagers": [none]}}),
                "[None None] Manual",
            ),
            (
                on("GCP"),
                json!({"bootImageSkewEnforcement": {"mode": "None"}}),
                "[All None] None",
            ),
        ] {
            assert_eq!(
                filled(&mut json!({}), infrastructure, &spec, &gates("1", true)),
                expected,
                "{spec}"
            );
        }
    }

    #[test]
    fn an_unknown_version_keeps_what_is_there_and_adds_nothing() {
        let (aws, spec, status) = (json!({"platform": "AWS"}), json!({}), &mut json!({}));
        assert_eq!(
            filled(status, aws.clone(), &spec, &gates("2", true)),
            "[All] "
        );
        assert_eq!(
            filled(status, aws.clone(), &spec, &gates("1", false)),
            "[All] "
        );
        filled(status, aws.clone(), &spec, &gates("1", true));
        assert_eq!(status[SKEW]["automatic"]["ocpVersion"], "4.18.0");
        status[SKEW]["automatic"]["ocpVersion"] = "4.22.0".into();
        assert_eq!(
            filled(status, aws, &spec, &gates("2", true)),
            "[All None] Automatic"
        );
        assert_eq!(status[SKEW]["automatic"]["ocpVersion"], "4.22.0");
    }

    #[test]
    fn old_boot_images_block_an_upgrade_once_the_controller_has_had_its_turn() {
        let (old, idle) = (
            json!({"ocpVersion": "4.9.1"}),
            ("BootImageUpdateProgressing", "False"),
        );
        for (mode, images, (condition, is), blocks) in [
            ("Manual", old.clone(), ("", ""), true),
            (
                "Manual",
                json!({"ocpVersion": "4.13.0", "rhcosVersion": "48.84.202208021106-0"}),
                idle,
                false,
            ),
            (
                "Manual",
                json!({"rhcosVersion": "48.84.202208021106-0"}),
                idle,
                true,
            ),
            (
                "Manual",
                json!({"rhcosVersion": "413.92.202305021736-0"}),
                idle,
                false,
            ),
            (
                "Manual",
                json!({"rhcosVersion": "9.0.20251023-0"}),
                idle,
                true,
            ),
            (
                "Manual",
                json!({"rhcosVersion": "10.0.20251023-0"}),
                idle,
                false,
            ),
            (
                "Automatic",
                old.clone(),
                ("BootImageUpdateProgressing", "True"),
                false,
            ),
            ("Automatic", old.clone(), idle, true),
            (
                "Automatic",
                json!({}),
                ("BootImageUpdateDegraded", "True"),
                true,
            ),
            ("None", old, idle, false),
        ] {
            let status = json!({SKEW: {"mode": mode, mode.to_lowercase(): images}, "conditions": [{"type": condition, "status": is}]});
            assert_eq!(
                upgrade_blocker(&status, &gates("1", true)).is_some(),
                blocks,
                "{status}"
            );
            assert_eq!(upgrade_blocker(&status, &gates("1", false)), None);
        }
    }
}
