//! The limits on work and memory, and the caller's way to stop a query.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use lumbung_json::{VALUE_DEPTH_MAX, Value};

use crate::error::{Error, ErrorKind, Result};
use crate::spill::SpillDisk;

/// The work that one item may cause. A unit is about one operator applied.
const ITEM_WORK_MAX: usize = 1 << 24;
const POLL_INTERVAL_WORK: usize = 512;
const BYTES_BUILT_PER_WORK: usize = 16;
const BYTES_READ_PER_WORK: usize = 128;
/// An operator may hold this much whatever others do, so that its runs are not tiny.
const SPILL_BYTES_MIN: usize = 256 << 10;
/// The pool counts whole units, so that threads seldom touch its counter.
const POOL_UNIT_BYTES: usize = 16 << 10;

/// Says whether the query must stop. Any thread that works on the query may ask.
pub(crate) type Interrupt<'a> = dyn Fn() -> bool + Sync + 'a;

/// Meters an evaluator. Every loop spends from it, and so polls the interrupt callback.
pub(crate) struct Budget<'a> {
    interrupt: Option<&'a Interrupt<'a>>,
    pub(crate) memory: MemoryBudget,
    item_work: usize,
    work_until_poll: usize,
}

impl<'a> Budget<'a> {
    pub(crate) fn new(interrupt: Option<&'a Interrupt<'a>>, memory: MemoryBudget) -> Self {
        Self {
            interrupt,
            memory,
            item_work: 0,
            work_until_poll: 0,
        }
    }

    #[inline]
    pub(crate) fn spend(&mut self, work: usize) -> Result<()> {
        self.item_work = self.item_work.saturating_add(work);
        match self.work_until_poll.checked_sub(work) {
            Some(left) => self.work_until_poll = left,
            None => self.poll()?,
        }
        Ok(())
    }

    /// Spends work that belongs to no single item.
    pub(crate) fn tick(&mut self) -> Result<()> {
        self.item_work = 0;
        self.spend(1)
    }

    pub(crate) fn poll(&mut self) -> Result<()> {
        self.work_until_poll = 0;
        if self.item_work > ITEM_WORK_MAX {
            return Err(Error::limit(
                "the query does too much work on one item; use fewer JOINs and nested \
                 subqueries, filter each JOIN in a subquery, or pass functions smaller values",
            ));
        }
        if self.interrupt.is_some_and(|interrupted| interrupted()) {
            return Err(Error::new(
                ErrorKind::Interrupted,
                "the query was interrupted",
            ));
        }
        self.work_until_poll = POLL_INTERVAL_WORK;
        Ok(())
    }

    /// Pays for a pass over existing bytes.
    pub(crate) fn read(&mut self, bytes: usize) -> Result<()> {
        self.spend(bytes / BYTES_READ_PER_WORK)
    }

    /// Checks that a value of this size may exist, before it is built.
    pub(crate) fn allow(&self, bytes: usize) -> Result<()> {
        if bytes <= self.memory.bytes_max {
            return Ok(());
        }
        Err(over_memory(
            "a value in the query",
            self.memory.bytes_max,
            "build smaller values",
        ))
    }

    /// Checks a value that was put together from existing ones.
    pub(crate) fn admit(&self, value: Value) -> Result<Value> {
        self.allow(value.memory_bytes())?;
        if value.depth() > VALUE_DEPTH_MAX {
            return Err(Error::limit(format!(
                "a value in the query nests more than {VALUE_DEPTH_MAX} levels deep"
            )));
        }
        Ok(value)
    }

    /// Checks and pays for a value that was made from scratch.
    pub(crate) fn built(&mut self, value: Value) -> Result<Value> {
        self.spend(value.memory_bytes() / BYTES_BUILT_PER_WORK)?;
        self.admit(value)
    }
}

/// The memory that all queries of a store share, and the disk that they spill to beyond it.
pub trait MemoryPool: SpillDisk + fmt::Debug {
    /// The most that it can give.
    fn bytes_max(&self) -> usize;

    /// Whether it can give this much more now.
    fn has_room(&self, bytes: usize) -> bool;

    /// Takes note that a reservation has changed its size. Small ones are left out.
    fn resize(&self, old_bytes: usize, new_bytes: usize);
}

/// The memory that all operators of one query may hold together, and the most that one value may
/// take. Clones share it, also across threads.
#[derive(Clone, Debug)]
pub struct MemoryBudget {
    bytes_max: usize,
    reserved_bytes: Arc<AtomicUsize>,
    pool: Option<Arc<dyn MemoryPool>>,
}

impl MemoryBudget {
    /// What a query gets unless its caller chooses.
    pub const BYTES_DEFAULT: usize = 128 << 20;

    /// A budget of which nothing is reserved yet. A query that needs more fails.
    pub fn new(bytes_max: usize) -> Self {
        Self {
            bytes_max,
            reserved_bytes: Arc::default(),
            pool: None,
        }
    }

