//! Tasks in order.

use std::{collections::VecDeque, fmt};

use futures::{FutureExt, future::BoxFuture};

use crate::{Outcome, unwind::guarded};

/// Named tasks that run in order, one for each call of [`next`](Self::next).
#[derive(Default)]
#[must_use = "a sequence does nothing until `next` is called"]
pub struct Sequence<'a> {
    tasks: VecDeque<(String, BoxFuture<'a, Outcome>)>,
    stopped: bool,
}

impl<'a> Sequence<'a> {
    /// A sequence of no tasks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Add a task. It is not polled until all before it are done.
    pub fn task(
        mut self,
        name: impl Into<String>,
        task: impl Future<Output = Outcome> + Send + 'a,
    ) -> Self {
        self.tasks.push_back((name.into(), guarded(task).boxed()));
        self
    }

    /// Run the next task, and give its name and outcome. `None` follows the last task, and any that is not done.
    ///
    /// This is cancel safe: if the returned future is dropped, the next call goes on with the same task.
    pub async fn next(&mut self) -> Option<(String, Outcome)> {
        let outcome = (&mut self.tasks.front_mut()?.1).await;
        let (name, _) = self.tasks.pop_front()?;
        if !outcome.is_done() {
            self.stopped = true;
            self.tasks.clear();
        }
        Some((name, outcome))
    }

    /// Drop the running task and all after it.
    pub fn cancel(&mut self) {
        self.stopped |= !self.tasks.is_empty();
        self.tasks.clear();
    }

    /// Whether every task has succeeded.
    pub fn is_done(&self) -> bool {
        self.tasks.is_empty() && !self.stopped
    }
}

impl fmt::Debug for Sequence<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let remaining: Vec<_> = self.tasks.iter().map(|(name, _)| name).collect();
        f.debug_struct("Sequence")
            .field("remaining", &remaining)
            .field("stopped", &self.stopped)
            .finish()
    }
}
