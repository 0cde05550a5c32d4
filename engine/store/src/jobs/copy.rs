//! Copies a container into another, which may have other keys, and follows it while it is written.
//!
//! The first pass copies one snapshot. Each later pass takes a new one and carries over what differs
//! between the two, so deletes arrive too, and the source needs no retention.

use std::collections::{BTreeSet, VecDeque};
use std::num::NonZeroU64;

use bytes::Bytes;
use lumbung_index::{KeyValue, PartitionKey, UniqueValue};
use lumbung_lsm::{KeyRange, Lsn, Scan, Stamp};

use super::difference::changed_keys;
use crate::catalog::{CompiledDefinition, ContainerRef, Snapshot};
use crate::charge::Charge;
use crate::error::{Error, ErrorKind, Result};
use crate::item::{Item, Json};
use crate::read::{Bounds, LiveItems, Scope, live_item};
use crate::txn;
use crate::txn::Transaction;
use crate::units::cost;
use crate::v1::row_key_of;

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

/// The copying of one container into another. Where the source has a TTL, a copy keeps its
/// original's `_ts`, and so its expiry. Its other system properties are its own.
///
/// After a crash, a new job passes over the copies that are there and brings them up to date. It
/// cannot tell the copy of an item that was deleted meanwhile from an item of the target's own, so
/// it [counts](CopyJob::stray_items) both, and deletes them only if told to [prune](CopyJob::prune).
#[must_use = "nothing is copied until the job is run"]
pub struct CopyJob {
    source: ContainerRef,
    target: ContainerRef,
    /// The target has caught up with this, once `scan` and `steps` are done.
    snapshot: Snapshot,
    scan: Option<Scan>,
    /// What the target held when the job began, while that is still to be looked at.
    found: Option<LiveItems>,
    prunes: bool,
    stray_items: u64,
    steps: VecDeque<Step>,
    /// The keys of the items whose id or unique value was taken.
    blocked: BTreeSet<Bytes>,
    /// Whether a copy has been deleted since those were last tried.
    has_freed: bool,
    /// The snapshot before, while the steps need it.
    earlier: Option<Snapshot>,
    last_lsn: Lsn,
    copied_items: u64,
    charge: Charge,
}

/// All removals of a pass come before its copies, so that a value can pass from item to item.
#[derive(Clone)]
enum Step {
    CheckFound(Item),
    RemoveOutdated(Bytes),
    CopyKey(Bytes),
    RetryBlocked(Bytes),
    Copy(Item),
}

