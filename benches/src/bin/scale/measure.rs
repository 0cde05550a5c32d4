//! Clocks and gauges that the experiments share.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lumbung::Container;
use lumbung_benches::{Items, median};

const ROUNDS: usize = 101;
const ROUND: Duration = Duration::from_millis(25);

/// The mean time of `operation` over one round.
pub(crate) fn micros_per_call(mut operation: impl FnMut() -> Result<()>) -> Result<f64> {
    let (began, mut calls) = (Instant::now(), 0u32);
    while began.elapsed() < ROUND {
        (0..16).try_for_each(|_| operation())?;
        calls += 16;
    }
    Ok(began.elapsed().as_secs_f64() * 1e6 / f64::from(calls))
}

/// The median of several measurements of each subject. They take turns, since machines drift.
pub(crate) fn medians<T>(
    subjects: &mut [T],
    mut measure: impl FnMut(&mut T) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); subjects.len()];
    for _ in 0..ROUNDS {
        for (subject, samples) in subjects.iter_mut().zip(&mut samples) {
            samples.push(measure(subject)?);
        }
    }
    Ok(samples.into_iter().filter_map(median).collect())
}

/// The keys of random items, in one buffer so that fetching the next costs no cache miss.
pub(crate) struct Keys {
    lines: String,
    next: usize,
}

impl Keys {
    pub(crate) fn draw(items: &Items, count: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(count);
        let drawn = (0..count.min(500_000)).map(|_| items.item(rng.u64(..count)));
        Self {
            lines: drawn
                .map(|item| format!("{} {}\n", item.tenant, item.id))
                .collect(),
            next: 0,
        }
    }

    /// Reads the next item, which must exist.
    pub(crate) fn read_next(&mut self, container: &Container) -> Result<()> {
        let line = self
            .lines
            .get(self.next..)
            .and_then(|rest| rest.lines().next())
            .unwrap_or_default();
        self.next = (self.next + line.len() + 1) % self.lines.len();
        let (tenant, id) = line.split_once(' ').unwrap_or_default();
        ensure!(
            container.read(tenant, id)?.is_some(),
            "item {id} is missing"
        );
        Ok(())
    }
}
