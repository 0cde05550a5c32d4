//! Runs calls that may block or take long away from the async threads, which serve point reads.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use lumbung::{Container, PartitionKey, Pending};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::RequestError;

/// A bounded number of blocking threads, with a bounded queue before them.
pub struct BoundedPool {
    /// What it runs, in the plural.
    name: &'static str,
    /// The most calls that may run or wait, and a permit for each.
    slots_max: usize,
    slots: Arc<Semaphore>,
    threads: Arc<Semaphore>,
    running_per_key_max: usize,
    /// The per-key queues, by the hash of a container and a key. Two that collide only share a
    /// queue. Each call that waits in a queue or runs from it holds one strong reference.
    key_queues: Mutex<HashMap<u64, Weak<Semaphore>>>,
    hasher: RandomState,
}

impl BoundedPool {
    pub(crate) fn new(name: &'static str, running_max: usize, waiting_max: usize) -> Self {
        let slots_max = (running_max.saturating_add(waiting_max)).min(Semaphore::MAX_PERMITS);
        Self {
            name,
            slots_max,
            slots: Arc::new(Semaphore::new(slots_max)),
            threads: Arc::new(Semaphore::new(running_max.min(slots_max))),
            running_per_key_max: 1,
            key_queues: Mutex::default(),
            hasher: RandomState::new(),
        }
    }

    pub(crate) fn running_per_key_max(mut self, calls: usize) -> Self {
        self.running_per_key_max = calls;
        self
    }

    /// Runs `work` on a thread, or fails at once if the queue is full. Dropping the future
    /// withdraws `work` if it has not begun.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, RequestError> {
        self.run_holding(self.slot()?, work).await
    }

    /// Like [`run`](Self::run), for work that locks the logical partition `key`. It first waits,
    /// without a thread, in that key's own queue, which may take half of the pool's slots. So the
    /// calls behind one long transaction leave threads and slots to other keys.
    pub async fn run_keyed<T: Send + 'static>(
        &self,
        container: &Container,
        key: Option<&PartitionKey>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, RequestError> {
        self.run_holding(self.keyed_slot(container, key).await?, work)
            .await
    }

    /// Like [`run_keyed`](Self::run_keyed), for one write, which has had its turn when this ends.
    /// One that `is_light` is submitted on the async thread, since handing it to another costs more
    /// than the write, and gets a thread only if it has to wait.
    pub async fn submit<T: Send + 'static, E: From<RequestError> + Send + 'static>(
        &self,
        container: &Container,
        key: Option<&PartitionKey>,
        is_light: bool,
        submit: impl FnOnce() -> Result<Pending<T>, E> + Send + 'static,
    ) -> Result<Pending<T>, E> {
        let slot = self.keyed_slot(container, key).await?;
        if !is_light {
            return self
                .run_holding(slot, || submit().map(Pending::wait_for_turn))
                .await?;
        }
        let permits = (slot, acquire(self.threads.clone()).await);
        match submit()? {
            pending if pending.is_queued() => {
                Ok(on_thread(permits, || pending.wait_for_turn()).await?)
            }
            pending => Ok(pending),
        }
    }

    /// How many calls run or wait now.
    pub(crate) fn in_flight(&self) -> usize {
        self.slots_max - self.slots.available_permits()
    }

    fn slot(&self) -> Result<OwnedSemaphorePermit, RequestError> {
        (self.slots.clone().try_acquire_owned()).map_err(|_| RequestError::Busy(self.name))
    }

    async fn keyed_slot(
        &self,
        container: &Container,
        key: Option<&PartitionKey>,
    ) -> Result<[OwnedSemaphorePermit; 2], RequestError> {
        let queue = self.key_queue(container, key);
        if Arc::strong_count(&queue) > self.slots_max.div_ceil(2) {
            return Err(RequestError::KeyBusy(self.name));
        }
        Ok([self.slot()?, acquire(queue).await])
    }

    /// The calls on a container whose key is not known share one queue.
    fn key_queue(&self, container: &Container, key: Option<&PartitionKey>) -> Arc<Semaphore> {
        let hash = (self.hasher).hash_one((container.database().name(), container.name(), key));
        let mut queues = self.key_queues.lock();
        if let Some(queue) = queues.get(&hash).and_then(Weak::upgrade) {
            return queue;
        }
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let queue = Arc::new(Semaphore::new(self.running_per_key_max));
        queues.insert(hash, Arc::downgrade(&queue));
        queue
    }

    async fn run_holding<T: Send + 'static>(
        &self,
        slot: impl Send + 'static,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, RequestError> {
        on_thread((slot, acquire(self.threads.clone()).await), work).await
    }
}

/// The thread holds the permits, not the future: it runs on when the client has gone.
async fn on_thread<T: Send + 'static>(
    permits: impl Send + 'static,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, RequestError> {
    let thread = tokio::task::spawn_blocking(move || {
        let _permits = permits;
        work()
    });
    thread.await.map_err(RequestError::Panicked)
}

pub(crate) async fn acquire(semaphore: Arc<Semaphore>) -> OwnedSemaphorePermit {
    (semaphore.acquire_owned().await).unwrap_or_else(|_| unreachable!("no semaphore is closed"))
}
