//! Timing a query: its first run, and the median of those that follow.

use std::time::Instant;

use anyhow::{Result, ensure};
use lumbung::{QueryBuilder, QueryMetrics};
use lumbung_benches::median;

/// A quick query is run until its runs have taken this long. The peers have the same rule.
const TOTAL_MILLIS_MIN: f64 = 200.0;
const RUNS_MIN: usize = 3;
const RUNS_MAX: usize = 50;

pub(crate) struct Timing {
    pub(crate) first_millis: f64,
    pub(crate) median_millis: f64,
    /// The JSON of the results, one to a line.
    pub(crate) results: String,
    pub(crate) metrics: QueryMetrics,
}

/// Times `query` from its text to the JSON of its last result.
pub(crate) fn time(
    query: impl Fn() -> QueryBuilder<'static>,
    runs: Option<usize>,
) -> Result<Timing> {
    let run = || -> Result<_> {
        let (began, mut json) = (Instant::now(), Vec::new());
        let mut rows = query().run()?;
        for row in rows.by_ref() {
            row?.write_json(&mut json);
            json.push(b'\n');
        }
        let metrics = rows.metrics();
        drop(rows);
        Ok((began.elapsed().as_secs_f64() * 1e3, json, metrics))
    };
    let (first_millis, results, metrics) = run()?;
    let is_enough = |millis: &[f64]| match runs {
        Some(runs) => millis.len() >= runs,
        None if millis.iter().sum::<f64>() < TOTAL_MILLIS_MIN => millis.len() >= RUNS_MAX,
        None => millis.len() >= RUNS_MIN,
    };
    let mut millis = Vec::new();
    while !is_enough(&millis) {
        let (elapsed_millis, _, again) = run()?;
        ensure!(
            again.rows_returned == metrics.rows_returned,
            "a query changed its answer"
        );
        millis.push(elapsed_millis);
    }
    Ok(Timing {
        first_millis,
        median_millis: median(millis).unwrap_or(first_millis),
        results: String::from_utf8(results)?,
        metrics,
    })
}
