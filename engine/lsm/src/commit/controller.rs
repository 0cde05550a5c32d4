//! The write controller: how near the write buffer, the WAL and a tree's runs are to their limits.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use event_listener::Event;

use crate::memory_budget::MemoryLedger;
use crate::options::Options;

/// A flush begins at this share of the write buffer, and writers are slowed from twice that on.
/// So they fill the next memtable while one is flushed, and the flush thread need not wait for them.
const FLUSH_FROM: f64 = 0.45;
const SLOW_FROM: f64 = 2.0 * FLUSH_FROM;
/// A tree with more runs slows its keyspace's writers.
const SLOWDOWN_RUNS: usize = 30;
/// With this many, they are slowed by the base delay.
const FULL_DELAY_RUNS: usize = 40;
/// The base delay.
const NANOS_PER_BYTE: f64 = 100.0;
/// Delays are gathered until they are worth a sleep, and paid in portions no longer than this.
const SLEEP_NANOS: std::ops::RangeInclusive<u64> = 500_000..=20_000_000;

/// Tells when to flush and when to hold writers back. It takes no lock.
pub(crate) struct WriteController {
    memory: MemoryLedger,
    wal_bytes_max: u64,
    /// Two marks in the WAL's bytes: where the part begins that a recovery would read, and its end.
    wal_needed_bytes: AtomicU64,
    wal_end_bytes: AtomicU64,
    /// The delay that writers have earned, and not yet slept.
    owed_nanos: AtomicU64,
    /// Notified when there may be more room, or none will come.
    pub(crate) room: Event,
}

impl WriteController {
    pub(crate) fn new(options: &Options, memory: MemoryLedger, wal_bytes: u64) -> Self {
        Self {
            memory,
            wal_bytes_max: options.wal_bytes_max(),
            wal_needed_bytes: AtomicU64::new(0),
            wal_end_bytes: AtomicU64::new(wal_bytes),
            owed_nanos: AtomicU64::new(0),
            room: Event::new(),
        }
    }

    pub(super) fn note_wal_end(&self, total_bytes: u64) {
        self.wal_end_bytes.store(total_bytes, SeqCst);
    }

    pub(crate) fn note_wal_trimmed(&self, total_bytes: u64) {
        self.wal_needed_bytes.fetch_max(total_bytes, SeqCst);
        self.room.notify(usize::MAX);
    }

    pub(crate) fn wal_end_bytes(&self) -> u64 {
        self.wal_end_bytes.load(SeqCst)
    }

    fn wal_bytes(&self) -> u64 {
        (self.wal_end_bytes()).saturating_sub(self.wal_needed_bytes.load(SeqCst))
    }

    /// How much of the write buffer a flush should free now.
    pub(crate) fn bytes_to_flush(&self) -> Option<usize> {
        let bytes = self.memory.buffered_bytes();
        (bytes as f64 >= self.memory.buffered_bytes_max() as f64 * FLUSH_FROM).then_some(bytes / 4)
    }

    /// If the WAL is too long, the mark before which no memtable should go on holding it back.
    pub(crate) fn wal_bytes_to_trim(&self) -> Option<u64> {
        (self.wal_bytes() >= self.wal_bytes_max)
            .then(|| self.wal_end_bytes() - self.wal_bytes_max / 2)
    }

    pub(crate) fn is_flush_due(&self) -> bool {
        self.bytes_to_flush().is_some() || self.wal_bytes_to_trim().is_some()
    }

    /// How near the write buffer or the WAL is to its limit, which is 1.
    fn fullness(&self) -> f64 {
        let buffer = self.memory.buffered_bytes() as f64 / self.memory.buffered_bytes_max() as f64;
        buffer.max(self.wal_bytes() as f64 / (2 * self.wal_bytes_max) as f64)
    }

    /// Whether a write to a keyspace with that many `runs` in a tree would be held back.
    pub(crate) fn is_slowed(&self, runs: usize) -> bool {
        self.fullness() > SLOW_FROM || runs > SLOWDOWN_RUNS
    }

    pub(crate) fn is_stalled(&self) -> bool {
        self.fullness() >= 1.0
    }

    /// How long a write of `bytes` to a keyspace with that many `runs` in a tree should sleep. The
    /// delay grows as a limit nears, so that writers rarely meet it.
    pub(crate) fn delay(&self, runs: usize, bytes: usize) -> Option<Duration> {
        let nanos = delay_nanos(self.fullness(), runs, bytes);
        if nanos == 0 {
            return None;
        }
        let owed_nanos = self.owed_nanos.fetch_add(nanos, SeqCst) + nanos;
        (owed_nanos >= *SLEEP_NANOS.start())
            .then(|| Duration::from_nanos(self.owed_nanos.swap(0, SeqCst)))
    }
}

fn delay_nanos(fullness: f64, runs: usize, bytes: usize) -> u64 {
    let nearness = ((fullness - SLOW_FROM) / (1.0 - SLOW_FROM)).clamp(0.0, 1.0);
    let excess_runs =
        runs.saturating_sub(SLOWDOWN_RUNS) as f64 / (FULL_DELAY_RUNS - SLOWDOWN_RUNS) as f64;
    // It grows without bound, so that the last of the buffer outlasts even a slow flush.
    let force = (nearness.powi(2) / (1.0 - nearness)).max(excess_runs.powi(2));
    ((force * NANOS_PER_BYTE * bytes as f64) as u64).min(*SLEEP_NANOS.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_tenth_of_the_write_buffer_lasts_for_seconds() {
        // A write takes twice its record's bytes of a buffer of 128 MiB.
        let (record_bytes, writes) = (1 << 10, 64 << 10);
        let delay = |write| delay_nanos(f64::from(write) / f64::from(writes), 0, record_bytes);
        let delays = Vec::from_iter((0..=writes).map(delay));
        assert!(delays.is_sorted());
        assert_eq!(delay(writes * 9 / 10), 0);
        assert_eq!(delays.last(), Some(SLEEP_NANOS.end()));
        assert!(Duration::from_nanos(delays.iter().sum()) > Duration::from_secs(2));
    }
}
