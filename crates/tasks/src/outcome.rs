//! How a task ends.

use std::{error::Error, fmt, time::Duration};

/// How long transient errors (conflicts, throttling, server errors, lost connections) are retried before they count.
pub const GRACE: Duration = Duration::from_secs(120);

/// How one run of a task ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// The work is complete.
    Done,
    /// The work cannot go on yet. Run the task again on an event or a deadline.
    Waiting(Wait),
    /// The work went wrong.
    Failed(Failure),
}

impl Outcome {
    /// Whether the task succeeded.
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Done)
    }
}

impl From<Wait> for Outcome {
    fn from(wait: Wait) -> Self {
        Self::Waiting(wait)
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// An error is a failure, whose message includes the error's sources.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<Result<Self, E>> for Outcome {
    fn from(result: Result<Self, E>) -> Self {
        result.unwrap_or_else(|error| {
            let error = error.into();
            let mut message = error.to_string();
            for source in std::iter::successors(error.source(), |&source| source.source()) {
                // Many errors print their source themselves.
                if !message.contains(&source.to_string()) {
                    message = format!("{message}: {source}");
                }
            }
            Failure::new(message).into()
        })
    }
}

/// `Ok` is done, and an error is a failure.
impl<E: Into<Box<dyn Error + Send + Sync>>> From<Result<(), E>> for Outcome {
    fn from(result: Result<(), E>) -> Self {
        result.map(|()| Self::Done).into()
    }
}

/// What a task waits for, and for how long it may.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    message: String,
    limit: Option<Duration>,
    step: Option<String>,
    progress: String,
    transient: bool,
}

impl Wait {
    /// A wait, with no limit, that an event will end. `message` names the thing awaited.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            limit: None,
            step: None,
            progress: String::new(),
            transient: false,
        }
    }

    /// A transient error. No event ends it, so retry with a [`Backoff`](crate::Backoff).
    /// Its limit is [`GRACE`], on a clock of its own.
    pub fn transient(message: impl Into<String>) -> Self {
        Self {
            limit: Some(GRACE),
            transient: true,
            ..Self::new(message)
        }
    }

    /// Fail once the wait has lasted for `limit`.
    #[must_use]
    pub fn with_limit(mut self, limit: Duration) -> Self {
        self.limit = Some(limit);
        self
    }

    /// Name the step in the message of a time-out.
    #[must_use]
    pub fn with_step(mut self, step: impl Into<String>) -> Self {
        self.step = Some(step.into());
        self
    }

    /// Count the limit from when `marker` last changed: a generation, or a number of finished nodes.
    #[must_use]
    pub fn with_progress(mut self, marker: impl Into<String>) -> Self {
        self.progress = marker.into();
        self
    }

    /// What is awaited.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// How long the wait may last.
    pub fn limit(&self) -> Option<Duration> {
        self.limit
    }

    /// The marker given to [`with_progress`](Self::with_progress), or an empty string.
    pub fn progress(&self) -> &str {
        &self.progress
    }

    /// Whether this is a transient error.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// The failure that this wait becomes at its limit.
    pub fn timed_out(&self) -> Failure {
        let message = &self.message;
        Failure::new(match &self.step {
            _ if self.transient => message.clone(),
            Some(step) => format!("timed out waiting for the condition during {step}: {message}"),
            None => format!("timed out waiting for the condition: {message}"),
        })
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Why a task failed. The text belongs in a condition's message, and [`failure_reason`] in its reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    message: String,
}

impl Failure {
    /// A failure with this explanation.
    pub fn new(message: impl fmt::Display) -> Self {
        Self {
            message: message.to_string(),
        }
    }

    /// The explanation.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Error for Failure {}

/// The reason for a failure of `task`: its name in CamelCase, then `Failed`.
///
/// ```
/// assert_eq!(plimsoll_tasks::failure_reason("RenderConfig"), "RenderConfigFailed");
/// assert_eq!(plimsoll_tasks::failure_reason("web front-end"), "WebFrontEndFailed");
/// assert_eq!(plimsoll_tasks::failure_reason("3scale"), "Task3scaleFailed");
/// ```
pub fn failure_reason(task: &str) -> String {
    let mut reason = String::new();
    for word in task.split(|c: char| !c.is_ascii_alphanumeric()) {
        let mut letters = word.chars();
        reason.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        reason.extend(letters);
    }
    if !reason.starts_with(|c: char| c.is_ascii_uppercase()) {
        reason.insert_str(0, "Task");
    }
    reason + "Failed"
}
