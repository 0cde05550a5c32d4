//! The one error type, grouped by what the caller should do about it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lumbung_index::PartitionKey;

use crate::charge::{Charge, Response};

/// The result of a call into the store.
pub type Result<T> = std::result::Result<T, Error>;

/// What kind of thing went wrong, and so what to do. Each kind has Cosmos DB's status code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// 400: Mend the input. Nothing was changed.
    InvalidInput,
    /// 400/1001: The partition key lacks a level, or differs from the item's.
    WrongPartitionKey,
    /// 400: The feed no longer holds every change since that point, or writes have taken away a
    /// query's position. Start again.
    TokenExpired,
    /// 400: A script threw, aborted, or ran out of memory or stack. Nothing was changed. The
    /// sub-status is the `number` of what it threw.
    Script,
    /// 403: Open the store for writing.
    ReadOnly,
    /// 403/1014: The logical partition is at its limit. Delete from it, or choose a finer key.
    PartitionFull,
    /// 404: There is no such store, database, container or item.
    NotFound,
    /// 404/1003: The database or container that should hold it is not there.
    OwnerNotFound,
    /// 408: The deadline passed, the caller cancelled, or a script ran out of time.
    Interrupted,
    /// 409: The id, name, unique value or directory is taken.
    Conflict,
    /// 412: The etag or the filter does not match. Read the item again.
    PreconditionFailed,
    /// 413: Send less at once.
    TooLarge,
    /// 423: Another writer has the store open.
    Locked,
    /// 429: The throughput is used up. Try again after [`Error::retry_after`].
    Throttled,
    /// 449: An item expired under the transaction, or another change got in first. Run it again.
    Retry,
    /// 500: A stored item, or a result, does not fit the type that it was read as. The error has
    /// the [id](Error::item_id), and serde's error as its source. Mend the type or the item.
    TypeMismatch,
    /// 500: Stored bytes are corrupt. Restore a backup, or salvage the store.
    Corrupt,
    /// 500: A file comes from a newer release.
    UnknownVersion,
    /// 500: The disk failed or is full. Mend that and reopen the store. A write that fails so may
    /// or may not have happened.
    Io,
    /// 500: Lumbung broke one of its own invariants. Please report it.
    Internal,
    /// 500: A copy of the store has taken over its continuous backup: stop one of the two. Or another
    /// node has become its cluster's writer: open it again as a replica.
    Fenced,
    /// 503: The store has been closed.
    Closed,
}

impl ErrorKind {
    fn codes(self) -> (u16, u16) {
        match self {
            Self::InvalidInput | Self::TokenExpired | Self::Script => (400, 0),
            Self::WrongPartitionKey => (400, 1001),
            Self::ReadOnly => (403, 0),
            Self::PartitionFull => (403, 1014),
            Self::NotFound => (404, 0),
            Self::OwnerNotFound => (404, 1003),
            Self::Interrupted => (408, 0),
            Self::Conflict => (409, 0),
            Self::PreconditionFailed => (412, 0),
            Self::TooLarge => (413, 0),
            Self::Locked => (423, 0),
            Self::Throttled => (429, 3200),
            Self::Retry => (449, 0),
            Self::TypeMismatch
            | Self::Corrupt
            | Self::UnknownVersion
            | Self::Io
            | Self::Fenced
            | Self::Internal => (500, 0),
            Self::Closed => (503, 0),
        }
    }
}

/// Which rule an [`InvalidInput`](ErrorKind::InvalidInput) broke, where programs tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorDetail {
    /// An item's `id` is not valid.
    InvalidId,
    /// The name of a database, a container or a script is not valid.
    InvalidName,
    /// A query is wrong at a place in its text, which the message gives.
    InvalidQuery,
    /// A query's continuation token is malformed, or comes from another query.
    InvalidToken,
    /// A strict query orders by a path that the indexing policy excludes.
    OrderByPathExcluded,
    /// A strict query orders by several paths, and no composite index has them.
    OrderByNeedsCompositeIndex,
}

/// A failure. Its text says what happened, where, and what to do, and is complete in itself.
///
/// Its [`source`](std::error::Error::source) is the error of the system or of `serde_json` that
/// caused it, if one did.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    detail: Option<ErrorDetail>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    file: Option<PathBuf>,
    offset: Option<u64>,
    sub_status: u16,
    charge: Charge,
    retry_after: Option<Duration>,
    unique_conflict: Option<UniqueConflict>,
    item_id: Option<String>,
    failed_operation: Option<usize>,
    batch_operations: Option<usize>,
    duplicates: Vec<Duplicate>,
}

/// Which unique key a write would have broken.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct UniqueConflict {
    /// The key's paths.
    pub paths: Vec<String>,
    /// The id of the item that holds the value.
    pub holder_id: String,
}

/// Two items of one logical partition whose equal values keep a unique key from being added.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Duplicate {
    /// Their partition key.
    pub partition_key: PartitionKey,
    /// One of them. Where several items share a value, all but one are named here.
    pub id: String,
    /// The other.
    pub holder_id: String,
    /// What they have at the key's paths: a JSON array, cut after 80 characters.
    pub value: String,
}

