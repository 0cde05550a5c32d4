//! The postings of a query's terms in one index, and the search for the best rows among them.

use lumbung_search::text::{Bm25, Statistics};
use roaring::RoaringBitmap;

use super::posting::Posting;
use super::top_rows::TopRows;
use crate::hit::Hit;

/// What [`TextIndex::matches`](super::TextIndex::matches) found. It does not borrow the index, so a
/// memtable's lock can be let go before the search.
#[derive(Debug, Clone)]
pub struct Matches {
    /// For each distinct term.
    pub(super) lists: Vec<Vec<Posting>>,
    /// For each term, the number of its list.
    pub(super) list_of_term: Vec<usize>,
    pub(super) statistics: Statistics,
    pub(super) postings_read: u64,
}

/// Stands in one term's list.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    term: usize,
    rest: &'a [Posting],
    /// The most that this term adds to any score.
    bound: f64,
    /// The most that the terms after it add together.
    later_bound: f64,
}

impl Matches {
    /// The statistics of the rows that were asked for.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// The work it took: postings, and for phrases and fuzzy terms occurrences.
    pub fn postings_read(&self) -> u64 {
        self.postings_read
    }

    /// Offers `top` the matching rows that are also in `rows`, under the name `source`.
    ///
    /// This is MaxScore, a term at a time. The terms are taken by falling bound, and a row is scored
    /// under the first that it has. So only later terms can add to it, and the search ends when
    /// those together cannot reach the top, or when `check` fails before a term.
    pub fn search<E>(
        &self,
        source: usize,
        rows: &RoaringBitmap,
        by_term: &Bm25,
        top: &mut TopRows,
        mut check: impl FnMut() -> Result<(), E>,
    ) -> Result<(), E> {
        let bm25 = &by_term.merged(&self.list_of_term);
        let lists = self.by_falling_bound(bm25);
        let mut cursors = Vec::with_capacity(lists.len());
        let mut frequencies = vec![0; self.lists.len()];
        for (place, lead) in lists.iter().enumerate() {
            if !top.is_within_reach(lead.bound + lead.later_bound) {
                break;
            }
            check()?;
            cursors.clone_from(&lists);
            let (earlier, later) = cursors.split_at_mut(place);
            'rows: for &Posting {
                row,
                frequency,
                word_count,
            } in lead.rest
            {
                let own = bm25.term_score(lead.term, word_count, frequency);
                if !top.is_within_reach(own + lead.later_bound) {
                    continue;
                }
                let mut partial = own;
                for cursor in later.iter_mut().skip(1) {
                    partial += bm25.term_score(cursor.term, word_count, cursor.seek(row));
                    if !top.is_within_reach(partial + cursor.later_bound) {
                        continue 'rows;
                    }
                }
                if earlier.iter_mut().any(|cursor| cursor.seek(row) > 0) || !rows.contains(row) {
                    continue;
                }
                frequencies.fill(0);
                for cursor in later.iter_mut() {
                    if let Some(slot) = frequencies.get_mut(cursor.term) {
                        *slot = cursor.seek(row);
                    }
                }
                // Term by term, so that it is rounded as the score of a text that is read.
                let frequency = |&list: &usize| frequencies.get(list).copied().unwrap_or(0);
                let score = by_term.score(word_count, self.list_of_term.iter().map(frequency));
                top.offer(Hit { source, row, score });
            }
        }
        Ok(())
    }

    fn by_falling_bound(&self, bm25: &Bm25) -> Vec<Cursor<'_>> {
        let lists = self.lists.iter().enumerate();
        let mut cursors = Vec::from_iter(lists.filter(|(_, list)| !list.is_empty()).map(
            |(term, list)| Cursor {
                term,
                rest: list,
                bound: bound(list, |word_count, frequency| {
                    bm25.term_score(term, word_count, frequency)
                }),
                later_bound: 0.0,
            },
        ));
        cursors.sort_unstable_by(|a, b| b.bound.total_cmp(&a.bound));
        let mut sum = 0.0;
        for cursor in cursors.iter_mut().rev() {
            cursor.later_bound = sum;
            sum += cursor.bound;
        }
        cursors
    }
}

/// The highest score in `list`. Most rows have a term once, and of those the shortest wins.
fn bound(list: &[Posting], score: impl Fn(u32, u32) -> f64) -> f64 {
    let (mut shortest, mut highest) = (u32::MAX, 0.0_f64);
    for posting in list {
        shortest = shortest.min(posting.word_count);
        if posting.frequency > 1 {
            highest = highest.max(score(posting.word_count, posting.frequency));
        }
    }
    highest.max(score(shortest, 1))
}

impl Cursor<'_> {
    /// Gallops to `row`, which must not precede the last one, and returns the frequency there.
    #[inline]
    fn seek(&mut self, row: u32) -> u32 {
        let mut stride = 1;
        while let Some((passed, rest)) = self.rest.split_at_checked(stride)
            && passed.last().is_some_and(|last| last.row < row)
        {
            self.rest = rest;
            stride *= 2;
        }
        let (near, _) = self.rest.split_at(stride.min(self.rest.len()));
        self.rest = self
            .rest
            .split_at(near.partition_point(|posting| posting.row < row))
            .1;
        let found = self.rest.first().filter(|posting| posting.row == row);
        found.map_or(0, |posting| posting.frequency)
    }
}
