//! Runs operations against the clock.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Latency {
    pub p99: Duration,
    pub slowest: Duration,
}

pub struct Timing {
    elapsed: Duration,
    latencies: Vec<Duration>,
}

impl Timing {
    /// Calls `operate` on each input, until they run out or `limit` has passed.
    pub fn of<T>(
        limit: Duration,
        inputs: impl IntoIterator<Item = T>,
        mut operate: impl FnMut(T) -> Result<()>,
    ) -> Result<Self> {
        let mut latencies = Vec::with_capacity(1 << 20);
        let start = Instant::now();
        let mut elapsed = Duration::ZERO;
        for input in inputs {
            operate(input)?;
            let before = std::mem::replace(&mut elapsed, start.elapsed());
            latencies.push(elapsed - before);
            if elapsed >= limit {
                break;
            }
        }
        Ok(Self { elapsed, latencies })
    }

    /// Adds the time of work that the operations left behind.
    pub fn including(mut self, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let start = Instant::now();
        work()?;
        self.elapsed += start.elapsed();
        Ok(self)
    }

    pub fn operations(&self) -> usize {
        self.latencies.len()
    }

    pub fn per_second(&self) -> f64 {
        self.operations() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn latency(mut self) -> Option<Latency> {
        self.latencies.sort_unstable();
        let p99 = *self.latencies.get(self.operations() * 99 / 100)?;
        Some(Latency {
            p99,
            slowest: *self.latencies.last()?,
        })
    }
}
