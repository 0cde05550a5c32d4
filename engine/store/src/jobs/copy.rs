//! Copies a container into another, which may have other keys, and follows it while it is written.
//!
//! The first pass copies one snapshot. Each later pass takes a new one and carries over what differs
//! between the two, so deletes arrive too, and the source needs no retention.

use std::collections::{BTreeSet, VecDeque};

use bytes::Bytes;
use lumbung_lsm::{KeyRange, Lsn, Scan};

use crate::catalog::{Settings, Snapshot};
use crate::units::cost;
use crate::{
    Charge, Container, Error, ErrorKind, Item, Json, Operation, PartitionKey, Result, Transaction,
};

/// A pass with no more changes than this has caught up.
const CAUGHT_UP_CHANGES: usize = 100;

/// An item that the target refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CopyConflict {
    /// The item, as the source has it.
    pub item: Item,
    /// Why: its id or a unique value is taken, or it does not suit the target's keys or TTL.
    pub error: Error,
}

/// The copying of one container into another. Copies get their own system properties, so their
/// time to live starts anew.
///
/// After a crash, a new job passes over the copies that are there and brings them up to date. It
/// cannot know of items that were deleted from the source between the two jobs.
#[must_use = "nothing is copied until the job is run"]
pub struct CopyJob {
    source: Container,
    target: Container,
    /// The target has caught up with this, once `scan` and `steps` are done.
    snapshot: Snapshot,
    scan: Option<Scan<Settings>>,
    steps: VecDeque<Step>,
    /// The snapshot before, while the steps need it.
    earlier: Option<Snapshot>,
    last_lsn: Lsn,
    copied_items: u64,
    charge: Charge,
}

/// All removals of a pass come before its copies, so that a value can pass from item to item.
#[derive(Clone)]
enum Step {
    RemoveOutdated(Bytes),
    CopyKey(Bytes),
    Copy(Item),
}

impl Container {
    /// A job that copies every item into `target`, which may be in another store.
    ///
    /// ```
    /// # use lumbung::*;
    /// # let dir = tempfile::tempdir()?;
    /// # let database = Store::open(dir.path())?.create_database("app")?;
    /// # let users = database.create_container(ContainerDefinition::new("users", ["/id"]))?;
    /// users.create(Json(r#"{"id": "1", "tenant": "mill", "desk": 4}"#))?;
    /// users.create(Json(r#"{"id": "2", "tenant": "mill", "desk": 4}"#))?;
    /// let by_tenant = database.create_container(ContainerDefinition::new("by tenant", ["/tenant"]).unique_key(["/desk"]))?;
    ///
    /// let mut conflicts = Vec::new();
    /// assert_eq!(users.copy_to(&by_tenant)?.run(|conflict| conflicts.push(conflict))?, 1);
    /// assert_eq!(conflicts[0].error.kind(), ErrorKind::Conflict);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn copy_to(&self, target: &Container) -> Result<CopyJob> {
        if std::sync::Arc::ptr_eq(&self.state, &target.state) {
            return Err(Error::invalid("a container cannot be copied into itself"));
        }
        let snapshot = self.state.snapshot()?;
        Ok(CopyJob {
            source: self.clone(),
            target: target.clone(),
            scan: Some(snapshot.scan(KeyRange::default())),
            snapshot,
            steps: VecDeque::new(),
            earlier: None,
            last_lsn: Lsn(0),
            copied_items: 0,
            charge: Charge::ZERO,
        })
    }
}

impl CopyJob {
    /// Copies until it has caught up with the source's writers, or gains on them no more, and
    /// returns how many items it has written in all. Each item that is refused goes to `on_conflict`.
    ///
    /// To switch over, stop the writers and run it once more. If it is
    /// [throttled](ErrorKind::Throttled), run it again and it goes on where it stopped.
    pub fn run(&mut self, mut on_conflict: impl FnMut(CopyConflict)) -> Result<u64> {
        let result = self.catch_up(&mut on_conflict);
        self.target.state.engine().wait(self.last_lsn)?;
        result.map(|()| self.copied_items)
    }

    /// What the job has cost so far, in both containers.
    pub fn charge(&self) -> Charge {
        self.charge
    }

    fn catch_up(&mut self, on_conflict: &mut dyn FnMut(CopyConflict)) -> Result<()> {
        self.finish_pass(on_conflict)?;
        let mut changes_before = usize::MAX;
        loop {
            let changes = self.begin_pass()?;
            self.finish_pass(on_conflict)?;
            if changes <= CAUGHT_UP_CHANGES || changes >= changes_before {
                return Ok(());
            }
            changes_before = changes;
        }
    }

    fn begin_pass(&mut self) -> Result<usize> {
        let snapshot = self.source.state.snapshot()?;
        let keys = changed_keys(&self.snapshot, &snapshot)?;
        self.steps = keys
            .iter()
            .cloned()
            .map(Step::RemoveOutdated)
            .chain(keys.iter().cloned().map(Step::CopyKey))
            .collect();
        self.earlier = Some(std::mem::replace(&mut self.snapshot, snapshot));
        Ok(keys.len())
    }

