//! The objects that run an operator in a cluster.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::Permissions;

/// The port of `/healthz`, `/readyz` and `/metrics` in a [`Packaging`]'s pod.
const PORT: u16 = 8080;

/// An operator as a Deployment that meets the `restricted` Pod Security level, with its ServiceAccount and RBAC.
#[derive(Clone, Debug)]
#[must_use]
pub struct Packaging {
    name: String,
    namespace: String,
    image: String,
    args: Vec<String>,
    env: Vec<Value>,
    volumes: Vec<(String, Value)>,
    memory: String,
    namespaces: BTreeSet<String>,
}

impl Packaging {
    /// Every object is called `name`. The image's entry point is `plimsoll`, and gets `args`.
    pub fn new(name: &str, namespace: &str, image: &str, args: &[&str]) -> Self {
        Self {
            name: name.to_owned(),
            namespace: namespace.to_owned(),
            image: image.to_owned(),
            args: args
                .iter()
                .map(|arg| (*arg).to_owned())
                .chain([format!("--listen=:{PORT}")])
                .collect(),
            env: Vec::new(),
            volumes: Vec::new(),
            memory: "32Mi".to_owned(),
            namespaces: BTreeSet::new(),
        }
    }

    /// Add an `EnvVar`.
    pub fn env(mut self, variable: Value) -> Self {
        self.env.push(variable);
        self
    }

    /// Mount a `Volume` at `path`. Only an `emptyDir` can be written.
    pub fn mount(mut self, path: &str, volume: Value) -> Self {
        self.volumes.push((path.to_owned(), volume));
        self
    }

    /// Request this much memory, and not 32Mi.
    pub fn memory(mut self, quantity: &str) -> Self {
        quantity.clone_into(&mut self.memory);
        self
    }

    /// Declare that the operator will create this namespace. If a Role must be there first, it is among the objects.
    pub fn creates_namespace(mut self, name: &str) -> Self {
        self.namespaces.insert(name.to_owned());
        self
    }

    /// The namespaces, the ServiceAccount, its RBAC, `extra` and the Deployment, in an order that can be applied.
    pub fn objects(
        &self,
        permissions: &Permissions,
        extra: impl IntoIterator<Item = Value>,
    ) -> Vec<Value> {
        let (name, namespace) = (&self.name, &self.namespace);
        // Namespaces that the operator does not create are left out, since `kubectl delete` on
        // these objects would delete them.
        let mut namespaces: BTreeSet<_> = permissions
            .rules()
            .into_keys()
            .filter(|name| self.namespaces.contains(name))
            .collect();
        namespaces.insert(namespace.clone());
        let ours = namespaces
            .iter()
            .filter(|name| *name != "default" && !name.starts_with("kube-"));
        let mut objects: Vec<_> = ours
            .map(
                |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
            )
            .collect();
        objects.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}}));
        // Prefixed, because a release may already have a role of the operator's name.
        objects.extend(permissions.objects(&format!("plimsoll:{name}"), namespace, name));
        objects.extend(extra);
        objects.push(self.deployment());
        objects
    }

    fn deployment(&self) -> Value {
        let labels =
            json!({"app.kubernetes.io/name": self.name, "app.kubernetes.io/part-of": "plimsoll"});
        let probe =
            |path| json!({"httpGet": {"path": path, "port": "metrics"}, "timeoutSeconds": 5});
        // An update waits for the new pod's first passed probe.
        let mut readiness = probe("/readyz");
        readiness["periodSeconds"] = 3.into();
        let mount = |(path, volume): &(String, Value)| json!({"name": volume["name"], "mountPath": path, "readOnly": volume["emptyDir"].is_null()});
        // With it, a restarted container knows that the holder of the Lease was itself.
        let uid =
            json!({"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}});
        let container = json!({
            "name": "operator",
            "image": self.image,
            "args": self.args,
            "env": Vec::from_iter(self.env.iter().chain([&uid])),
            "ports": [{"name": "metrics", "containerPort": PORT}],
            "livenessProbe": probe("/healthz"),
            "readinessProbe": readiness,
            "resources": {"requests": {"cpu": "10m", "memory": self.memory}},
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": self.volumes.iter().map(mount).collect::<Vec<_>>(),
        });
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": self.name, "namespace": self.namespace, "labels": labels},
            "spec": {
                "replicas": 1,
                // The old operator leads until the new one is ready, and so can tell why it is not.
                "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
                "selector": {"matchLabels": labels},
                "template": {
                    "metadata": {"labels": labels},
                    "spec": {
                        "serviceAccountName": self.name,
                        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                        "containers": [container],
                        "volumes": self.volumes.iter().map(|(_, volume)| volume).collect::<Vec<_>>(),
                    },
                },
            },
        })
    }
}
