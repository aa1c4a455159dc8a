//! Runs a Deployment's container as a process, with the arguments, variables, files and account that it names.

use std::{path::Path, process::Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll_sandbox::{Cluster, Process, eventually};
use serde_json::{Value, json};

use crate::{
    folder::{BINARY, Folder},
    listener::Listener,
};

pub(crate) struct Pod {
    pub(crate) process: Process,
    pub(crate) listener: Listener,
    user: String,
    _root: Folder,
}

pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

impl Pod {
    /// Returns when its probes pass. `payload` stands for the root of a release image.
    pub(crate) async fn start(cluster: &Cluster, deployment: &str, payload: Option<&Path>) -> Self {
        let namespace = deployment.split_once('/').unwrap().0;
        let template = cluster.get("Deployment", deployment).await["spec"]["template"].take();
        assert_restricted(cluster, &template).await;
        let (spec, root) = (&template["spec"], Folder::new(&[]));
        let container = &spec["containers"][0];

        let uid = format!("pod-{}", jiff::Timestamp::now().as_nanosecond());
        let mut command = Command::new(BINARY);
        let mut args: Vec<_> = items(&container["args"])
            .iter()
            .map(|arg| text(arg).to_owned())
            .collect();
        let mut replace =
            |from: &str, to: &str| args.iter_mut().for_each(|arg| *arg = arg.replace(from, to));
        for variable in items(&container["env"]) {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                None => text(&variable["value"]),
                Some("spec.nodeName") => "node-0",
                Some("metadata.uid") => &uid,
                Some(path) => {
                    text(&template["metadata"]["annotations"][path.split('\'').nth(1).unwrap()])
                }
            };
            command.env(text(&variable["name"]), value);
            replace(&format!("$({})", text(&variable["name"])), value);
        }
        for mount in items(&container["volumeMounts"]) {
            let volume = items(&spec["volumes"])
                .iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            for (path, bytes) in files(cluster, namespace, volume).await {
                root.write(&format!("{}/{path}", text(&mount["name"])), bytes);
            }
            // By this link a program knows that the kubelet writes the volume.
            let _ = std::os::unix::fs::symlink(
                ".",
                root.path().join(text(&mount["name"])).join("..data"),
            );
            replace(
                text(&mount["mountPath"]),
                root.path().join(text(&mount["name"])).to_str().unwrap(),
            );
        }
        let port = &container["ports"][0];
        replace(
            &format!("--listen=:{}", port["containerPort"]),
            "--listen=127.0.0.1:0",
        );
        assert!(
            args.iter().any(|arg| arg == "--listen=127.0.0.1:0"),
            "{args:?} do not listen on {port}"
        );

        let account = text(&spec["serviceAccountName"]);
        let kubeconfig = cluster
            .kubeconfig_for_service_account(&format!("{namespace}/{account}"))
            .await;
        command
            .args(args)
            .env("KUBECONFIG", kubeconfig)
            .envs(payload.map(|root| ("PAYLOAD_OVERRIDE", root)));
        let process = Process::spawn(&command);
        let listener = Listener::of(&process).await;
        for probe in ["livenessProbe", "readinessProbe"].map(|probe| &container[probe]["httpGet"]) {
            assert_eq!(probe["port"], port["name"]);
            listener.answers(text(&probe["path"]), 200).await;
        }
        Self {
            process,
            listener,
            user: format!("system:serviceaccount:{namespace}:{account}"),
            _root: root,
        }
    }

    /// Stops the pod. The server must have refused it nothing.
    pub(crate) async fn stop(self, cluster: &Cluster) {
        assert!(self.process.terminate().await.success());
        let requests = cluster.requests(&self.user).await;
        assert!(requests.iter().any(|request| request.is_write()));
        let refused: Vec<_> = requests
            .iter()
            .filter(|request| request.code == 403)
            .map(ToString::to_string)
            .collect();
        assert!(refused.is_empty(), "{refused:#?}");
    }

    /// Asks the server's authorizer.
    pub(crate) async fn may(&self, cluster: &Cluster, attributes: Value) -> bool {
        let review = json!({"spec": {"user": self.user, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        cluster.request("POST", path, Some(&review)).await.unwrap()["status"]["allowed"] == true
    }
}

/// The files that a kubelet would put in a volume.
pub(crate) async fn files(
    cluster: &Cluster,
    namespace: &str,
    volume: &Value,
) -> Vec<(String, String)> {
    let (kind, source, name) = match (&volume["configMap"], &volume["secret"]) {
        (Value::Null, Value::Null) => return Vec::new(),
        (Value::Null, source) => ("Secret", source, &source["secretName"]),
        (source, _) => ("ConfigMap", source, &source["name"]),
    };
    let data = cluster
        .get(kind, &format!("{namespace}/{}", text(name)))
        .await["data"]
        .take();
    let all = || {
        data.as_object()
            .unwrap()
            .keys()
            .map(|key| json!({"key": key, "path": key}))
            .collect()
    };
    let chosen: Vec<_> = source["items"].as_array().cloned().unwrap_or_else(all);
    let file = |item: &Value| {
        let value = text(&data[text(&item["key"])]);
        let bytes = if kind == "Secret" {
            BASE64_STANDARD.decode(value).unwrap()
        } else {
            value.into()
        };
        (
            text(&item["path"]).to_owned(),
            String::from_utf8(bytes).unwrap(),
        )
    };
    chosen.iter().map(file).collect()
}

/// Pod Security admission takes the pod where it refuses the same one without its security context.
async fn assert_restricted(cluster: &Cluster, template: &Value) {
    let namespace = cluster.namespace("restricted").await;
    let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    cluster
        .patch(
            "Namespace",
            &namespace,
            json!({"metadata": {"labels": labels}}),
        )
        .await;
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let pod = json!({"metadata": {"name": "operator"}, "spec": template["spec"]});
    let mut lax = pod.clone();
    lax["spec"]["securityContext"].take();
    let refusal = eventually("the level is enforced", || async {
        cluster.request("POST", &path, Some(&lax)).await.err()
    })
    .await;
    assert!(
        refusal.to_string().contains("violates PodSecurity"),
        "{refusal}"
    );
    let admitted = cluster.request("POST", &path, Some(&pod)).await.unwrap();
    let requests = &admitted["spec"]["containers"][0]["resources"]["requests"];
    assert!(
        requests["cpu"].is_string() && requests["memory"].is_string(),
        "{requests}"
    );
}

/// Waits until a ClusterOperator reports a version.
pub(crate) async fn reports(cluster: &Cluster, name: &str, version: &str) {
    let entry = json!({"name": "operator", "version": version});
    cluster
        .wait_for("ClusterOperator", name, version, |operator| {
            items(&operator["status"]["versions"]).contains(&entry)
        })
        .await;
}
