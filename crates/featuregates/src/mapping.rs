//! From a cluster's coarse gates to a program's fine flags.

use std::collections::BTreeSet;

use crate::Gates;

/// Which of a program's own flags, of type `F`, each gate turns on.
///
/// A cluster has one gate for a whole feature, and the code behind it may land piece by piece.
/// One gate may turn on several flags; a flag named by several gates is on when any of them is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Mapping<F> {
    pairs: Vec<(String, F)>,
}

impl<F> Default for Mapping<F> {
    fn default() -> Self {
        Self { pairs: Vec::new() }
    }
}

impl<F: Clone + Ord> Mapping<F> {
    /// A mapping with no flags.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes `gate` turn `flags` on.
    pub fn gate(mut self, gate: &str, flags: impl IntoIterator<Item = F>) -> Self {
        self.pairs
            .extend(flags.into_iter().map(|flag| (gate.to_owned(), flag)));
        self
    }

    /// The flags that are on under `gates`.
    pub fn flags(&self, gates: &Gates) -> BTreeSet<F> {
        self.pairs
            .iter()
            .filter(|(gate, _)| gates.is_enabled(gate))
            .map(|(_, flag)| flag.clone())
            .collect()
    }
}

impl Mapping<String> {
    /// A mapping in which each gate is its own flag.
    pub fn identity(gates: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let pairs = gates
            .into_iter()
            .map(Into::into)
            .map(|gate: String| (gate.clone(), gate));
        Self {
            pairs: pairs.collect(),
        }
    }
}
