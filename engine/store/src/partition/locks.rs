//! One lock for each logical partition, so that no partition key ever waits for another.
//!
//! A transaction waits only for a lock that is above all that it holds, so there is no deadlock.
//! For any other it lets go of all, and takes them again in order.
//!
//! A waiter is a thread, or a callback that needs none. Threads race for a lock, which spares a hot
//! key a context switch for each write. Once a callback waits, the lock is handed on first come,
//! first served, so that no later write overtakes a submitted one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;
use std::sync::{Arc, PoisonError};

use super::sync::{Condvar, Mutex, MutexGuard, mpsc};

const STRIPES: usize = 32;

/// A container's number, and then a hash of a key. Two that collide only share a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LockName(u128);

impl LockName {
    pub(crate) fn new(container: u32, key: &[u8]) -> Self {
        Self(u128::from(container) << 96 | xxhash_rust::xxh3::xxh3_128(key) >> 32)
    }
}

/// Is called by the last holder once the lock is its own. It must not block.
type Heir = Box<dyn FnOnce() + Send>;

/// The locks that are held now.
#[derive(Default)]
pub(crate) struct Locks([Stripe; STRIPES]);

#[derive(Default)]
struct Stripe {
    held: Mutex<BTreeMap<LockName, Waiters>>,
    /// Notified when a lock that threads race for is released or handed on.
    released: Condvar,
}

#[derive(Default)]
struct Waiters {
    has_racers: bool,
    /// Present from the first callback on, until the lock is free again.
    heirs: Option<VecDeque<Heir>>,
}

impl Locks {
    fn stripe(&self, name: LockName) -> (&Condvar, MutexGuard<'_, BTreeMap<LockName, Waiters>>) {
        #[expect(clippy::indexing_slicing, reason = "a remainder of the length")]
        let Stripe { held, released } = &self.0[name.0 as usize % STRIPES];
        (
            released,
            held.lock().unwrap_or_else(PoisonError::into_inner),
        )
    }

    /// Blocks until each lock of `container` that is held now has been released once.
    pub(crate) fn wait_for_holders(self: &Arc<Self>, container: u32) {
        let mut names = Vec::new();
        for Stripe { held, .. } in &self.0 {
            let held = held.lock().unwrap_or_else(PoisonError::into_inner);
            names.extend(held.keys().filter(|name| name.0 >> 96 == container.into()));
        }
        for name in names {
            // As an heir, since a thread that races for a hot key might never win.
            let (sender, receiver) = mpsc::channel();
            let mut set = LockSet::new(self.clone());
            set.missed.insert(name);
            set.complete_then(Box::new(move |set| _ = sender.send(set)));
            drop(receiver.recv());
        }
    }

    fn take(&self, name: LockName, may_wait: bool) -> bool {
        let (released, mut held) = self.stripe(name);
        while let Some(waiters) = held.get_mut(&name) {
            if !may_wait {
                return false;
            } else if let Some(heirs) = &mut waiters.heirs {
                let (sender, receiver) = mpsc::channel();
                heirs.push_back(Box::new(move || _ = sender.send(())));
                drop(held);
                return receiver.recv().is_ok();
            }
            waiters.has_racers = true;
            held = released.wait(held).unwrap_or_else(PoisonError::into_inner);
        }
        held.insert(name, Waiters::default());
        true
    }

    fn release(&self, name: LockName) {
        let (released, mut held) = self.stripe(name);
        let Some(waiters) = held.get_mut(&name) else {
            unreachable!("a lock is released once, by its holder");
        };
        let has_racers = mem::take(&mut waiters.has_racers);
        let heir = waiters.heirs.as_mut().and_then(VecDeque::pop_front);
        if heir.is_none() {
            held.remove(&name);
        }
        drop(held);
        if has_racers {
            released.notify_all();
        }
        heir.into_iter().for_each(|heir| heir());
    }
}

/// The locks of one transaction. Dropping it releases them.
pub(crate) struct LockSet {
    locks: Arc<Locks>,
    /// The highest that it holds. It is kept apart so that a single lock needs no allocation.
    highest: Option<LockName>,
    lower: BTreeSet<LockName>,
    /// Those that it has asked for, and could not wait for.
    missed: BTreeSet<LockName>,
}

impl LockSet {
    pub(crate) fn new(locks: Arc<Locks>) -> Self {
        Self {
            locks,
            highest: None,
            lower: BTreeSet::new(),
            missed: BTreeSet::new(),
        }
    }

    /// Takes one more lock. Returns false if that needs a wait which is not allowed, or could deadlock.
    pub(crate) fn add(&mut self, name: LockName, may_wait: bool) -> bool {
        if self.highest == Some(name) || self.lower.contains(&name) {
            return true;
        }
        let is_taken = self.locks.take(name, may_wait && self.highest < Some(name));
        if is_taken {
            self.missed.remove(&name);
            self.note_held(name);
        } else {
            self.missed.insert(name);
        }
        is_taken
    }

    fn note_held(&mut self, name: LockName) {
        self.lower.extend(self.highest.min(Some(name)));
        self.highest = self.highest.max(Some(name));
    }

    /// Gets ready to take the missed locks in order: what it holds above the first is missed too.
    fn retreat(&mut self) {
        while let Some((highest, first)) = self.highest.zip(self.missed.first())
            && highest > *first
        {
            self.highest = self.lower.pop_last();
            self.locks.release(highest);
            self.missed.insert(highest);
        }
    }

    /// Blocks until it holds all that it has asked for. Others may have held any of them meanwhile.
    pub(crate) fn complete(&mut self) {
        self.retreat();
        while let Some(name) = self.missed.pop_first() {
            self.add(name, true);
        }
    }

    /// Like [`LockSet::complete`], without a thread: calls `then` now, or from the last holder.
    pub(crate) fn complete_then(mut self, then: Box<dyn FnOnce(Self) + Send>) {
        self.retreat();
        let locks = self.locks.clone();
        while let Some(name) = self.missed.pop_first() {
            let (_, mut held) = locks.stripe(name);
            // Nothing can drop the set before the lock is its own.
            self.note_held(name);
            if let Some(waiters) = held.get_mut(&name) {
                let heirs = waiters.heirs.get_or_insert_default();
                return heirs.push_back(Box::new(|| self.complete_then(then)));
            }
            held.insert(name, Waiters::default());
        }
        then(self);
    }
}

impl Drop for LockSet {
    fn drop(&mut self) {
        (self.lower.iter().chain(&self.highest)).for_each(|name| self.locks.release(*name));
    }
}
