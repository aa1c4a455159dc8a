//! Signature stores: folders of OpenPGP signatures, on a web server or on disk.

use std::{
    fs::File,
    io::{self, Read},
};

use futures::Stream;
use k8s_openapi::api::core::v1::ConfigMap;
use plimsoll_api::ClusterVersionSpec;
use plimsoll_registry::{Get, GetErrorKind, Http};
use plimsoll_runtime::Client;
use plimsoll_verify::{MAX_SIGNATURE_BYTES, Trust};
use serde_json::Value;
use url::Url;

/// A store numbers a digest's signatures from 1 up to this.
const LAST_SIGNATURE: u8 = 9;
/// The most that the ClusterVersion's schema allows.
const MAX_CUSTOM_STORES: usize = 32;

pub(super) struct Store<'a> {
    url: &'a str,
    /// The name of a ConfigMap in `openshift-config` with certificate authorities for it.
    ca: &'a str,
    /// Only a release may name a folder of the operator's own file system.
    may_be_local: bool,
}

/// `spec.signatureStores`, if it is set.
pub(crate) fn custom_stores(spec: &ClusterVersionSpec) -> Option<&Value> {
    (spec.extra.get("signatureStores")).filter(|stores| stores.is_array())
}

/// The spec's stores replace the release's, even if there are none.
pub(super) fn to_search<'a>(spec: &'a ClusterVersionSpec, trust: &'a Trust) -> Vec<Store<'a>> {
    let shipped = |url: &'a String| Store {
        url,
        ca: "",
        may_be_local: true,
    };
    let custom = |store: &'a Value| Store {
        url: store["url"].as_str().unwrap_or_default(),
        ca: store["ca"]["name"].as_str().unwrap_or_default(),
        may_be_local: false,
    };
    match custom_stores(spec).and_then(Value::as_array) {
        Some(stores) => stores.iter().take(MAX_CUSTOM_STORES).map(custom).collect(),
        None => trust.stores().iter().map(shipped).collect(),
    }
}

/// The signatures of `digest` in `store` and the failures to get them, each with the store's name.
pub(super) fn read<'a>(
    client: &'a Client,
    http: &'a Http,
    store: &'a Store<'a>,
    digest: &'a str,
) -> impl Stream<Item = (String, Result<Vec<u8>, String>)> + 'a {
    futures::stream::unfold(1, move |number| async move {
        if number > LAST_SIGNATURE {
            return None;
        }
        let (found, next) = match store.get(client, http, digest, number).await {
            Ok(Some(bytes)) => (Ok(bytes), number + 1),
            Err(cause) => (Err(cause), number + 1),
            Ok(None) if number == 1 => (Err("it has no signature".into()), u8::MAX),
            Ok(None) => return None,
        };
        Some(((store.name(), found), next))
    })
}

impl Store<'_> {
    /// The URL, less what may be a credential.
    fn name(&self) -> String {
        let Ok(url) = Url::parse(self.url) else {
            return "a store".into();
        };
        let host = url.authority().rsplit('@').next().unwrap_or_default();
        format!("{}://{host}{}", url.scheme(), url.path())
    }

    async fn get(
        &self,
        client: &Client,
        http: &Http,
        digest: &str,
        number: u8,
    ) -> Result<Option<Vec<u8>>, String> {
        let mut url = Url::parse(self.url).map_err(|e| format!("its URL is not valid: {e}"))?;
        let (base, folder) = (url.path().trim_end_matches('/'), digest.replace(':', "="));
        url.set_path(&format!("{base}/{folder}/signature-{number}"));
        if self.may_be_local && url.scheme() == "file" {
            let read = tokio::task::spawn_blocking(move || read_file(&url)).await;
            return (read.unwrap_or_else(|e| Err(e.into()))).map_err(|e| e.to_string());
        }
        let mut http = http.clone();
        if !self.ca.is_empty() {
            let map = client.get::<ConfigMap>("openshift-config", self.ca).await;
            let pem = (map.map_err(|e| e.to_string())?).and_then(|map| map.data?.remove("ca.crt"));
            let missing = || {
                format!(
                    "there is no ca.crt in ConfigMap openshift-config/{}",
                    self.ca
                )
            };
            http = http.with_authorities(pem.ok_or_else(missing)?);
        }
        let request = Get::new(url, MAX_SIGNATURE_BYTES, client.request_timeout());
        match http.get(request).await {
            Ok(bytes) => Ok(Some(bytes)),
            Err(error) if error.kind() == GetErrorKind::Status(404) => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }
}

/// Reads one byte more than a signature may have, so that a larger file is refused as such.
fn read_file(url: &Url) -> io::Result<Option<Vec<u8>>> {
    let path = (url.to_file_path()).map_err(|()| io::Error::other("it is not a local path"))?;
    let mut bytes = Vec::new();
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => (file?.take(MAX_SIGNATURE_BYTES as u64 + 1)).read_to_end(&mut bytes)?,
    };
    Ok(Some(bytes))
}
