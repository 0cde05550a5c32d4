//! Offers items in the order of an index's scores, until enough of them are accepted.

use lumbung_json::display_path;
use lumbung_sql::{Evaluator, Known, Offer, Score};

use super::hit::{prefetch_items, selection_at_mut, sort_best_first};
use super::nearest::nearest;
use super::relevant::TextLookups;
use super::stand_in::stand_in;
use crate::error::{Error, Result};
use crate::indexing::Field;
use crate::item::Item;
use crate::query::metrics::ScanStats;
use crate::query::plan::Plan;
use crate::query::scan::selection::Selection;
use crate::query::scan::source::Source;
use crate::units::cost;

/// Items can be expired, or fail a part of WHERE that has no index. Each round then asks for so
/// many times more.
const WIDENING: usize = 4;

pub(in crate::query::scan) fn offer_best(
    score: &Score,
    count: Option<u64>,
    lookups: &TextLookups,
    plan: &Plan<'_>,
    stats: &mut ScanStats,
    evaluator: &mut Evaluator<'_>,
    offer: &mut Offer<'_, Item>,
) -> Result<()> {
    let index = plan.view.snapshot.definition().search.index_for(score);
    match index {
        Some(index) if count.is_some() => stats.search_indexes.insert(index.to_string()),
        Some(_) => false,
        None => (stats.unindexed_paths).insert(display_path(score.path()).to_string()),
    };
    let index = index.filter(|_| count.is_some());
    let mut selections = Vec::new();
    for range in &plan.ranges {
        stats.visit_range(&plan.view.snapshot, range);
        for item in plan.view.staged_items(range) {
            stats.note_taken(item);
            offer(evaluator, item.clone(), Known::default())?;
        }
        for source in Source::all(&plan.view.snapshot, range)? {
            let starts_from_live = plan.ranges.len() > 1 || plan.indexes.condition.is_always_met();
            let selection = Selection::search(source, starts_from_live, plan, stats, evaluator)?;
            match index {
                _ if selection.matches.rows.is_empty() => {}
                Some(_) => selections.push(selection),
                None => offer_all(&selection, true, plan, stats, evaluator, offer)?,
            }
        }
    }
    let Some((index, count)) = index.zip(count) else {
        return Ok(());
    };
    stats.item_charge += cost::SEARCH;
    let (mut missing, mut asked) = (count as usize, count as usize);
    let gives_only_ids = evaluator.gives_only_ids_and_scores();
    while missing > 0 {
        let mut answer = match (score, &index.field) {
            (Score::Vector(query), Field::Vector(field)) => {
                nearest((index.id, field), query, asked, &selections, evaluator)?
            }
            (Score::Text(query, bm25), Field::Text(_)) => {
                lookups.best(index.id, (query, bm25), asked, &selections, evaluator)?
            }
            _ => return Err(Error::internal("a score has an index of another kind")),
        };
        stats.index_entries_read += answer.entries_read;
        for place in answer.unindexed {
            let selection = selection_at_mut(&mut selections, place)?;
            // That an index is still being built is not the caller's to pay for.
            offer_all(selection, false, plan, stats, evaluator, offer)?;
            selection.matches.rows.clear();
        }
        sort_best_first(&mut answer.hits, &selections)?;
        prefetch_items(&answer.hits, missing, &selections);
        for hit in &answer.hits {
            let selection = selection_at_mut(&mut selections, hit.source)?;
            selection.matches.rows.remove(hit.row);
            let known = Known {
                score: Some(hit.score),
                passes: plan.indexes.is_exact && !selection.matches.uncertain.contains(hit.row),
            };
            let id_is_enough = known.passes && gives_only_ids;
            if let Some(item) = take(selection, hit.row, id_is_enough, plan, stats, evaluator)? {
                missing -= usize::from(offer(evaluator, item, known)?);
            }
            if missing == 0 {
                break;
            }
        }
        if answer.hits.len() < asked {
            break;
        }
        asked = asked.saturating_mul(WIDENING);
    }
    Ok(())
}

/// The item in a row, if it is visible, which is then paid for.
fn take(
    selection: &Selection,
    row: u32,
    id_is_enough: bool,
    plan: &Plan<'_>,
    stats: &mut ScanStats,
    evaluator: &mut Evaluator<'_>,
) -> Result<Option<Item>> {
    if id_is_enough && let Some((item, charge)) = stand_in(&selection.source, row, plan)? {
        evaluator.poll()?;
        stats.note_read(&item);
        stats.item_charge += charge;
        return Ok(Some(item));
    }
    let item = selection.fetch(row, plan, evaluator)?;
    Ok(item.inspect(|item| stats.note_taken(item)))
}

fn offer_all(
    selection: &Selection,
    is_charged: bool,
    plan: &Plan<'_>,
    stats: &mut ScanStats,
    evaluator: &mut Evaluator<'_>,
    offer: &mut Offer<'_, Item>,
) -> Result<()> {
    let mut reader = selection.source.stored.reader();
    for row in &selection.matches.rows {
        evaluator.poll()?;
        let Some(item) = plan.view.visible_item(reader.entry(row)?)? else {
            continue;
        };
        stats.note_read(&item);
        if !selection.matches.uncertain.contains(row) || plan.recheck(&item, evaluator)? {
            if is_charged {
                stats.item_charge += cost::item_in_page(item.body().len());
            }
            offer(evaluator, item, Known::default())?;
        }
    }
    Ok(())
}
