//! The certificate authorities that nodes trust.

use k8s_openapi::ByteString;
use plimsoll_api::ImageRegistryBundle;

use super::sources::{
    BOOTSTRAP, BUNDLE, CLIENT_CA, ConfigMapName, INITIAL_CA, KUBELET_SIGNER, ROOT_CA, SERVER_CA,
    Sources, USER_CA, USER_NAMESPACE, bundles,
};

pub(super) fn root_ca(sources: &Sources) -> Result<ByteString, String> {
    let ca = match sources.config_map(SERVER_CA) {
        // An emptied one is no reason to go back to the installer's, which no longer signs anything.
        Some(_) => (sources.required(SERVER_CA, BUNDLE))
            .or_else(|error| sources.bundle(SERVER_CA, "ca.crt").ok_or(error)),
        None => sources.required(ROOT_CA, "ca.crt"),
    };
    ca.map(ByteString)
}

/// Until the cluster is up, nodes keep the bundle that the installer gave them.
pub(super) fn api_server_ca(sources: &Sources, installing: bool) -> Result<ByteString, String> {
    let current = sources.required(CLIENT_CA, BUNDLE)?;
    // The ClusterOperator alone cannot say so: deleting it must not bring an expired bundle back.
    let bootstrapping = installing && sources.config_map(BOOTSTRAP).is_none();
    let Some(mut initial) = sources.bundle(INITIAL_CA, BUNDLE).filter(|_| bootstrapping) else {
        return Ok(ByteString(current));
    };
    if let Some(signer) = sources
        .bundle(KUBELET_SIGNER, BUNDLE)
        .filter(|signer| !contains(&initial, signer))
    {
        // A certificate has to start on a line of its own.
        initial.extend((!initial.ends_with(b"\n")).then_some(b'\n'));
        initial.extend(signer);
    }
    Ok(ByteString(initial))
}

/// The bundles go into a file on every node, so any reformatting would reboot a cluster that
/// upstream's operator has run.
pub(super) fn additional_bundle(sources: &Sources) -> Result<Option<ByteString>, String> {
    let named = sources
        .proxy
        .as_ref()
        .map(|proxy| &*proxy.spec.trusted_ca.name);
    let named = named
        .filter(|name| !name.is_empty())
        .map(|name| ConfigMapName(USER_NAMESPACE, name));
    let user = sources
        .config_map(USER_CA)
        .map(|_| USER_CA)
        .filter(|_| named != Some(USER_CA));
    let mut joined = Vec::new();
    for place in user.into_iter().chain(named) {
        let map = sources.config_map(place).into_iter();
        let found = map.flat_map(bundles).find(|(key, _)| *key == BUNDLE);
        let (_, bundle) = found.ok_or_else(|| sources.lacks(place, BUNDLE))?;
        if bundle.trim_ascii().is_empty() {
            continue;
        }
        if !contains(&bundle, b"-----BEGIN CERTIFICATE-----")
            || !contains(&bundle, b"-----END CERTIFICATE-----")
        {
            return Err(format!("{place} holds no PEM certificate in {BUNDLE}"));
        }
        joined.extend(bundle);
    }
    Ok((!joined.is_empty()).then_some(ByteString(joined)))
}

/// One bundle for each key of a ConfigMap, in a fixed order.
pub(super) fn registry_bundles(
    sources: &Sources,
    place: ConfigMapName,
) -> Vec<ImageRegistryBundle> {
    let bundle = |(file, data): (&str, Vec<u8>)| {
        let mut bundle = ImageRegistryBundle::default();
        (bundle.file, bundle.data) = (file.to_owned(), ByteString(data));
        bundle
    };
    sources
        .config_map(place)
        .into_iter()
        .flat_map(bundles)
        .map(bundle)
        .collect()
}

/// While the Image or the ConfigMap that it names is missing, nodes keep what they have. Upstream's operator runs
/// on without them, so to fail would hold up clusters that it updates.
pub(super) fn user_registry_bundles(sources: &Sources) -> Vec<ImageRegistryBundle> {
    let place = (sources.image.as_ref())
        .map(|image| ConfigMapName(USER_NAMESPACE, &image.spec.additional_trusted_ca.name));
    match (place, &sources.previous) {
        (Some(place), _) if place.1.is_empty() || sources.config_map(place).is_some() => {
            registry_bundles(sources, place)
        }
        (_, Some(previous)) => previous.spec.image_registry_bundle_user_data.clone(),
        (_, None) => Vec::new(),
    }
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(&*String::from_utf8_lossy(part))
}