    fn finish_pass(&mut self, on_conflict: &mut dyn FnMut(CopyConflict)) -> Result<()> {
        loop {
            // A step stays in the queue until it is done, so that a throttled one is tried again.
            if let Some(step) = self.steps.front().cloned() {
                self.take(step, on_conflict)?;
                self.steps.pop_front();
            } else if let Some(entry) = self.scan.as_mut().and_then(Iterator::next).transpose()? {
                if !self.source.state.is_expired(&self.snapshot, &entry) {
                    self.steps
                        .push_back(Step::Copy(Item::new(self.snapshot.rules().rid, entry)?));
                }
            } else {
                (self.scan, self.earlier) = (None, None);
                return Ok(());
            }
        }
    }

    fn take(&mut self, step: Step, on_conflict: &mut dyn FnMut(CopyConflict)) -> Result<()> {
        let item = match step {
            Step::RemoveOutdated(key) => return self.remove_outdated(&key),
            Step::CopyKey(key) => self.source.state.live_item(&self.snapshot, &key)?,
            Step::Copy(item) => Some(item),
        };
        let Some(item) = item else { return Ok(()) };
        let source = self.source.state.clone();
        source.admit(&self.snapshot, self.snapshot.tree_of(&item.key))?;
        match self.copy(&item) {
            Err(error)
                if matches!(error.status(), 400 | 409 | 413)
                    || error.kind() == ErrorKind::PartitionFull =>
            {
                on_conflict(CopyConflict {
                    item: item.clone(),
                    error,
                });
            }
            result => result?,
        }
        let charge = cost::item_in_page(item.body().len());
        source.pay_at(&self.snapshot, &item.key, charge);
        self.charge += charge;
        Ok(())
    }

    fn copy(&mut self, item: &Item) -> Result<()> {
        let key = self
            .target
            .state
            .keyspace
            .rules()
            .schema
            .parse(item.body())?
            .partition_key;
        let source = self.snapshot.rules().clone();
        let is_written = self.write(&key, |transaction| match transaction.peek(item.id())? {
            Some(there) if there.body() == item.body() => Ok(false),
            Some(there) if is_copy_of(&there, item, &source) => transaction
                .execute(Operation::upsert(Json(item.body())))
                .map(|_| true),
            _ => transaction
                .execute(Operation::create(Json(item.body())))
                .map(|_| true),
        })?;
        self.copied_items += u64::from(is_written);
        Ok(())
    }

    /// Deletes the copy of an item that is gone, or that now has other keys.
    fn remove_outdated(&mut self, row_key: &[u8]) -> Result<()> {
        let Some(old) = self.earlier.as_ref().map_or(Ok(None), |earlier| {
            self.source.state.live_item(earlier, row_key)
        })?
        else {
            return Ok(());
        };
        let (source, target) = (
            self.snapshot.rules().clone(),
            self.target.state.keyspace.rules(),
        );
        let keys_of = |item: &Item| {
            target
                .schema
                .parse(item.body())
                .ok()
                .map(|parsed| (parsed.partition_key, parsed.unique_values))
        };
        let new_keys = self
            .source
            .state
            .live_item(&self.snapshot, row_key)?
            .and_then(|new| keys_of(&new));
        let Some((key, _)) = keys_of(&old).filter(|old_keys| Some(old_keys) != new_keys.as_ref())
        else {
            return Ok(());
        };
        let removed = self.write(&key, |transaction| match transaction.peek(old.id())? {
            Some(there) if is_copy_of(&there, &old, &source) => transaction.delete(old.id()),
            _ => Ok(()),
        });
        // A key that the target refuses has no copy.
        removed.or_else(|error| {
            if error.status() == 400 {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    fn write<T>(
        &mut self,
        key: &PartitionKey,
        work: impl FnMut(&mut Transaction<'_>) -> Result<T>,
    ) -> Result<T> {
        let committed = self.target.state.transact_until_done(key, work);
        self.last_lsn = self.last_lsn.max(committed.lsn);
        self.charge += committed
            .answer
            .as_ref()
            .map_or_else(Error::charge, |response| response.charge);
        Ok(committed.answer?.value)
    }
}

/// Whether an item of the target, with the same id, came from `original` and not from a namesake.
fn is_copy_of(copy: &Item, original: &Item, source: &Settings) -> bool {
    source
        .schema
        .parse_under(copy.body(), &original.partition_key())
        .is_ok_and(|parsed| parsed.partition_key == original.partition_key())
}

/// The keys of the items that were written or deleted between two snapshots.
fn changed_keys(earlier: &Snapshot, later: &Snapshot) -> Result<BTreeSet<Bytes>> {
    let mut keys = BTreeSet::new();
    let mut changes = later.changes(&KeyRange::default(), earlier.lsn())?;
    while let Some(entry) = changes.take_any()? {
        keys.insert(entry.key);
    }
    // Compaction has dropped some tombstones from the feed, so those deletes show only by absence.
    if later.horizon() > earlier.lsn() {
        let mut remaining = later.scan(KeyRange::default());
        let mut next = remaining.next().transpose()?;
        for entry in earlier.scan(KeyRange::default()) {
            let key = entry?.key;
            while next.as_ref().is_some_and(|next| next.key < key) {
                next = remaining.next().transpose()?;
            }
            if next.as_ref().is_none_or(|next| next.key != key) {
                keys.insert(key);
            }
        }
    }
    Ok(keys)
}
