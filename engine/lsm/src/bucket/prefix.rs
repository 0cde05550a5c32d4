//! A store's prefix in a bucket: the names of its objects, and calls whose errors say where.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io, panic, thread};

use bytes::Bytes;
use lumbung_sstable::Table;
use xxhash_rust::xxh3::xxh3_64;

use super::checkpoint::Checkpoint;
use super::identity::ShardIdentity;
use super::seal::Unreadable;
use super::slot::{FENCE_BYTES, Slot, SlotId, TAKEOVER_BYTES};
use crate::bucket_seam::{Bucket, Object};
use crate::disk::{Dir, FileName};
use crate::error::{Error, Result};
use crate::ids::{COUNTER_MAX, FileId};
use crate::manifest::{ManifestState, TableMeta};
use crate::options::{Background, Options};

pub(crate) const READS_AT_ONCE: usize = 16;
/// Each is held in memory whole.
const TABLES_AT_ONCE: usize = 2;

/// Every object that a store can have. No name comes from a user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Slot(SlotId),
    Checkpoint(SlotId),
    Table(TableName),
    /// What a writer, by its id, tries the bucket with.
    Probe(u64),
    /// Marks the log as a cluster's.
    Cluster,
}

/// A table's number, and a fingerprint. A store that was put back from a copy of its files uses
/// numbers again, for other tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableName(pub(crate) FileId, u64);

impl TableName {
    pub(crate) fn of(table: &TableMeta) -> Self {
        let numbers = [
            table.file_bytes,
            table.data_bytes,
            table.last_lsn.0,
            table.last_time_micros,
        ];
        let numbers = numbers.map(u64::to_le_bytes).concat();
        let known = [&numbers[..], &table.first_key, &table.last_key].concat();
        Self(table.file, xxh3_64(&known))
    }
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let number = |text: &str| text.parse().ok().filter(|number| *number <= COUNTER_MAX);
        let parsed = match text.split_once('/')? {
            ("log", slot) => Self::Slot(SlotId(number(slot)?)),
            ("checkpoints", slot) => Self::Checkpoint(SlotId(number(slot)?)),
            ("probes", id) => Self::Probe(u64::from_str_radix(id, 16).ok()?),
            (_, table) => {
                let (file, fingerprint) = table.split_once('-')?;
                let fingerprint = u64::from_str_radix(fingerprint, 16).ok()?;
                Self::Table(TableName(FileId(number(file)?), fingerprint))
            }
        };
        (parsed.to_string() == text).then_some(parsed)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slot(slot) => write!(out, "log/{:020}", slot.0),
            Self::Checkpoint(slot) => write!(out, "checkpoints/{:020}", slot.0),
            Self::Table(TableName(file, print)) => {
                write!(out, "tables/{:020}-{print:016x}", file.0)
            }
            Self::Probe(writer_id) => write!(out, "probes/{writer_id:016x}"),
            Self::Cluster => write!(out, "cluster/identity"),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct ListedSlot {
    pub(crate) id: SlotId,
    /// It begins an epoch.
    pub(crate) is_fence: bool,
    /// It is a cluster's fence, which leaves the epoch unbroken.
    pub(crate) is_takeover: bool,
}

#[derive(Clone)]
pub(crate) struct Prefix {
    bucket: Arc<dyn Bucket>,
    /// False in a run that must be repeatable.
    pub(crate) has_threads: bool,
}

impl Prefix {
    pub(crate) fn new(bucket: Arc<dyn Bucket>, options: &Options) -> Self {
        Self {
            bucket,
            has_threads: options.background == Background::Threads,
        }
    }

    pub(crate) fn url(&self) -> String {
        self.bucket.url().into()
    }

    pub(crate) fn path(&self, name: impl fmt::Display) -> PathBuf {
        format!("{}/{name}", self.bucket.url()).into()
    }

    pub(crate) fn corrupt(&self, name: Name, reason: &'static str) -> Error {
        let path = self.path(name);
        Error::CorruptObject { path, reason }
    }

    fn unreadable(&self, name: Name, why: Unreadable) -> Error {
        let path = self.path(name);
        match why {
            Unreadable::Corrupt(reason) => Error::CorruptObject { path, reason },
            Unreadable::UnknownVersion(version) => Error::UnknownVersion { path, version },
        }
    }

    /// Returns whether this call made the object.
    pub(crate) fn create(&self, name: Name, bytes: &Bytes) -> Result<bool> {
        match self.bucket.create(&name.to_string(), bytes.clone()) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            Err(cause) => Err(Error::io("write", &self.path(name), cause)),
        }
    }

