//! What the server has lately been asked: its last requests, and its load in each second.
//!
//! Each thread records in a stripe of its own, so its lock is contended only while someone reads.
//! Rings reuse their entries, so once they are warm a request allocates nothing.

mod load;
mod requests;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;

pub use self::load::Load;
use self::load::{LOAD_SECONDS_MAX, Seconds};
pub use self::requests::PastRequest;
use self::requests::{RECENT_REQUESTS_MAX, Ring};
use crate::request_log::RequestRecord;

const STRIPES_MAX: usize = 64;

static THREADS_SEEN: AtomicUsize = AtomicUsize::new(0);
thread_local! {
    static THREAD_NUMBER: usize = THREADS_SEEN.fetch_add(1, Relaxed);
}

/// The recent past of a [`Server`](crate::Server), in bounded memory.
pub struct History {
    stripes: Box<[Mutex<Stripe>]>,
}

/// Aligned so that no two share a cache line.
#[derive(Default)]
#[repr(align(128))]
struct Stripe {
    seconds: Seconds,
    requests: Ring,
    /// Kept apart too, since a busy server's successes would push them out within milliseconds.
    failures: Ring,
}

impl History {
    pub(crate) fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            stripes: (0..cores.min(STRIPES_MAX))
                .map(|_| Mutex::default())
                .collect(),
        }
    }

    /// Of a request that is not `is_listed`, only the charge and any throttling count.
    pub(crate) fn record(&self, request: &RequestRecord<'_>, is_listed: bool, now: SystemTime) {
        let place = THREAD_NUMBER.with(|number| number % self.stripes.len());
        let Some(stripe) = self.stripes.get(place) else {
            return;
        };
        let (time, mut stripe) = (
            now.duration_since(UNIX_EPOCH).unwrap_or_default(),
            stripe.lock(),
        );
        stripe.seconds.add(time.as_secs(), request, is_listed);
        if is_listed {
            stripe.requests.push(time, request);
            if request.status >= 400 {
                stripe.failures.push(time, request);
            }
        }
    }

    /// The last 200 requests, or failed requests, newest first.
    pub fn requests(&self, only_failures: bool) -> Vec<PastRequest> {
        let mut all = Vec::new();
        for stripe in &self.stripes {
            let stripe = stripe.lock();
            let ring = if only_failures {
                &stripe.failures
            } else {
                &stripe.requests
            };
            all.extend(ring.newest_first().cloned());
        }
        all.sort_by_key(|request| std::cmp::Reverse(request.time_micros));
        all.truncate(RECENT_REQUESTS_MAX);
        all
    }

    /// The load in each of the 900 whole seconds before `end_second` of Unix time,
    /// oldest first.
    pub fn load(&self, end_second: u64) -> Vec<Load> {
        let seconds = end_second.saturating_sub(LOAD_SECONDS_MAX)..end_second;
        let mut sums = Vec::from_iter(seconds.clone().map(|_| Load::default()));
        for stripe in &self.stripes {
            let stripe = stripe.lock();
            for (second, sum) in seconds.clone().zip(&mut sums) {
                *sum += stripe.seconds.get(second);
            }
        }
        sums
    }
}
