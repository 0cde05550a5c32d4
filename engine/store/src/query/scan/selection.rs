//! The rows of one source that the index leaves of a plan's filter.

use std::sync::{Arc, OnceLock};

use lumbung_index::inverted::{Hits, InvertedIndex, Lookup, RoaringBitmap};
use lumbung_lsm::{Definition, Lifespan, Lsn};
use lumbung_sql::Evaluator;

use super::source::{Index, Source};
use crate::error::Result;
use crate::item::Item;
use crate::pages::{SectionError, SectionResult};
use crate::query::metrics::ScanStats;
use crate::query::plan::{Condition, Plan};
use crate::summary::Summary;

/// Checking one item takes about as long as listing this many rows from an index,
pub(super) const POSTINGS_PER_ITEM: u64 = 128;
/// or as making this many lookups.
const LOOKUPS_PER_ITEM: u64 = 2;
/// So few lookups are always worth making.
const LOOKUPS_FREE: u64 = 16;
/// Passing this many packed postings takes as long as the step that the engine counts as a skipped row.
const POSTINGS_PER_SKIP: u64 = 3;
/// So few rows of a table are quicker to probe than its live rows are to find.
const PROBED_ROWS_MAX: u64 = 32;
/// A memtable's index is locked against writers for this many rows at a time.
const SUMMARIES_AT_ONCE: usize = 4096;

/// Live rows of one memtable or table.
pub(super) struct Selection {
    pub(super) source: Source,
    pub(super) matches: Matches,
    /// How many matches there were at first.
    match_count: u64,
    /// Those of the source, whatever their keys, once they were needed.
    live_rows: OnceLock<Arc<RoaringBitmap>>,
}

/// Rows that may meet a condition.
pub(super) struct Matches {
    pub(super) rows: RoaringBitmap,
    /// Those of them whose items must be checked. The others do meet it.
    pub(super) uncertain: RoaringBitmap,
}

impl Matches {
    fn unknown(rows: RoaringBitmap) -> Self {
        Self {
            uncertain: rows.clone(),
            rows,
        }
    }

    pub(super) fn certain(&self) -> RoaringBitmap {
        &self.rows - &self.uncertain
    }
}

