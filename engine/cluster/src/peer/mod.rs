//! How nodes call each other: HTTP/2 under mutual TLS, on one connection for each pair.

mod batch;
mod client;
mod listener;
mod message;
mod wire;

use std::time::Duration;

pub(crate) use batch::{Forwarder, Responses};
pub(crate) use client::{Failure, Peers};
pub(crate) use listener::listen;
pub(crate) use message::Message;
pub(crate) use wire::Addressed;

/// The cluster that the caller means. An operator leaves it out.
const CLUSTER_HEADER: &str = "lumbung-cluster";
/// Where a [`Message`] is posted. Each path begins with the version of what it takes and gives.
pub(crate) const MESSAGE_PATH: &str = "/1/message";
/// Where a batch of forwarded requests is posted.
pub(crate) const REQUESTS_PATH: &str = "/1/requests";

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);
/// A connection whose ping is not answered in this time is closed.
const PING_INTERVAL: Duration = Duration::from_secs(5);
