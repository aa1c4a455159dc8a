//! Asking the operator's loop to come back.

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

pub(super) struct Alarm {
    trigger: Trigger,
    is_due: Arc<AtomicBool>,
    backoff: Backoff,
    timer: Option<AbortOnDropHandle<()>>,
}

impl Alarm {
    pub(super) fn new(trigger: &Trigger) -> Self {
        Self {
            trigger: trigger.clone(),
            is_due: Arc::default(),
            backoff: Backoff::new(Duration::from_millis(50), Duration::from_secs(60)),
            timer: None,
        }
    }

    /// Calling the result sets the alarm off.
    pub(super) fn bell(&self) -> impl Fn() + Send + Sync + use<> {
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
        let ring = self.bell();
        self.timer = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(delay).await;
            ring();
        })));
    }

    pub(super) fn back_off(&mut self) {
        let delay = self.backoff.next_delay();
        self.set(delay);
    }

    pub(super) fn reset(&mut self) {
        self.backoff.reset();
        self.timer = None;
    }
}
