//! Fetch the payload of a release image.
