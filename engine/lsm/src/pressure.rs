//! The write buffer's accounts, and the back-pressure that follows from them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

/// Writers are slowed from this share of a limit on.
pub(crate) const SLOW_FROM: f64 = 0.75;
/// The delay for each byte just before writers stop.
const NANOS_PER_BYTE_MAX: f64 = 100.0;
/// Delays are gathered until they are worth a sleep, and paid in portions no longer than this.
const SLEEP_NANOS: std::ops::RangeInclusive<u64> = 500_000..=20_000_000;

/// The bytes in all memtables that are not yet flushed.
#[derive(Clone, Default)]
pub(crate) struct WriteBuffer(Arc<AtomicUsize>);

impl WriteBuffer {
    pub(crate) fn bytes(&self) -> usize {
        self.0.load(Relaxed)
    }

    pub(crate) fn open_account(&self) -> Account {
        Account {
            buffer: self.clone(),
            bytes: Mutex::new(Some(0)),
        }
    }
}

/// One memtable's part of the write buffer.
pub(crate) struct Account {
    buffer: WriteBuffer,
    /// `None` once closed.
    bytes: Mutex<Option<usize>>,
}

impl Account {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.lock().unwrap_or(0)
    }

    pub(crate) fn add(&self, more_bytes: usize) {
        if let Some(bytes) = &mut *self.bytes.lock() {
            *bytes += more_bytes;
            self.buffer.0.fetch_add(more_bytes, Relaxed);
        }
    }

    /// Gives the bytes back. A snapshot that still holds the memtable must not stall writers.
    pub(crate) fn close(&self) {
        self.buffer
            .0
            .fetch_sub(self.bytes.lock().take().unwrap_or(0), Relaxed);
    }
}

/// Spreads a growing delay over writers as a limit nears, so that they rarely meet it.
#[derive(Default)]
pub(crate) struct Brake {
    owed_nanos: AtomicU64,
}

impl Brake {
    /// How long a write of `bytes` should sleep when the nearest limit is `fullness` reached.
    pub(crate) fn delay(&self, fullness: f64, bytes: usize) -> Option<Duration> {
        if fullness <= SLOW_FROM {
            return None;
        }
        let force = (fullness - SLOW_FROM) / (1.0 - SLOW_FROM);
        let nanos =
            ((force * force * NANOS_PER_BYTE_MAX * bytes as f64) as u64).min(*SLEEP_NANOS.end());
        let owed_nanos = self.owed_nanos.fetch_add(nanos, Relaxed) + nanos;
        (owed_nanos >= *SLEEP_NANOS.start())
            .then(|| Duration::from_nanos(self.owed_nanos.swap(0, Relaxed)))
    }
}
