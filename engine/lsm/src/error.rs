//! What can go wrong, with the place and the remedy.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The result of an engine call.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure of the engine.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused a call.
    #[error("cannot {operation} {}: {cause}", path.display())]
    Io {
        /// What was tried.
        operation: &'static str,
        /// On which file.
        path: PathBuf,
        /// What the system said.
        cause: Arc<io::Error>,
    },
    /// A file does not hold what was written to it.
    #[error("{} is corrupt at offset {offset}: {reason}; restore a backup, or salvage the store", path.display())]
    Corrupt {
        /// The file.
        path: PathBuf,
        /// Where in it.
        offset: u64,
        /// What is wrong there.
        reason: String,
    },
    /// A file has a format that this release does not know.
    #[error(
        "{} has format version {version}, which this release cannot read; use a newer release, or restore a backup if the file is corrupt",
        path.display()
    )]
    UnknownVersion {
        /// The file.
        path: PathBuf,
        /// The version that it states.
        version: u32,
    },
    /// A file that the writer has open is no longer in the store's directory.
    #[error("{} has been removed or replaced while the store was open; restore a backup", .0.display())]
    Removed(PathBuf),
    /// Another writer has the store open.
    #[error("the store at {} is already open for writing, in another process or by a handle of this one; close that, or open it read-only", .0.display())]
    Locked(PathBuf),
    /// The directory holds no store.
    #[error("there is no store at {}; check the path", .0.display())]
    NoStore(PathBuf),
    /// A copy would overwrite something.
    #[error("{} is not empty; choose a new or empty directory", .0.display())]
    NotEmpty(PathBuf),
    /// A write was tried on a store that was opened to read.
    #[error("the store is open read-only")]
    ReadOnly,
    /// The store has been closed.
    #[error("the store is closed")]
    Closed,
    /// A write or sync of unknown outcome, or a panic, stopped all writes. A write that gets this may or may not have happened.
    #[error("the store takes no more writes until it is reopened, after this failure: {0}")]
    Stopped(Box<Error>),
    /// The keyspace has been dropped.
    #[error("the keyspace has been dropped")]
    Dropped,
    /// The transaction's deadline passed before it could commit.
    #[error("the transaction's deadline passed before it could commit")]
    Expired,
    /// An object of a continuous backup is missing, or does not hold what was written to it.
    #[error("{} cannot be used: {reason}; verify the backup, and restore a moment that does not need this object", path.display())]
    CorruptObject {
        /// The object's URL.
        path: PathBuf,
        /// What is wrong with it.
        reason: &'static str,
    },
    /// The bucket at this URL has no checkpoint.
    #[error("there is no backup at {0}, or its first upload has not finished; check the URL")]
    NoArchive(String),
    /// The bucket at this URL cannot restore a moment, for this reason.
    #[error("the backup at {0} does not have that moment: {1}")]
    NoMoment(String, &'static str),
    /// The bucket at this URL has another store's log.
    #[error(
        "{0} holds the backup of another store; give each store a prefix of its own, a restored one too"
    )]
    ForeignArchive(String),
    /// The backup at this URL has later writes than the store.
    #[error(
        "{0} has later writes than this store, which must be an older copy, or one that has gone its own way; restore from there, or give this copy a prefix of its own"
    )]
    OlderCopy(String),
    /// The bucket at this URL let two calls create one object.
    #[error(
        "{0} lets one put overwrite another, so a backup there would not be safe; use a bucket with conditional puts"
    )]
    Unconditional(String),
    /// Another writer has taken over the bucket at this URL.
    #[error(
        "a copy of this store has taken over the backup at {0}, and this one is no longer backed up; stop one of the two, and reopen the other"
    )]
    Fenced(String),
    /// The bucket at this URL holds a cluster's log.
    #[error("{0} holds a cluster, whose nodes write there; choose another prefix")]
    ClusterLog(String),
    /// The bucket at this URL holds no cluster's log.
    #[error("there is no cluster at {0}; check the URL, or make one with `lumbung cluster init`")]
    NoCluster(String),
    /// Another node has become the writer of the cluster at this URL.
    #[error(
        "another node has become the writer of {0}; if that keeps happening, check that all nodes use the same etcd"
    )]
    Deposed(String),
    /// The writer of the cluster at this URL won every slot that a takeover tried for.
    #[error("another node keeps writing to {0}; try again once it has stopped, or yields")]
    Contended(String),
    /// The wall clock is this many seconds from that of the bucket at this URL.
    #[error("this machine's clock is {1} s from that of {0}, so it may not write; set the clock")]
    ClockSkew(String, u64),
    /// The store has closed with writes that its continuous backup lacks.
    #[error(
        "the store is closed and has every write, but its backup lacks the last ones until it is opened again: {0}"
    )]
    Unshipped(Box<Error>),
    /// The engine broke one of its own rules.
    #[error("internal error: {0}; please report it")]
    Internal(String),
}

impl Error {
    pub(crate) fn corrupt(path: PathBuf, offset: u64, reason: impl ToString) -> Self {
        Self::Corrupt {
            path,
            offset,
            reason: reason.to_string(),
        }
    }

    pub(crate) fn io(operation: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io {
            operation,
            path: path.to_owned(),
            cause: Arc::new(cause),
        }
    }

    /// The failure of a call on a file that the store cannot do without.
    pub(crate) fn needed_file(operation: &'static str, path: &Path, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::corrupt(path.to_owned(), 0, "the file is missing"),
            _ => Self::io(operation, path, cause),
        }
    }

    pub(crate) fn is_disk_full(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        matches!(self, Self::Io { cause, .. } if matches!(cause.kind(), StorageFull | QuotaExceeded))
    }

    /// Whether a file cannot be removed or renamed while someone uses it.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::ResourceBusy)
    }

    pub(crate) fn in_table(path: PathBuf, error: lumbung_sstable::Error) -> Self {
        match error {
            lumbung_sstable::Error::Corrupt { offset, reason } => {
                Self::corrupt(path, offset, reason)
            }
            lumbung_sstable::Error::UnknownVersion(version) => {
                Self::UnknownVersion { path, version }
            }
        }
    }

    pub(crate) fn in_wal(path: PathBuf, error: lumbung_wal::Error) -> Self {
        match error {
            lumbung_wal::Error::Corrupt { offset, reason } => Self::corrupt(path, offset, reason),
            lumbung_wal::Error::UnknownVersion(version) => Self::UnknownVersion { path, version },
        }
    }

    /// The error as a writer should see it, once it has stopped all writes.
    pub(crate) fn stopped(self) -> Self {
        match self {
            Self::Closed | Self::Stopped(_) => self,
            cause => Self::Stopped(Box::new(cause)),
        }
    }
}
