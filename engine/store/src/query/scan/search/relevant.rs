//! Asks the full-text indexes of all sources for BM25's statistics, and for the best rows.

use std::any::Any;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Weak;

use lumbung_index::Hit;
use lumbung_index::text::{Matches, TopRows};
use lumbung_lsm::{IndexId, TreeId};
use lumbung_search::text::{Bm25, Statistics};
use lumbung_sql::{Evaluator, Reservation, TextQuery};

use super::hit::Answer;
use crate::error::Result;
use crate::query::metrics::ScanStats;
use crate::query::plan::Plan;
use crate::query::scan::selection::Selection;
use crate::query::scan::source::Source;
use crate::units::cost;

/// Postings are kept within the query's share of memory divided by this. Others are read again.
const KEPT_SHARE_DIVISOR: usize = 4;

/// The postings that were read for statistics, which the search that follows need not read again.
#[derive(Default)]
pub(in crate::query::scan) struct TextLookups(Vec<Lookup>);

struct Lookup {
    query: TextQuery,
    source: (Weak<dyn Any + Send + Sync>, TreeId),
    /// Among all visible rows of the source.
    matches: Matches,
    memory: Reservation,
}

impl TextLookups {
    /// The statistics of all visible items in the plan's scope.
    pub(in crate::query::scan) fn statistics(
        &mut self,
        query: &TextQuery,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Statistics> {
        let (view, mut sum) = (&plan.view, query.no_statistics());
        let index = view.snapshot.definition().search.text_index(query);
        stats
            .search_indexes
            .extend(index.map(|index| index.to_string()));
        stats.visit_range(&view.snapshot, &view.scope.range);
        for item in view.staged_items(&view.scope.range) {
            evaluator.add_to_statistics(query, &item.borrowed(), &mut sum)?;
        }
        for source in Source::all(&view.snapshot, &view.scope.range)? {
            evaluator.check_interrupt()?;
            let all = Selection::all(source)?;
            if let Some(index) = index
                && let rows = all.visible_rows(plan, stats, evaluator)?
                && let Some((matches, memory)) =
                    all.source.text_matches(index.id, query, &rows, evaluator)?
            {
                stats.index_entries_read += matches.postings_read();
                sum.add(matches.statistics());
                let source = (all.source.stored.identity(), all.source.stored.tree());
                let kept_bytes: usize = self.0.iter().map(|lookup| lookup.memory.bytes()).sum();
                if kept_bytes + memory.bytes()
                    <= evaluator.memory().share_bytes() / KEPT_SHARE_DIVISOR
                {
                    self.0.push(Lookup {
                        query: query.clone(),
                        source,
                        matches,
                        memory,
                    });
                }
                continue;
            }
            for row in &all.matches.rows {
                if let Some(item) = all.fetch(row, plan, evaluator)? {
                    stats.note_read(&item);
                    if index.is_none() {
                        stats.item_charge += cost::item_in_page(item.body().len());
                    }
                    evaluator.add_to_statistics(query, &item.borrowed(), &mut sum)?;
                }
            }
        }
        Ok(sum)
    }

    /// The best `count` rows. If fewer have a term, the newest of the others make up the number.
    pub(super) fn best(
        &self,
        id: IndexId,
        (query, bm25): (&TextQuery, &Bm25),
        count: usize,
        selections: &[Selection],
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Answer> {
        let (mut top, mut answer) = (TopRows::new(count), Answer::default());
        for (
            place,
            Selection {
                source, matches, ..
            },
        ) in selections.iter().enumerate()
        {
            let rows = &matches.rows;
            if let Some(known) = self.known(query, source) {
                known.search(place, rows, bm25, &mut top, || evaluator.check_interrupt())?;
            } else if let Some((found, _memory)) =
                source.text_matches(id, query, rows, evaluator)?
            {
                answer.entries_read += found.postings_read();
                found.search(place, rows, bm25, &mut top, || evaluator.check_interrupt())?;
            } else {
                answer.unindexed.push(place);
            }
        }
        answer.hits = top.finish();
        if answer.hits.len() < count {
            fill_with_newest(&mut answer, count, selections)?;
        }
        Ok(answer)
    }

    fn known(&self, query: &TextQuery, source: &Source) -> Option<&Matches> {
        let (identity, tree) = (source.stored.identity(), source.stored.tree());
        let is_own = |lookup: &&Lookup| {
            lookup.source.1 == tree && lookup.source.0.ptr_eq(&identity) && lookup.query == *query
        };
        self.0.iter().find(is_own).map(|lookup| &lookup.matches)
    }
}

fn fill_with_newest(answer: &mut Answer, count: usize, selections: &[Selection]) -> Result<()> {
    let (missing, mut newest) = (count - answer.hits.len(), BinaryHeap::new());
    for (place, selection) in selections.iter().enumerate() {
        if answer.unindexed.contains(&place) {
            continue;
        }
        let mut rows = selection.matches.rows.clone();
        for hit in answer.hits.iter().filter(|hit| hit.source == place) {
            rows.remove(hit.row);
        }
        selection.source.summarize(rows.iter(), |row, summary| {
            let entry = Reverse((summary.serial, place, row));
            if newest.len() < missing {
                newest.push(entry);
            } else if let Some(mut oldest) = newest.peek_mut().filter(|oldest| entry < **oldest) {
                *oldest = entry;
            }
        })?;
    }
    answer
        .hits
        .extend((newest.into_iter()).map(|Reverse((_, source, row))| Hit {
            source,
            row,
            score: 0.0,
        }));
    Ok(())
}