impl fmt::Display for Duplicate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "items {:?} and {:?} of partition {} both have {}",
            self.holder_id, self.id, self.partition_key, self.value
        )
    }
}

impl Error {
    /// An error of the caller's own, such as one that ends a [transaction](crate::Container::transaction).
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.to_string(),
            detail: None,
            source: None,
            file: None,
            offset: None,
            sub_status: kind.codes().1,
            charge: Charge::ZERO,
            retry_after: None,
            unique_conflict: None,
            item_id: None,
            failed_operation: None,
            batch_operations: None,
            duplicates: Vec::new(),
        }))
    }

    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Which rule the input broke, for those that have a name.
    pub fn detail(&self) -> Option<ErrorDetail> {
        self.0.detail
    }

    /// The file or directory that could not be used, or is corrupt.
    pub fn file(&self) -> Option<&Path> {
        self.0.file.as_deref()
    }

    /// Where in that [file](Error::file) the corruption is, in bytes.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// The HTTP status that Cosmos DB gives for it.
    pub fn status(&self) -> u16 {
        self.0.kind.codes().0
    }

    /// Cosmos DB's sub-status, or 0.
    pub fn sub_status(&self) -> u16 {
        self.0.sub_status
    }

    /// What the failed call cost.
    pub fn charge(&self) -> Charge {
        self.0.charge
    }

    /// For a throttled call, how long until the budget allows another.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// For a conflict on a unique key, the key and who holds the value.
    pub fn unique_conflict(&self) -> Option<&UniqueConflict> {
        self.0.unique_conflict.as_ref()
    }

    /// For a [`TypeMismatch`](ErrorKind::TypeMismatch), the `id` of the item or result, if it has one.
    /// For a [`QueryJob`](crate::QueryJob), that of the item at which it stopped.
    pub fn item_id(&self) -> Option<&str> {
        self.0.item_id.as_deref()
    }

    /// For a unique key that could not be [added](crate::Container::add_unique_key), the first
    /// 1,000 duplicates.
    pub fn duplicates(&self) -> &[Duplicate] {
        &self.0.duplicates
    }

    /// For a failed batch or [`write_many`](crate::Container::write_many), the index of the operation that failed.
    pub fn failed_operation(&self) -> Option<usize> {
        self.0.failed_operation
    }

    /// For a failed batch, each operation's status: the failed one's own, and 424 for all others.
    pub fn operation_statuses(&self) -> Option<Vec<u16>> {
        let (failed, operations) = self.0.failed_operation.zip(self.0.batch_operations)?;
        Some(
            (0..operations)
                .map(|index| if index == failed { self.status() } else { 424 })
                .collect(),
        )
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn type_mismatch(id: Option<&str>, cause: serde_json::Error) -> Self {
        let what = id.map_or("a result".into(), |id| format!("item {id:?}"));
        let message = format!("{what} does not fit the type: {cause}");
        let mut error = Self::new(ErrorKind::TypeMismatch, message).with_source(cause);
        error.0.item_id = id.map(String::from);
        error
    }

    /// For stored bytes that passed their checksum but cannot be decoded. `what` names them.
    pub(crate) fn corrupt(what: impl fmt::Display) -> Self {
        let message = format!(
            "{what} is corrupt; verify the store to find the file, and restore or salvage it"
        );
        Self::new(ErrorKind::Corrupt, message)
    }

    /// For a broken invariant, which `what` states.
    pub(crate) fn internal(what: impl fmt::Display) -> Self {
        let message = format!("internal error: {what}; please report it");
        Self::new(ErrorKind::Internal, message)
    }

    /// The same failure, where it calls for another remedy.
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        (self.0.kind, self.0.sub_status) = (kind, kind.codes().1);
        self
    }

    pub(crate) fn with_detail(mut self, detail: ErrorDetail) -> Self {
        self.0.detail = Some(detail);
        self
    }

    pub(crate) fn with_source(
        mut self,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    pub(crate) fn throttled(retry_after: Duration) -> Self {
        let message = format!(
            "the request rate is too large for the throughput; retry after {} ms, or raise it",
            retry_after.as_millis()
        );
        Self::new(ErrorKind::Throttled, message).with_retry_after(retry_after)
    }

    pub(crate) fn with_retry_after(mut self, retry_after: Duration) -> Self {
        self.0.retry_after = Some(retry_after);
        self
    }

    #[cfg(feature = "scripts")]
    pub(crate) fn with_sub_status(mut self, sub_status: u16) -> Self {
        self.0.sub_status = sub_status;
        self
    }

    pub(crate) fn charged(mut self, charge: Charge) -> Self {
        self.0.charge = charge;
        self
    }

    pub(crate) fn with_unique_conflict(mut self, conflict: UniqueConflict) -> Self {
        self.0.unique_conflict = Some(conflict);
        self
    }

    pub(crate) fn with_duplicates(mut self, duplicates: Vec<Duplicate>) -> Self {
        self.0.duplicates = duplicates;
        self
    }

    pub(crate) fn at_item(mut self, id: &str, key: &PartitionKey) -> Self {
        self.0.message = format!(
            "the job stopped at item {id:?} of partition {key}: {}",
            self.0.message
        );
        self.0.item_id = Some(id.into());
        self
    }

    pub(crate) fn in_batch(mut self, index: usize, operations: usize) -> Self {
        self.0.message = format!(
            "the batch's operation at index {index} failed, so none was applied: {}",
            self.0.message
        );
        (self.0.failed_operation, self.0.batch_operations) = (Some(index), Some(operations));
        self
    }

    /// For a failure in a series of operations, of which `done` stay applied.
    pub(crate) fn after(mut self, done: &Response<usize>) -> Self {
        self.0.message = format!(
            "the operation at index {} failed, and any before it were applied: {}",
            done.value, self.0.message
        );
        self.0.failed_operation = Some(done.value);
        self.0.charge += done.charge;
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?} ({}): {self}", self.kind(), self.status())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<lumbung_lsm::Error> for Error {
    fn from(error: lumbung_lsm::Error) -> Self {
        use lumbung_lsm::Error as Engine;
        let message = error.to_string();
        let (kind, file, offset, source) = match error {
            Engine::Stopped(cause) | Engine::Unshipped(cause) => {
                let mut error = Self::from(*cause);
                error.0.message = message;
                return error;
            }
            Engine::Io { path, cause, .. } => (ErrorKind::Io, Some(path), None, Some(cause)),
            Engine::Corrupt { path, offset, .. } => {
                (ErrorKind::Corrupt, Some(path), Some(offset), None)
            }
            Engine::UnknownVersion { path, .. } => {
                (ErrorKind::UnknownVersion, Some(path), None, None)
            }
            Engine::Removed(path) => (ErrorKind::Io, Some(path), None, None),
            Engine::Locked(path) => (ErrorKind::Locked, Some(path), None, None),
            Engine::NoStore(path) => (ErrorKind::NotFound, Some(path), None, None),
            Engine::NotEmpty(path) => (ErrorKind::Conflict, Some(path), None, None),
            Engine::CorruptObject { path, .. } => (ErrorKind::Corrupt, Some(path), None, None),
            Engine::NoArchive(_) | Engine::NoMoment(..) | Engine::NoCluster(_) => {
                (ErrorKind::NotFound, None, None, None)
            }
            Engine::ForeignArchive(_) | Engine::OlderCopy(_) | Engine::ClusterLog(_) => {
                (ErrorKind::Conflict, None, None, None)
            }
            Engine::ClockSkew(..) => (ErrorKind::Io, None, None, None),
            Engine::Unconditional(_) => (ErrorKind::InvalidInput, None, None, None),
            Engine::Fenced(_) | Engine::Deposed(_) => (ErrorKind::Fenced, None, None, None),
            Engine::ReadOnly => (ErrorKind::ReadOnly, None, None, None),
            Engine::Closed => (ErrorKind::Closed, None, None, None),
            Engine::Dropped => {
                return Self::new(ErrorKind::OwnerNotFound, "the container has been dropped");
            }
            Engine::Expired | Engine::Contended(_) => (ErrorKind::Retry, None, None, None),
            Engine::Internal(_) => (ErrorKind::Internal, None, None, None),
        };
        let mut error = Self::new(kind, message);
        (error.0.file, error.0.offset) = (file, offset);
        error.0.source = source.map(|source| source as _);
        error
    }
}

