//! The controller's first half: from the ControllerConfig to each pool's target configuration.

use std::time::Instant;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{
    API_VERSION, Script, annotation, key,
    snapshot::{Controller, Kind, Snapshot, Write, name, selects},
};
use crate::{
    cluster::{items, text},
    standin::next_condition,
};

const CONFIG: &str = "machine-config-controller";

/// The daemon puts these in place without a new configuration.
const NOT_RENDERED: [&str; 5] = [
    "imageRegistryBundleData",
    "imageRegistryBundleUserData",
    "releaseImage",
    "internalRegistryPullSecret",
    "kubeAPIServerServingCAData",
];

pub(super) fn plan(snapshot: &Snapshot, script: &mut Script) -> Vec<Write> {
    script.renders_at.take_if(|at| *at <= Instant::now());
    let (Some(controller), Some(config)) = (
        &snapshot.controller,
        snapshot.get(Kind::ControllerConfig, CONFIG),
    ) else {
        return Vec::new();
    };
    let version = (script.build_version.clone())
        .unwrap_or_else(|| format!("v{}", hash(&controller.image, 4)));
    if config["status"]["observedGeneration"] != config["metadata"]["generation"] {
        script.renders_at = Some(Instant::now() + script.render_delay);
        return vec![complete(config, &version)];
    }
    // A controller renders only the ControllerConfig that was written for it.
    let is_ours = (controller.payload_version.as_ref())
        .is_none_or(|ours| ours == annotation(config, "release-image-version"));
    if script.frozen || script.renders_at.is_some() || !is_ours {
        return Vec::new();
    }
    script.refusal = match annotation(config, "generated-by-version") {
        found if found == version => None,
        "" => Some(format!(
            "ignoring controller config generated without {} annotation (my version: {version})",
            key("generated-by-version")
        )),
        found => Some(format!(
            "ignoring controller config generated from {found} (my version: {version})"
        )),
    };
    if script.refusal.is_some() {
        return Vec::new();
    }
    // Where the kind is served, only a pool's first render does without the object.
    let lacks_configuration = snapshot.all(Kind::ConfigurationCrd).next().is_some()
        && snapshot.get(Kind::Configuration, "cluster").is_none();
    let is_first = |pool: &Value| text(&pool["spec"]["configuration"]["name"]).is_empty();
    if lacks_configuration && !snapshot.all(Kind::Pool).any(is_first) {
        script.refusal = Some("MachineConfiguration cluster does not exist".to_owned());
        return Vec::new();
    }
    let script = &*script;
    let renderer = Renderer {
        snapshot,
        script,
        controller,
        config,
    };
    let fragments: Vec<_> = ["master", "worker"]
        .into_iter()
        .chain(snapshot.get(Kind::Pool, "arbiter").map(name))
        .filter_map(|role| renderer.fragment(role))
        .collect();
    if !fragments.is_empty() {
        return fragments;
    }
    let pools = snapshot
        .all(Kind::Pool)
        .filter(|pool| !script.render_failures.contains_key(name(pool)));
    pools.filter_map(|pool| renderer.pool(pool)).collect()
}

fn complete(config: &Value, version: &str) -> Write {
    let signature = format!("completed using controller version {version}");
    let conditions =
        [("Running", false), ("Completed", true), ("Failing", false)].map(|(kind, status)| {
            next_condition(
                config,
                &format!("TemplateController{kind}"),
                status,
                "",
                if status { &signature } else { "" },
            )
        });
    let status =
        json!({"observedGeneration": config["metadata"]["generation"], "conditions": conditions});
    Write::new(
        "PATCH",
        Kind::ControllerConfig,
        &format!("{CONFIG}/status"),
        json!({"status": status}),
    )
}

struct Renderer<'a> {
    snapshot: &'a Snapshot,
    script: &'a Script,
    controller: &'a Controller,
    config: &'a Value,
}

