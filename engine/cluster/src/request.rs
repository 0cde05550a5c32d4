//! What a request needs of a node, and why it may not get it.

use std::fmt;

use bytes::Bytes;
use http::{HeaderMap, Method, Request, Uri};
use serde::{Deserialize, Serialize};

use crate::settings::Consistency;

/// One of a cluster's stores, each of which has its own log and its own writer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShardId(pub u16);

impl ShardId {
    /// The shard that owns the catalog. Every node has it. In a cluster of one shard it has the items too.
    pub const CATALOG: Self = Self(0);

    /// Those of a cluster with so many `shards` for items. With several, the catalog has its own.
    pub fn all(shards: u16) -> impl Iterator<Item = Self> {
        (0..=if shards == 1 { 0 } else { shards }).map(Self)
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// In the extensions of a request that another node has forwarded, and of the response to one that
/// this node has, with the shard that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Forwarded(pub ShardId);

/// What it takes to forward a request. A reference to a whole [`Request`] converts into it.
#[derive(Clone, Copy, Debug)]
pub struct RequestRef<'a> {
    /// Its method.
    pub method: &'a Method,
    /// Its URI.
    pub uri: &'a Uri,
    /// Its headers.
    pub headers: &'a HeaderMap,
    /// Its whole body.
    pub body: &'a [u8],
    /// Whether it came with [`Forwarded`], and so must go no further.
    pub is_forwarded: bool,
}

impl<'a> From<&'a Request<Bytes>> for RequestRef<'a> {
    fn from(request: &'a Request<Bytes>) -> Self {
        Self {
            method: request.method(),
            uri: request.uri(),
            headers: request.headers(),
            body: request.body(),
            is_forwarded: request.extensions().get::<Forwarded>().is_some(),
        }
    }
}

/// Where a request can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// On the writer.
    Write,
    /// On any node that is fresh enough.
    Read {
        /// Without one, the cluster's default.
        level: Option<Consistency>,
        /// The highest [LSN](lumbung::Store::lsn) that its session has seen of the shard, or 0.
        session_lsn: u64,
    },
}

impl Need {
    /// A read that sees all that anyone has seen.
    pub const STRONG: Self = Self::Read {
        level: Some(Consistency::Strong),
        session_lsn: 0,
    };
}

/// Why a node gives no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Nothing was changed, so it is safe to send the request again, here or to another node.
    #[error("{0}; nothing was changed, so try again")]
    Unavailable(String),
    /// The write may or may not have happened.
    #[error("{0}; the write may or may not have happened")]
    Unknown(String),
    /// Not even the writer has reached the session's LSN, which must be another cluster's.
    #[error("the session has seen more than the writer has; start a new session")]
    AheadOfWriter,
}

impl Refusal {
    pub(crate) fn unavailable(why: impl ToString) -> Self {
        Self::Unavailable(why.to_string())
    }

    pub(crate) fn unknown(why: impl ToString) -> Self {
        Self::Unknown(why.to_string())
    }
}
