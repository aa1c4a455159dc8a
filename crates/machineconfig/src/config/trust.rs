//! The certificate authorities that nodes trust.

use k8s_openapi::ByteString;
use plimsoll_api::ImageRegistryBundle;

use super::sources::{
    BOOTSTRAP, CLIENT_CA, INITIAL_CA, KUBELET_SIGNER, Place, ROOT_CA, SERVER_CA, Sources, USER_CA,
    USER_NAMESPACE,
};

const BUNDLE: &str = "ca-bundle.crt";

pub(super) fn root_ca(sources: &Sources) -> Result<ByteString, String> {
    let own = sources
        .value(SERVER_CA, BUNDLE)
        .or_else(|| sources.value(SERVER_CA, "ca.crt"));
    Ok(ByteString(
        own.map_or_else(|| sources.required(ROOT_CA, "ca.crt"), Ok)?
            .to_vec(),
    ))
}

/// Until the cluster is up, nodes keep the bundle that the installer gave them.
pub(super) fn api_server_ca(sources: &Sources, installing: bool) -> Result<ByteString, String> {
    let current = sources.required(CLIENT_CA, BUNDLE)?;
    // The ClusterOperator alone cannot say so: deleting it must not bring an expired bundle back.
    let bootstrapping = installing && sources.config_map(BOOTSTRAP).is_none();
    Ok(
        match sources.value(INITIAL_CA, BUNDLE).filter(|_| bootstrapping) {
            Some(initial) => join(
                [initial]
                    .into_iter()
                    .chain(sources.value(KUBELET_SIGNER, BUNDLE)),
            ),
            None => ByteString(current.to_vec()),
        },
    )
}

pub(super) fn additional_bundle(sources: &Sources) -> Result<Option<ByteString>, String> {
    let proxy = sources
        .proxy
        .as_ref()
        .map(|proxy| Place(USER_NAMESPACE, &proxy.spec.trusted_ca.name));
    let mut bundles = Vec::new();
    for place in [USER_CA]
        .into_iter()
        .chain(proxy.filter(|place| *place != USER_CA))
    {
        let Some(bundle) = sources.value(place, BUNDLE) else {
            continue;
        };
        // Every node would reboot to receive it.
        if !contains(bundle, b"-----BEGIN CERTIFICATE-----")
            || !contains(bundle, b"-----END CERTIFICATE-----")
        {
            return Err(format!("{place} holds no PEM certificate in {BUNDLE}"));
        }
        bundles.push(bundle);
    }
    Ok((!bundles.is_empty()).then(|| join(bundles)))
}

/// One bundle for each key of a ConfigMap, in a fixed order.
pub(super) fn registry_bundles(sources: &Sources, place: Place) -> Vec<ImageRegistryBundle> {
    let bundle = |(file, data): (&str, &[u8])| {
        let mut bundle = ImageRegistryBundle::default();
        (bundle.file, bundle.data) = (file.to_owned(), ByteString(data.to_vec()));
        bundle
    };
    sources.entries(place).map(bundle).collect()
}

/// A certificate has to start on a line of its own.
fn join<'a>(bundles: impl IntoIterator<Item = &'a [u8]>) -> ByteString {
    let mut joined = Vec::new();
    for bundle in bundles {
        if contains(&joined, bundle) {
            continue;
        }
        if joined.last().is_some_and(|last| *last != b'\n') {
            joined.push(b'\n');
        }
        joined.extend_from_slice(bundle);
    }
    ByteString(joined)
}

fn contains(bytes: &[u8], part: &[u8]) -> bool {
    String::from_utf8_lossy(bytes).contains(&*String::from_utf8_lossy(part))
}
