//! The feature gates that the operator follows. They are read on each pass, so a change needs no restart.

use plimsoll_featuregates::Gates;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Gate {
    OsStreams,
    BootImageSkew,
    ControlPlaneBootImages,
}

impl Gate {
    /// While the FeatureGate does not list our version, a feature stays as it is: on if it is `in_use`.
    pub(crate) fn is_on(self, gates: &Gates, in_use: bool) -> bool {
        let name = match self {
            Self::OsStreams => "OSStreams",
            Self::BootImageSkew => "BootImageSkewEnforcement",
            Self::ControlPlaneBootImages => "ManagedBootImagesCPMS",
        };
        gates.is_enabled(name) || gates.is_unknown_version() && in_use
    }
}
