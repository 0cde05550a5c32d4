//! A clock that moves only when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use lumbung_lsm::Clock;

/// A clock that stands still, and jumps either way on request. Clones share one time.
#[derive(Clone, Debug)]
pub struct SimClock(Arc<AtomicU64>);

impl SimClock {
    /// A clock that shows this time since the Unix epoch.
    pub fn at_micros(micros: u64) -> Self {
        Self(Arc::new(micros.into()))
    }

    /// Jumps to a time since the Unix epoch.
    pub fn set_micros(&self, micros: u64) {
        self.0.store(micros, SeqCst);
    }

    /// Jumps ahead, or back if `seconds` is negative.
    pub fn jump_seconds(&self, seconds: i64) {
        let micros = seconds.saturating_mul(1_000_000);
        self.set_micros(self.now_micros().saturating_add_signed(micros));
    }
}

impl Default for SimClock {
    /// A clock at 1,800,000,000 seconds, which is in January 2027.
    fn default() -> Self {
        Self::at_micros(1_800_000_000_000_000)
    }
}

impl Clock for SimClock {
    fn now_micros(&self) -> u64 {
        self.0.load(SeqCst)
    }
}
