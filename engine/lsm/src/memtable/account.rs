//! Counts the memory of one memtable against the store's budget.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::memory_budget::MemoryLedger;

/// However small the budget, the index of the largest row must fit.
const INDEX_BYTES_MAX_FLOOR: usize = 64 << 20;

/// One memtable's part of the budget, until the memtable is dropped.
pub(crate) struct Account {
    ledger: MemoryLedger,
    balance: Mutex<Balance>,
}

#[derive(Default)]
struct Balance {
    bytes: usize,
    flush_bytes: usize,
    is_closed: bool,
}

impl Account {
    pub(super) fn open(ledger: &MemoryLedger) -> Self {
        Self {
            ledger: ledger.clone(),
            balance: Mutex::default(),
        }
    }

    /// Its bytes that a flush would free.
    pub(crate) fn bytes(&self) -> usize {
        let balance = self.balance.lock();
        if balance.is_closed { 0 } else { balance.bytes }
    }

    pub(crate) fn add(&self, more_bytes: usize) {
        let mut balance = self.balance.lock();
        balance.bytes += more_bytes;
        self.total(&balance).fetch_add(more_bytes, Relaxed);
    }

    /// Sets aside memory that its flush will need, unless that is over.
    pub(super) fn add_for_flush(&self, more_bytes: usize) {
        let mut balance = self.balance.lock();
        if !balance.is_closed {
            balance.flush_bytes += more_bytes;
            self.ledger.0.flush_bytes.fetch_add(more_bytes, Relaxed);
        }
    }

    /// No writer lets an index grow so large, but a WAL may come from one with a larger budget.
    pub(super) fn index_bytes_max(&self) -> usize {
        (self.ledger.0.buffer_bytes_max / 2 * 3).max(INDEX_BYTES_MAX_FLOOR)
    }

    /// From now on only snapshots hold the memtable.
    pub(crate) fn close(&self) {
        let mut balance = self.balance.lock();
        self.give_back(&mut balance);
        balance.is_closed = true;
        self.total(&balance).fetch_add(balance.bytes, Relaxed);
    }

    fn give_back(&self, balance: &mut Balance) {
        self.total(balance).fetch_sub(balance.bytes, Relaxed);
        (self.ledger.0.flush_bytes).fetch_sub(std::mem::take(&mut balance.flush_bytes), Relaxed);
    }

    fn total(&self, balance: &Balance) -> &AtomicUsize {
        match balance.is_closed {
            true => &self.ledger.0.pinned_bytes,
            false => &self.ledger.0.buffered_bytes,
        }
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.give_back(&mut self.balance.lock());
    }
}
