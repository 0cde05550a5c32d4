//! Runs the `lumbung` binary as a user would.
#![cfg(test)]

mod changes;
#[path = "../../../gateway/tests/gateway/client.rs"]
mod client;
mod containers;
mod conventions;
mod cost;
mod dump;
mod import;
mod items;
mod query;
mod recovery;
mod sandbox;
mod scripts;
mod serve;
mod signal;
mod stats;
