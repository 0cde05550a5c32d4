//! Why a server could not be set up, and why it could not take a request.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(crate) const KEY_BYTES_MIN: usize = 16;

/// A key or a certificate cannot be used. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is no account key.
    #[error("the account key must be base64 of at least {KEY_BYTES_MIN} bytes")]
    InvalidKey,
    /// The text cannot stand in a certificate.
    #[error("{0:?} is neither a host name nor an IP address; give one, without a port")]
    InvalidName(String),
    /// A file cannot be read or written, or does not hold what it should.
    #[error("cannot use {}: {reason}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The system gives no random numbers, so no secret can be made.
    #[error("cannot make a secret: {0}")]
    Random(io::Error),
}

impl Error {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File {
            path: path.into(),
            reason: reason.to_string(),
        }
    }
}

/// A request failed outside the store. Each protocol has its own codes for these.
#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    /// A pool or a memory budget is full. It names what there are too many of.
    #[error("the server has too many {0} in flight; try again shortly")]
    Busy(&'static str),
    /// The queue of one logical partition is full.
    #[error("the server has too many {0} on this partition key in flight; try again shortly")]
    KeyBusy(&'static str),
    /// The body is over the protocol's limit.
    #[error("the body is too large")]
    BodyTooLarge,
    /// The body took longer than [`Limits::transfer_timeout`](crate::Limits::transfer_timeout).
    #[error("the body did not arrive within {} ms", .0.as_millis())]
    BodyTimeout(Duration),
    /// The connection broke within the body.
    #[error("the body is incomplete: {0}")]
    BodyIncomplete(io::Error),
    /// The cluster cannot answer it now.
    #[error(transparent)]
    Cluster(#[from] lumbung_cluster::Refusal),
    /// It is a write, and the node is in this region.
    #[error("region {0:?} takes no writes; send them to one that does")]
    ReadOnlyRegion(String),
    /// The work panicked on its pool's thread.
    #[error(transparent)]
    Panicked(tokio::task::JoinError),
}
