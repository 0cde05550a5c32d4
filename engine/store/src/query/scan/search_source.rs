//! The search indexes of one memtable or table.

use lumbung_index::inverted::RoaringBitmap;
use lumbung_index::text::{Matches, MemoryIndex, StoredIndex, TextIndex};
use lumbung_lsm::{IndexId, SourceIndex};
use lumbung_sql::{Evaluator, Reservation, TextQuery};

use super::source::Source;
use crate::error::{Error, Result};
use crate::indexing::{SearchBuilder, SearchMemory};
use crate::pages::{Pages, SectionError, SectionResult};

/// A source's full-text index.
enum Text<'a> {
    Memory(&'a MemoryIndex),
    Stored(StoredIndex<Pages<'a>>),
}

impl Source {
    /// The rows that have any of the terms, unless it lacks the index or the query is interrupted.
    pub(super) fn find_text(
        &self,
        query: &TextQuery,
        evaluator: &Evaluator<'_>,
    ) -> Result<Option<RoaringBitmap>> {
        let Some(index) = self.definition.search.text_index(query) else {
            return Ok(None);
        };
        let mut rows = RoaringBitmap::new();
        for term in &*query.terms {
            if evaluator.is_interrupted() {
                return Ok(None);
            }
            let found = self.ask_text(index.id, |index| match index {
                Text::Memory(index) => Ok(index.find(term)?),
                Text::Stored(index) => index.find(term),
            })?;
            match found {
                Some(found) => rows |= found.rows,
                None => return Ok(None),
            }
        }
        Ok(Some(rows))
    }

    /// The postings of the terms among `rows`, and the memory that they take, unless it lacks the index.
    pub(super) fn text_matches(
        &self,
        id: IndexId,
        query: &TextQuery,
        rows: &RoaringBitmap,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Option<(Matches, Reservation)>> {
        let remedy = "search for fewer or rarer terms";
        let mut memory = evaluator.memory().reserve("FullTextScore", remedy);
        let mut admit = |bytes| {
            evaluator
                .check_interrupt()
                .and_then(|()| memory.grow(bytes))
        };
        let matches = self.ask_text(id, |index| match index {
            Text::Memory(index) => Ok(index.matches(&query.terms, rows, &mut admit)?),
            Text::Stored(index) => index.matches(&query.terms, rows, &mut admit),
        })?;
        Ok(matches.transpose()?.map(|matches| (matches, memory)))
    }

    /// Adds the file, and the offset of the index `id`.
    pub(super) fn error_in(&self, id: IndexId, cause: SectionError) -> Error {
        let section = self.stored.section(id, id.name);
        self.error(section.map_or(0, |section| section.offset()), cause)
    }

    fn ask_text<T>(
        &self,
        id: IndexId,
        ask: impl FnOnce(Text<'_>) -> SectionResult<T>,
    ) -> Result<Option<T>> {
        let answer = self.stored.with_index(id, |index| match index {
            SourceIndex::Memory(SearchBuilder {
                memory: SearchMemory::Text(index),
                ..
            }) => ask(Text::Memory(index)).map(Some),
            SourceIndex::Section(section) => {
                ask(Text::Stored(StoredIndex::open(Pages(section))?)).map(Some)
            }
            _ => Ok(None),
        })?;
        answer.map_err(|cause| self.error_in(id, cause))
    }
}
