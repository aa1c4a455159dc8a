#![doc = include_str!("../README.md")]

mod advice;
mod graph;
mod listing;
mod prometheus;
mod retrieval;
mod risk;
mod waiver;
mod window;

pub use advice::{Evidence, clear_advice};
pub use graph::{GraphError, MAX_GRAPH_BYTES, Steps};
pub use listing::{NextStep, accepted_risks, next_steps, risk_conditions, same_image};
pub use prometheus::{read_alerts, read_query};
pub use retrieval::{DEFAULT_SERVICE, Failure, Question, Retrieval};
pub use risk::Risk;
pub use waiver::{Check, InvalidWaiver, Waiver};
pub use window::{InvalidWindow, Window};
