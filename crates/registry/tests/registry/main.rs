//! Pulls from a real registry, directly and through a front that misbehaves.

#![cfg(test)]

mod access;
mod cache;
mod faults;
mod front;
mod images;
mod layers;
mod names;
mod release;
