//! Talks to a gateway over loopback, as an SDK would.
#![cfg(test)]

mod auth;
mod batches;
mod catalog;
mod client;
mod items;
mod limits;
mod queries;
mod ranges;
mod server;
mod transport;
