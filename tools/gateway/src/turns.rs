//! A queue for each logical partition, in which requests wait without a thread.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use lumbung::{Container, PartitionKey};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

pub(crate) struct Turns {
    /// How many calls on one logical partition may have their turn at once.
    running_max: usize,
    hasher: RandomState,
    /// By the hash of a container and a key. Two that collide only share a queue.
    queues: Mutex<HashMap<u64, Weak<Semaphore>>>,
}

impl Turns {
    pub(crate) fn new(running_max: usize) -> Self {
        Self {
            running_max,
            hasher: RandomState::new(),
            queues: Mutex::default(),
        }
    }

    /// Each call that waits in the queue, or has its turn, holds one reference to it. Calls whose
    /// key is not known share one.
    pub(crate) fn queue(
        &self,
        container: &Container,
        key: Option<&PartitionKey>,
    ) -> Arc<Semaphore> {
        let name = (self.hasher).hash_one((container.database().name(), container.name(), key));
        let mut queues = self.queues.lock();
        if let Some(queue) = queues.get(&name).and_then(Weak::upgrade) {
            return queue;
        }
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let queue = Arc::new(Semaphore::new(self.running_max));
        queues.insert(name, Arc::downgrade(&queue));
        queue
    }
}
