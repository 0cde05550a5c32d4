//! A table's section as an index reads it.

use std::fmt;
use std::ops::Range;

use lumbung_index::inverted::{self, SectionBytes};

/// Why a section cannot be read.
pub(crate) enum SectionError {
    Corrupt(String),
    /// A newer release wrote it.
    UnknownVersion(u32),
    /// Another section, which this one's reader asked, has failed.
    Other(crate::error::Error),
}

impl From<inverted::Error> for SectionError {
    fn from(error: inverted::Error) -> Self {
        match error {
            inverted::Error::UnknownVersion(version) => Self::UnknownVersion(version.into()),
            error => Self::Corrupt(error.to_string()),
        }
    }
}

impl fmt::Display for SectionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Corrupt(reason) => reason.fmt(f),
            Self::UnknownVersion(version) => write!(f, "an index has version {version}"),
            Self::Other(error) => error.fmt(f),
        }
    }
}

pub(crate) type SectionResult<T> = std::result::Result<T, SectionError>;

/// A section, whose pages' checksums are verified as they are read.
pub(crate) struct Pages<'a>(pub(crate) &'a lumbung_lsm::Section);

impl SectionBytes for Pages<'_> {
    type Error = SectionError;

    fn len(&self) -> usize {
        self.0.len_bytes()
    }

    #[inline(always)]
    fn read(&self, range: Range<usize>) -> SectionResult<&[u8]> {
        self.0.read(range).map_err(corrupt)
    }
}

#[cold]
fn corrupt(cause: impl fmt::Display) -> SectionError {
    SectionError::Corrupt(cause.to_string())
}
