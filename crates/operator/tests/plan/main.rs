//! `plimsoll plan`, run as a user runs it.

#![cfg(test)]

mod components;
mod given;
mod input;
mod live;
mod releases;
mod saved;
