//! Counts the items that meet the plan's filter, reading only those that the index leaves in doubt.

use lumbung_index::property::RoaringBitmap;

use super::condition::Matches;
use super::plan::Work;
use super::source::Source;
use crate::Result;

/// A memtable's index is held for this many rows at a time.
const BATCH_ROWS: usize = 4096;

pub(super) fn count(work: &mut Work<'_, '_>) -> Result<u64> {
    let plan = work.plan;
    let needs_keys = !plan.scope.is_just_its_range() || !plan.staged.is_empty();
    let mut count = 0;
    for item in plan.staged_items(&plan.ranges) {
        work.tally.note_read(item);
        count += u64::from(work.meets(item)?);
    }
    for range in &plan.ranges {
        work.visit(range);
        for source in Source::all(&plan.snapshot, range)? {
            let matches = work.matches_in_range(&source)?;
            if needs_keys {
                count += count_by_reading(&source, &matches.rows, &matches, work)?;
            } else {
                count += count_by_reading(&source, &matches.uncertain, &matches, work)?;
                count += count_live(&source, &matches.certain(), work)?;
            }
        }
    }
    Ok(count)
}

fn count_by_reading(
    source: &Source,
    rows: &RoaringBitmap,
    matches: &Matches,
    work: &mut Work<'_, '_>,
) -> Result<u64> {
    let mut count = 0;
    for row in rows {
        if let Some(item) = work.fetch(source, row)? {
            work.tally.note_read(&item);
            count += u64::from(!matches.uncertain.contains(row) || work.meets(&item)?);
        }
    }
    Ok(count)
}

fn count_live(source: &Source, rows: &RoaringBitmap, work: &mut Work<'_, '_>) -> Result<u64> {
    let (container, snapshot) = (work.container, &work.plan.snapshot);
    let (mut rows, mut batch, mut count) = (rows.iter().peekable(), Vec::new(), 0);
    while rows.peek().is_some() {
        let next = rows.by_ref().take(BATCH_ROWS);
        source.summarize(next, |row, summary| batch.push((row, summary)))?;
        for (row, summary) in batch.drain(..) {
            work.run.poll()?;
            let written_micros = summary.ts_seconds.saturating_mul(1_000_000);
            let counts = source.stored.is_live(row)?
                && !container.has_lapsed(snapshot, written_micros, summary.lifetime);
            count += u64::from(counts);
        }
    }
    Ok(count)
}
