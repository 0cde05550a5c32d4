//! Uncompressed parts of a table that are read in place.
//!
//! Each page of a section has its own checksum, checked on first use, so a lookup in a large
//! section costs the pages that it touches.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytes::Bytes;

use crate::error::{Error, Result};

pub(crate) const PAGE_BYTES: usize = 4096;

/// A section's name: eight bytes of ASCII, padded with blanks.
pub type SectionName = [u8; 8];

/// The checksums that follow a section's bytes.
pub(crate) fn checksums(section: &[u8]) -> Vec<u8> {
    section
        .chunks(PAGE_BYTES)
        .flat_map(|page| crc32fast::hash(page).to_le_bytes())
        .collect()
}

/// One section of an open table. Any thread may read it.
#[derive(Debug)]
pub struct Section {
    name: SectionName,
    offset: u64,
    bytes: Bytes,
    checksums: Bytes,
    /// One bit for each page that has been checked.
    checked: Box<[AtomicU64]>,
    all_checked: AtomicBool,
}

impl Section {
    /// The section of `length` bytes at `offset`, and where its checksums end.
    pub(crate) fn locate(
        file: &Bytes,
        name: SectionName,
        offset: usize,
        length: usize,
    ) -> Option<(Self, usize)> {
        let pages = length.div_ceil(PAGE_BYTES);
        let bytes_end = offset.checked_add(length)?;
        let end = bytes_end
            .checked_add(pages * 4)
            .filter(|end| *end <= file.len())?;
        let section = Self {
            name,
            offset: offset as u64,
            bytes: file.slice(offset..bytes_end),
            checksums: file.slice(bytes_end..end),
            checked: (0..pages.div_ceil(64)).map(|_| AtomicU64::new(0)).collect(),
            all_checked: AtomicBool::new(false),
        };
        Some((section, end))
    }

    /// The section's name.
    pub fn name(&self) -> SectionName {
        self.name
    }

    /// Where the section begins in the file.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The section's length, without its checksums.
    pub fn len_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Where its checksums end in the file.
    pub fn end(&self) -> u64 {
        self.offset + (self.bytes.len() + self.checksums.len()) as u64
    }

    /// Some of the section's bytes.
    #[inline]
    pub fn read(&self, range: Range<usize>) -> Result<&[u8]> {
        let bytes = self
            .bytes
            .get(range.clone())
            .ok_or_else(|| self.corrupt("a reference leaves its section"))?;
        let first = range.start / PAGE_BYTES;
        // Most reads lie in one page that has been read before.
        if range.end > (first + 1) * PAGE_BYTES || !self.is_checked(first) {
            self.check_pages(first..range.end.div_ceil(PAGE_BYTES))?;
        }
        Ok(bytes)
    }

    #[inline]
    fn is_checked(&self, page: usize) -> bool {
        (self.checked.get(page / 64)).is_some_and(|word| word.load(Relaxed) & 1 << (page % 64) != 0)
    }

    #[inline(never)]
    fn check_pages(&self, pages: Range<usize>) -> Result<()> {
        for page in pages.filter(|page| !self.is_checked(*page)) {
            self.check(page)?;
            if let Some(word) = self.checked.get(page / 64) {
                word.fetch_or(1 << (page % 64), Relaxed);
            }
        }
        Ok(())
    }

    /// All of the section's bytes.
    #[inline]
    pub fn read_all(&self) -> Result<&[u8]> {
        if !self.all_checked.load(Relaxed) {
            self.read(0..self.bytes.len())?;
            self.all_checked.store(true, Relaxed);
        }
        Ok(&self.bytes)
    }

    /// The bytes, for their addresses alone: no checksum has been looked at.
    pub(crate) fn unchecked(&self) -> &[u8] {
        &self.bytes
    }

    /// An error about what the section's bytes say.
    pub fn corrupt(&self, reason: &'static str) -> Error {
        Error::Corrupt {
            offset: self.offset,
            reason,
        }
    }

    #[cold]
    fn check(&self, page: usize) -> Result<()> {
        let found = self
            .bytes
            .chunks(PAGE_BYTES)
            .nth(page)
            .map(|page| crc32fast::hash(page).to_le_bytes());
        if found.as_ref() == self.checksums.as_chunks().0.get(page) {
            return Ok(());
        }
        let offset = self.offset + (page * PAGE_BYTES) as u64;
        Err(Error::Corrupt {
            offset,
            reason: "the checksum of a section's page does not match",
        })
    }
}
