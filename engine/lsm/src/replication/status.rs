//! Where a node stands in its cluster's log.

use std::time::Duration;

use crate::bucket::SlotId;

/// A node's place in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogStatus {
    /// Whether it has taken over. It may since have been deposed unawares.
    pub is_writer: bool,
    /// Rises with each takeover.
    pub term: u64,
    /// The last slot that it has applied or stored.
    pub slot: u64,
    /// The time up to which the log has every transaction, since the Unix epoch.
    pub time: Duration,
    /// How long the writer has been putting the next slot.
    pub stalled: Duration,
}

/// What is taken before a request runs, to judge its answer by.
#[derive(Clone, Copy, Debug)]
pub struct LogMark {
    /// No slot up to this one can hold the request's write.
    pub(crate) last_begun: SlotId,
    pub(crate) unlogged_expiries: u64,
}
