//! Why a manifest cannot be prepared.

/// Why a manifest cannot be given the cluster's settings.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrepareError {
    /// The settings are for a container that the workload does not have.
    #[error("there is no container {0:?} to give the cluster's settings to")]
    NoContainer(String),
    /// The Infrastructure's address cannot be read.
    #[error("status.apiServerInternalURI of Infrastructure cluster is not a URL: {0:?}")]
    Address(String),
    /// The result is no longer a manifest.
    #[error(transparent)]
    Manifest(#[from] plimsoll_manifest::Errors),
}
