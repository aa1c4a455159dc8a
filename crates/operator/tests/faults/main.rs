//! A quick, seeded sample of `cargo xtask soak`, and proof that its checks can fail.

#![cfg(test)]

mod sample;
mod wrong;

use futures::future::join_all;
use plimsoll_sandbox::Sandbox;
use plimsoll_soak::{Lane, Operator, Tally};

async fn lanes(sandbox: &Sandbox, operators: &[Operator]) -> Vec<Lane> {
    let (binary, tally) = (env!("CARGO_BIN_EXE_plimsoll").as_ref(), Tally::default());
    join_all((operators.iter()).map(|operator| Lane::new(sandbox, binary, *operator, &tally))).await
}
