//! A queue for each name, in which requests wait without a thread.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use tokio::sync::{Mutex, OwnedMutexGuard};

pub(crate) struct Turns<Name>(parking_lot::Mutex<HashMap<Name, Weak<Mutex<()>>>>);

impl<Name: Eq + Hash> Turns<Name> {
    pub(crate) fn new() -> Self {
        Self(parking_lot::Mutex::default())
    }

    /// Waits until all earlier turns of this name have been dropped.
    pub(crate) async fn take(&self, name: Name) -> OwnedMutexGuard<()> {
        self.queue(name).lock_owned().await
    }

    fn queue(&self, name: Name) -> Arc<Mutex<()>> {
        let mut queues = self.0.lock();
        if let Some(queue) = queues.get(&name).and_then(Weak::upgrade) {
            return queue;
        }
        if queues.len() == queues.capacity() {
            queues.retain(|_, queue| queue.strong_count() > 0);
        }
        let queue = Arc::default();
        queues.insert(name, Arc::downgrade(&queue));
        queue
    }
}
