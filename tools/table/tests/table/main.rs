//! The Table API over loopback, as bytes that no SDK has checked first.
#![cfg(test)]

mod auth;
mod batches;
mod client;
mod entities;
mod filters;
mod queries;
mod server;
mod tables;
