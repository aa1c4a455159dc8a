//! Loading, selecting and ordering, on small payloads and on a real one.

#![cfg(test)]

mod fixture;
mod load;
mod order;
mod real;
mod select;
mod target;
