//! The rows that search indexes have found, and their order. A hit's source is the place of its
//! selection among those that were searched.

use std::cmp::Reverse;

use lumbung_index::Hit;

use crate::error::{Error, Result};
use crate::query::scan::selection::Selection;

/// More would push the first out of the cache again.
const PREFETCHED_ITEMS_MAX: usize = 128;

/// What the indexes say to one question.
#[derive(Default)]
pub(super) struct Answer {
    /// The best rows, and all that tie with them.
    pub(super) hits: Vec<Hit>,
    pub(super) entries_read: u64,
    /// The places of the selections whose sources lack the index.
    pub(super) unindexed: Vec<usize>,
}

pub(super) fn selection_at(all: &[Selection], place: usize) -> Result<&Selection> {
    all.get(place).ok_or_else(no_source)
}

pub(super) fn selection_at_mut(all: &mut [Selection], place: usize) -> Result<&mut Selection> {
    all.get_mut(place).ok_or_else(no_source)
}

/// Equal scores go by their items' serials, as in the sort that follows, so that no flush or
/// compaction changes which of them are cut off.
pub(super) fn sort_best_first(hits: &mut [Hit], selections: &[Selection]) -> Result<()> {
    hits.sort_unstable_by(|a, b| {
        (b.score.total_cmp(&a.score)).then((a.source, a.row).cmp(&(b.source, b.row)))
    });
    for ties in hits
        .chunk_by_mut(|a, b| a.score == b.score)
        .filter(|ties| ties.len() > 1)
    {
        let mut numbered = Vec::with_capacity(ties.len());
        for own in ties.chunk_by(|a, b| a.source == b.source) {
            let Some(&first) = own.first() else { continue };
            let source = &selection_at(selections, first.source)?.source;
            source.summarize(own.iter().map(|hit| hit.row), |row, summary| {
                numbered.push((summary.serial, Hit { row, ..first }));
            })?;
        }
        if numbered.len() != ties.len() {
            return Err(Error::internal("a search has found a row that is no item"));
        }
        numbered.sort_unstable_by_key(|(serial, _)| Reverse(*serial));
        (ties.iter_mut().zip(numbered)).for_each(|(place, (_, hit))| *place = hit);
    }
    Ok(())
}

/// Starts to fetch the items of the first `count` hits, which lie far apart.
pub(super) fn prefetch_items(hits: &[Hit], count: usize, selections: &[Selection]) {
    let first = hits.iter().take(count.min(PREFETCHED_ITEMS_MAX));
    let in_source = |hit: &Hit| Some((&selections.get(hit.source)?.source.stored, hit.row));
    lumbung_lsm::Source::prefetch(first.filter_map(in_source));
}

fn no_source() -> Error {
    Error::internal("a search has found a row of no source")
}
