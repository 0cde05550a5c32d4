//! Times as callers give them, and as the engine counts them: in microseconds since the Unix epoch.

use std::time::{Duration, SystemTime};

/// A time before the epoch gives 0.
pub(crate) fn to_micros(time: SystemTime) -> u64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    since.map_or(0, |since| since.as_micros().try_into().unwrap_or(u64::MAX))
}

/// A count that the system's time cannot hold gives the epoch.
pub(crate) fn from_micros(micros: u64) -> SystemTime {
    let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(micros));
    time.unwrap_or(SystemTime::UNIX_EPOCH)
}
