//! Sorted views of the in-memory columns, brought up to date by the lookups that need them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use lumbung_json::Direction;
use parking_lot::Mutex;

use super::search::Column;
use super::term::TermRange;
use super::term_buffer::TermBuffer;
use crate::section::Error;

#[derive(Debug, Default)]
pub(super) struct SortedCache {
    columns: Mutex<HashMap<u32, Arc<Runs>>>,
    heap_bytes: AtomicUsize,
}

#[derive(Debug, Clone, Default)]
struct Runs {
    /// (Term, row), sorted by term. Each run is over twice as long as the next, so there are few.
    runs: Vec<Vec<(u32, u32)>>,
    /// Rows of the buffer before this one are in the runs.
    rows_seen: u32,
    row_count: u64,
}

impl SortedCache {
    pub(super) fn heap_bytes(&self) -> usize {
        self.heap_bytes.load(Relaxed)
    }

    /// The column, if it has entries. They are all among the buffer's `rows`.
    pub(super) fn column<'a>(
        &self,
        buffer: &'a TermBuffer,
        column: u32,
        rows: Range<u32>,
    ) -> Option<MemoryColumn<'a>> {
        // The last may be an item that was refused.
        let end = rows.end.min(buffer.rows.len() as u32);
        let mut columns = self.columns.lock();
        let runs = columns.entry(column).or_insert_with(|| {
            self.heap_bytes.fetch_add(4 * size_of::<Runs>(), Relaxed);
            Arc::default()
        });
        if runs.rows_seen < end {
            let added = Arc::make_mut(runs).catch_up(buffer, column, rows.start..end);
            self.heap_bytes
                .fetch_add(added * size_of::<(u32, u32)>(), Relaxed);
        }
        (runs.row_count > 0).then(|| MemoryColumn {
            buffer,
            runs: Arc::clone(runs),
        })
    }
}

impl Runs {
    /// Returns how many entries were new.
    fn catch_up(&mut self, buffer: &TermBuffer, column: u32, rows: Range<u32>) -> usize {
        let unseen = rows.start.max(self.rows_seen) as usize..rows.end as usize;
        let mut fresh = buffer.postings_of(column, unseen);
        self.rows_seen = rows.end;
        self.row_count += fresh.chunk_by(|a, b| a.row == b.row).count() as u64;
        buffer.sort(&mut fresh);
        let mut run: Vec<_> = fresh
            .iter()
            .map(|posting| (posting.term, posting.row))
            .collect();
        while let Some(older) = self.runs.pop_if(|older| older.len() <= 2 * run.len()) {
            run = [older, run].concat();
            // The stable sort finds the two sorted halves and merges them.
            run.sort_by_key(|&(term, _)| buffer.term(term));
        }
        self.runs.push(run);
        fresh.len()
    }
}

pub(super) struct MemoryColumn<'a> {
    buffer: &'a TermBuffer,
    runs: Arc<Runs>,
}

impl MemoryColumn<'_> {
    /// Each run of (term, row).
    pub(super) fn runs(&self) -> &[Vec<(u32, u32)>] {
        &self.runs.runs
    }

    fn slices(&self, range: &TermRange) -> impl Iterator<Item = &[(u32, u32)]> {
        self.runs.runs.iter().filter_map(|run| {
            let position =
                |bound: &[u8]| run.partition_point(|&(term, _)| self.buffer.term(term) < bound);
            run.get(position(&range.start)..position(&range.end))
        })
    }
}

impl Column for MemoryColumn<'_> {
    type Error = Error;

    fn row_count(&self) -> u64 {
        self.runs.row_count
    }

    fn count(&self, range: &TermRange) -> Result<u64, Error> {
        Ok(self.slices(range).map(|slice| slice.len() as u64).sum())
    }

    fn rows(&self, range: &TermRange) -> Result<Vec<u32>, Error> {
        Ok(self.slices(range).flatten().map(|&(_, row)| row).collect())
    }

    fn first_term(&self, range: &TermRange) -> Result<Option<Vec<u8>>, Error> {
        Ok(self
            .slices(range)
            .filter_map(|slice| Some(self.buffer.term(slice.first()?.0)))
            .min()
            .map(Vec::from))
    }

    fn find_term(
        &self,
        range: &TermRange,
        direction: Direction,
        stops_at: &mut impl FnMut(u32) -> bool,
    ) -> Result<Option<Vec<u8>>, Error> {
        let is_ascending = direction == Direction::Ascending;
        let term_at = |slice: &[(u32, u32)], steps: usize| {
            let index = if is_ascending {
                steps
            } else {
                slice.len().checked_sub(steps + 1)?
            };
            Some(self.buffer.term(slice.get(index)?.0))
        };
        let order =
            |a: Option<&[u8]>, b: Option<&[u8]>| if is_ascending { a.cmp(&b) } else { b.cmp(&a) };
        let mut slices = Vec::from_iter(self.slices(range));
        loop {
            slices.retain(|slice| !slice.is_empty());
            slices.sort_by(|a, b| order(term_at(a, 0), term_at(b, 0)));
            let Some((first, others)) = slices.split_first_mut() else {
                return Ok(None);
            };
            // Gallops, so that runs whose terms do not interleave cost few comparisons.
            let mut count = first.len();
            if let Some(limit) = others.first().map(|second| term_at(second, 0)) {
                count = 1;
                while 2 * count <= first.len()
                    && order(term_at(first, 2 * count - 1), limit).is_le()
                {
                    count *= 2;
                }
            }
            let is_stop = |posting: &&(u32, u32)| stops_at(posting.1);
            let stop = match is_ascending {
                true => first.split_off(..count).into_iter().flatten().find(is_stop),
                false => first
                    .split_off(first.len() - count..)
                    .into_iter()
                    .flatten()
                    .rfind(is_stop),
            };
            if let Some(&(term, _)) = stop {
                return Ok(Some(self.buffer.term(term).into()));
            }
        }
    }

    fn last_term(&self, range: &TermRange) -> Result<Option<Vec<u8>>, Error> {
        Ok(self
            .slices(range)
            .filter_map(|slice| Some(self.buffer.term(slice.last()?.0)))
            .max()
            .map(Vec::from))
    }
}