impl Renderer<'_> {
    /// Each image stands for a build from a commit of its own.
    fn stamps(&self) -> Value {
        json!({
            key("generated-by-controller-version"): hash(&self.controller.image, 20),
            key("generated-by-controller-image"): self.script.stamps_pull_spec.then_some(&self.controller.image),
        })
    }

    fn fragment(&self, role: &str) -> Option<Write> {
        let mut inputs = self.config["spec"].clone();
        for field in NOT_RENDERED {
            inputs[field].take();
        }
        let content = hash(&format!("{} {inputs}", self.controller.image), 16);
        let file =
            json!({"path": "/etc/simulated", "contents": {"source": format!("data:,{content}")}});
        let spec =
            json!({"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": [file]}}});
        self.ensure(json!({"name": format!("00-{role}"), "labels": {key("role"): role}, "annotations": self.stamps()}), spec)
    }

    /// The image of the stream that the pool names, or of the default one, if there is an OSImageStream.
    fn stream_os(&self, pool: &Value) -> Option<&str> {
        let status = &self.snapshot.get(Kind::Streams, "cluster")?["status"];
        let wanted = pool["spec"]["osImageStream"]
            .get("name")
            .unwrap_or(&status["defaultStream"]);
        let stream = items(&status["availableStreams"])
            .iter()
            .find(|stream| stream["name"] == *wanted)?;
        stream["osImage"].as_str()
    }

    fn pool(&self, pool: &Value) -> Option<Write> {
        let selected = |config: &&Value| selects(&pool["spec"]["machineConfigSelector"], config);
        let sources: Vec<_> = self
            .snapshot
            .all(Kind::MachineConfig)
            .filter(selected)
            .collect();
        let own_os = sources
            .iter()
            .map(|source| text(&source["spec"]["osImageURL"]))
            .rfind(|url| !url.is_empty());
        let release_os =
            ["baseOSContainerImage", "osImageURL"].map(|field| text(&self.config["spec"][field]));
        let stream_os = self.stream_os(pool);
        let os = own_os
            .or(stream_os)
            .or(release_os.into_iter().find(|url| !url.is_empty()));
        let specs: Value = sources
            .iter()
            .map(|source| source["spec"].clone())
            .collect();
        let rendered = format!(
            "rendered-{}-{}",
            name(pool),
            hash(&format!("{specs} {os:?}"), 16)
        );

        let mut annotations = self.stamps();
        annotations[key("release-image-version")] =
            annotation(self.config, "release-image-version").into();
        annotations[key("os-image-url-overridden")] = own_os.map(|_| "true").into();
        let spec = json!({"osImageURL": os.unwrap_or_default(), "config": sources.first()?["spec"]["config"]});
        self.ensure(json!({"name": rendered, "annotations": annotations}), spec).or_else(|| {
            let reference = |source: &&Value| json!({"apiVersion": API_VERSION, "kind": "MachineConfig", "name": name(source)});
            let configuration = json!({"name": rendered, "source": sources.iter().map(reference).collect::<Value>()});
            let patch = json!({"spec": {"configuration": configuration}});
            (pool["spec"]["configuration"] != configuration).then(|| Write::new("PATCH", Kind::Pool, name(pool), patch))
        })
    }

    /// Writes a MachineConfig unless it is there already. Null annotations are left out.
    fn ensure(&self, mut metadata: Value, spec: Value) -> Option<Write> {
        metadata["annotations"]
            .as_object_mut()?
            .retain(|_, value| !value.is_null());
        let wanted = json!({"apiVersion": API_VERSION, "kind": "MachineConfig", "metadata": metadata, "spec": spec});
        let name = name(&wanted).to_owned();
        let same = |live: &Value| {
            live["spec"] == wanted["spec"]
                && live["metadata"]["annotations"] == wanted["metadata"]["annotations"]
        };
        (!self
            .snapshot
            .get(Kind::MachineConfig, &name)
            .is_some_and(same))
        .then(|| Write::new("APPLY", Kind::MachineConfig, &name, wanted))
    }
}

pub(super) fn hash(text: &str, bytes: usize) -> String {
    Sha256::digest(text)
        .iter()
        .take(bytes)
        .map(|byte| format!("{byte:02x}"))
        .collect()
}