    /// The same, drawn from `pool`. Operators spill to its disk when either runs short.
    pub fn within(pool: Arc<dyn MemoryPool>, bytes_max: usize) -> Self {
        Self {
            pool: Some(pool),
            ..Self::new(bytes_max)
        }
    }

    /// An empty reservation. Once the budget is used up, its error names `holder` and `remedy`.
    pub fn reserve(&self, holder: &'static str, remedy: &'static str) -> Reservation {
        Reservation {
            budget: self.clone(),
            bytes: 0,
            holder,
            remedy,
        }
    }

    pub(crate) fn reserved_bytes(&self) -> usize {
        self.reserved_bytes.load(Relaxed)
    }

    /// The size of the whole budget.
    pub fn bytes_max(&self) -> usize {
        self.bytes_max
    }

    /// The most that the query can hold without spilling, if no other runs beside it.
    pub fn share_bytes(&self) -> usize {
        (self.pool.as_ref()).map_or(self.bytes_max, |pool| pool.bytes_max().min(self.bytes_max))
    }
}

/// The part of a [`MemoryBudget`] that one operator or scan holds. Dropping it gives that part back.
#[derive(Debug)]
pub struct Reservation {
    budget: MemoryBudget,
    bytes: usize,
    holder: &'static str,
    remedy: &'static str,
}

impl Reservation {
    /// Takes more of the budget, or fails if too little is left. It may overdraw the pool, so that
    /// no query fails for what others hold. Those that can spill then do.
    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        let budget = &self.budget;
        let within = |reserved: usize| {
            (reserved.checked_add(bytes)).filter(|total| *total <= budget.bytes_max)
        };
        (budget.reserved_bytes.fetch_update(Relaxed, Relaxed, within))
            .map_err(|_| over_memory(self.holder, budget.bytes_max, self.remedy))?;
        self.set_bytes(self.bytes + bytes);
        Ok(())
    }

    /// Takes more even if too little is left, for a holder that keeps to a bound of its own.
    pub fn overdraw(&mut self, bytes: usize) {
        self.budget.reserved_bytes.fetch_add(bytes, Relaxed);
        self.set_bytes(self.bytes + bytes);
    }

    /// Whether a holder that can spill may take this much more without doing so.
    pub fn has_room(&self, bytes: usize) -> bool {
        let budget = &self.budget;
        let total = budget.reserved_bytes.load(Relaxed).saturating_add(bytes);
        let Some(pool) = &budget.pool else {
            return total <= budget.bytes_max;
        };
        // The last quarter of the budget is left to what cannot spill.
        self.bytes + bytes <= SPILL_BYTES_MIN.min(budget.bytes_max / 8)
            || total <= budget.bytes_max / 4 * 3 && pool.has_room(bytes)
    }

    /// Where to spill. Without a disk, this is the error that the budget is used up.
    pub(crate) fn disk(&self) -> Result<&dyn SpillDisk> {
        (self
            .budget
            .pool
            .as_ref()
            .map(|pool| &**pool as &dyn SpillDisk))
        .ok_or_else(|| over_memory(self.holder, self.budget.bytes_max, self.remedy))
    }

    pub(crate) fn can_spill(&self) -> bool {
        self.budget.pool.is_some()
    }

    /// How much it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives back some of what it holds. More than that is a bug, and panics.
    pub fn shrink(&mut self, bytes: usize) {
        assert!(
            bytes <= self.bytes,
            "{} frees more than it holds",
            self.holder
        );
        self.budget.reserved_bytes.fetch_sub(bytes, Relaxed);
        self.set_bytes(self.bytes - bytes);
    }

    fn set_bytes(&mut self, bytes: usize) {
        let [old, new] = [self.bytes, bytes].map(|bytes| bytes - bytes % POOL_UNIT_BYTES);
        if let Some(pool) = self.budget.pool.as_ref().filter(|_| old != new) {
            pool.resize(old, new);
        }
        self.bytes = bytes;
    }

    /// Accounts for something that has changed its size.
    pub(crate) fn resize(&mut self, old_bytes: usize, new_bytes: usize) -> Result<()> {
        match new_bytes.cmp(&old_bytes) {
            Ordering::Greater => self.grow(new_bytes - old_bytes)?,
            Ordering::Less => self.shrink(old_bytes - new_bytes),
            Ordering::Equal => {}
        }
        Ok(())
    }

    pub(crate) fn free(&mut self) {
        self.shrink(self.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.free();
    }
}

fn over_memory(holder: &str, bytes_max: usize, remedy: &str) -> Error {
    Error::limit(format!(
        "{holder} needs more than the query memory limit of {bytes_max} bytes; \
         {remedy}, or raise the limit"
    ))
}

/// The memory that some values take together.
pub(crate) fn memory_bytes(values: &[Value]) -> usize {
    values
        .iter()
        .map(Value::memory_bytes)
        .fold(0, usize::saturating_add)
}
