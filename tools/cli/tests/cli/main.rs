//! Runs the `lumbung` binary as a user would.
#![cfg(test)]

mod changes;
mod containers;
mod conventions;
mod import;
mod items;
mod sandbox;
