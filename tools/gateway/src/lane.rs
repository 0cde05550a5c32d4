//! Runs calls that may block or take long away from the threads that serve point reads.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::refusal::{Refusal, Result};

/// A bounded number of threads, with a bounded queue before them.
pub(crate) struct Lane {
    /// What it runs, in the plural.
    name: &'static str,
    places_max: usize,
    places: Arc<Semaphore>,
    threads: Arc<Semaphore>,
}

impl Lane {
    pub(crate) fn new(name: &'static str, running_max: usize, waiting_max: usize) -> Self {
        let places_max = running_max
            .saturating_add(waiting_max)
            .min(Semaphore::MAX_PERMITS);
        Self {
            name,
            places_max,
            places: Arc::new(Semaphore::new(places_max)),
            threads: Arc::new(Semaphore::new(running_max.min(places_max))),
        }
    }

    /// Dropping the future withdraws `work` if it has not begun.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.run_from(self.place()?, work).await
    }

    /// For work that takes the lock of a logical partition. Without its `queue`, the calls that
    /// wait for one long transaction would take every thread, or every place, from other keys.
    pub(crate) async fn run_in_turn<T: Send + 'static>(
        &self,
        queue: Arc<Semaphore>,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if Arc::strong_count(&queue) > self.places_max.div_ceil(2) {
            return Err(Refusal::busy(&format!(
                "{} on this partition key",
                self.name
            )));
        }
        let place = self.place()?;
        let turn = queue.acquire_owned().await.map_err(Refusal::internal)?;
        let held = move || {
            let _turn = turn;
            work()
        };
        self.run_from(place, held).await
    }

    fn place(&self) -> Result<OwnedSemaphorePermit> {
        (self.places.clone().try_acquire_owned()).map_err(|_| Refusal::busy(self.name))
    }

    async fn run_from<T: Send + 'static>(
        &self,
        place: OwnedSemaphorePermit,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let thread = self
            .threads
            .clone()
            .acquire_owned()
            .await
            .map_err(Refusal::internal)?;
        // The thread holds the permits, since it runs on when the client has gone.
        let held = move || {
            let _permits = (place, thread);
            work()
        };
        tokio::task::spawn_blocking(held)
            .await
            .map_err(Refusal::internal)?
    }

    /// How many calls run or wait now.
    pub(crate) fn load(&self) -> usize {
        self.places_max - self.places.available_permits()
    }
}
