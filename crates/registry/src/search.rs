//! Going through the places that may hold an image: its mirrors, and then its source.

use std::collections::VecDeque;

use crate::error::Fault;
use crate::{ErrorKind, Mirrors, PullError, Reference, RegistrySources};

pub(crate) struct Search {
    pub(crate) image: Reference,
    pending: VecDeque<Location>,
    /// The mirror that is being tried, or `None` for the source.
    current: Option<String>,
    error: PullError,
}

struct Location {
    mirror: Option<String>,
    reference: Result<Reference, Fault>,
}

impl Search {
    /// `failure` opens the error's message.
    pub(crate) fn new(
        failure: &'static str,
        text: &str,
        mirrors: &Mirrors,
        sources: &RegistrySources,
    ) -> Result<Self, PullError> {
        let error = PullError {
            failure,
            image: text.into(),
            mirrors: Vec::new(),
            source: None,
        };
        let image = match text.parse::<Reference>() {
            Ok(image) => image,
            Err(cause) => {
                let source = Some(cause.into());
                return Err(PullError { source, ..error });
            }
        };
        let location = |mirror: Option<&str>, spec: &str| Location {
            mirror: mirror.map(Into::into),
            reference: (spec.parse().map_err(Fault::from))
                .and_then(|reference| sources.permit(&reference).map(|()| reference)),
        };
        let mut pending: VecDeque<_> = (mirrors.locations(&image).iter())
            .map(|spec| location(spec.split('@').next(), spec))
            .collect();
        if mirrors.allows_source(&image) {
            pending.push_back(location(None, text));
        }
        Ok(Self {
            image,
            pending,
            current: None,
            error,
        })
    }

    /// Whether the cluster's policy rules out every location.
    pub(crate) fn is_blocked(&self) -> bool {
        (self.pending.iter())
            .all(|place| (place.reference.as_ref()).is_err_and(|f| f.kind == ErrorKind::Blocked))
    }

    /// The next location that may be contacted.
    pub(crate) fn next_location(&mut self) -> Option<Reference> {
        while let Some(location) = self.pending.pop_front() {
            self.current = location.mirror;
            match location.reference {
                Ok(reference) => return Some(reference),
                Err(fault) => self.failed(fault),
            }
        }
        None
    }

    /// Notes why the latest location failed.
    pub(crate) fn failed(&mut self, fault: Fault) {
        match self.current.take() {
            Some(mirror) => {
                tracing::debug!(mirror, cause = fault.cause, "mirror failed");
                self.error.mirrors.push((mirror, fault));
            }
            None => self.error.source = Some(fault),
        }
    }

    pub(crate) fn into_error(self) -> PullError {
        self.error
    }
}
