//! Runs the `lumbung` binary as a user would.
#![cfg(test)]

mod archive;
mod changes;
#[path = "../../../gateway/tests/gateway/client.rs"]
#[expect(dead_code, reason = "the gateway's tests use the rest")]
mod client;
mod containers;
mod conventions;
mod cost;
mod dump;
mod emulator;
mod import;
mod items;
mod query;
mod recovery;
mod sandbox;
mod scripts;
mod serve;
mod serving;
mod signal;
mod stats;
mod table;
