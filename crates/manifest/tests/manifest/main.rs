//! Input as people save it, as `kubectl` reads it, at its limits and at random.

#![cfg(test)]

mod crd;
mod encoding;
mod fuzz;
mod kubectl;
mod libraries;
mod limits;
mod messages;
mod template;
mod typed;
