//! How nodes call each other: HTTP/2 under mutual TLS, on one connection for each pair.

mod client;
mod listener;
mod message;

use std::time::Duration;

pub(crate) use client::{Failure, Peers};
pub(crate) use listener::listen;
pub(crate) use message::Message;

/// The cluster that the caller means. An operator leaves it out.
pub(crate) const CLUSTER_HEADER: &str = "lumbung-cluster";
/// The service and the shard that a forwarded request is for. One without them is a [`Message`].
pub(crate) const SERVICE_HEADER: &str = "lumbung-service";
pub(crate) const SHARD_HEADER: &str = "lumbung-shard";

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection whose ping is not answered in this time is closed.
const PING_INTERVAL: Duration = Duration::from_secs(5);
