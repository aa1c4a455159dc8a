//! A scenario and a seed: all that is needed to run something again.

use std::{fmt, panic::AssertUnwindSafe, str::FromStr};

use futures::FutureExt;

use crate::{Lane, Operator, Promise, Violation, scenario};

/// What is done to an operator while it installs and updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scenario {
    /// It is killed at one write. Seeds 0 and 1 are the first write, before and after it lands; and so on.
    Crash,
    /// It is killed and stopped while a wait's clock runs.
    Deadline,
    /// Requests fail in a seeded mix of ways, and watches end, stall and expire.
    Network,
    /// One API group does not answer.
    Discovery,
    /// An admission webhook is down.
    Webhook,
    /// It is frozen until a second operator has taken its lease.
    Freeze,
    /// It is stopped while a second operator stands by.
    Handover,
}

impl Scenario {
    /// Every scenario.
    pub const ALL: [Self; 7] = [
        Self::Crash,
        Self::Deadline,
        Self::Network,
        Self::Discovery,
        Self::Webhook,
        Self::Freeze,
        Self::Handover,
    ];
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One run of a scenario, written `OPERATOR/SCENARIO/SEED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial {
    operator: Operator,
    scenario: Scenario,
    seed: u64,
}

/// How a trial that broke no promise went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The fault was injected, and the operator kept its promises.
    Withstood,
    /// The fault was meant for a write that the operator did not make.
    Missed,
}

impl Trial {
    /// The seed chooses the faults. It does not fix their timing.
    pub fn new(operator: Operator, scenario: Scenario, seed: u64) -> Self {
        Self {
            operator,
            scenario,
            seed,
        }
    }

    /// The operator, whose lane it needs.
    pub fn operator(self) -> Operator {
        self.operator
    }

    /// Runs it from an empty lane. A violation comes with the operator's last lines.
    pub async fn run(self, lane: &mut Lane) -> Result<Verdict, Violation> {
        let result = attempt(async {
            lane.make_ready().await?;
            scenario::run(self.scenario, lane, self.seed).await
        });
        (result.await).map_err(|violation| violation.with(&lane.log_tail()))
    }
}

/// Runs `work`. A sandbox helper that gives up by panicking yields a violation, so that a seed is not lost.
pub(crate) async fn attempt<T>(
    work: impl Future<Output = Result<T, Violation>>,
) -> Result<T, Violation> {
    let result = AssertUnwindSafe(work).catch_unwind().await;
    result.unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>();
        Err(Promise::Converges.broken(text.map_or("the sandbox panicked", String::as_str)))
    })
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.operator, self.scenario, self.seed)
    }
}

impl FromStr for Trial {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let [operator, scenario, seed] = Vec::from_iter(text.split('/'))[..] else {
            return Err("write it as OPERATOR/SCENARIO/SEED, like component/crash/7".into());
        };
        Ok(Self::new(
            one_of(&Operator::ALL, operator)?,
            one_of(&Scenario::ALL, scenario)?,
            (seed.parse()).map_err(|error| format!("the seed {seed:?}: {error}"))?,
        ))
    }
}

fn one_of<T: Copy + fmt::Display>(all: &[T], name: &str) -> Result<T, String> {
    let found = all.iter().find(|known| known.to_string() == name);
    found.copied().ok_or_else(|| {
        let names = Vec::from_iter(all.iter().map(T::to_string));
        format!("{name:?} is none of {}", names.join(", "))
    })
}
