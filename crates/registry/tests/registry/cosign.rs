//! Where cosign's signatures are looked for. The operator's tests use the real `cosign`.

use std::collections::BTreeMap;

use plimsoll_registry::{CosignSignature, Digest, Puller, limits};
use plimsoll_sandbox::Registry;
use serde_json::{Value, json};

use crate::front::{Front, Reply, Request};
use crate::policy::mirrored;

const SIMPLE: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";

/// What a repository holds, by the path under `/v2/r/`.
#[derive(Default)]
struct Content(BTreeMap<String, Vec<u8>>);

impl Content {
    fn put(&mut self, path: impl Into<String>, document: &Value) {
        self.0.insert(path.into(), document.to_string().into());
    }

    fn layer(&mut self, kind: &str, body: &str) -> Value {
        let digest = Digest::of(body.as_bytes());
        self.0.insert(format!("blobs/{digest}"), body.into());
        let annotations = json!({"dev.cosignproject.cosign/signature": "c2ln"});
        json!({"mediaType": kind, "digest": digest.as_str(), "annotations": annotations})
    }

    /// Returns an index's entry, labelled as cosign labels it under the fallback tag.
    fn referrer(&mut self, kind: &str, body: &str) -> Value {
        let manifest = json!({"layers": [self.layer(kind, body)]});
        let digest = Digest::of(manifest.to_string().as_bytes());
        self.put(format!("manifests/{digest}"), &manifest);
        json!({"digest": digest.as_str(), "artifactType": "application/vnd.oci.empty.v1+json"})
    }

    async fn serve(self, registry: &Registry) -> Front {
        Front::start(registry, move |request: &Request, _| {
            let path = request.path().trim_start_matches("/v2/r/");
            let link = match self.0.contains_key(&format!("{path}?page=2")) {
                true => format!("link: </v2/r/{path}?page=2>; rel=\"next\""),
                false => String::new(),
            };
            match self.0.get(path) {
                Some(body) => Reply::new(200, &link, body.clone()),
                None => Reply::new(404, "", ""),
            }
        })
        .await
    }
}

fn digest() -> Digest {
    Digest::of(b"the release")
}

fn tag() -> String {
    format!("manifests/{}", digest().as_str().replace(':', "-"))
}

/// Looks for the signature whose content is "good".
async fn find(puller: &Puller, front: &Front) -> Result<CosignSignature, String> {
    let image = front.pull_spec(&format!("r@{}", digest()));
    let found = puller.find_cosign_signature(&image, |signature| {
        let (CosignSignature::Simple { payload: body, .. } | CosignSignature::Bundle(body)) =
            signature;
        (body == b"good").then_some(()).ok_or("not ours".into())
    });
    found.await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn a_signature_is_found_in_each_place_among_others() {
    let (registry, puller) = (Registry::start().await, Puller::new());
    let mut content = Content::default();
    let layers = ["bad", "good", "worse"].map(|body| content.layer(SIMPLE, body));
    content.put(format!("{}.sig", tag()), &json!({"layers": layers}));
    let (payload, signature) = ("good".into(), "c2ln".into());
    assert_eq!(
        find(&puller, &content.serve(&registry).await).await,
        Ok(CosignSignature::Simple { payload, signature })
    );

    let api = format!("referrers/{}", digest());
    for place in [api.clone(), format!("{api}?page=2"), tag()] {
        let mut content = Content::default();
        content.put(&api, &json!({"manifests": null}));
        let manifests = [
            json!({"digest": "../../x"}),
            content.referrer("application/spdx+json", "an SBOM"),
            content.referrer(BUNDLE, "an attestation"),
            content.referrer(BUNDLE, "good"),
        ];
        content.put(&place, &json!({"manifests": manifests}));
        let found = find(&puller, &content.serve(&registry).await).await;
        assert_eq!(found, Ok(CosignSignature::Bundle("good".into())), "{place}");
    }
}

#[tokio::test]
async fn mirrors_are_searched_first_and_the_error_says_what_each_place_had() {
    let registry = Registry::start().await;
    let signed_with = async |body: &str| {
        let mut content = Content::default();
        let layers = [content.layer(SIMPLE, body)];
        content.put(format!("{}.sig", tag()), &json!({"layers": layers}));
        content.serve(&registry).await
    };
    let unsigned = Content::default().serve(&registry).await;
    let (bad, good) = (signed_with("bad").await, signed_with("good").await);
    let large = signed_with(&"x".repeat(limits::SIGNATURE_BYTES + 1)).await;
    let through = |mirrors: &[&str]| mirrored("imageDigestMirrors", &unsigned.address, mirrors);

    let puller = through(&[&bad.address, &good.address]);
    assert!(find(&puller, &unsigned).await.is_ok());
    assert!(unsigned.requests().is_empty());

    let puller = through(&[&bad.address, &large.address]);
    let error = find(&puller, &unsigned).await.unwrap_err();
    for text in [
        "found no valid cosign signature of ",
        &format!("{}/r: not ours; ", bad.address),
        "passes the limit of 256 KiB; from the source: it has no signature",
    ] {
        assert!(error.contains(text), "{error}");
    }
}

#[tokio::test]
async fn what_a_registry_sends_is_bounded_and_checked() {
    let (registry, puller) = (Registry::start().await, Puller::new());
    let mut content = Content::default();
    let layers = vec![content.layer(SIMPLE, "bad"); 1000];
    content.put(format!("{}.sig", tag()), &json!({"layers": layers}));
    let front = content.serve(&registry).await;
    let error = find(&puller, &front).await.unwrap_err();
    assert!(error.contains("only the first 100 signatures"), "{error}");
    assert_eq!(front.requests().iter().filter(|r| r.is_blob()).count(), 100);

    let mut content = Content::default();
    let layers = [content.layer(SIMPLE, "bad")];
    (content.0).insert(format!("blobs/{}", Digest::of(b"bad")), "good".into());
    content.put(format!("{}.sig", tag()), &json!({"layers": layers}));
    content.put(tag(), &json!("no index"));
    let error = find(&puller, &content.serve(&registry).await).await;
    let error = error.unwrap_err();
    assert!(error.contains("the content has the digest"), "{error}");
    assert!(
        error.contains("list of signatures cannot be read"),
        "{error}"
    );
}
