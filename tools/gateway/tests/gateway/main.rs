//! Talks to a gateway over loopback, as an SDK would.
#![cfg(test)]

mod auth;
mod batches;
mod catalog;
mod client;
mod direct;
mod dotnet;
mod explorer;
mod items;
mod limits;
mod listings;
mod permissions;
mod queries;
mod ranges;
mod restore;
mod scripts;
mod server;
mod transport;