    /// Returns true if the object now has these bytes, and false if it has others. After an error,
    /// call again with the same bytes: the first try may have got through.
    pub(crate) fn put(&self, name: Name, bytes: &Bytes) -> Result<bool> {
        let unknown = |cause| Error::io("read back", &self.path(name), cause);
        let read_back = || self.bucket.get(&name.to_string()).map_err(unknown);
        Ok(self.create(name, bytes)? || read_back()? == bytes)
    }

    /// Stores a table of `dir`, and returns its length.
    pub(crate) fn upload(&self, table: TableName, dir: &Dir) -> Result<u64> {
        let (name, bytes) = (Name::Table(table), dir.map(FileName::Table(table.0))?);
        match self.put(name, &bytes)? {
            true => Ok(bytes.len() as u64),
            false => Err(self.corrupt(name, "it differs from the store's")),
        }
    }

    /// Fetches the tables of `state` that `dir` lacks. A log never uses one number for
    /// two tables, so one that is there is the right one.
    pub(crate) fn fetch_tables(&self, dir: &Dir, state: &ManifestState) -> Result<()> {
        let present = BTreeSet::from_iter(dir.list()?.iter().filter_map(FileName::table));
        let lacking = state.tables().filter(|t| !present.contains(&t.file));
        let lacking = BTreeMap::from_iter(lacking.map(|table| (table.file, table)));
        let fetch = |table: &TableMeta| {
            let (name, part) = (
                Name::Table(TableName::of(table)),
                FileName::Download(table.file),
            );
            let bytes = self.get(name)?;
            if bytes.len() as u64 != table.file_bytes {
                return Err(self.corrupt(name, "it has the wrong length"));
            }
            // Now and not at the first read, or a node could take over a log that it cannot read.
            if let Err(lumbung_sstable::Error::UnknownVersion(version)) = Table::open(bytes.clone())
            {
                return Err(self.unreadable(name, Unreadable::UnknownVersion(version)));
            }
            dir.remove(part)?;
            // Under another name first, so that a crash leaves no part of a table under its own.
            (dir.write_synced(part, &bytes)).inspect_err(|_| _ = dir.remove(part))?;
            dir.rename(part, FileName::Table(table.file))
        };
        (self.call_each(TABLES_AT_ONCE, lacking.into_values(), fetch)).collect()
    }

