//! The clock for users' tests.

use std::time::{Duration, SystemTime};

use lumbung_lsm::{Clock, SimClock, SystemClock};

use crate::time::{from_micros, to_micros};

/// A clock that stands still until a test moves it. Its clones are one and the same clock.
///
/// It gives `_ts` and `GetCurrentDateTime`, expires items and the feed's history, and refills a
/// throughput. Timeouts still count real time.
///
/// ```
/// use std::time::Duration;
/// use lumbung::{ContainerDefinition, DefaultTtl, Json, Options, TestClock};
///
/// let clock = TestClock::new();
/// let store = Options::new().clock(&clock).in_memory()?;
/// let definition = ContainerDefinition::new("logins", ["/id"]).default_ttl(DefaultTtl::Seconds(3600));
/// let logins = store.create_database("app")?.create_container(definition)?;
///
/// logins.create(Json(r#"{"id": "kiosk"}"#))?;
/// clock.advance(Duration::from_secs(3600));
/// assert!(logins.read("kiosk", "kiosk")?.is_none());
/// # Ok::<(), lumbung::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TestClock(SimClock);

impl TestClock {
    /// A clock that stands at the start of the present second.
    pub fn new() -> Self {
        let seconds = SystemClock.wall_micros() / 1_000_000;
        Self::at(from_micros(seconds * 1_000_000))
    }

    /// A clock that stands at `time`, or at the start of 1970 if that is later.
    pub fn at(time: SystemTime) -> Self {
        let clock = Self(SimClock::at_micros(0));
        clock.advance(Duration::from_micros(to_micros(time)));
        clock
    }

    /// The time that it shows.
    pub fn now(&self) -> SystemTime {
        from_micros(self.0.wall_micros())
    }

    /// Lets time pass, up to the end of the year 9999. Reads follow at once, and background work
    /// within a second or in [`Store::settle`](crate::Store::settle).
    pub fn advance(&self, duration: Duration) {
        const END_MICROS: u64 = 253_402_300_799_000_000;
        let left_micros = END_MICROS.saturating_sub(self.0.wall_micros());
        (self.0).advance_micros(duration.as_micros().min(left_micros.into()) as u64);
    }

    pub(crate) fn source(&self) -> impl Clock + use<> {
        Source(self.0.clone())
    }
}

impl Default for TestClock {
    fn default() -> Self {
        Self::new()
    }
}

#[derive(Debug)]
struct Source(SimClock);

impl Clock for Source {
    fn wall_micros(&self) -> u64 {
        self.0.wall_micros()
    }

    fn monotonic_micros(&self) -> u64 {
        self.0.monotonic_micros()
    }

    fn timeout_micros(&self) -> u64 {
        SystemClock.monotonic_micros()
    }
}
