//! Checks one table: its checksums, its order, and all that was derived from its rows.

use std::cmp::Reverse;
use std::sync::Arc;

use lumbung_sstable::{KeyHash, Table};
use roaring::RoaringBitmap;

use super::corruption::{Corruption, Corruptions};
use super::table::{StoredBlock, TableIdentity, TableReader};
use super::verify_index::{IndexCheck, check_section};
use crate::definition::Definition;
use crate::entry::Entry;
use crate::ids::{KeyspaceId, Lsn};
use crate::index::Index;
use crate::manifest::TableMeta;
use crate::table::{DATA_ROWS, change_order};

/// Checks a table, also against the manifest's `listing` of it. Returns the number of rows read.
pub(crate) fn verify_table<D: Definition>(
    reader: &TableReader,
    listing: Option<(KeyspaceId, &TableMeta)>,
    check_row: &impl Fn(&D, &Entry) -> Result<(), String>,
    corruptions: &mut Corruptions,
) -> u64 {
    let table = corruptions.note(reader.table());
    if let Some(table) = table {
        check_sections(reader, table, corruptions);
    }
    let identity = corruptions.note(reader.identity());
    let definition = identity.as_ref().and_then(|identity| {
        let undecodable = |reason| format!("the definition cannot be decoded: {reason}");
        let place = |reason| reader.corruption(identity.offset as usize, undecodable(reason));
        corruptions.note(D::decode(&identity.definition).map_err(place))
    });

    // A table may lack an index of its definition, and then the manifest does not list that one.
    let combined = definition.as_ref().and_then(D::combined_index);
    // One that only another build can derive is checked by its checksums alone.
    let may_be_foreign = definition.as_ref().is_some_and(D::has_indexes_by_build);
    let is_stored = |index: &&Arc<dyn Index>| match listing {
        Some((_, listed)) => listed.indexes.contains(&index.id()),
        // Only the manifest tells a combined or foreign index from a single one.
        None if combined.is_some() || may_be_foreign => false,
        None => table.is_some_and(|table| table.section(index.id().name).is_some()),
    };
    let indexes = definition
        .iter()
        .flat_map(D::indexes)
        .chain(&combined)
        .filter(is_stored);
    let mut derived = Derived::new(indexes, unindexed_rows(reader, table, corruptions));
    // The indexes of format 1 lack what a merge needs to give today's.
    let mergeable = table.filter(|_| listing.is_some_and(|(_, listed)| listed.has_marked_older));
    let mut is_whole = true;
    for (number, block) in reader.blocks().enumerate() {
        let Some(block) = corruptions.note(block) else {
            is_whole = false;
            continue;
        };
        if let Some(table) = table {
            corruptions.note(check_lookups(reader, table, number, &block));
        }
        for row in block.rows {
            let checked = definition
                .iter()
                .try_for_each(|definition| check_row(definition, &row));
            let reason = derived.add(row, mergeable).and(checked).err();
            corruptions.extend(reason.map(|reason| reader.corruption(block.bytes.start, reason)));
        }
    }
    let rows = derived.rows.into();
    if let (Some(table), Some(identity), true) = (table, identity, is_whole) {
        if let Some(listing) = listing {
            corruptions.note(derived.check_listing(reader, &identity, listing, may_be_foreign));
        }
        derived.check_sections(reader, table, corruptions);
    }
    rows
}

/// The rows that the table does not list as data rows.
fn unindexed_rows(
    reader: &TableReader,
    table: Option<&Table>,
    corruptions: &mut Corruptions,
) -> RoaringBitmap {
    let mut rows = RoaringBitmap::new();
    if let Some(table) = table
        && let Some(section) = table.section(DATA_ROWS)
    {
        let invalid = |_| {
            reader.corruption(
                section.offset() as usize,
                "the list of data rows is invalid",
            )
        };
        let listed = reader
            .read(section)
            .and_then(|bytes| RoaringBitmap::deserialize_from(bytes).map_err(invalid));
        if let Some(listed) = corruptions.note(listed) {
            rows.insert_range(0..table.rows());
            rows -= listed;
        }
    }
    rows
}

/// Checks each section's pages, and the padding before it, which no checksum covers.
fn check_sections(reader: &TableReader, table: &Table, corruptions: &mut Corruptions) {
    let last_block = table.blocks().ok().and_then(|count| count.checked_sub(1));
    let last_block = last_block.and_then(|number| table.handle(number).ok());
    let mut end = last_block.map_or(0, |block| block.bytes.end);
    for section in table.sections() {
        let padding = reader.file.get(end..section.offset() as usize);
        if padding.is_none_or(|padding| padding.iter().any(|byte| *byte != 0)) {
            corruptions.push(reader.corruption(end, "the padding before a section is not blank"));
        }
        corruptions.note(reader.read(section));
        end = section.end() as usize;
    }
}