    fn find(&self, name: Name) -> Result<Option<Bytes>> {
        match self.bucket.get(&name.to_string()) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            found => (found.map(Some)).map_err(|cause| Error::io("read", &self.path(name), cause)),
        }
    }

    pub(crate) fn missing(&self, name: Name) -> Error {
        self.corrupt(name, "it is missing")
    }

    pub(crate) fn get(&self, name: Name) -> Result<Bytes> {
        self.find(name)?.ok_or_else(|| self.missing(name))
    }

    pub(crate) fn find_slot(&self, id: SlotId) -> Result<Option<Slot>> {
        let name = Name::Slot(id);
        let slot = self.find(name)?.map(Slot::decode).transpose();
        match slot.map_err(|why| self.unreadable(name, why))? {
            Some(slot) if slot.header.id != id => Err(self.corrupt(name, "it is another slot")),
            slot => Ok(slot),
        }
    }

    pub(crate) fn slot(&self, id: SlotId) -> Result<Slot> {
        self.find_slot(id)?
            .ok_or_else(|| self.missing(Name::Slot(id)))
    }

    /// `None` unless the log is a cluster's.
    pub(crate) fn shard_identity(&self) -> Result<Option<ShardIdentity>> {
        let found = self
            .find(Name::Cluster)?
            .map(|object| ShardIdentity::decode(&object));
        (found.transpose()).map_err(|why| self.unreadable(Name::Cluster, why))
    }

    /// The slots from `first` through `last`.
    pub(crate) fn slots(&self, first: SlotId, last: SlotId) -> impl Iterator<Item = Result<Slot>> {
        self.call_each(READS_AT_ONCE, first.0..=last.0, |id| self.slot(SlotId(id)))
    }

    pub(crate) fn newest_checkpoint(&self) -> Result<Option<Checkpoint>> {
        let newest = self.checkpoints()?.pop();
        newest.map(|(slot, _)| self.checkpoint(slot)).transpose()
    }

    pub(crate) fn checkpoint(&self, slot: SlotId) -> Result<Checkpoint> {
        let name = Name::Checkpoint(slot);
        let found =
            Checkpoint::decode(&self.get(name)?).map_err(|why| self.unreadable(name, why))?;
        let misplaced = || self.corrupt(name, "it is another checkpoint");
        ((found.head.slot == slot).then_some(found)).ok_or_else(misplaced)
    }

    pub(crate) fn delete(&self, names: impl IntoIterator<Item = Name>) -> Result<()> {
        let names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
        let failed = |cause| Error::io("delete from", &self.path(""), cause);
        match names.is_empty() {
            true => Ok(()),
            false => self.bucket.delete(&names).map_err(failed),
        }
    }

    /// The objects that `pick` takes, in order. One with a name of another form is not the store's.
    fn list<T>(
        &self,
        (folder, bounds): (&str, [Option<Name>; 2]),
        pick: impl Fn(Name, &Object) -> Option<T>,
    ) -> Result<Vec<T>> {
        let [after, before] = bounds.map(|bound| bound.map(|name| name.to_string()));
        let mut objects = (self
            .bucket
            .list(folder, after.as_deref(), before.as_deref()))
        .map_err(|cause| Error::io("list", &self.path(folder), cause))?;
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        let is_within = |Object { name, .. }: &&Object| {
            Some(name) > after.as_ref() && before.as_ref().is_none_or(|before| name < before)
        };
        Ok((objects.iter().filter(is_within))
            .filter_map(|object| pick(Name::parse(&object.name)?, object))
            .collect())
    }

    pub(crate) fn slots_after(&self, after: SlotId) -> Result<Vec<ListedSlot>> {
        self.slots_between(after, None)
    }

    /// Neither bound is among them.
    pub(crate) fn slots_between(
        &self,
        after: SlotId,
        before: Option<SlotId>,
    ) -> Result<Vec<ListedSlot>> {
        let bounds = [Some(after), before].map(|slot| slot.map(Name::Slot));
        self.list(("log", bounds), |name, object| {
            let Name::Slot(id) = name else { return None };
            Some(ListedSlot {
                id,
                is_fence: object.bytes == FENCE_BYTES,
                is_takeover: object.bytes == TAKEOVER_BYTES,
            })
        })
    }

    /// The time at which a probe was stored, if it is there.
    pub(super) fn probe_micros(&self, probe: Name) -> Result<Option<u64>> {
        let created = |name, object: &Object| (name == probe).then_some(object.created_micros);
        Ok(self.list(("probes", [None; 2]), created)?.pop())
    }

    /// Each with the time at which it was stored.
    pub(crate) fn checkpoints(&self) -> Result<Vec<(SlotId, u64)>> {
        self.checkpoints_after(None)
    }

    pub(crate) fn checkpoints_after(&self, after: Option<SlotId>) -> Result<Vec<(SlotId, u64)>> {
        let bounds = [after.map(Name::Checkpoint), None];
        self.list(("checkpoints", bounds), |name, object| match name {
            Name::Checkpoint(slot) => Some((slot, object.created_micros)),
            _ => None,
        })
    }

    /// Each with the time at which it was stored.
    pub(crate) fn tables(&self) -> Result<Vec<(TableName, u64)>> {
        self.list(("tables", [None; 2]), |name, object| match name {
            Name::Table(table) => Some((table, object.created_micros)),
            _ => None,
        })
    }

    /// The results of `call` for each of `inputs`, in order. Since a bucket is slow to answer, it
    /// is called for `width` of them at once.
    pub(crate) fn call_each<I: Send, T: Send>(
        &self,
        width: usize,
        inputs: impl IntoIterator<Item = I>,
        call: impl Fn(I) -> T + Sync,
    ) -> impl Iterator<Item = T> {
        let mut inputs = inputs.into_iter();
        let threads = if self.has_threads { width - 1 } else { 0 };
        let next_results = move || {
            thread::scope(|scope| {
                // The caller's thread makes the first call, since there is often just one or two.
                let own = inputs.next();
                let spawn = |input| scope.spawn(|| call(input));
                let others = Vec::from_iter(inputs.by_ref().take(threads).map(spawn));
                let results = others.into_iter().map(|other| other.join());
                let results = results.map(|end| end.unwrap_or_else(|p| panic::resume_unwind(p)));
                Vec::from_iter(own.map(&call).into_iter().chain(results))
            })
        };
        let batches = std::iter::repeat_with(next_results);
        batches.take_while(|results| !results.is_empty()).flatten()
    }
}
