//! What the server has lately been asked: its last requests, and its load in each second.
//!
//! Each thread records in a shard of its own, so its lock is contended only while someone reads.
//! Rings reuse their entries, so once they are warm a request allocates nothing.

mod load;
mod requests;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

use self::load::Seconds;
pub use self::load::{LOAD_SECONDS_MAX, Load};
use self::requests::Ring;
pub use self::requests::{PastRequest, RECENT_REQUESTS_MAX};
use crate::request_log::RequestRecord;

const SHARDS_MAX: usize = 64;

static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);
thread_local! {
    static THREAD_NUMBER: usize = THREADS_SEEN.fetch_add(1, Relaxed);
}

/// The recent past of a [`Server`](crate::Server), in bounded memory.
pub struct History {
    shards: Box<[Mutex<Shard>]>,
}

/// Aligned so that no two share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Shard {
    seconds: Seconds,
    requests: Ring,
    /// Kept apart too, since a busy server's successes would push them out within milliseconds.
    failures: Ring,
}

impl History {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            shards: (0..cores.min(SHARDS_MAX))
                .map(|_| Mutex::default())
                .collect(),
        }
    }

    /// Of a request that is not `is_listed`, only the charge and any throttling count.
    pub(crate) fn record(&self, request: &RequestRecord<'_>, is_listed: bool, now: SystemTime) {
        let place = THREAD_NUMBER.with(|number| number % self.shards.len());
        let Some(shard) = self.shards.get(place) else {
            return;
        };
        let (time, mut shard) = (
            now.duration_since(UNIX_EPOCH).unwrap_or_default(),
            shard.lock(),
        );
        shard.seconds.add(time.as_secs(), request, is_listed);
        if is_listed {
            shard.requests.push(time, request);
            if request.status >= 400 {
                shard.failures.push(time, request);
            }
        }
    }

    /// The last [`RECENT_REQUESTS_MAX`] requests, or failed requests, newest first.
    pub fn requests(&self, only_failures: bool) -> Vec<PastRequest> {
        let mut all = Vec::new();
        for shard in &self.shards {
            let shard = shard.lock();
            let ring = if only_failures {
                &shard.failures
            } else {
                &shard.requests
            };
            all.extend(ring.newest_first().cloned());
        }
        all.sort_by_key(|request| std::cmp::Reverse(request.time_micros));
        all.truncate(RECENT_REQUESTS_MAX);
        all
    }

    /// The load in each of the [`LOAD_SECONDS_MAX`] whole seconds before `end_second` of Unix time,
    /// oldest first.
    pub fn load(&self, end_second: u64) -> Vec<Load> {
        let seconds = end_second.saturating_sub(LOAD_SECONDS_MAX)..end_second;
        let mut sums = Vec::from_iter(seconds.clone().map(|_| Load::default()));
        for shard in &self.shards {
            let shard = shard.lock();
            for (second, sum) in seconds.clone().zip(&mut sums) {
                *sum += shard.seconds.get(second);
            }
        }
        sums
    }
}
