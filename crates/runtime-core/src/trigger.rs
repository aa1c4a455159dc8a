//! Waking a loop.

use std::{
    panic::{RefUnwindSafe, UnwindSafe},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures::Stream;
use tokio::sync::{Notify, futures::OwnedNotified};

/// Wakes one waiting loop. Any number of firings while it is busy count as one.
///
/// A loop waits either with [`fired`](Self::fired), or by reading the trigger as a [`Stream`] that
/// never ends, as kube's `Controller::reconcile_all_on` does. Clones fire the same loop.
#[derive(Debug, Default)]
pub struct Trigger {
    notify: Arc<Notify>,
    /// The stream's wait in progress.
    waiting: Option<Pin<Box<OwnedNotified>>>,
}

impl Trigger {
    /// A trigger that has not fired.
    pub fn new() -> Self {
        Self::default()
    }

    /// Wake the loop, now or when it next waits.
    pub fn fire(&self) {
        self.notify.notify_one();
    }

    /// Wait for a firing. This is cancel safe.
    pub async fn fired(&self) {
        self.notify.notified().await;
    }
}

impl Clone for Trigger {
    fn clone(&self) -> Self {
        Self {
            notify: self.notify.clone(),
            waiting: None,
        }
    }
}

impl Stream for Trigger {
    type Item = ();

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<()>> {
        let Self { notify, waiting } = self.get_mut();
        let notified = waiting.get_or_insert_with(|| Box::pin(notify.clone().notified_owned()));
        ready!(notified.as_mut().poll(context));
        *waiting = None;
        Poll::Ready(Some(()))
    }
}

// A panic cannot leave a wait half updated, just as with `Notify` itself.
impl UnwindSafe for Trigger {}
impl RefUnwindSafe for Trigger {}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};

    use super::*;

    #[test]
    fn the_stream_merges_firings_and_loses_none_when_a_wait_is_cancelled() {
        fn shareable<T: Send + Sync + Unpin>(value: T) -> T {
            value
        }
        let trigger = Trigger::new();
        let mut stream = shareable(trigger.clone());
        trigger.fire();
        trigger.fire();
        assert_eq!(stream.next().now_or_never(), Some(Some(())));
        assert_eq!(stream.next().now_or_never(), None);
        trigger.fire();
        assert_eq!(stream.next().now_or_never(), Some(Some(())));
        assert_eq!(stream.next().now_or_never(), None);
    }
}
