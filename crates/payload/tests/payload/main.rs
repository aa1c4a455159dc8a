//! Loading, selecting and ordering, on small payloads and on one joined from OpenShift's manifests.

#![cfg(test)]

mod fixture;
mod load;
mod order;
mod real;
mod select;
mod target;
