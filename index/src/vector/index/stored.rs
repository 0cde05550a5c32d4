//! The index of a table, read in place.

use std::fmt;
use std::ops::Range;

use super::format::{HEADER_BYTES, Header, Region};
use super::regions::{OUT_OF_BOUNDS, Regions};
use crate::section::{Error, SectionBytes};

/// A table's section. Opening it reads only the header, and it displays as a summary of one line.
#[derive(Debug, Clone, Copy)]
pub struct StoredIndex<B> {
    bytes: B,
    header: Header,
}

impl<B: SectionBytes> StoredIndex<B> {
    /// Checks the version, and that the section is as long as its header says.
    pub fn open(bytes: B) -> Result<Self, B::Error> {
        let header = Header::read(bytes.read(0..HEADER_BYTES.min(bytes.len()))?)?;
        if header.locate(Region::Vectors).end != bytes.len() as u64 {
            return Err(Error::Corrupt("a vector section is not as long as it says").into());
        }
        Ok(Self { bytes, header })
    }

    /// The [fingerprint](crate::vector::VectorField::fingerprint) of its field.
    pub fn fingerprint(&self) -> u64 {
        self.header.shape.fingerprint
    }
}

impl<B: SectionBytes> Regions for StoredIndex<B> {
    type Error = B::Error;

    fn header(&self) -> &Header {
        &self.header
    }

    #[inline]
    fn read(&self, region: Region, range: Range<u64>) -> Result<&[u8], B::Error> {
        let Range { start, end } = self.header.locate(region);
        if range.start > range.end || range.end > end - start {
            return Err(OUT_OF_BOUNDS.into());
        }
        (self.bytes).read((start + range.start) as usize..(start + range.end) as usize)
    }
}

impl<B> fmt::Display for StoredIndex<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Header { shape, vectors, .. } = self.header;
        write!(
            f,
            "{vectors} vectors of {} {}, by {}, ",
            shape.dimensions, shape.data_type, shape.function
        )?;
        match self.header.clusters {
            0 => f.write_str("without codes"),
            clusters => write!(f, "with codes in {clusters} clusters"),
        }
    }
}
