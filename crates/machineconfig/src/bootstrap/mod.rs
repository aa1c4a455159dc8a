//! `plimsoll machine-config bootstrap`: the files from which an installer renders the first configuration.

mod args;

use std::{fs, path::Path, process::Command};

pub(crate) use args::Args;
use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use plimsoll_api::{ControllerConfig, Dns, Infrastructure, Network, Proxy};
use plimsoll_manifest::{decode_text, read_bytes};
use plimsoll_runtime::Error;
use plimsoll_text::escape;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    config::{
        self,
        sources::{BUNDLE, INITIAL_CA},
    },
    images::Images,
    json::{items, text},
    names::{BUILD_VERSION, CONTROLLER_CONFIG},
    operand::{self, Settings},
    platform::Platform,
    quote::Quoted,
    upkeep::published::owning_component,
};

/// Nothing is written unless every input is good.
pub(crate) fn run(args: &Args, version: &str) -> Result<(), Error> {
    for (name, content) in files(args, version).map_err(Error::usage)? {
        let path = args.dest_dir.join(name);
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, content));
        written
            .map_err(|error| Error::usage(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
}

fn files(args: &Args, version: &str) -> Result<Vec<(String, String)>, String> {
    let infrastructure: Infrastructure = object(&args.infra_config_file, "Infrastructure")?;
    let platform = Platform::of(&infrastructure);
    if platform.needs_static_pods() {
        return Err(format!(
            "{}: this {} cluster needs CoreDNS or keepalived on its bootstrap machine, whose static pods Plimsoll does \
             not write; install it with upstream's machine-config-operator",
            args.infra_config_file.display(),
            escape(&platform.name),
        ));
    }
    let network: Network = object(&args.network_config_file, "Network")?;
    let dns: Dns = object(&args.dns_config_file, "DNS")?;
    let proxy: Proxy = object(&args.proxy_config_file, "Proxy")?;
    let (images, os_images) = images(args)?;
    let kube_ca = present(&args.kube_ca)
        .map(read)
        .transpose()?
        .unwrap_or_default();

    let mut config = ControllerConfig::new(CONTROLLER_CONFIG);
    config.metadata.annotations = Some([(BUILD_VERSION.to_owned(), build_version(args)?)].into());
    let spec = &mut config.spec;
    *spec = config::discovered(&infrastructure, &network, &dns, &proxy)
        .map_err(|error| format!("{}: {error}", args.network_config_file.display()))?;
    spec.images = images.for_templates();
    [
        spec.base_os_container_image,
        spec.base_os_extensions_container_image,
    ] = os_images;
    spec.release_image.clone_from(&args.release_image);
    spec.root_ca_data = ByteString(read(&args.root_ca)?.into());
    spec.kube_api_server_serving_ca_data = ByteString(kube_ca.clone().into());
    spec.cloud_provider_config = cloud_config(args, &platform)?;
    let bytes = |text: Option<String>| {
        text.filter(|text| !text.is_empty())
            .map(|text| ByteString(text.into()))
    };
    spec.cloud_provider_ca_data = bytes(
        present(&args.cloud_provider_ca_file)
            .map(read)
            .transpose()?,
    );
    if let Some(path) = present(&args.additional_trust_bundle_config_file) {
        spec.additional_trust_bundle = bytes(Some(entry(path, &[BUNDLE])?));
    }

    let mut initial_ca = operand::object("v1", "ConfigMap", INITIAL_CA.0, INITIAL_CA.1);
    initial_ca["metadata"]["annotations"] = owning_component();
    initial_ca["data"] = json!({BUNDLE: kube_ca});
    let pools = operand::built_in_pools(platform.has_arbiter()).into_iter();
    let pools = pools.map(|pool| {
        (
            format!(
                "bootstrap/manifests/{}.machineconfigpool.yaml",
                text(&pool["metadata"]["name"])
            ),
            pool,
        )
    });
    let settings = Settings {
        version: version.to_owned(),
        images,
        ..Settings::default()
    };
    let objects = [
        (
            "bootstrap/manifests/machineconfigcontroller-controllerconfig.yaml",
            json!(config),
        ),
        (
            "bootstrap/machineconfigoperator-bootstrap-pod.yaml",
            operand::bootstrap_pod(&settings),
        ),
        (
            "manifests/csr-bootstrap-role-binding.yaml",
            operand::bootstrapper_binding(),
        ),
        (
            "manifests/kube-apiserver-serving-ca-configmap.yaml",
            initial_ca,
        ),
    ];
    let objects = objects
        .into_iter()
        .map(|(name, object)| (name.to_owned(), object))
        .chain(pools);
    let pull_secret = (
        "bootstrap/manifests/machineconfigcontroller-pull-secret".to_owned(),
        read(&args.pull_secret)?,
    );
    // JSON is YAML in which no text can be taken for anything else.
    Ok(objects
        .map(|(name, object)| (name, format!("{object:#}\n")))
        .chain([pull_secret])
        .collect())
}

/// The installer names some files whether or not it wrote them.
fn present(name: &str) -> Option<&Path> {
    Some(Path::new(name)).filter(|path| !matches!(path.try_exists(), Ok(false)))
}

fn read(path: &Path) -> Result<String, String> {
    let text = read_bytes(path)
        .and_then(|bytes| Ok(decode_text(&path.to_string_lossy(), &bytes)?.into_owned()));
    text.map_err(|error| error.to_string())
}

fn object<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<T, String> {
    let manifests = plimsoll_manifest::read(path).map_err(|errors| errors.to_string())?;
    let manifest = manifests
        .iter()
        .find(|manifest| manifest.id().kind() == kind);
    let manifest = manifest.ok_or_else(|| format!("{}: it holds no {kind}", path.display()))?;
    serde_json::from_value(manifest.to_value())
        .map_err(|error| format!("{}: {error}", manifest.origin()))
}

/// The first of `keys` that the ConfigMap in a file has.
fn entry(path: &Path, keys: &[&str]) -> Result<String, String> {
    let mut data = object::<ConfigMap>(path, "ConfigMap")?
        .data
        .unwrap_or_default();
    let found = keys.iter().find_map(|key| data.remove(*key));
    found.ok_or_else(|| {
        format!(
            "{}: the ConfigMap has no {}",
            path.display(),
            escape(&keys.join(" or "))
        )
    })
}

fn cloud_config(args: &Args, platform: &Platform) -> Result<String, String> {
    match (&platform.cloud_config, args.cloud_config_file.as_str()) {
        (None, _) => Ok(String::new()),
        (Some(_), "") => Err(
            "the Infrastructure names a cloud configuration: give --cloud-config-file".to_owned(),
        ),
        (Some((_, key)), file) => entry(file.as_ref(), &["cloud.conf", key]),
    }
}

/// The operands' images, and those of the operating system and its extensions.
fn images(args: &Args) -> Result<(Images, [String; 2]), String> {
    let references: Value = match args.image_references.as_str() {
        "" => Value::Null,
        file => object(file.as_ref(), "ImageStream")?,
    };
    let image = |tag: &str, flag: &str| {
        let found = items(&references["spec"]["tags"])
            .iter()
            .find(|entry| entry["name"] == tag);
        found
            .and_then(|entry| entry["from"]["name"].as_str())
            .unwrap_or(flag)
            .to_owned()
    };
    let required = |tag: &str, flag: &str, value: &str| match image(tag, value) {
        image if image.is_empty() => Err(format!(
            "the image {tag} is missing: give --{flag}, or --image-references with that tag"
        )),
        image => Ok(image),
    };
    let images = json!({
        "machineConfigOperator": required("machine-config-operator", "machine-config-operator-image", &args.machine_config_operator_image)?,
        "infraImage": required("pod", "infra-image", &args.infra_image)?,
        "keepalivedImage": image("keepalived-ipfailover", &args.keepalived_image),
        "corednsImage": image("coredns", &args.coredns_image),
        "haproxyImage": image("haproxy-router", &args.haproxy_image),
        "baremetalRuntimeCfgImage": image("baremetal-runtimecfg", &args.baremetal_runtimecfg_image),
        "kubeRbacProxy": image("kube-rbac-proxy", &args.kube_rbac_proxy_image),
        "dockerRegistryImage": image("docker-registry", &args.docker_registry_image),
    });
    let images = Images::parse("the images", images.to_string().as_bytes())
        .map_err(|errors| errors.to_string())?;
    let extensions = image("rhel-coreos-extensions", &args.baseos_extensions_image);
    Ok((
        images,
        [image("rhel-coreos", &args.baseos_image), extensions],
    ))
}

/// No controller is running yet, so the program is asked. It prints `MachineConfigController <version>-<git hash>`.
fn build_version(args: &Args) -> Result<String, String> {
    if let Some(version) = &args.controller_version {
        return Ok(version.clone());
    }
    let refuse = |why| {
        format!(
            "cannot learn the version of {}: {why}; give --controller-version",
            args.controller_program.display()
        )
    };
    let output = Command::new(&args.controller_program)
        .arg("version")
        .output()
        .map_err(|error| refuse(error.to_string()))?;
    let printed = String::from_utf8_lossy(&output.stdout);
    let version = printed.lines().find_map(|line| {
        line.strip_prefix("MachineConfigController ")?
            .rsplit_once('-')
    });
    version
        .map(|(version, _)| version.to_owned())
        .ok_or_else(|| refuse(format!("it printed {}", Quoted(&printed))))
}
