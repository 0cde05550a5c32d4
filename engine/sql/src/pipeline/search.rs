//! Finds the items of a search, with the scores that they are then sorted by.

use std::collections::BTreeMap;

use super::scan::{Record, Scan};
use super::window::Window;
use crate::budget::Reservation;
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Score};
use crate::syntax::tree::Ranking;

/// What reciprocal rank fusion adds to each rank, so that the first few do not decide alone.
const RANK_OFFSET: f64 = 60.0;
/// Each score puts forward at least so many items for a fusion.
const CANDIDATES_MIN: u64 = 120;
/// Beyond so many results, to sort all items is as quick as to ask an index.
const SEARCHED_RESULTS_MAX: u64 = 100_000;

/// Gives `add` at least the items of the query's window, each with its score and whether it is sure
/// to pass WHERE. `add` says whether the item has any result.
pub(super) fn search<S: Scan>(
    ranking: &Ranking,
    scan: &mut S,
    evaluator: &mut Evaluator<'_>,
    mut add: impl FnMut(&mut Evaluator<'_>, &S::Record, f64, bool) -> Result<bool>,
) -> std::result::Result<(), S::Error> {
    let results = Window::of(evaluator)?.results_needed();
    let mut scores = Vec::new();
    for call in &ranking.scores {
        scores.push(evaluator.bind_score(call, |evaluator, query| {
            scan.text_statistics(evaluator, query)
        })?);
    }
    if let [score] = scores.as_slice() {
        // Any number of items may give one distinct result.
        let is_bounded =
            |results: &u64| *results <= SEARCHED_RESULTS_MAX && !evaluator.plan.is_distinct();
        let count = results.filter(is_bounded);
        return find(
            score,
            count,
            scan,
            evaluator,
            |evaluator, record, value, passes| add(evaluator, &record, value, passes),
        );
    }
    let weights = weights(ranking, evaluator)?;
    let results = results.ok_or_else(|| {
        Error::invalid("RRF fuses the best items of each score, so it needs TOP or LIMIT")
    })?;
    let mut memory = evaluator.memory().reserve("RRF", "lower TOP or LIMIT");
    let mut candidates = BTreeMap::new();
    for (place, score) in scores.iter().enumerate() {
        for (value, record) in best(score, candidates_for(results), scan, evaluator, &mut memory)? {
            let (_, known) = candidates
                .entry(record.serial())
                .or_insert((record, BTreeMap::new()));
            known.insert(place, value);
        }
    }
    let mut fused = vec![0.0; candidates.len()];
    for (place, (score, weight)) in scores.iter().zip(weights).enumerate() {
        let values = candidates
            .values()
            .map(|(record, known)| match known.get(&place) {
                Some(value) => Ok(*value),
                None => Ok(evaluator
                    .score_of(score, &record.item())?
                    .unwrap_or(f64::MIN)),
            });
        for (sum, rank) in fused
            .iter_mut()
            .zip(dense_ranks(&values.collect::<Result<Vec<_>>>()?))
        {
            *sum += weight / (RANK_OFFSET + rank as f64);
        }
    }
    for ((record, _), value) in candidates.values().zip(fused) {
        add(evaluator, record, value, true)?;
    }
    Ok(())
}

/// How many items each score puts forward for a fusion that gives so many results.
pub(crate) fn candidates_for(results: u64) -> u64 {
    results.saturating_mul(2).max(CANDIDATES_MIN)
}

/// The weight of each of the ranking's scores.
pub(crate) fn weights(ranking: &Ranking, evaluator: &mut Evaluator<'_>) -> Result<Vec<f64>> {
    let count = ranking.scores.len();
    let Some(expr) = &ranking.weights else {
        return Ok(vec![1.0; count]);
    };
    let given = evaluator.eval(expr, crate::item::NO_ITEM)?;
    let weights = given.as_array().filter(|weights| weights.len() == count);
    let weight = |value: &lumbung_json::Value| value.as_f64().filter(|weight| weight.is_finite());
    weights
        .and_then(|weights| weights.iter().map(weight).collect())
        .ok_or_else(|| {
            let message = format!(
                "the weights of RRF must be an array of {count} numbers, one for each score"
            );
            evaluator.plan.blame(expr, Error::invalid(message))
        })
}

/// Scores what the scan offers without a score, and leaves out items that have none.
fn find<S: Scan>(
    score: &Score,
    count: Option<u64>,
    scan: &mut S,
    evaluator: &mut Evaluator<'_>,
    mut take: impl FnMut(&mut Evaluator<'_>, S::Record, f64, bool) -> Result<bool>,
) -> std::result::Result<(), S::Error> {
    scan.search(evaluator, score, count, &mut |evaluator, record, known| {
        let value = match known.score {
            Some(value) => Some(value),
            None => evaluator.score_of(score, &record.item())?,
        };
        value.map_or(Ok(false), |value| {
            take(evaluator, record, value, known.passes)
        })
    })
}

/// The `count` best items that pass WHERE. Of equals it takes those that a sort would.
fn best<S: Scan>(
    score: &Score,
    count: u64,
    scan: &mut S,
    evaluator: &mut Evaluator<'_>,
    memory: &mut Reservation,
) -> std::result::Result<Vec<(f64, S::Record)>, S::Error> {
    let mut best = Vec::<(f64, S::Record)>::new();
    let bounded = Some(count).filter(|count| *count <= SEARCHED_RESULTS_MAX);
    find(
        score,
        bounded,
        scan,
        evaluator,
        |evaluator, record, value, passes| {
            if !passes && !evaluator.has_rows(&record.item())? {
                return Ok(false);
            }
            let place = best
                .partition_point(|(own, other)| (*own, other.serial()) > (value, record.serial()));
            memory.grow(record.memory_bytes())?;
            best.insert(place, (value, record));
            let is_full = best.len() as u64 > count;
            if let Some((_, worst)) = best.pop_if(|_| is_full) {
                memory.shrink(worst.memory_bytes());
            }
            Ok(true)
        },
    )?;
    Ok(best)
}

/// The rank of each value, from 1 for the highest. Equal values share one, with no gap after it.
fn dense_ranks(values: &[f64]) -> impl Iterator<Item = usize> {
    let mut distinct = values.to_vec();
    distinct.sort_unstable_by(|a, b| b.total_cmp(a));
    distinct.dedup();
    (values.iter()).map(move |value| 1 + distinct.partition_point(|other| other > value))
}