/// Checks that the block index, the filter and the key hashes lead to each row of a block.
fn check_lookups(
    reader: &TableReader,
    table: &Table,
    number: usize,
    block: &StoredBlock,
) -> Result<(), Corruption> {
    let wrong = |reason| Err(reader.corruption(block.bytes.start, reason));
    let handle = reader.locate(table.handle(number))?;
    for (row, entry) in handle.rows.zip(&block.rows) {
        let hash = KeyHash::of(&entry.key);
        if *entry.key > *handle.separator || reader.locate(table.block_of_key(&entry.key))? > number
        {
            return wrong("the block index does not lead to a row");
        } else if reader.locate(table.block_of_row(row))? != number {
            return wrong("the row map does not lead to a row");
        } else if reader.locate(table.key_hash(row))? != hash {
            return wrong("a key differs from its stored hash");
        } else if !reader.locate(table.may_hold(hash))? {
            return wrong("the filter lacks a key");
        }
    }
    Ok(())
}

/// What the table's writer would have derived from the rows so far.
struct Derived {
    /// Rows that were already dead when the table was written.
    unindexed: RoaringBitmap,
    rows: u32,
    last: Option<Entry>,
    meta: TableMeta,
    order: Vec<(Lsn, u32)>,
    indexes: Vec<IndexCheck>,
}

impl Derived {
    fn new<'a>(
        indexes: impl Iterator<Item = &'a Arc<dyn Index>>,
        unindexed: RoaringBitmap,
    ) -> Self {
        Self {
            unindexed,
            rows: 0,
            last: None,
            meta: TableMeta::default(),
            order: Vec::new(),
            indexes: indexes.map(IndexCheck::new).collect(),
        }
    }

    fn add(&mut self, entry: Entry, mergeable: Option<&Table>) -> Result<(), String> {
        let (number, last) = (self.rows, self.last.replace(entry.clone()));
        self.rows = self.rows.saturating_add(1);
        let meta = &mut self.meta;
        if last.is_none() {
            meta.first_key = (*entry.key).into();
        }
        meta.data_bytes += (entry.key.len() + entry.value.len()) as u64;
        meta.last_lsn = meta.last_lsn.max(entry.stamp.lsn);
        meta.last_time_micros = meta.last_time_micros.max(entry.stamp.time_micros);
        if !entry.flags.auxiliary {
            self.order.push((entry.stamp.lsn, number));
        }
        let is_newest = last.as_ref().is_none_or(|last| last.key != entry.key);
        if entry.flags.is_data() && is_newest && !self.unindexed.contains(number) {
            meta.data_rows += 1;
            for index in &mut self.indexes {
                index.add(number, entry.row(), mergeable)?;
            }
        }
        let rank = |entry: Entry| (entry.key, Reverse(entry.stamp.lsn));
        match last.map(rank) < Some(rank(entry)) {
            true => Ok(()),
            false => Err("a row is out of order".into()),
        }
    }

    fn check_listing(
        &self,
        reader: &TableReader,
        identity: &TableIdentity,
        (keyspace, listed): (KeyspaceId, &TableMeta),
        may_be_foreign: bool,
    ) -> Result<(), Corruption> {
        if (identity.file, identity.keyspace) != (listed.file, keyspace) {
            return Err(reader.corruption(identity.offset as usize, "the file holds another table"));
        }
        let found = &self.meta;
        let last_key = self.last.as_ref().map(|last| &*last.key);
        let agreements = [
            ("length", reader.len_bytes() == listed.file_bytes),
            ("first key", found.first_key == listed.first_key),
            ("last key", last_key == Some(&listed.last_key)),
            ("last LSN", found.last_lsn == listed.last_lsn),
            (
                "last time",
                found.last_time_micros == listed.last_time_micros,
            ),
            ("size of data", found.data_bytes == listed.data_bytes),
            ("count of items", found.data_rows == listed.data_rows),
            (
                "list of indexes",
                may_be_foreign || self.indexes.len() == listed.indexes.len(),
            ),
        ];
        match agreements.iter().find(|(_, agrees)| !agrees) {
            Some((what, _)) => {
                Err(reader.corruption(0, format!("the table's {what} is not the manifest's")))
            }
            None => Ok(()),
        }
    }

    /// Builds the change order and the index anew, and compares them with the stored ones.
    fn check_sections(self, reader: &TableReader, table: &Table, corruptions: &mut Corruptions) {
        if self.rows != table.rows() {
            corruptions.push(reader.corruption(0, "the table has other key hashes than rows"));
        }
        let order = change_order::encode(self.order);
        let (name, is_right) = (change_order::SECTION, |stored: &[u8]| stored == order);
        corruptions.note(check_section(reader, table, "change order", name, is_right));
        for index in self.indexes {
            index.finish(reader, table, corruptions);
        }
    }
}