impl CopyJob {
    pub(crate) fn new(source: &ContainerRef, target: &ContainerRef) -> Result<Self> {
        if std::sync::Arc::ptr_eq(&source.keyspace, &target.keyspace) {
            return Err(Error::invalid("a container cannot be copied into itself"));
        }
        let snapshot = source.snapshot()?;
        let everything = Bounds::of(&Scope::All, source, &snapshot)?;
        Ok(Self {
            found: Some(LiveItems::new(
                target.clone(),
                target.snapshot()?,
                everything,
            )),
            prunes: false,
            stray_items: 0,
            blocked: BTreeSet::new(),
            has_freed: false,
            source: source.clone(),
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

    /// Has the job begin by deleting the target's [stray items](CopyJob::stray_items), so that the
    /// target ends with the source's items alone.
    pub fn prune(self) -> Self {
        Self {
            prunes: true,
            ..self
        }
    }

    /// How many items the target held at first that the source does not have under the same keys.
    pub fn stray_items(&self) -> u64 {
        self.stray_items
    }

    /// Copies until it has caught up with the source's writers, or gains on them no more, and
    /// returns how many items it has written in all. Each item that is refused goes to `on_conflict`.
    /// It is copied after all once it changes, or the item in its way does, so that it fits.
    ///
    /// To switch over, stop the writers and run it once more. If it is
    /// [throttled](ErrorKind::Throttled), run it again and it goes on where it stopped.
    pub fn run(&mut self, mut on_conflict: impl FnMut(CopyConflict)) -> Result<u64> {
        let result = self.catch_up(&mut on_conflict);
        self.target.engine().wait(self.last_lsn)?;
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
        let snapshot = self.source.snapshot()?;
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
            } else if let Some(found) = &mut self.found {
                match found.next().transpose()? {
                    Some(item) => self.steps.push_back(Step::CheckFound(item)),
                    None => self.found = None,
                }
            } else if let Some(entry) = self.scan.as_mut().and_then(Iterator::next).transpose()? {
                if !self.snapshot.is_expired(&entry) {
                    self.steps
                        .push_back(Step::Copy(self.snapshot.definition().item(entry)?));
                }
            } else if std::mem::take(&mut self.has_freed) {
                self.steps
                    .extend(self.blocked.iter().cloned().map(Step::RetryBlocked));
            } else {
                (self.scan, self.earlier) = (None, None);
                return Ok(());
            }
        }
    }

    fn take(&mut self, step: Step, on_conflict: &mut dyn FnMut(CopyConflict)) -> Result<()> {
        let is_news = !matches!(step, Step::RetryBlocked(_));
        let item = match step {
            Step::CheckFound(item) => return self.check_found(&item),
            Step::RemoveOutdated(key) => return self.remove_outdated(&key),
            Step::CopyKey(key) | Step::RetryBlocked(key) => {
                self.blocked.remove(&key);
                live_item(&self.snapshot, &key)?
            }
            Step::Copy(item) => Some(item),
        };
        let Some(item) = item else { return Ok(()) };
        let source = self.source.clone();
        source.admit(&self.snapshot, self.snapshot.tree_of(&item.key))?;
        match self.copy(&item) {
            Err(error)
                if matches!(error.status(), 400 | 409 | 413)
                    || error.kind() == ErrorKind::PartitionFull =>
            {
                if error.kind() == ErrorKind::Conflict {
                    self.blocked.insert(Bytes::copy_from_slice(&item.key));
                }
                if is_news {
                    on_conflict(CopyConflict {
                        item: item.clone(),
                        error,
                    });
                }
            }
            result => result?,
        }
        let charge = cost::item_in_page(item.body().len());
        source.pay_at(&self.snapshot, &item.key, charge);
        self.charge += charge;
        Ok(())
    }

    fn copy(&mut self, item: &Item) -> Result<()> {
        let (key, _) = self.target_keys(item)?;
        let source = self.snapshot.definition().clone();
        let kept_ts_seconds = NonZeroU64::new(item.ts_seconds()).filter(|_| source.has_ttl());
        if kept_ts_seconds.is_some() && !self.outlives_copying(item)? {
            return Ok(());
        }
        let is_current = |there: &Item| {
            there.body() == item.body()
                && kept_ts_seconds.is_none_or(|ts| ts.get() == there.ts_seconds())
        };
        let is_written = self.write(&key, |transaction| {
            transaction.kept_ts_seconds = kept_ts_seconds;
            match transaction.peek(item.id())? {
                Some(there) if is_current(&there) => Ok(false),
                Some(there) if is_copy_of(&there, item, &source) => {
                    transaction.upsert(Json(item.body())).map(|_| true)
                }
                _ => transaction.create(Json(item.body())).map(|_| true),
            }
        })?;
        self.copied_items += u64::from(is_written);
        Ok(())
    }

    /// False for an item that has expired since the snapshot. Fails for one that lives on in the
    /// source, but that the target's default TTL, now or earlier, would hide at once.
    fn outlives_copying(&self, item: &Item) -> Result<bool> {
        let now_micros = self.target.engine().now_micros();
        let is_live_under = |definition: &CompiledDefinition, lsn| {
            let expiry = definition.expiry_of(
                item.header.ttl,
                Stamp {
                    lsn,
                    ..item.stamp()
                },
            );
            expiry.is_none_or(|expiry| expiry > now_micros)
        };
        let is_live = is_live_under(self.snapshot.definition(), item.stamp().lsn);
        if is_live && !is_live_under(&self.target.keyspace.definition(), Lsn(u64::MAX)) {
            return Err(Error::invalid(
                "the item is older than a default TTL that the target has or had; copy into a new container with a longer one",
            ));
        }
        Ok(is_live)
    }

    /// The partition key and the unique values that the target gives an item of the source.
    fn target_keys(&self, item: &Item) -> Result<(PartitionKey, Vec<UniqueValue>)> {
        let (source, target) = (
            self.snapshot.definition(),
            self.target.keyspace.definition(),
        );
        // An object that the source took for a missing value is one in the target too.
        let key = item.partition_key();
        let stated = target.schema.partition_paths().iter().map(|path| {
            let mut levels = source.schema.partition_paths().iter().zip(key.values());
            levels
                .find(|(own, _)| *own == path)
                .map_or(KeyValue::Null, |(_, value)| value.clone())
        });
        let stated = PartitionKey::from_values(stated.collect())?;
        let parsed = target.schema.parse_under(item.body(), &stated)?;
        Ok((parsed.partition_key, parsed.unique_values))
    }

    /// The item of the source that `copy` can have come from.
    fn original_of(&self, copy: &Item) -> Result<Option<Item>> {
        let schema = &self.snapshot.definition().schema;
        let missing =
            PartitionKey::from_values(vec![KeyValue::Missing; schema.partition_paths().len()])?;
        let parsed = schema.parse_under(copy.body(), &missing);
        match parsed.and_then(|parsed| schema.logical(&parsed.partition_key)) {
            Ok(logical) => live_item(
                &self.snapshot,
                &row_key_of(&self.snapshot, &logical, copy.id())?,
            ),
            Err(_) => Ok(None),
        }
    }

    /// Counts an item of the target if it is a stray, and deletes it if the job prunes.
    fn check_found(&mut self, found: &Item) -> Result<()> {
        let (target, key) = (self.target.clone(), found.partition_key());
        let snapshot = target.snapshot()?;
        target.admit(&snapshot, snapshot.tree_of(&found.key))?;
        let held = snapshot.definition().schema.held_values(found.body())?;
        let wanted = self
            .original_of(found)?
            .and_then(|original| self.target_keys(&original).ok());
        let is_stray = wanted.as_ref().is_none_or(|(wanted, _)| *wanted != key);
        // A copy whose unique values have changed goes too, so that they can pass from item to item.
        if self.prunes && (is_stray || wanted.is_some_and(|(_, values)| values != held)) {
            self.write(&key, |transaction| match transaction.peek(found.id())? {
                Some(there) if there.lsn() == found.lsn() => transaction.delete(found.id()),
                _ => Ok(()),
            })?;
        }
        let charge = cost::item_in_page(found.body().len());
        target.pay_at(&snapshot, &found.key, charge);
        self.charge += charge;
        self.stray_items += u64::from(is_stray);
        Ok(())
    }

    /// Deletes the copy of an item that is gone, or that now has other keys.
    fn remove_outdated(&mut self, row_key: &[u8]) -> Result<()> {
        let Some(old) = self
            .earlier
            .as_ref()
            .map_or(Ok(None), |earlier| live_item(earlier, row_key))?
        else {
            return Ok(());
        };
        let source = self.snapshot.definition().clone();
        let keys_of = |item: &Item| self.target_keys(item).ok();
        let new_keys = live_item(&self.snapshot, row_key)?.and_then(|new| keys_of(&new));
        let Some((key, _)) = keys_of(&old).filter(|old_keys| Some(old_keys) != new_keys.as_ref())
        else {
            return Ok(());
        };
        let removed = self.write(&key, |transaction| match transaction.peek(old.id())? {
            Some(there) if is_copy_of(&there, &old, &source) => transaction.delete(old.id()),
            _ => Ok(()),
        });
        self.has_freed |= removed.is_ok();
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
        let committed = txn::transact_with_retry(&self.target, key, work);
        self.last_lsn = self.last_lsn.max(committed.lsn);
        self.charge += committed
            .answer
            .as_ref()
            .map_or_else(Error::charge, |response| response.charge);
        Ok(committed.answer?.value)
    }
}

/// Whether an item of the target, with the same id, came from `original` and not from a namesake.
fn is_copy_of(copy: &Item, original: &Item, source: &CompiledDefinition) -> bool {
    source
        .schema
        .parse_under(copy.body(), &original.partition_key())
        .is_ok_and(|parsed| parsed.partition_key == original.partition_key())
}