impl From<lumbung_index::Error> for Error {
    fn from(error: lumbung_index::Error) -> Self {
        use lumbung_index::Error as Index;
        match error {
            Index::InvalidId { .. } => Self::invalid(error).with_detail(ErrorDetail::InvalidId),
            Index::PartitionKeyLevels { .. } => Self::new(ErrorKind::WrongPartitionKey, error),
            Index::CorruptRowKey => Self::new(ErrorKind::Corrupt, error),
            _ if error.is_too_large() => Self::new(ErrorKind::TooLarge, error),
            _ => Self::invalid(error),
        }
    }
}

impl From<lumbung_json::Error> for Error {
    fn from(error: lumbung_json::Error) -> Self {
        Self::invalid(error)
    }
}

impl From<lumbung_sql::Error> for Error {
    fn from(error: lumbung_sql::Error) -> Self {
        match error.kind() {
            lumbung_sql::ErrorKind::Interrupted => Self::new(ErrorKind::Interrupted, error),
            lumbung_sql::ErrorKind::Stale => Self::new(ErrorKind::TokenExpired, error),
            lumbung_sql::ErrorKind::Spill => Self::new(ErrorKind::Io, error),
            lumbung_sql::ErrorKind::Internal => Self::internal(error),
            _ if error.position().is_some() => {
                Self::invalid(error).with_detail(ErrorDetail::InvalidQuery)
            }
            _ => Self::invalid(error),
        }
    }
}
