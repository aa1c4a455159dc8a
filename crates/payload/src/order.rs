//! The order in which manifests are applied: stages in sequence, each with groups that run in
//! parallel.

use std::ops::Range;

use crate::Selected;

/// How much of a release may be applied at once. A Job runs alone in either order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Every group at once, as when installing or reconciling.
    Parallel,
    /// One run level after another, as when updating. A file with no run level runs alone.
    ByRunLevel,
}

/// Groups of manifests that run in parallel, once every group of the previous stage is done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    nodes: Vec<Node>,
}

impl Stage {
    /// The groups, of which there is at least one.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }
}

/// A group of adjacent manifests with the same run level and component, which are applied in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    name: String,
    run_level: Option<String>,
    range: Range<usize>,
}

impl Node {
    /// The run level and component, such as `50_dns`, or the file's name if it gives neither.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The run level, if the file's name gives one.
    pub fn run_level(&self) -> Option<&str> {
        self.run_level.as_deref()
    }

    /// Which of [`Selection::manifests`](crate::Selection::manifests) it applies.
    pub fn range(&self) -> Range<usize> {
        self.range.clone()
    }
}

pub(crate) fn stages(manifests: &[Selected], order: Order) -> Vec<Stage> {
    let is_job = |selected: &Selected| selected.id().is("batch", "Job");
    let same_group = |a: &Selected, b: &Selected| {
        !is_job(a)
            && !is_job(b)
            && a.level_and_component() == b.level_and_component()
            && (a.level_and_component().is_some() || a.file_name() == b.file_name())
    };
    let same_stage = |a: &Selected, b: &Selected| {
        let same_level = a.run_level().is_some() && a.run_level() == b.run_level();
        same_group(a, b) || (!is_job(a) && !is_job(b) && (order == Order::Parallel || same_level))
    };
    let mut next = 0;
    let mut node = |run: &[Selected]| {
        let first = run.first()?;
        let start = next;
        next += run.len();
        Some(Node {
            name: first.level_and_component().map_or_else(
                || first.file_name().into(),
                |(level, component)| format!("{level}_{component}"),
            ),
            run_level: first.run_level().map(Into::into),
            range: start..next,
        })
    };
    (manifests.chunk_by(same_stage))
        .map(|stage| Stage {
            nodes: stage.chunk_by(same_group).filter_map(&mut node).collect(),
        })
        .collect()
}