impl Selection {
    /// The source's live rows that may meet the plan's condition. Without an index these are all
    /// of them, to be rechecked.
    ///
    /// With `starts_from_live` the live rows are found first, so that a lookup can be skipped that
    /// would list many more. For a single narrow lookup it is quicker to check its hits afterwards.
    pub(super) fn search(
        source: Source,
        starts_from_live: bool,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Self> {
        evaluator.poll()?;
        let condition = &plan.indexes.condition;
        let live = (starts_from_live.then(|| source.stored.live_rows())).transpose()?;
        let rows = live.as_deref().map_or_else(|| source.rows(), Clone::clone);
        let mut listed = RoaringBitmap::new();
        let mut matches = if rows.is_empty() || condition.is_always_met() {
            let uncertain = RoaringBitmap::new();
            Matches { rows, uncertain }
        } else {
            let found = source.search(|index| {
                let mut search = Search {
                    source: &source,
                    index,
                    stored_rows: source.stored.stored_rows().into(),
                    evaluator,
                    entries_read: 0,
                    listed: &mut listed,
                };
                let matches = search.matches(condition, &rows)?;
                stats.index_entries_read += search.entries_read;
                Ok(matches)
            })?;
            found.unwrap_or_else(|| Matches::unknown(rows))
        };
        if !starts_from_live && !matches.rows.is_empty() {
            source.stored.retain_live(&mut matches.rows)?;
            matches.uncertain &= &matches.rows;
        }
        listed -= &matches.rows;
        let is_clipped_memtable = !source.stored.is_in_key_order() && source.stored.is_clipped();
        let selection = Self {
            source,
            match_count: matches.rows.len(),
            matches,
            live_rows: live
                .filter(|_| !is_clipped_memtable)
                .map_or_else(OnceLock::new, OnceLock::from),
        };
        if !listed.is_empty() {
            selection.note_listed(&listed, stats)?;
        }
        Ok(selection)
    }

    /// All of the source's live rows, whatever the plan's condition.
    #[cfg(feature = "search")]
    pub(super) fn all(source: Source) -> Result<Self> {
        let rows = Arc::unwrap_or_clone(source.stored.live_rows()?);
        Ok(Self {
            source,
            match_count: rows.len(),
            matches: Matches {
                rows,
                uncertain: RoaringBitmap::new(),
            },
            live_rows: OnceLock::new(),
        })
    }

    /// The item in a live row, if it is visible.
    #[inline]
    pub(super) fn fetch(
        &self,
        row: u32,
        plan: &Plan<'_>,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<Option<Item>> {
        evaluator.poll()?;
        plan.view.visible_item(self.source.stored.entry(row)?)
    }

    /// How many of its `rows` are visible items that meet the plan's filter. It reads those that the
    /// index leaves in doubt, which without `trusts_index` is all.
    pub(super) fn count(
        &self,
        rows: &RoaringBitmap,
        trusts_index: bool,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<u64> {
        let (known, doubtful) = match trusts_index {
            true => self.judge(rows, plan, evaluator)?,
            false => (RoaringBitmap::new(), rows.clone()),
        };
        let mut count = known.len();
        for row in doubtful {
            if let Some(item) = self.fetch(row, plan, evaluator)? {
                stats.note_read(&item);
                count += u64::from(plan.recheck(&item, evaluator)?);
            }
        }
        Ok(count)
    }

    /// Those of its `rows` that are known to be visible items which meet the plan's filter, and those
    /// that must be read to tell.
    pub(super) fn judge(
        &self,
        rows: &RoaringBitmap,
        plan: &Plan<'_>,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<(RoaringBitmap, RoaringBitmap)> {
        // Only a row's key tells whether it has a prefix's values, or is overlaid by the transaction.
        if !plan.view.scope.is_just_its_range() || !plan.view.staged.is_empty() {
            return Ok((RoaringBitmap::new(), rows.clone()));
        }
        let mut known = rows - &self.matches.uncertain;
        if plan.view.snapshot.definition().can_expire() {
            known -= self.expired(&known, plan, evaluator)?;
        }
        Ok((known, rows & &self.matches.uncertain))
    }

    /// Those of its rows that are visible items, if it has all live rows.
    #[cfg(feature = "search")]
    pub(super) fn visible_rows(
        &self,
        plan: &Plan<'_>,
        stats: &mut ScanStats,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<RoaringBitmap> {
        let (mut visible, mut doubtful) = self.judge(&self.matches.rows, plan, evaluator)?;
        if !doubtful.is_empty() && plan.view.snapshot.definition().can_expire() {
            doubtful -= self.expired(&doubtful, plan, evaluator)?;
        }
        let mut reader = self.source.stored.reader();
        for row in doubtful {
            evaluator.poll()?;
            let is_visible = match plan.view.admits_key(reader.head(row)?.key) {
                Some(is_admitted) => is_admitted,
                None => (self.fetch(row, plan, evaluator)?)
                    .inspect(|item| stats.note_read(item))
                    .is_some(),
            };
            visible.extend(is_visible.then_some(row));
        }
        Ok(visible)
    }

    /// Judges by the rows' summaries.
    fn expired(
        &self,
        rows: &RoaringBitmap,
        plan: &Plan<'_>,
        evaluator: &mut Evaluator<'_>,
    ) -> Result<RoaringBitmap> {
        let (source, snapshot) = (&self.source, &plan.view.snapshot);
        // A summary has no LSN. Under the lowest, a row that has not expired has under none.
        let has_ended = |summary: Summary| {
            let written_micros = summary.ts_seconds.saturating_mul(1_000_000);
            snapshot.has_ended(Lsn(0), Lifespan(written_micros, summary.lifetime))
        };
        let mut expired = RoaringBitmap::new();
        if source
            .first_to_expire()?
            .is_some_and(|first| !first.into_iter().any(has_ended))
        {
            return Ok(expired);
        }
        let needs_lsn = snapshot.definition().stored.past_ttls.needs_lsn();
        let (mut rows, mut ended) = (rows.iter().peekable(), Vec::new());
        while rows.peek().is_some() {
            evaluator.check_interrupt()?;
            source.summarize(rows.by_ref().take(SUMMARIES_AT_ONCE), |row, summary| {
                ended.extend(has_ended(summary).then_some(row));
            })?;
            for row in ended.drain(..) {
                if !needs_lsn || snapshot.is_expired(&source.stored.entry(row)?) {
                    expired.insert(row);
                }
            }
        }
        Ok(expired)
    }

    /// Reports the dead ones among the rows that an index has listed, and that are no matches.
    pub(super) fn note_listed(&self, rows: &RoaringBitmap, stats: &mut ScanStats) -> Result<()> {
        let stored = &self.source.stored;
        let mut dead = rows.range_cardinality(stored.rows());
        if dead <= PROBED_ROWS_MAX && stored.is_in_key_order() && self.live_rows.get().is_none() {
            for row in rows.range(stored.rows()) {
                dead -= u64::from(stored.is_live(row)?);
            }
        } else {
            dead -= rows.intersection_len(self.live_rows()?);
        }
        self.note_dead(dead, stats);
        Ok(())
    }

    /// The same for the rows that a walk in an index has passed over.
    pub(super) fn note_passed(&self, rows: &[u32], stats: &mut ScanStats) -> Result<()> {
        if !rows.is_empty() {
            let (own, live) = (self.source.stored.rows(), self.live_rows()?);
            let all_live_match = live.len() == self.match_count;
            let is_dead =
                |row: &&u32| own.contains(row) && (all_live_match || !live.contains(**row));
            self.note_dead(rows.iter().filter(is_dead).count() as u64, stats);
        }
        Ok(())
    }

    fn note_dead(&self, rows: u64, stats: &mut ScanStats) {
        stats.dead_rows_skipped += rows;
        if rows >= POSTINGS_PER_SKIP {
            self.source.stored.note_skipped(rows / POSTINGS_PER_SKIP);
        }
    }

    fn live_rows(&self) -> Result<&RoaringBitmap> {
        if let Some(known) = self.live_rows.get() {
            return Ok(known);
        }
        let found = self.source.stored.live_rows_of_any_key()?;
        Ok(self.live_rows.get_or_init(|| found))
    }
}

/// Evaluates a condition on one index.
struct Search<'s> {
    source: &'s Source,
    /// That of single paths.
    index: &'s Index<'s>,
    stored_rows: u64,
    evaluator: &'s Evaluator<'s>,
    entries_read: u64,
    /// All rows that lookups have found.
    listed: &'s mut RoaringBitmap,
}

impl Search<'_> {
    /// What `condition` leaves of `within`. A lookup is skipped where rechecking those is cheaper.
    fn matches(&mut self, condition: &Condition, within: &RoaringBitmap) -> SectionResult<Matches> {
        let postings_max = within.len() * POSTINGS_PER_ITEM;
        Ok(match condition {
            // Leaving the rows open is never wrong, and rechecking them reports the interruption.
            _ if self.evaluator.is_interrupted() => Matches::unknown(within.clone()),
            Condition::Or(parts)
                if parts.len() as u64 > LOOKUPS_FREE + within.len() * LOOKUPS_PER_ITEM =>
            {
                Matches::unknown(within.clone())
            }
            Condition::Find(_) | Condition::Or(_)
                if self.stored_rows > postings_max
                    && self
                        .estimate(condition)?
                        .is_some_and(|rows| rows > postings_max) =>
            {
                Matches::unknown(within.clone())
            }
            Condition::Find(lookup) => {
                let Some(Hits {
                    certain: mut rows,
                    mut uncertain,
                }) = self.ask(lookup, |index| index.find(lookup))?
                else {
                    return Ok(Matches::unknown(within.clone()));
                };
                self.entries_read += (rows.len() + uncertain.len()).max(1);
                rows |= &uncertain;
                *self.listed |= &rows;
                rows &= within;
                uncertain &= within;
                Matches { rows, uncertain }
            }
            #[cfg(feature = "search")]
            Condition::Text(query) => {
                let found = self
                    .source
                    .find_text(query, self.evaluator)
                    .map_err(SectionError::Other)?;
                let Some(rows) = found else {
                    return Ok(Matches::unknown(within.clone()));
                };
                self.entries_read += rows.len().max(1);
                *self.listed |= &rows;
                Matches {
                    rows: rows & within,
                    uncertain: RoaringBitmap::new(),
                }
            }
            Condition::Check(inner) => Matches::unknown(self.matches(inner, within)?.rows),
            Condition::And(parts) => {
                let cheapest_first = parts
                    .iter()
                    .map(|part| Ok((self.estimate(part)?.unwrap_or(u64::MAX), part)));
                let mut cheapest_first = cheapest_first.collect::<SectionResult<Vec<_>>>()?;
                cheapest_first.sort_by_key(|(rows, _)| *rows);
                let (mut rows, mut uncertain) = (within.clone(), RoaringBitmap::new());
                for (_, part) in cheapest_first {
                    if rows.is_empty() {
                        break;
                    }
                    let found = self.matches(part, &rows)?;
                    rows = found.rows;
                    uncertain |= found.uncertain;
                }
                uncertain &= &rows;
                Matches { rows, uncertain }
            }
            Condition::Or(parts) => {
                let entries_max = self.entries_read + LOOKUPS_FREE + postings_max;
                let (mut rows, mut certain) = (RoaringBitmap::new(), RoaringBitmap::new());
                for part in parts {
                    // The estimate was of the first parts only.
                    if self.entries_read > entries_max {
                        return Ok(Matches::unknown(within.clone()));
                    }
                    let found = self.matches(part, within)?;
                    certain |= found.certain();
                    rows |= found.rows;
                }
                Matches {
                    uncertain: &rows - certain,
                    rows,
                }
            }
            Condition::Not(inner) => {
                let found = self.matches(inner, within)?;
                Matches {
                    rows: within - found.certain(),
                    uncertain: found.uncertain,
                }
            }
        })
    }

    /// Puts a question to the index that serves `lookup`, if the source has that one.
    fn ask<T>(
        &self,
        lookup: &Lookup,
        question: impl FnOnce(&Index<'_>) -> SectionResult<T>,
    ) -> SectionResult<Option<T>> {
        match lookup.part() {
            0 => question(self.index).map(Some),
            part => self
                .source
                .search_part(part, question)
                .map_err(SectionError::Other),
        }
    }

    /// About how many rows the lookups of a condition list, if that can be told.
    fn estimate(&self, condition: &Condition) -> SectionResult<Option<u64>> {
        // A long list is judged by its beginning.
        let sample = |parts: &[Condition]| {
            let sampled = parts.iter().take(LOOKUPS_FREE as usize);
            sampled
                .map(|part| self.estimate(part))
                .collect::<SectionResult<Vec<_>>>()
        };
        Ok(match condition {
            Condition::Find(lookup) => self.ask(lookup, |index| index.estimate(lookup))?,
            Condition::Check(inner) => self.estimate(inner)?,
            Condition::Or(parts) => {
                let sum: Option<u64> = sample(parts)?.into_iter().sum();
                sum.map(|sum| sum.saturating_mul((parts.len() as u64).div_ceil(LOOKUPS_FREE)))
            }
            Condition::And(parts) => sample(parts)?.into_iter().flatten().min(),
            #[cfg(feature = "search")]
            Condition::Text(_) => None,
            Condition::Not(_) => None,
        })
    }
}
