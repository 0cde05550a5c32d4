//! The clock seam: the only place that reads the time.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::SystemTime;

/// A source of time.
pub trait Clock: Debug + Send + Sync {
    /// The wall clock's time since the Unix epoch. It may jump either way.
    fn wall_micros(&self) -> u64;

    /// The time since the machine started. It never jumps, so durations are measured by it.
    fn monotonic_micros(&self) -> u64;

    /// The time by which a call times out, which must pass even where a test stops the others.
    fn timeout_micros(&self) -> u64 {
        self.monotonic_micros()
    }
}

/// The operating system's clocks.
#[derive(Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    #[expect(clippy::disallowed_methods, reason = "this is the seam")]
    fn wall_micros(&self) -> u64 {
        let elapsed = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
        // A clock that is set before 1970 reads as 1970.
        elapsed.map_or(0, |elapsed| elapsed.as_micros() as u64)
    }

    fn monotonic_micros(&self) -> u64 {
        micros_since_boot()
    }
}

/// Unlike `Instant`, this counts while the machine sleeps, and all processes share it.
#[cfg(unix)]
fn micros_since_boot() -> u64 {
    #[cfg(target_os = "linux")]
    const MONOTONIC: libc::clockid_t = libc::CLOCK_BOOTTIME;
    #[cfg(not(target_os = "linux"))]
    const MONOTONIC: libc::clockid_t = libc::CLOCK_MONOTONIC;
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes to `time`, which is valid and exclusively borrowed.
    let status = unsafe { libc::clock_gettime(MONOTONIC, &raw mut time) };
    assert_eq!(status, 0, "the system has no monotonic clock");
    time.tv_sec as u64 * 1_000_000 + time.tv_nsec as u64 / 1000
}

/// The performance counter, too, counts while the machine sleeps, and all processes share it.
#[cfg(windows)]
fn micros_since_boot() -> u64 {
    use windows_sys::Win32::System::Performance::{
        QueryPerformanceCounter, QueryPerformanceFrequency,
    };
    let (mut ticks, mut ticks_per_second) = (0, 0);
    // SAFETY: each call only writes to its number, which is valid and exclusively borrowed.
    let has_counted = unsafe {
        QueryPerformanceCounter(&raw mut ticks) != 0
            && QueryPerformanceFrequency(&raw mut ticks_per_second) != 0
    };
    assert!(has_counted, "the system has no monotonic clock");
    (i128::from(ticks) * 1_000_000 / i128::from(ticks_per_second)) as u64
}

/// A wall clock and a monotonic one, which move only when they are told to. Clones share them.
#[derive(Clone, Debug)]
pub struct SimClock(Arc<Times>);

#[derive(Debug)]
struct Times {
    wall_micros: AtomicU64,
    monotonic_micros: AtomicU64,
}

impl SimClock {
    /// Clocks that both show this time.
    pub fn at_micros(micros: u64) -> Self {
        Self(Arc::new(Times {
            wall_micros: micros.into(),
            monotonic_micros: micros.into(),
        }))
    }

    /// Lets time pass on both clocks.
    pub fn advance_micros(&self, micros: u64) {
        self.0.wall_micros.fetch_add(micros, SeqCst);
        self.0.monotonic_micros.fetch_add(micros, SeqCst);
    }

    /// Lets time pass on both clocks.
    pub fn advance_seconds(&self, seconds: u64) {
        self.advance_micros(seconds * 1_000_000);
    }

    /// Sets the wall clock ahead, or back if `seconds` is negative. No time passes.
    pub fn step_wall_seconds(&self, seconds: i64) {
        let micros = self
            .wall_micros()
            .saturating_add_signed(seconds * 1_000_000);
        self.0.wall_micros.store(micros, SeqCst);
    }

    /// Has these clocks show what `other` does, without sharing its future.
    pub fn set_like(&self, other: &Self) {
        self.0.wall_micros.store(other.wall_micros(), SeqCst);
        (self.0.monotonic_micros).store(other.monotonic_micros(), SeqCst);
    }
}

impl Default for SimClock {
    /// Clocks at 1,800,000,000 seconds, which is in January 2027.
    fn default() -> Self {
        Self::at_micros(1_800_000_000_000_000)
    }
}

impl Clock for SimClock {
    fn wall_micros(&self) -> u64 {
        self.0.wall_micros.load(SeqCst)
    }

    fn monotonic_micros(&self) -> u64 {
        self.0.monotonic_micros.load(SeqCst)
    }
}
