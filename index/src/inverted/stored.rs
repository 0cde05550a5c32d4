//! The reader of a section: its header and its paths.

use std::ops::Range;

use lumbung_json::Path;
use roaring::RoaringBitmap;

use super::format::{Counts, HEADER_BYTES, RECORD_BYTES, Version};
use super::lookup::Lookup;
use super::ordered_scan::{Group, OrderedScan};
use super::path::{COMPOSITE, ColumnName, step_of};
use super::search::{self, ColumnSource, Hits, InvertedIndex};
use super::stored_column::StoredColumn;
use crate::policy_path::DEPTH_MAX;
use crate::section::{Error, Fields, SectionBytes, partition_point, read};

/// The index of one table, read in place from what [`MemoryIndex::write`](super::MemoryIndex::write) wrote.
///
/// Corrupt bytes give an error or a wrong answer, never a panic or a hang. Detecting all corruption is
/// for the checksums behind [`SectionBytes`].
#[derive(Debug, Clone, Copy)]
pub struct StoredIndex<B> {
    bytes: B,
    pub(super) version: Version,
    row_bits: u8,
    fingerprint: u64,
    paths: u32,
}

struct Record {
    parent: u32,
    label: Range<u64>,
    column: Range<u64>,
}

impl<B: SectionBytes> StoredIndex<B> {
    /// Reads the header, and nothing else.
    pub fn open(bytes: B) -> Result<Self, B::Error> {
        let mut header = Fields(read(&bytes, 0..HEADER_BYTES as u64)?);
        let [version, row_bits] = header.array()?;
        let version = Version::of(version)?;
        let (fingerprint, paths) = (u64::from_le_bytes(header.array()?), header.u32()?);
        if !(1..=32).contains(&row_bits) || paths == 0 {
            return Err(Error::Corrupt("the header is impossible").into());
        }
        Ok(Self {
            bytes,
            version,
            row_bits,
            fingerprint,
            paths,
        })
    }

    /// The [fingerprint](super::Policy::fingerprint) of the policy that it was built under.
    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// Calls `report` for each path that has terms, parents first. The root counts the items, and
    /// composite indexes come last.
    pub fn list_paths(&self, mut report: impl FnMut(&ColumnName, Counts)) -> Result<(), B::Error> {
        self.list_from(0, &mut Path::new(), &mut report)
    }

    fn list_from(
        &self,
        index: u32,
        path: &mut Path,
        report: &mut impl FnMut(&ColumnName, Counts),
    ) -> Result<(), B::Error> {
        if path.len() > DEPTH_MAX {
            return Err(Error::Corrupt("a path is too deep").into());
        }
        if let Some(column) = self.column_at(index)? {
            report(&ColumnName::Path(path.clone()), column.counts);
        }
        for child in self.position(index, &[])?..self.paths {
            let record = self.record(child)?;
            if record.parent != index {
                break;
            }
            let label = read(&self.bytes, record.label)?;
            if let Some(step) = step_of(label) {
                path.push(step);
                self.list_from(child, path, report)?;
                path.pop();
            } else if let (&[COMPOSITE, number], Some(column)) = (label, self.column_at(child)?) {
                report(&ColumnName::Composite(number), column.counts);
            } else {
                return Err(
                    Error::Corrupt("a label is no name, element or composite index").into(),
                );
            }
        }
        Ok(())
    }

    fn record(&self, index: u32) -> Result<Record, B::Error> {
        let start = HEADER_BYTES as u64 + u64::from(index) * RECORD_BYTES as u64;
        let mut fields = Fields(read(&self.bytes, start..start + 2 * RECORD_BYTES as u64)?);
        let (parent, label, column) = (fields.u32()?, fields.u32()?, fields.u32()?);
        let (_, label_end, column_end) = (fields.u32()?, fields.u32()?, fields.u32()?);
        Ok(Record {
            parent,
            label: label.into()..label_end.into(),
            column: column.into()..column_end.into(),
        })
    }

    /// Where the child `label` of `parent` is, or would be.
    fn position(&self, parent: u32, label: &[u8]) -> Result<u32, B::Error> {
        partition_point(parent + 1..self.paths, |index| {
            let record = self.record(index)?;
            if record.parent != parent {
                return Ok(record.parent < parent);
            }
            // The first bytes settle most comparisons without a call to `memcmp`.
            let found = read(&self.bytes, record.label)?;
            Ok((found.first(), found) < (label.first(), label))
        })
    }

    /// The parent and label of a path, or `None` past the last.
    pub(super) fn path(&self, index: u32) -> Result<Option<(u32, &[u8])>, B::Error> {
        if index >= self.paths {
            return Ok(None);
        }
        let record = self.record(index)?;
        Ok(Some((record.parent, read(&self.bytes, record.label)?)))
    }

    pub(super) fn column_at(&self, index: u32) -> Result<Option<StoredColumn<'_, B>>, B::Error> {
        let range = Some(self.record(index)?.column).filter(|range| range.start != range.end);
        range
            .map(|range| StoredColumn::open(&self.bytes, range, self.version, self.row_bits))
            .transpose()
    }
}

impl<'a, B: SectionBytes> ColumnSource for &'a StoredIndex<B> {
    type Error = B::Error;
    type Column = StoredColumn<'a, B>;

    fn fingerprint(self) -> u64 {
        self.fingerprint
    }

    fn column(self, name: &ColumnName) -> Result<Option<Self::Column>, B::Error> {
        let index = name.descend(0, |parent, label| {
            let child = self.position(parent, label)?;
            Ok::<_, B::Error>((self.path(child)? == Some((parent, label))).then_some(child))
        })?;
        index.map_or(Ok(None), |index| self.column_at(index))
    }
}

impl<B: SectionBytes> InvertedIndex for StoredIndex<B> {
    type Error = B::Error;

    fn find(&self, lookup: &Lookup) -> Result<Hits, B::Error> {
        search::find(self, lookup)
    }

    fn estimate(&self, lookup: &Lookup) -> Result<u64, B::Error> {
        search::estimate(self, lookup)
    }

    fn next_group(&self, scan: &mut OrderedScan) -> Result<Option<Group>, B::Error> {
        search::next_group(self, scan)
    }

    fn next_group_with(
        &self,
        scan: &mut OrderedScan,
        wanted: &RoaringBitmap,
        stops_at: impl FnMut(u32) -> bool,
    ) -> Result<Option<Group>, B::Error> {
        search::next_group_with(self, scan, wanted, stops_at)
    }
}
