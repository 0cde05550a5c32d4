//! Why a gateway could not be set up.

use std::io;
use std::path::{Path, PathBuf};

/// A key or a certificate cannot be used. No message holds a secret.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is no account key.
    #[error(
        "the account key must be base64 of at least {} bytes",
        crate::key::KEY_BYTES_MIN
    )]
    InvalidKey,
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
