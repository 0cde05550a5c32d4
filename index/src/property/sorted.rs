//! Sorted views of the in-memory columns, brought up to date by the lookups that need them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use super::Error;
use super::log::{Log, Posting};
use super::search::Column;
use super::term::Span;

#[derive(Debug, Default)]
pub(super) struct SortedCache {
    columns: Mutex<HashMap<u32, Arc<Runs>>>,
    heap_bytes: AtomicUsize,
}

#[derive(Debug, Clone, Default)]
struct Runs {
    /// (Term, row), sorted by term. Each run is over twice as long as the next, so there are few.
    runs: Vec<Vec<(u32, u32)>>,
    /// Items of the log before this one are in the runs.
    items_seen: u32,
    rows: u64,
}

impl SortedCache {
    pub(super) fn heap_bytes(&self) -> usize {
        self.heap_bytes.load(Relaxed)
    }

    /// The column, if it has entries. They are all among `items`.
    pub(super) fn column<'a>(
        &self,
        log: &'a Log,
        column: u32,
        items: Range<u32>,
    ) -> Option<SortedColumn<'a>> {
        // The last may be an item that was refused.
        let end = items.end.min(log.items.len() as u32);
        let mut columns = self.columns.lock();
        let runs = columns.entry(column).or_insert_with(|| {
            self.heap_bytes.fetch_add(4 * size_of::<Runs>(), Relaxed);
            Arc::default()
        });
        if runs.items_seen < end {
            let added = Arc::make_mut(runs).catch_up(log, column, items.start..end);
            self.heap_bytes
                .fetch_add(added * size_of::<(u32, u32)>(), Relaxed);
        }
        (runs.rows > 0).then(|| SortedColumn {
            log,
            runs: Arc::clone(runs),
        })
    }
}

impl Runs {
    /// Returns how many entries were new.
    fn catch_up(&mut self, log: &Log, column: u32, items: Range<u32>) -> usize {
        let unseen = items.start.max(self.items_seen) as usize..items.end as usize;
        let mut fresh: Vec<Posting> = Vec::new();
        for &item in log.items.get(unseen).unwrap_or_default() {
            let entries = log.entries_of(item).filter(|entry| entry.column == column);
            fresh.extend(entries.map(|entry| log.posting(entry.term, item.row)));
        }
        self.items_seen = items.end;
        self.rows += fresh.chunk_by(|a, b| a.row == b.row).count() as u64;
        log.sort(&mut fresh);
        let mut run: Vec<_> = fresh
            .iter()
            .map(|posting| (posting.term, posting.row))
            .collect();
        while let Some(older) = self.runs.pop_if(|older| older.len() <= 2 * run.len()) {
            run = [older, run].concat();
            // The stable sort finds the two sorted halves and merges them.
            run.sort_by_key(|&(term, _)| log.term(term));
        }
        self.runs.push(run);
        fresh.len()
    }
}

pub(super) struct SortedColumn<'a> {
    log: &'a Log,
    runs: Arc<Runs>,
}

impl SortedColumn<'_> {
    fn slices(&self, span: &Span) -> impl Iterator<Item = &[(u32, u32)]> {
        self.runs.runs.iter().filter_map(|run| {
            let position =
                |bound: &[u8]| run.partition_point(|&(term, _)| self.log.term(term) < bound);
            run.get(position(&span.start)..position(&span.end))
        })
    }
}

impl Column for SortedColumn<'_> {
    type Error = Error;

    fn row_count(&self) -> u64 {
        self.runs.rows
    }

    fn count(&self, span: &Span) -> Result<u64, Error> {
        Ok(self.slices(span).map(|slice| slice.len() as u64).sum())
    }

    fn rows(&self, span: &Span) -> Result<Vec<u32>, Error> {
        Ok(self.slices(span).flatten().map(|&(_, row)| row).collect())
    }

    fn first_term(&self, span: &Span) -> Result<Option<Vec<u8>>, Error> {
        Ok(self
            .slices(span)
            .filter_map(|slice| Some(self.log.term(slice.first()?.0)))
            .min()
            .map(Vec::from))
    }

    fn last_term(&self, span: &Span) -> Result<Option<Vec<u8>>, Error> {
        Ok(self
            .slices(span)
            .filter_map(|slice| Some(self.log.term(slice.last()?.0)))
            .max()
            .map(Vec::from))
    }
}
