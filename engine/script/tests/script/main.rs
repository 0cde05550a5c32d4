//! Scripts run against a host that keeps its items in memory.
#![cfg(test)]

mod chains;
mod functions;
mod host;
mod limits;
mod procedures;
mod sources;
mod triggers;
