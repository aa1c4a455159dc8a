//! `plimsoll cluster-version`, run against a real API server.
//!
//! A cluster has one ClusterVersion and one FeatureGate, so each test starts a server of its own.
#![cfg(test)]

mod applying;
mod awaiting;
mod commands;
mod continuity;
mod crashes;
mod gates;
mod graph;
mod listener;
mod openshift_manifests;
mod other_releases;
mod pruning;
mod pulling;
mod refusals;
mod release;
mod reporting;
mod servers;
mod signatures;
mod site;
mod takeover;
mod update;
mod update_command;
