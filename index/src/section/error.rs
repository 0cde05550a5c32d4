//! What can go wrong in building or reading an index.

/// Why an inverted, vector or full-text index could not be built or read.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The indexing policy breaks a rule, which the text names.
    #[error("invalid indexing policy: {0}")]
    InvalidPolicy(String),
    /// The item is not a JSON object, or is nested too deeply.
    #[error("the item cannot be indexed: {0}")]
    InvalidItem(String),
    /// Rows were not added in ascending order.
    #[error("row {row} was added after row {previous}; rows must ascend")]
    RowOutOfOrder {
        /// The row that was refused.
        row: u32,
        /// The last row that was added.
        previous: u32,
    },
    /// A merge was given no index, or indexes that were built under different policies.
    #[error("only indexes of one policy can be merged; build this one from its items")]
    MixedPolicies,
    /// The index has outgrown its 32-bit offsets.
    #[error("an index would pass 4 GiB; put fewer items in one table")]
    TooLarge,
    /// The section was written in a format that this build does not know.
    #[error("an index has format version {0}; open it with a newer Lumbung")]
    UnknownVersion(u8),
    /// The section's bytes contradict themselves.
    #[error("an index is corrupt: {0}")]
    Corrupt(&'static str),
}

impl From<lumbung_json::Error> for Error {
    fn from(error: lumbung_json::Error) -> Self {
        Self::InvalidItem(error.to_string())
    }
}

/// A position or length as the index stores it.
pub(crate) fn offset(position: usize) -> Result<u32, Error> {
    u32::try_from(position).map_err(|_| Error::TooLarge)
}
