//! `RenderConfig`: from `images.json` and the cluster's settings to what the operands need.

pub(crate) mod credentials;
mod network;
pub(crate) mod sources;
#[cfg(test)]
mod tests;
mod trust;

use std::sync::Arc;

use k8s_openapi::ByteString;
use plimsoll_api::{ControllerConfigSpec, Dns, Infrastructure, Network, ObjectReference, Proxy};

use self::sources::{CLOUD, OS_IMAGES, PULL_SECRET, REGISTRY_CA, Sources, USER_NAMESPACE};
use crate::{images::Images, operand::Settings, platform::Platform, quote::Quoted};

/// What the later tasks of a pass work from.
#[derive(Clone, PartialEq)]
pub(crate) struct Config {
    pub(crate) settings: Settings,
    pub(crate) spec: ControllerConfigSpec,
    /// Whether the OS images come from the OSImageStream, and not from `spec`.
    pub(crate) os_streams: bool,
}

/// Why there is no [`Config`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Refusal {
    /// An input belongs to another release.
    #[error(
        "refusing to read {input} version {}, operator version {}",
        Quoted(found),
        Quoted(ours)
    )]
    Version {
        input: &'static str,
        found: String,
        ours: String,
    },
    /// Everything that is missing or malformed.
    #[error("{}", .0.join("; "))]
    Sources(Vec<String>),
}

impl Config {
    /// `installing` says that no version has been reported yet.
    pub(crate) fn render(
        version: &str,
        images: &Images,
        sources: &Sources,
        installing: bool,
    ) -> Result<Self, Refusal> {
        let check = |input, found: &str| match found == version {
            true => Ok(()),
            false => Err(Refusal::Version {
                input,
                found: found.to_owned(),
                ours: version.to_owned(),
            }),
        };
        check("images.json", images.release_version())?;
        if sources.config_map(OS_IMAGES).is_some() {
            check(
                "osImageURL",
                sources
                    .text(OS_IMAGES, "releaseVersion")
                    .unwrap_or_default(),
            )?;
        }
        let mut spec = optional_fields(images, sources);
        let platform = sources
            .infrastructure
            .as_deref()
            .map(Platform::of)
            .unwrap_or_default();
        let problems = [
            required("Infrastructure", &sources.infrastructure)
                .map(|infrastructure| fill_platform(&mut spec, infrastructure)),
            required("Network", &sources.network)
                .and_then(|network| network::fill(&mut spec, network)),
            required("DNS", &sources.dns).map(|dns| spec.dns = Some(embedded_dns(dns))),
            fill_os_images(&mut spec, sources),
            fill_cloud(&mut spec, sources, &platform),
            trust::root_ca(sources).map(|ca| spec.root_ca_data = ca),
            trust::api_server_ca(sources, installing)
                .map(|ca| spec.kube_api_server_serving_ca_data = ca),
            trust::additional_bundle(sources).map(|bundle| spec.additional_trust_bundle = bundle),
            credentials::merged(sources).map(|secret| spec.internal_registry_pull_secret = secret),
        ];
        let problems: Vec<_> = problems.into_iter().filter_map(Result::err).collect();
        if !problems.is_empty() {
            return Err(Refusal::Sources(problems));
        }
        let settings = Settings {
            version: version.to_owned(),
            images: images.clone(),
            proxy: spec.proxy.clone(),
            platform,
            tls: (sources.api_server.as_ref())
                .and_then(|server| server.spec.tls_security_profile.clone())
                .unwrap_or_default(),
            log_level: log_level(sources),
        };
        Ok(Self {
            settings,
            spec,
            os_streams: sources.os_streams,
        })
    }

    /// The operating system that rendered configurations should name.
    pub(crate) fn os_image(&self) -> &str {
        match self.spec.base_os_container_image.as_str() {
            "" => &self.spec.os_image_url,
            image => image,
        }
    }
}

/// The part of the spec that an installer's settings give, exactly as the running operator will compute it.
pub(crate) fn discovered(
    infrastructure: &Infrastructure,
    network: &Network,
    dns: &Dns,
    proxy: &Proxy,
) -> Result<ControllerConfigSpec, String> {
    let mut spec = ControllerConfigSpec::default();
    fill_platform(&mut spec, infrastructure);
    network::fill(&mut spec, network)?;
    spec.dns = Some(embedded_dns(dns));
    spec.proxy = Some(proxy.status.clone()).filter(|status| !status.is_empty());
    Ok(spec)
}

