//! Small releases to push, and what a pull makes of them.

use plimsoll_registry::{ErrorKind, Pulled, Puller};
use plimsoll_sandbox::{Image, Layer};

pub(crate) const METADATA: &str = "release-manifests/release-metadata";

/// An image whose `release-metadata` holds `text`.
pub(crate) fn release(text: &str) -> Image {
    Image::new().layer(Layer::new().file(METADATA, text))
}

/// Each file, as `PATH=CONTENT`.
pub(crate) fn files(pulled: &Pulled) -> Vec<String> {
    let source = pulled.source();
    let content = |path: &str| String::from_utf8_lossy(&source.read(path).unwrap()).into_owned();
    (source.list().unwrap().iter())
        .map(|path| format!("{path}={}", content(path)))
        .collect()
}

/// The content of the image's `release-metadata`.
pub(crate) async fn metadata(puller: &Puller, image: &str) -> String {
    let pulled = puller.pull(image).await.unwrap();
    String::from_utf8(pulled.source().read(METADATA).unwrap()).unwrap()
}

/// Holds that the pull fails in this way, and returns the message.
pub(crate) async fn refused(puller: &Puller, image: &str, kind: ErrorKind, text: &str) -> String {
    let error = puller.pull(image).await.unwrap_err();
    let message = error.to_string();
    assert!(message.contains(text), "{text:?} is not in: {message}");
    assert_eq!(error.kind(), kind, "{message}");
    message
}

pub(crate) fn digest_of(pull_spec: &str) -> &str {
    pull_spec.split_once('@').unwrap().1
}
