//! Pulls from a real registry, directly and through a front that misbehaves.

#![cfg(test)]

mod access;
mod cache;
mod certificates;
mod cosign;
mod faults;
mod front;
mod get;
mod images;
mod layers;
mod names;
mod policy;
mod release;
