//! Waking a loop.

use std::sync::Arc;

use tokio::sync::Notify;

/// Wakes one waiting loop. Any number of firings while it is busy count as one.
#[derive(Clone, Debug, Default)]
pub struct Trigger(Arc<Notify>);

impl Trigger {
    /// A trigger that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Wake the loop, now or when it next waits.
    pub fn fire(&self) {
        self.0.notify_one();
    }

    /// Wait for a firing. This is cancel safe.
    pub async fn fired(&self) {
        self.0.notified().await;
    }
}
