//! Reading objects and kinds that a cluster need not have.

use plimsoll_runtime::{ApiError, Client, ErrorKind, Object, Resource};

/// `None` if the object is absent, or its kind is not served.
pub(crate) async fn optional<K: Object>(
    client: &Client,
    namespace: &str,
    name: &str,
) -> Result<Option<K>, ApiError> {
    unless_unserved(client.get(namespace, name).await, &Resource::of::<K>())
}

pub(super) fn unless_unserved<T: Default>(
    read: Result<T, ApiError>,
    what: &Resource,
) -> Result<T, ApiError> {
    match read {
        Err(error) if error.kind() == ErrorKind::NoSuchKind => Ok(T::default()),
        read => read.map_err(|error| error.context(format_args!("cannot read {what}"))),
    }
}
