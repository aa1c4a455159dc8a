//! Wakes the operator's loop for a retry.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use plimsoll_runtime::Trigger;
use plimsoll_tasks::Backoff;
use tokio_util::task::AbortOnDropHandle;

pub(super) struct RetryTimer {
    trigger: Trigger,
    is_due: Arc<AtomicBool>,
    backoff: Backoff,
    task: Option<AbortOnDropHandle<()>>,
}

impl RetryTimer {
    pub(super) fn new(trigger: &Trigger) -> Self {
        Self {
            trigger: trigger.clone(),
            is_due: Arc::default(),
            backoff: Backoff::new(Duration::from_millis(50), Duration::from_secs(60)),
            task: None,
        }
    }

    /// Calling the result makes the retry due at once.
    pub(super) fn notifier(&self) -> impl Fn() + Send + Sync + use<> {
        let (is_due, trigger) = (self.is_due.clone(), self.trigger.clone());
        move || {
            is_due.store(true, Ordering::Relaxed);
            trigger.fire();
        }
    }

    pub(super) fn take_due(&self) -> bool {
        self.is_due.swap(false, Ordering::Relaxed)
    }

    pub(super) fn set(&mut self, delay: Duration) {
        let notify = self.notifier();
        self.task = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            notify();
        })));
    }

    pub(super) fn back_off(&mut self) {
        let delay = self.backoff.next_delay();
        self.set(delay);
    }

    pub(super) fn reset(&mut self) {
        self.backoff.reset();
        self.task = None;
    }
}
