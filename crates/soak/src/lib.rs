#![doc = include_str!("../README.md")]

mod endurance;
mod goal;
mod interceptor;
mod judge;
mod lane;
mod pods;
mod round;
mod scenario;
mod snapshot;
mod subject;
mod tally;
mod trial;
mod violation;

pub use endurance::{Usage, endure};
pub use lane::Lane;
pub use pods::{Flaw, PodLane, Shop, Witness};
pub use round::Round;
pub use scenario::outage;
pub use subject::{Operator, Release};
pub use tally::Tally;
use trial::attempt;
pub use trial::{Scenario, Trial, Verdict};
pub use violation::{Promise, Violation};
