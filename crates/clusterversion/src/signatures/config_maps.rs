//! Signatures in ConfigMaps: those that an administrator brings, and those that the operator keeps.

use std::collections::BTreeMap;

use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use plimsoll_runtime::{ApiError, Client, ErrorKind, Query};
use plimsoll_verify::Signature;

/// A cluster that is not OpenShift may lack it, and then uses the operator's own.
const NAMESPACE: &str = "openshift-config-managed";
const LABEL: &str = "release.openshift.io/verification-signatures";
const NAME: &str = "signatures-managed";
/// The annotation that lists the kept digests, oldest first.
const ORDER: &str = "plimsoll.dev/digests";
const MAX_DIGESTS: usize = 64;
/// Half of what a ConfigMap can hold.
const MAX_BYTES: usize = 512 << 10;

/// The signatures that verified a digest.
#[derive(Clone, Debug)]
pub struct Verified {
    pub(super) digest: String,
    pub(super) signatures: Vec<Signature>,
}

fn prefix(digest: &str) -> String {
    digest.replace(':', "-")
}

/// Every entry for `digest` in a labelled ConfigMap, with its place.
pub(super) async fn find(
    client: &Client,
    own_namespace: &str,
    digest: &str,
) -> Result<Vec<(String, Vec<u8>)>, ApiError> {
    let (prefix, mut found) = (prefix(digest), Vec::new());
    for namespace in [NAMESPACE, own_namespace] {
        let query = Query::of::<ConfigMap>().namespace(namespace).labels(LABEL);
        for map in client.list::<ConfigMap>(&query).await? {
            let name = map.metadata.name.unwrap_or_default();
            // `kubectl create configmap --from-file` puts cosign's signatures, being text, in `data`.
            let text = (map.data.into_iter().flatten()).map(|(key, text)| (key, text.into_bytes()));
            let binary = (map.binary_data.into_iter().flatten()).map(|(key, bytes)| (key, bytes.0));
            for (_, bytes) in binary
                .chain(text)
                .filter(|(key, _)| key.starts_with(&prefix))
            {
                found.push((format!("ConfigMap {namespace}/{name}"), bytes));
            }
        }
    }
    Ok(found)
}

pub(super) async fn store(
    client: &Client,
    own_namespace: &str,
    verified: &Verified,
) -> Result<(), ApiError> {
    match store_in(client, NAMESPACE, verified).await {
        Err(error) if error.kind() == ErrorKind::NamespaceMissing => {
            store_in(client, own_namespace, verified).await
        }
        stored => stored,
    }
}

async fn store_in(client: &Client, namespace: &str, verified: &Verified) -> Result<(), ApiError> {
    let live = client.get::<ConfigMap>(namespace, NAME).await?;
    let mut map = live.clone().unwrap_or_default();
    let metadata = &mut map.metadata;
    (metadata.namespace, metadata.name) = (Some(namespace.into()), Some(NAME.into()));
    (metadata.labels.get_or_insert_default()).insert(LABEL.into(), String::new());
    let order = (metadata.annotations.get_or_insert_default()).entry(ORDER.into());
    add(
        map.binary_data.get_or_insert_default(),
        order.or_default(),
        verified,
    );
    match live {
        Some(live) if live == map => Ok(()),
        Some(_) => client.replace(&map).await.map(drop),
        None => client.create(&map).await.map(drop),
    }
}

/// Adds a digest's signatures, and drops the oldest digests that no longer fit. Those that `order`
/// lacks were kept by the Go operator, and count as the oldest.
fn add(entries: &mut BTreeMap<String, ByteString>, order: &mut String, verified: &Verified) {
    let digest_of = |key: &str| key.rsplit_once('-').map_or(key, |(d, _)| d).to_owned();
    let newest = prefix(&verified.digest);
    entries.retain(|key, _| digest_of(key) != newest);
    let mut digests = Vec::from_iter(entries.keys().map(|key| digest_of(key)));
    digests.dedup();
    digests.sort_by_key(|digest| order.find(digest.as_str()));
    for (index, signature) in verified.signatures.iter().enumerate() {
        entries.insert(
            format!("{newest}-{index}"),
            ByteString(signature.to_bytes()),
        );
    }
    while !digests.is_empty()
        && (digests.len() >= MAX_DIGESTS
            || entries.values().map(|bytes| bytes.0.len()).sum::<usize>() > MAX_BYTES)
    {
        let oldest = digests.remove(0);
        entries.retain(|key, _| digest_of(key) != oldest);
    }
    digests.push(newest);
    *order = digests.join(",");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_digests_make_room_by_number_and_by_size() {
        for (size, kept) in [(1, 64), (50 << 10, 10)] {
            let mut entries = BTreeMap::from([("sha256-zz-0".into(), ByteString(vec![0]))]);
            let mut order = String::new();
            // The names count down, so that their order is not their age. The last comes twice.
            for number in (100..200).rev().chain([100]) {
                let verified = Verified {
                    digest: format!("sha256:{number}"),
                    signatures: vec![Signature::OpenPgp(vec![0; size])],
                };
                add(&mut entries, &mut order, &verified);
            }
            let newest = (100..100 + kept).map(|number| format!("sha256-{number}-0"));
            assert_eq!(Vec::from_iter(entries.into_keys()), Vec::from_iter(newest));
            assert_eq!(order.split(',').count(), kept);
        }
    }
}
