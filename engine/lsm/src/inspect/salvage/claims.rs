//! Sorts the auxiliary rows that data rows need, on disk if they are many, and finds the conflicts.

use std::collections::BTreeSet;

use bytes::Bytes;
use itertools::Itertools;

use super::remains::rank;
use crate::disk::{FileName, Pages};
use crate::entry::{Entry, Flags};
use crate::error::Result;
use crate::ids::{FileId, KeyspaceId};
use crate::inspect::table::TableReader;
use crate::options::Options;
use crate::table::{TableBuilder, TableCache};
use lumbung_sstable::varint;

/// The memory that a buffered claim takes beyond its key and value.
const CLAIM_OVERHEAD_BYTES: usize = 160;

/// Each claim is an auxiliary row whose value is led by its owner's key.
pub(super) struct Claims<'a> {
    tables: &'a TableCache,
    options: &'a Options,
    buffer: Vec<Entry>,
    buffered_bytes: usize,
    spilled: Vec<(FileId, TableReader)>,
    /// The keys of the data rows that lost a claim to a newer one.
    losers: BTreeSet<Bytes>,
}

impl<'a> Claims<'a> {
    pub(super) fn new(tables: &'a TableCache, options: &'a Options) -> Self {
        Self {
            tables,
            options,
            buffer: Vec::new(),
            buffered_bytes: 0,
            spilled: Vec::new(),
            losers: BTreeSet::new(),
        }
    }

    pub(super) fn add(&mut self, owner: &Entry, rows: Vec<(Vec<u8>, Vec<u8>)>) -> Result<()> {
        for (key, value) in rows {
            let mut claim = Vec::new();
            varint::put_bytes(&mut claim, &owner.key);
            claim.extend(value);
            self.buffered_bytes += key.len() + claim.len() + CLAIM_OVERHEAD_BYTES;
            self.buffer.push(Entry {
                key: key.into(),
                stamp: owner.stamp,
                flags: Flags {
                    auxiliary: true,
                    tombstone: false,
                },
                value: claim.into(),
            });
        }
        if self.buffered_bytes >= self.options.table_heap_bytes_max() {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> Result<()> {
        self.sort_buffer();
        let mut builder = TableBuilder::create(self.tables, Pages::Small)?;
        for claim in self.buffer.drain(..) {
            builder.add(claim.row(), None)?;
        }
        let id = builder.finish(KeyspaceId(0), &[], Vec::new())?.meta.file;
        let path = self.tables.dir().path(FileName::Table(id));
        let reader = TableReader::open(&*self.options.disk, &path)?;
        self.spilled.push((id, reader));
        self.buffered_bytes = 0;
        Ok(())
    }

    /// Also settles claims of one key by one transaction, which no table can hold.
    fn sort_buffer(&mut self) {
        self.buffer.sort_by(|a, b| rank(a).cmp(&rank(b)));
        self.buffer.dedup_by(|later, first| {
            later.key == first.key && {
                self.losers.insert(Bytes::copy_from_slice(&split(later).0));
                true
            }
        });
    }

    /// Gives each key to the newest row that claims it.
    pub(super) fn settle(mut self) -> Result<Self> {
        self.sort_buffer();
        for (_, reader) in &self.spilled {
            reader.blocks().try_for_each(|block| block.map(drop))?;
        }
        let beaten = self
            .sorted()
            .tuple_windows()
            .filter(|(a, b)| a.key == b.key);
        let losers =
            Vec::from_iter(beaten.map(|(_, claim)| Bytes::copy_from_slice(&split(&claim).0)));
        self.losers.extend(losers);
        Ok(self)
    }

    pub(super) fn has_lost(&self, owner: &[u8]) -> bool {
        self.losers.contains(owner)
    }

    /// The auxiliary rows of the data rows that lost no claim, in key order.
    pub(super) fn rows(&self) -> impl Iterator<Item = Entry> {
        self.sorted().filter_map(|claim| {
            let (owner, value) = split(&claim);
            (!self.has_lost(&owner)).then_some(Entry { value, ..claim })
        })
    }

    fn sorted(&self) -> impl Iterator<Item = Entry> {
        let spilled = self.spilled.iter().map(|(_, reader)| {
            Box::new(reader.blocks().flatten().flat_map(|block| block.rows)) as Box<_>
        });
        let buffered: Box<dyn Iterator<Item = Entry>> = Box::new(self.buffer.iter().cloned());
        [buffered]
            .into_iter()
            .chain(spilled)
            .kmerge_by(|a, b| rank(a) < rank(b))
    }

    pub(super) fn remove_files(self) -> Result<()> {
        let mut ids = self.spilled.into_iter().map(|(id, _)| id);
        ids.try_for_each(|id| self.tables.dir().remove(FileName::Table(id)))
    }
}

/// The key of a claim's owner, and the value of its row.
fn split(claim: &Entry) -> (Bytes, Bytes) {
    let mut rest = &*claim.value;
    let Some(owner) = varint::take_bytes(&mut rest) else {
        unreachable!("a claim is written here, and read back under a checksum");
    };
    (claim.value.slice_ref(owner), claim.value.slice_ref(rest))
}
