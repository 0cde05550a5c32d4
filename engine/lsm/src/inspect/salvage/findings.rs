//! What a salvage has to report.

use bytes::Bytes;

use crate::entry::Entry;
use crate::ids::Lsn;
use crate::inspect::corruption::Corruption;

/// Corruption, and what it took.
#[derive(Clone, Debug)]
pub struct Loss {
    /// Where it lies.
    pub corruption: Corruption,
    /// What may have been there.
    pub lost: Lost,
}

/// What corruption may have taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lost {
    /// The knowledge of which files and keyspaces are current. All that are there are used, so
    /// deleted or expired rows and dropped keyspaces may return.
    Layout,
    /// The transactions between these two. A row from before them may be out of date.
    Transactions {
        /// The last one read before the corruption.
        after: Option<Lsn>,
        /// The first one read behind it.
        before: Option<Lsn>,
    },
    /// Rows of a table, with keys between these two.
    Rows {
        /// No lost key is lower.
        first: Option<Bytes>,
        /// No lost key is higher.
        last: Option<Bytes>,
    },
    /// All rows of a table or keyspace, since nothing tells what they mean.
    Unidentified,
}

/// What the salvage of a keyspace has to tell.
#[derive(Clone, Debug)]
pub enum Note {
    /// Something could not be read.
    Loss(Loss),
    /// This row is kept, but a newer version of it, or its deletion, may be among the lost.
    Doubt(Entry),
    /// This row is left out, since a newer one needs the same auxiliary key.
    Conflict(Entry),
    /// This row is left out, for this reason.
    Invalid(Entry, String),
}
