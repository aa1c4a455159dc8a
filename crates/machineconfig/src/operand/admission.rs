//! The ValidatingAdmissionPolicies that keep administrators and daemons from known mistakes.

use serde_json::{Value, json};

use super::{network, object};
use crate::names::{API_VERSION, CLUSTER, GROUP, NAMESPACE, ROLE};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const CONFIG: &str = "config.openshift.io/v1";
const WRITES: &[&str] = &["CREATE", "UPDATE"];

/// The policies that not every cluster gets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Optional {
    pub(crate) control_plane_boot_images: bool,
    /// Only once the OSImageStream exists: without it, the policy would deny every write to a pool.
    pub(crate) os_streams: bool,
    pub(crate) internal_release: bool,
}

/// Each policy, and its binding.
pub(crate) fn objects(optional: Optional) -> Vec<Value> {
    let mut policies = vec![own_node_only(), pools_inherit_from_workers()];
    policies.extend(network_guards());
    let configuration = |name| {
        Policy::new(
            name,
            "operator.openshift.io",
            &["machineconfigurations"],
            WRITES,
        )
    };
    policies.push(configuration("machine-configuration-guards").require(
        "object.metadata.name == 'cluster'",
        "Only the MachineConfiguration named cluster has any effect.",
    ));
    policies.push(configuration("managed-bootimages-platform-check").reading(CONFIG, "Infrastructure", CLUSTER).require(
        "!has(object.spec.managedBootImages) || params.status.platformStatus.type in ['AWS', 'Azure', 'GCP', 'VSphere']",
        "Boot images can be managed only on AWS, Azure, GCP and vSphere.",
    ));
    if optional.control_plane_boot_images {
        policies.push(configuration("managed-bootimages-cpms-platform-check").reading(CONFIG, "Infrastructure", CLUSTER).require(
            "object.spec.?managedBootImages.?machineManagers.orValue([]).all(manager, manager.resource != 'controlplanemachinesets') \
             || params.status.platformStatus.type in ['AWS', 'Azure', 'GCP']",
            "The control plane's boot images can be managed only on AWS, Azure and GCP.",
        ));
    }
    if optional.os_streams {
        let pools = Policy::new(
            "machineconfigpool-osimagestream-reference-validation",
            GROUP,
            &["machineconfigpools"],
            WRITES,
        );
        policies.push(pools.reading(API_VERSION, "OSImageStream", CLUSTER).require(
            "!has(object.spec.osImageStream) || params.status.availableStreams.exists(stream, stream.name == object.spec.osImageStream.name)",
            "The pool must name one of the available streams of OSImageStream cluster.",
        ));
        let streams = Policy::new(
            "osimagestream-prevent-deletion",
            GROUP,
            &["osimagestreams"],
            &["DELETE"],
        );
        policies.push(streams.require(
            "false",
            "Pools cannot be rendered without the OSImageStream.",
        ));
    }
    if optional.internal_release {
        let releases = Policy::new(
            "internalreleaseimage-deletion-guard",
            GROUP,
            &["internalreleaseimages"],
            &["DELETE"],
        );
        policies.push(releases.reading(CONFIG, "ClusterVersion", "version").require(
            "oldObject.?status.?releases.orValue([]).all(release, \
             !release.?image.orValue('').endsWith('@' + params.status.desired.image.split('@')[1]))",
            "This InternalReleaseImage holds the release that the cluster runs.",
        ));
    }
    policies
        .into_iter()
        .flat_map(Policy::into_objects)
        .collect()
}

fn own_node_only() -> Policy {
    Policy::new("mcn-guards", GROUP, &["machineconfignodes", "machineconfignodes/status"], WRITES)
        .when("is-daemon", format!("request.userInfo.username == {}", user("machine-config-daemon")))
        .require(
            "object.metadata.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([])",
            "A daemon may write only the MachineConfigNode of the node that it runs on.",
        )
}

fn pools_inherit_from_workers() -> Policy {
    let selector = "object.spec.?machineConfigSelector";
    Policy::new(
        "custom-machine-config-pool-selector",
        GROUP,
        &["machineconfigpools"],
        WRITES,
    )
    .require(
        &format!(
            "{selector}.?matchLabels[?'{ROLE}'].orValue('') in ['arbiter', 'master', 'worker'] \
             || {selector}.?matchExpressions.orValue([]).exists(term, term.key == '{ROLE}' \
             && term.operator == ('worker' in term.?values.orValue([]) ? 'In' : 'NotIn'))"
        ),
        "A custom pool must also select the MachineConfigs of the role worker.",
    )
}

fn network_guards() -> [Policy; 2] {
    let names: Value = network::policies()
        .iter()
        .map(|policy| policy["metadata"]["name"].clone())
        .collect();
    let guard = |name, operation| {
        let mut policy = Policy::new(
            name,
            "networking.k8s.io",
            &["networkpolicies"],
            &[operation],
        );
        policy.spec["matchConstraints"]["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}});
        policy.when("is-managed", format!("oldObject.metadata.name in {names}"))
    };
    let message =
        "The machine-config operator manages this NetworkPolicy. Add another one to allow more.";
    [
        guard("networkpolicy-prevent-deletion", "DELETE").require("false", message),
        guard("networkpolicy-prevent-update", "UPDATE")
            .when(
                "is-not-operator",
                format!(
                    "request.userInfo.username != {}",
                    user("machine-config-operator")
                ),
            )
            .require("object.spec == oldObject.spec", message),
    ]
}

/// A ServiceAccount's user name, as a string of CEL.
fn user(account: &str) -> String {
    format!("'system:serviceaccount:{NAMESPACE}:{account}'")
}

struct Policy {
    name: &'static str,
    spec: Value,
    binding: Value,
    conditions: Vec<Value>,
}

impl Policy {
    fn new(name: &'static str, group: &str, resources: &[&str], operations: &[&str]) -> Self {
        let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "resources": resources, "operations": operations, "scope": "*"});
        let constraints = json!({"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}, "resourceRules": [rule]});
        Self {
            name,
            spec: json!({"failurePolicy": "Fail", "matchConstraints": constraints}),
            binding: json!({"policyName": name, "validationActions": ["Deny"]}),
            conditions: Vec::new(),
        }
    }

    /// Makes an object available as `params`.
    fn reading(mut self, api_version: &str, kind: &str, name: &str) -> Self {
        self.spec["paramKind"] = json!({"apiVersion": api_version, "kind": kind});
        self.binding["paramRef"] = json!({"name": name, "parameterNotFoundAction": "Deny"});
        self
    }

    fn when(mut self, name: &str, expression: String) -> Self {
        self.conditions
            .push(json!({"name": name, "expression": expression}));
        self
    }

    fn require(mut self, expression: &str, message: &str) -> Self {
        self.spec["validations"] = json!([{"expression": expression, "message": message}]);
        self
    }

    fn into_objects(self) -> [Value; 2] {
        let mut policy = object(ADMISSION, "ValidatingAdmissionPolicy", "", self.name);
        policy["spec"] = self.spec;
        if !self.conditions.is_empty() {
            policy["spec"]["matchConditions"] = self.conditions.into();
        }
        let mut binding = object(
            ADMISSION,
            "ValidatingAdmissionPolicyBinding",
            "",
            &format!("{}-binding", self.name),
        );
        binding["spec"] = self.binding;
        [policy, binding]
    }
}
