//! The way from one operator process to the API server, and the traps on it.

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

/// A proxy that notes writes, and can stop one and all that follow it.
pub(crate) struct Wire {
    pub(crate) proxy: Proxy,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    rule: Option<Rule>,
    trap: Option<Trap>,
    last_call: Option<Instant>,
    /// Each request that the server has yet to answer holds a clone.
    unanswered: Arc<()>,
    /// Whether the process has asked for its inventory, which it does just before it applies.
    has_begun: bool,
    /// All but the Lease's.
    writes: Vec<(Instant, String)>,
}

struct Trap {
    /// The writes that may yet pass.
    spared: usize,
    moment: Moment,
    caught: bool,
    /// Whether the caught write has come to its moment.
    sprung: watch::Sender<bool>,
    /// Held writes go on if this turns true, and are lost if it is dropped.
    open: watch::Sender<bool>,
}

impl Wire {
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

    /// Holds the write that follows `spared` others at `moment`, and all later ones before they land.
    pub(crate) fn arm(&self, spared: usize, moment: Moment) {
        self.state.lock().trap = Some(Trap {
            spared,
            moment,
            caught: false,
            sprung: watch::channel(false).0,
            open: watch::channel(false).0,
        });
    }

    pub(crate) fn is_sprung(&self) -> bool {
        (self.state.lock().trap.as_ref()).is_some_and(|trap| *trap.sprung.borrow())
    }

    /// Removes the trap, and lets what it holds go on.
    pub(crate) fn open(&self) {
        if let Some(trap) = self.state.lock().trap.take() {
            trap.open.send_replace(true);
        }
    }

    /// Drops every connection and all that is held, as the death of a process does.
    pub(crate) fn sever(&self) {
        self.proxy.down();
        self.proxy.take_calls();
        let mut state = self.state.lock();
        (state.trap, state.last_call, state.unanswered) = (None, None, Arc::default());
        state.has_begun = false;
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.state.lock().has_begun
    }

    /// How long the process has neither sent a request nor awaited the server; zero until its first.
    pub(crate) fn silence(&self) -> Duration {
        let mut state = self.state.lock();
        if Arc::strong_count(&state.unanswered) > 1 {
            state.last_call = Some(Instant::now());
        }
        state
            .last_call
            .map_or(Duration::ZERO, |last| last.elapsed())
    }

    /// The writes since the last call, the Lease's aside.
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
        self.has_begun |= call.uri.contains("-inventory");
        if call.is_write() && call.resource != "leases" {
            (self.writes).push((now, format!("{} {}", call.verb, call.uri)));
        }
        let fault = self.rule.as_mut().and_then(|rule| rule(call));
        let trap = self.trap.as_mut().filter(|_| call.is_write() && !renewal);
        fault.or_else(|| trap?.catch()).unwrap_or_else(|| {
            let unanswered = (!renewal).then(|| self.unanswered.clone());
            Action::pass().after(async move { drop(unanswered) })
        })
    }
}

impl Trap {
    fn catch(&mut self) -> Option<Action> {
        if let Some(rest) = self.spared.checked_sub(1) {
            self.spared = rest;
            return None;
        }
        let is_first = !std::mem::replace(&mut self.caught, true);
        let (sprung, mut open) = (self.sprung.clone(), self.open.subscribe());
        let hold = async move {
            sprung.send_modify(|sprung| *sprung |= is_first);
            if open.wait_for(|open| *open).await.is_err() {
                std::future::pending::<()>().await;
            }
        };
        Some(match self.moment {
            Moment::AfterLanding if is_first => Action::pass().after(hold),
            _ => Action::pass().before(hold),
        })
    }
}
