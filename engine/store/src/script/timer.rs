//! The time that a script has left.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use lumbung_lsm::Clock;

use crate::catalog::ContainerState;

/// Counts only the clock's steps forward, so that setting it back gives a script no more time.
pub(super) struct Timer {
    clock: Arc<dyn Clock>,
    limit: Duration,
    /// When it was last read, and what was left then. It starts at the first reading.
    last: Cell<Option<(u64, Duration)>>,
}

impl Timer {
    pub(super) fn new(container: &ContainerState) -> Self {
        Self {
            clock: container.engine().options().clock.clone(),
            limit: container.services.options.script_timeout,
            last: Cell::new(None),
        }
    }

    pub(super) fn left(&self) -> Duration {
        let now_micros = self.clock.now_micros();
        let (then_micros, left) = self.last.get().unwrap_or((now_micros, self.limit));
        let left = left.saturating_sub(Duration::from_micros(
            now_micros.saturating_sub(then_micros),
        ));
        self.last.set(Some((now_micros, left)));
        left
    }

    pub(super) fn reset(&self) {
        self.last.set(None);
    }
}
