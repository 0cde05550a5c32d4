//! One memtable or table, with its inverted index and its row summaries.

use std::sync::Arc;

use lumbung_index::inverted::{
    Group, Hits, InvertedIndex, Lookup, MemoryIndex, OrderedScan, RoaringBitmap, StoredIndex,
};
use lumbung_lsm::{Definition, IndexId, KeyRange, SourceIndex};

use crate::catalog::{CompiledDefinition, Snapshot};
use crate::error::{Error, Result};
use crate::indexing::{self, IndexBuilder};
use crate::item::Header;
use crate::pages::{Pages, SectionError, SectionResult};
use crate::summary::{self, Summary};

pub(super) struct Source {
    pub(super) stored: lumbung_lsm::Source,
    pub(super) definition: Arc<CompiledDefinition>,
    /// Set for a table of format 1, whose one index serves all parts of the policy.
    combined: Option<IndexId>,
}

impl Source {
    pub(super) fn all(snapshot: &Snapshot, range: &KeyRange) -> Result<impl Iterator<Item = Self>> {
        let sources = snapshot.sources(range)?.into_iter();
        let (definition, combined) = (
            snapshot.definition(),
            indexing::combined_id(&snapshot.definition().policy),
        );
        let definition = definition.clone();
        Ok(sources.map(move |stored| Self {
            combined: stored.section(combined, combined.name).map(|_| combined),
            definition: definition.clone(),
            stored,
        }))
    }

    fn index_id(&self, part: usize) -> Option<IndexId> {
        (self.combined).or_else(|| Some(self.definition.indexes().get(part)?.id()))
    }

    /// All rows that can be live, and perhaps others.
    pub(super) fn rows(&self) -> RoaringBitmap {
        let mut rows = RoaringBitmap::new();
        rows.insert_range(self.stored.rows());
        rows
    }

    /// Lends the index of single paths, unless the source has none that was built under the present policy.
    pub(super) fn search<T>(
        &self,
        searcher: impl FnOnce(&Index<'_>) -> SectionResult<T>,
    ) -> Result<Option<T>> {
        self.search_part(0, searcher)
    }

    /// The same for any part of the policy.
    pub(super) fn search_part<T>(
        &self,
        part: usize,
        searcher: impl FnOnce(&Index<'_>) -> SectionResult<T>,
    ) -> Result<Option<T>> {
        let Some(id) = self.index_id(part) else {
            return Ok(None);
        };
        let mut offset = 0;
        let found = self
            .stored
            .with_index(id, |index: SourceIndex<IndexBuilder>| {
                let index = match index {
                    SourceIndex::Absent => return Ok(None),
                    SourceIndex::Memory(builder) => Index::Memory(&builder.columns),
                    SourceIndex::Section(section) => {
                        offset = section.offset();
                        Index::Table(StoredIndex::open(Pages(section))?)
                    }
                };
                searcher(&index).map(Some)
            })?;
        found.map_err(|cause| self.error(offset, cause))
    }

    /// Reports those of `rows` that are items. An item that the source itself has replaced may be
    /// among them.
    pub(super) fn summarize(
        &self,
        mut rows: impl Iterator<Item = u32>,
        mut report: impl FnMut(u32, Summary),
    ) -> Result<()> {
        let reported = self.index_id(0).map(|id| {
            self.stored
                .with_index(id, |index: SourceIndex<IndexBuilder>| match index {
                    SourceIndex::Absent => Ok(()),
                    SourceIndex::Memory(builder) => {
                        let summary = |row| Some((row, builder.summary(row)?));
                        for (row, summary) in rows.by_ref().filter_map(summary) {
                            report(row, summary);
                        }
                        Ok(())
                    }
                    SourceIndex::Section(index) => {
                        let missing = || {
                            self.stored
                                .corrupt(index.offset(), "an index lacks its summaries")
                        };
                        let section = self
                            .stored
                            .section(id, summary::SECTION)
                            .ok_or_else(missing)?;
                        summary::read(Pages(section), &mut rows, &mut report)
                            .map_err(|cause| self.error(section.offset(), cause))
                    }
                })
        });
        reported.transpose()?.transpose()?;
        // These are left only if the source has no summaries.
        for row in rows {
            let entry = self.stored.entry(row)?;
            if entry.flags.is_data() {
                let (header, _) = Header::decode(&entry.value)
                    .ok_or_else(|| Error::corrupt("an item's header"))?;
                report(row, header.summary(entry.stamp.time_micros));
            }
        }
        Ok(())
    }

    /// For a table with summaries: two, such that no item has expired unless one of them has.
    pub(super) fn first_to_expire(&self) -> Result<Option<[Summary; 2]>> {
        let section = |id| self.stored.section(id, summary::SECTION);
        let Some(section) = self.index_id(0).and_then(section) else {
            return Ok(None);
        };
        let first = summary::first_to_expire(Pages(section));
        Ok(Some(
            first.map_err(|cause| self.error(section.offset(), cause))?,
        ))
    }

    /// Adds the file and the offset of the section.
    pub(super) fn error(&self, offset: u64, cause: SectionError) -> Error {
        match cause {
            SectionError::Other(error) => error,
            SectionError::Corrupt(reason) => self.stored.corrupt(offset, reason).into(),
            SectionError::UnknownVersion(version) => match self.stored.corrupt(offset, "") {
                lumbung_lsm::Error::Corrupt { path, .. } => {
                    lumbung_lsm::Error::UnknownVersion { path, version }.into()
                }
                in_memtable => in_memtable.into(),
            },
        }
    }
}

pub(super) enum Index<'a> {
    Memory(&'a MemoryIndex),
    Table(StoredIndex<Pages<'a>>),
}

impl InvertedIndex for Index<'_> {
    type Error = SectionError;

    fn find(&self, lookup: &Lookup) -> SectionResult<Hits> {
        match self {
            Self::Memory(columns) => Ok(columns.find(lookup)?),
            Self::Table(section) => section.find(lookup),
        }
    }

    fn estimate(&self, lookup: &Lookup) -> SectionResult<u64> {
        match self {
            Self::Memory(columns) => Ok(columns.estimate(lookup)?),
            Self::Table(section) => section.estimate(lookup),
        }
    }

    fn next_group(&self, walk: &mut OrderedScan) -> SectionResult<Option<Group>> {
        match self {
            Self::Memory(columns) => Ok(columns.next_group(walk)?),
            Self::Table(section) => section.next_group(walk),
        }
    }

    fn next_group_with(
        &self,
        walk: &mut OrderedScan,
        wanted: &RoaringBitmap,
        stops_at: impl FnMut(u32) -> bool,
    ) -> SectionResult<Option<Group>> {
        match self {
            Self::Memory(columns) => Ok(columns.next_group_with(walk, wanted, stops_at)?),
            Self::Table(section) => section.next_group_with(walk, wanted, stops_at),
        }
    }
}
