//! The clock seam: the only place that reads the time.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::SystemTime;

/// A source of wall-clock time. It may jump either way.
pub trait Clock: Debug + Send + Sync {
    /// The time since the Unix epoch.
    fn now_micros(&self) -> u64;
}

/// The operating system's clock.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "this is the seam")]
    fn now_micros(&self) -> u64 {
        let elapsed = SystemTime::now()
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        elapsed.as_secs() * 1_000_000 + u64::from(elapsed.subsec_micros())
    }
}

/// A clock that stands still while its source is behind, and so never runs backward.
pub(crate) struct ForwardClock {
    source: Arc<dyn Clock>,
    latest_micros: AtomicU64,
}

impl ForwardClock {
    pub(crate) fn new(source: Arc<dyn Clock>) -> Self {
        Self {
            source,
            latest_micros: AtomicU64::new(0),
        }
    }

    pub(crate) fn now_micros(&self) -> u64 {
        let now = self.source.now_micros();
        now.max(self.latest_micros.fetch_max(now, SeqCst))
    }

    /// Takes note of a time that the store has already seen.
    pub(crate) fn observe(&self, time_micros: u64) {
        self.latest_micros.fetch_max(time_micros, SeqCst);
    }
}
