//! The shared store, and subscriptions to its changes.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{Arc, Weak},
    task::{Context, Poll, Waker},
    time::Duration,
};

use futures_core::Stream;
use parking_lot::{Condvar, Mutex};

use crate::Versions;

/// Operand versions that many threads may set. A clone is another handle to the same store.
#[derive(Clone, Debug, Default)]
pub struct VersionStore {
    state: Arc<Mutex<State>>,
}

#[derive(Debug, Default)]
struct State {
    versions: Versions,
    subscribers: Vec<Weak<Signal>>,
}

impl VersionStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one version, and says whether that changed anything.
    pub fn set(&self, name: impl Into<String>, version: impl Into<String>) -> bool {
        let (name, version) = (name.into(), version.into());
        self.change(|versions| versions.0.insert(name, version.clone()) != Some(version))
    }

    /// Removes one version, and says whether it was there.
    pub fn unset(&self, name: &str) -> bool {
        self.change(|versions| versions.0.remove(name).is_some())
    }

    /// Replaces every version at once, so that no snapshot mixes two releases.
    /// Says whether that changed anything.
    pub fn replace(
        &self,
        entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> bool {
        let new = Versions::from_iter(entries);
        self.change(|versions| std::mem::replace(versions, new) != *versions)
    }

    /// The version of one operand.
    pub fn get(&self, name: &str) -> Option<String> {
        self.state.lock().versions.get(name).map(str::to_owned)
    }

    /// All versions, as they are now.
    pub fn snapshot(&self) -> Versions {
        self.state.lock().versions.clone()
    }

    /// [`Versions::matches`] on the versions as they are now.
    pub fn matches(
        &self,
        reported: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> bool {
        self.snapshot().matches(reported)
    }

    /// Starts listening for changes made from now on.
    pub fn subscribe(&self) -> Subscription {
        let signal = Arc::new(Signal::default());
        let subscribers = &mut self.state.lock().subscribers;
        subscribers.retain(|subscriber| subscriber.upgrade().is_some());
        subscribers.push(Arc::downgrade(&signal));
        Subscription {
            store: self.clone(),
            signal,
        }
    }

    fn change(&self, edit: impl FnOnce(&mut Versions) -> bool) -> bool {
        let mut state = self.state.lock();
        if !edit(&mut state.versions) {
            return false;
        }
        let subscribers: Vec<_> = state.subscribers.iter().filter_map(Weak::upgrade).collect();
        // A waker is foreign code, which may well read the store.
        drop(state);
        subscribers.iter().for_each(|signal| signal.raise());
        true
    }
}

#[derive(Debug, Default)]
struct Signal {
    notice: Mutex<Notice>,
    raised: Condvar,
}

#[derive(Debug, Default)]
struct Notice {
    unseen: bool,
    waker: Option<Waker>,
}

impl Signal {
    fn raise(&self) {
        let mut notice = self.notice.lock();
        notice.unseen = true;
        let waker = notice.waker.take();
        drop(notice);
        self.raised.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// Receives the changes to a [`VersionStore`].
///
/// Each method returns the newest versions. Changes made since the last return count as one, so a
/// slow subscriber never holds up a writer and never misses the final state.
#[derive(Debug)]
pub struct Subscription {
    store: VersionStore,
    signal: Arc<Signal>,
}

impl Subscription {
    /// Waits for a change, on any async runtime. Dropping the future loses no change.
    pub async fn changed(&mut self) -> Versions {
        poll_fn(|context| self.poll_changed(context)).await
    }

    fn poll_changed(&mut self, context: &Context<'_>) -> Poll<Versions> {
        // Register before looking, so that a change between the two still wakes the task.
        self.signal.notice.lock().waker = Some(context.waker().clone());
        self.try_changed().map_or(Poll::Pending, Poll::Ready)
    }

    /// Blocks the thread until there is a change.
    pub fn wait(&mut self) -> Versions {
        loop {
            if let Some(versions) = self.wait_timeout(Duration::MAX) {
                return versions;
            }
        }
    }

    /// Blocks the thread until there is a change, or for `timeout` at most.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<Versions> {
        let mut notice = self.signal.notice.lock();
        self.signal
            .raised
            .wait_while_for(&mut notice, |notice| !notice.unseen, timeout);
        drop(notice);
        self.try_changed()
    }

    /// Takes a change if there is one, without waiting.
    pub fn try_changed(&mut self) -> Option<Versions> {
        let unseen = std::mem::take(&mut self.signal.notice.lock().unseen);
        unseen.then(|| self.store.snapshot())
    }
}

/// The stream never ends.
impl Stream for Subscription {
    type Item = Versions;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Versions>> {
        self.get_mut().poll_changed(context).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropped_subscriptions_do_not_pile_up() {
        let store = VersionStore::new();
        let _kept = store.subscribe();
        (0..100).for_each(|_| drop(store.subscribe()));
        assert_eq!(store.state.lock().subscribers.len(), 2);
    }
}
