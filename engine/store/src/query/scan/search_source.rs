//! The search indexes of one memtable or table.

use lumbung_index::inverted::RoaringBitmap;
use lumbung_index::text::{Matches, StoredIndex, TextIndex};
use lumbung_lsm::{IndexId, SourceIndex};
use lumbung_sql::TextQuery;

use super::source::Source;
use crate::error::{Error, Result};
use crate::indexing::{SearchBuilder, SearchMemory};
use crate::pages::{Pages, SectionError, SectionResult};

impl Source {
    /// The rows that have any of the terms, unless it lacks the index.
    pub(super) fn find_text(&self, query: &TextQuery) -> Result<Option<RoaringBitmap>> {
        fn find<I: TextIndex>(
            index: &I,
            query: &TextQuery,
        ) -> std::result::Result<RoaringBitmap, I::Error> {
            (query.terms.iter()).try_fold(RoaringBitmap::new(), |rows, term| {
                Ok(rows | index.find(term)?.rows)
            })
        }
        let Some(index) = self.definition.search.text_index(query) else {
            return Ok(None);
        };
        self.ask_text(
            index.id,
            |index| Ok(find(index, query)?),
            |index| find(index, query),
        )
    }

    /// The postings of the terms among `rows`, unless it lacks the index.
    pub(super) fn text_matches(
        &self,
        id: IndexId,
        query: &TextQuery,
        rows: &RoaringBitmap,
    ) -> Result<Option<Matches>> {
        self.ask_text(
            id,
            |index| Ok(index.matches(&query.terms, rows)?),
            |index| index.matches(&query.terms, rows),
        )
    }

    /// Adds the file, and the offset of the index `id`.
    pub(super) fn error_in(&self, id: IndexId, cause: SectionError) -> Error {
        let section = self.stored.section(id, id.name);
        self.error(section.map_or(0, |section| section.offset()), cause)
    }

    fn ask_text<T>(
        &self,
        id: IndexId,
        in_memory: impl FnOnce(&lumbung_index::text::MemoryIndex) -> SectionResult<T>,
        in_table: impl FnOnce(&StoredIndex<Pages<'_>>) -> SectionResult<T>,
    ) -> Result<Option<T>> {
        let answer = self.stored.with_index(id, |index| match index {
            SourceIndex::Memory(SearchBuilder {
                memory: SearchMemory::Text(index),
                ..
            }) => in_memory(index).map(Some),
            SourceIndex::Section(section) => {
                in_table(&StoredIndex::open(Pages(section))?).map(Some)
            }
            _ => Ok(None),
        })?;
        answer.map_err(|cause| self.error_in(id, cause))
    }
}
