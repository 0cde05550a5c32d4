//! Counts what each physical partition is charged, and holds it to its share of the throughput.
//!
//! A call is admitted while the budget is not overdrawn, and pays when its cost is known. So a call
//! of any size gets through in the end, and what it overdraws delays the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use lumbung_lsm::TreeId;
use parking_lot::Mutex;

use crate::charge::Charge;

/// What a physical partition has been asked to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// The sum of all charges.
    pub charge: Charge,
    /// How many calls were refused for lack of throughput.
    pub throttled: u64,
}

/// A budget that refills with time, and saves up one second's worth at most.
#[derive(Default)]
pub(crate) struct TokenBucket(Mutex<Level>);

#[derive(Default)]
struct Level {
    units: f64,
    at_micros: u64,
}

impl TokenBucket {
    /// How long until the bucket is no longer overdrawn, if it is.
    pub(crate) fn wait(&self, units_per_second: f64, now_micros: u64) -> Option<Duration> {
        let mut level = self.0.lock();
        // Threads arrive with clock readings slightly out of order, which must not refill the bucket
        // twice. So its time goes back only when the clock has, by more than a second.
        if now_micros > level.at_micros || level.at_micros - now_micros > 1_000_000 {
            let seconds = now_micros.saturating_sub(level.at_micros) as f64 / 1e6;
            *level = Level {
                units: (level.units + seconds * units_per_second).min(units_per_second),
                at_micros: now_micros,
            };
        }
        let lead_millis = (level.at_micros - now_micros) / 1000;
        (level.units <= 0.0).then(|| {
            Duration::from_millis((-level.units * 1e3 / units_per_second) as u64 + lead_millis + 1)
        })
    }

    pub(crate) fn pay(&self, charge: Charge) {
        self.0.lock().units -= charge.units();
    }
}

/// The accounts of one container's physical partitions.
#[derive(Default)]
pub(crate) struct Meter(ArcSwap<Vec<(TreeId, Arc<Account>)>>);

#[derive(Default)]
struct Account {
    hundredths: AtomicU64,
    throttled: AtomicU64,
    bucket: TokenBucket,
}

impl Meter {
    /// A meter that goes on with the same accounts.
    pub(crate) fn share(&self) -> Self {
        Self(ArcSwap::new(self.0.load_full()))
    }

    /// The usage of each physical partition that has had any, also of those since split.
    pub(crate) fn usages(&self) -> Vec<(TreeId, Usage)> {
        self.0
            .load()
            .iter()
            .map(|(id, _)| (*id, self.usage(*id)))
            .collect()
    }

    pub(crate) fn usage(&self, partition: TreeId) -> Usage {
        self.with_account(partition, |account| Usage {
            charge: Charge::hundredths(account.hundredths.load(Relaxed)),
            throttled: account.throttled.load(Relaxed),
        })
    }

    /// How long a call on `partition` must wait, for its own bucket or for a `shared_wait`, if at all.
    pub(crate) fn wait(
        &self,
        partition: TreeId,
        units_per_second: f64,
        now_micros: u64,
        shared_wait: Option<Duration>,
    ) -> Option<Duration> {
        self.with_account(partition, |account| {
            let wait = account
                .bucket
                .wait(units_per_second, now_micros)
                .max(shared_wait);
            wait.inspect(|_| _ = account.throttled.fetch_add(1, Relaxed))
        })
    }

    #[inline]
    pub(crate) fn pay(&self, partition: TreeId, charge: Charge, is_limited: bool) {
        self.with_account(partition, |account| {
            account.hundredths.fetch_add(charge.hundredths, Relaxed);
            if is_limited {
                account.bucket.pay(charge);
            }
        });
    }

    #[inline]
    fn with_account<T>(&self, partition: TreeId, use_it: impl FnOnce(&Account) -> T) -> T {
        loop {
            let accounts = self.0.load();
            let index = accounts.binary_search_by_key(&partition, |(id, _)| *id);
            if let Some((_, account)) = index.ok().and_then(|index| accounts.get(index)) {
                return use_it(account);
            }
            let mut grown = Vec::clone(&accounts);
            grown.insert(
                index.unwrap_or_else(|index| index),
                (partition, Arc::default()),
            );
            self.0.compare_and_swap(&*accounts, Arc::new(grown));
        }
    }
}
