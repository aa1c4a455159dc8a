//! The proxy between one operator process and the API server, which can hold writes back.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use plimsoll_sandbox::{Action, Call, Cluster, Proxy};
use tokio::sync::watch;

/// When a write is stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    /// Before it reaches the server.
    BeforeLanding,
    /// When the server has taken it, before the reply arrives.
    AfterLanding,
}

type Rule = Box<dyn FnMut(&Call) -> Option<Action> + Send>;

/// A proxy that records writes, and can hold one back with all that follow it.
pub(crate) struct Interceptor {
    pub(crate) proxy: Proxy,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    breakpoint: Option<Breakpoint>,
    last_call: Option<Instant>,
    /// Each request that the server has yet to answer holds a clone.
    unanswered: Arc<()>,
    /// Whether the process has asked for its inventory, which it does just before it applies.
    has_read_inventory: bool,
    /// Every write except those to the Lease.
    writes: Vec<(Instant, String)>,
}

struct Breakpoint {
    /// How many more writes pass before one is held.
    skip: usize,
    moment: Moment,
    caught: bool,
    /// Whether the held write has reached its [`Moment`].
    reached: watch::Sender<bool>,
    /// Held writes go on if this turns true, and are lost if it is dropped.
    resumed: watch::Sender<bool>,
}

impl Interceptor {
    pub(crate) async fn new(cluster: &Cluster, kubeconfig: &Path) -> Self {
        let (proxy, state) = (
            cluster.proxy(kubeconfig).await,
            Arc::<Mutex<State>>::default(),
        );
        let shared = state.clone();
        proxy.set_rule(move |call| shared.lock().decide(call));
        Self { proxy, state }
    }

    /// Has `rule` decide first on each request.
    pub(crate) fn set_rule(&self, rule: impl FnMut(&Call) -> Option<Action> + Send + 'static) {
        self.state.lock().rule = Some(Box::new(rule));
    }

    pub(crate) fn clear_rule(&self) {
        self.state.lock().rule = None;
    }

    /// Holds the write that follows `skip` others at `moment`, and all later ones before they land.
    pub(crate) fn set_breakpoint(&self, skip: usize, moment: Moment) {
        self.state.lock().breakpoint = Some(Breakpoint {
            skip,
            moment,
            caught: false,
            reached: watch::channel(false).0,
            resumed: watch::channel(false).0,
        });
    }

    pub(crate) fn is_at_breakpoint(&self) -> bool {
        (self.state.lock().breakpoint.as_ref())
            .is_some_and(|breakpoint| *breakpoint.reached.borrow())
    }

    /// Removes the breakpoint, and lets what it holds go on.
    pub(crate) fn resume(&self) {
        if let Some(breakpoint) = self.state.lock().breakpoint.take() {
            breakpoint.resumed.send_replace(true);
        }
    }

    /// Drops every connection and all that is held, as the death of a process does.
    pub(crate) fn disconnect(&self) {
        self.proxy.down();
        self.proxy.take_calls();
        let mut state = self.state.lock();
        (state.breakpoint, state.last_call, state.unanswered) = (None, None, Arc::default());
        state.has_read_inventory = false;
    }

    pub(crate) fn has_read_inventory(&self) -> bool {
        self.state.lock().has_read_inventory
    }

    /// How long the process has neither sent a request nor awaited the server; zero until its first.
    pub(crate) fn idle_time(&self) -> Duration {
        let mut state = self.state.lock();
        if Arc::strong_count(&state.unanswered) > 1 {
            state.last_call = Some(Instant::now());
        }
        state
            .last_call
            .map_or(Duration::ZERO, |last| last.elapsed())
    }

    /// The writes since the last call, except those to the Lease.
    pub(crate) fn take_writes(&self) -> Vec<(Instant, String)> {
        self.proxy.take_calls();
        std::mem::take(&mut self.state.lock().writes)
    }
}

impl State {
    fn decide(&mut self, call: &Call) -> Action {
        let now = Instant::now();
        // A watch is renewed, and so is a lease, however little the operator has to do.
        let renewal = call.verb == "watch" || (call.resource == "leases" && call.verb == "update");
        if !renewal {
            self.last_call = Some(now);
        }
        self.has_read_inventory |= call.uri.contains("-inventory");
        if call.is_write() && call.resource != "leases" {
            (self.writes).push((now, format!("{} {}", call.verb, call.uri)));
        }
        let fault = self.rule.as_mut().and_then(|rule| rule(call));
        let breakpoint = self
            .breakpoint
            .as_mut()
            .filter(|_| call.is_write() && !renewal);
        fault.or_else(|| breakpoint?.catch()).unwrap_or_else(|| {
            let unanswered = (!renewal).then(|| self.unanswered.clone());
            Action::pass().after(async move { drop(unanswered) })
        })
    }
}

impl Breakpoint {
    fn catch(&mut self) -> Option<Action> {
        if let Some(rest) = self.skip.checked_sub(1) {
            self.skip = rest;
            return None;
        }
        let is_first = !std::mem::replace(&mut self.caught, true);
        let (reached, mut resumed) = (self.reached.clone(), self.resumed.subscribe());
        let hold = async move {
            reached.send_modify(|reached| *reached |= is_first);
            if resumed.wait_for(|resumed| *resumed).await.is_err() {
                std::future::pending::<()>().await;
            }
        };
        Some(match self.moment {
            Moment::AfterLanding if is_first => Action::pass().after(hold),
            _ => Action::pass().before(hold),
        })
    }
}