fn log_level(sources: &Sources) -> u8 {
    let level = (sources.configuration.as_ref())
        .and_then(|object| object["spec"]["operatorLogLevel"].as_str());
    match level {
        Some("Debug") => 4,
        Some("Trace") => 6,
        Some("TraceAll") => 8,
        _ => 2,
    }
}

fn required<'a, T>(kind: &str, object: &'a Option<Arc<T>>) -> Result<&'a T, String> {
    object
        .as_deref()
        .ok_or_else(|| format!("{kind} cluster is missing"))
}

fn optional_fields(images: &Images, sources: &Sources) -> ControllerConfigSpec {
    let mut spec = ControllerConfigSpec::default();
    spec.images = images.for_templates();
    spec.release_image.clone_from(&sources.release.image);
    spec.proxy = sources
        .proxy
        .as_ref()
        .map(|proxy| proxy.status.clone())
        .filter(|status| !status.is_empty());
    spec.pull_secret = Some(ObjectReference::new(USER_NAMESPACE, PULL_SECRET));
    spec.image_registry_bundle_data = trust::registry_bundles(sources, REGISTRY_CA);
    spec.image_registry_bundle_user_data = trust::user_registry_bundles(sources);
    spec
}

/// Without this check, every node would reboot into an empty cloud configuration.
fn fill_cloud(
    spec: &mut ControllerConfigSpec,
    sources: &Sources,
    platform: &Platform,
) -> Result<(), String> {
    const KEY: &str = "cloud.conf";
    let text = sources.text(CLOUD, KEY);
    let had_one = (sources.previous.as_ref())
        .is_some_and(|config| !config.spec.cloud_provider_config.trim().is_empty());
    if platform.needs_cloud_config() && text.is_none_or(|text| had_one && text.trim().is_empty()) {
        return Err(format!(
            "{}, and nodes on {} need it",
            sources.lacks(CLOUD, KEY),
            platform.name
        ));
    }
    if platform.cloud_config.is_some() && sources.config_map(CLOUD).is_none() {
        return Err(format!(
            "{CLOUD} is missing, though Infrastructure cluster names a cloud configuration"
        ));
    }
    spec.cloud_provider_config = text.unwrap_or_default().to_owned();
    spec.cloud_provider_ca_data = sources.bundle(CLOUD, "ca-bundle.pem").map(ByteString);
    Ok(())
}

fn fill_os_images(spec: &mut ControllerConfigSpec, sources: &Sources) -> Result<(), String> {
    if sources.os_streams {
        return Ok(());
    }
    let image = |key| {
        sources
            .text(OS_IMAGES, key)
            .unwrap_or_default()
            .trim()
            .to_owned()
    };
    spec.os_image_url = image("osImageURL");
    spec.base_os_container_image = image("baseOSContainerImage");
    spec.base_os_extensions_container_image = image("baseOSExtensionsContainerImage");
    if spec.os_image_url.is_empty() && spec.base_os_container_image.is_empty() {
        return Err(sources.lacks(OS_IMAGES, "baseOSContainerImage"));
    }
    Ok(())
}

/// Of an embedded object's metadata only the name is kept, so that a new label on it changes nothing.
fn fill_platform(spec: &mut ControllerConfigSpec, live: &Infrastructure) {
    let mut infra = Infrastructure::new(live.name());
    (infra.spec, infra.status) = (live.spec.clone(), live.status.clone());
    // The controller's templates rely on this field, which the oldest clusters lack.
    let name = Platform::of(live).name;
    spec.platform = name.to_lowercase();
    infra.status.platform_status.get_or_insert_default().type_ = name;
    spec.etcd_discovery_domain
        .clone_from(&live.status.etcd_discovery_domain);
    spec.infra = Some(infra);
}

fn embedded_dns(live: &Dns) -> Dns {
    let mut dns = Dns::new(live.name());
    (dns.spec, dns.status) = (live.spec.clone(), live.status.clone());
    dns
}
