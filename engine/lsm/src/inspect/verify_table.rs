//! Checks one table: its checksums, its order, and all that was derived from its rows.

use std::cmp::Reverse;

use lumbung_sstable::{KeyHash, SectionName, Table};

use super::{Fault, Faults, Identity, StoredBlock, TableReader};
use crate::table::order;
use crate::{Entry, Index, KeyspaceId, Lsn, Rules, TableMeta};

/// Checks a table, also against the manifest's `listing` of it. Returns the number of rows read.
pub(super) fn verify_table<R: Rules>(
    reader: &TableReader,
    listing: Option<(KeyspaceId, &TableMeta)>,
    check_row: &impl Fn(&R, &Entry) -> Result<(), String>,
    faults: &mut Faults,
) -> u64 {
    let table = faults.note(reader.table());
    if let Some(table) = table {
        check_sections(reader, table, faults);
    }
    let identity = faults.note(reader.identity());
    let rules = identity.as_ref().and_then(|identity| {
        let malformed = |reason| format!("the definition is malformed: {reason}");
        let place = |reason| reader.fault(identity.offset as usize, malformed(reason));
        faults.note(R::decode(&identity.definition).map_err(place))
    });

    let mut derived = Derived::new(rules.as_ref());
    let mut is_whole = true;
    for (number, block) in reader.blocks().enumerate() {
        let Some(block) = faults.note(block) else {
            is_whole = false;
            continue;
        };
        if let Some(table) = table {
            faults.note(check_lookups(reader, table, number, &block));
        }
        for row in block.rows {
            let checked = rules.iter().try_for_each(|rules| check_row(rules, &row));
            let reason = derived.add(row).and(checked).err();
            faults.extend(reason.map(|reason| reader.fault(block.bytes.start, reason)));
        }
    }
    let rows = derived.rows.into();
    if let (Some(table), Some(identity), true) = (table, identity, is_whole) {
        if let Some(listing) = listing {
            faults.note(derived.check_listing(reader, &identity, listing));
        }
        derived.check_sections(reader, table, faults);
    }
    rows
}

/// Checks each section's pages, and the padding before it, which no checksum covers.
fn check_sections(reader: &TableReader, table: &Table, faults: &mut Faults) {
    let last_block = table.blocks().ok().and_then(|count| count.checked_sub(1));
    let last_block = last_block.and_then(|number| table.handle(number).ok());
    let mut end = last_block.map_or(0, |block| block.bytes.end);
    for section in table.sections() {
        let padding = reader.file.get(end..section.offset() as usize);
        if padding.is_none_or(|padding| padding.iter().any(|byte| *byte != 0)) {
            faults.push(reader.fault(end, "the padding before a section is not blank"));
        }
        faults.note(reader.read(section));
        end = section.end() as usize;
    }
}

/// Checks that the block index, the filter and the key hashes lead to each row of a block.
fn check_lookups(
    reader: &TableReader,
    table: &Table,
    number: usize,
    block: &StoredBlock,
) -> Result<(), Fault> {
    let wrong = |reason| Err(reader.fault(block.bytes.start, reason));
    let handle = reader.locate(table.handle(number))?;
    if handle.rows.len() != block.rows.len() {
        return wrong("the block index miscounts a block's rows");
    }
    for (row, entry) in handle.rows.zip(&block.rows) {
        let hash = KeyHash::of(&entry.key);
        if *entry.key > *handle.separator || reader.locate(table.block_of_key(&entry.key))? > number
        {
            return wrong("the block index does not lead to a row");
        } else if reader.locate(table.key_hash(row))? != hash {
            return wrong("a key differs from its stored hash");
        } else if !reader.locate(table.may_hold(hash))? {
            return wrong("the filter lacks a key");
        }
    }
    Ok(())
}

/// What the table's writer would have derived from the rows so far.
struct Derived<R: Rules> {
    rows: u32,
    last: Option<Entry>,
    meta: TableMeta,
    order: Vec<(Lsn, u32)>,
    index: Option<R::Index>,
}

impl<R: Rules> Derived<R> {
    fn new(rules: Option<&R>) -> Self {
        Self {
            rows: 0,
            last: None,
            meta: TableMeta {
                index_id: rules.map_or(0, R::index_id),
                ..TableMeta::default()
            },
            order: Vec::new(),
            index: rules.map(R::new_index),
        }
    }

    fn add(&mut self, entry: Entry) -> Result<(), String> {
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
        if entry.flags.is_data() && last.as_ref().is_none_or(|last| last.key != entry.key) {
            meta.data_rows += 1;
            if let Some(index) = &mut self.index {
                index.add(number, entry.row())?;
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
        identity: &Identity,
        (keyspace, listed): (KeyspaceId, &TableMeta),
    ) -> Result<(), Fault> {
        if (identity.file, identity.keyspace) != (listed.file, keyspace) {
            return Err(reader.fault(identity.offset as usize, "the file holds another table"));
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
            ("indexing policy", found.index_id == listed.index_id),
        ];
        match agreements.iter().find(|(_, agrees)| !agrees) {
            Some((what, _)) => {
                Err(reader.fault(0, format!("the table's {what} is not the manifest's")))
            }
            None => Ok(()),
        }
    }

    /// Builds the change order and the index anew, and compares them with the stored ones.
    fn check_sections(self, reader: &TableReader, table: &Table, faults: &mut Faults) {
        if self.rows != table.rows() {
            faults.push(reader.fault(0, "the table has other key hashes than rows"));
        }
        let mut compare = |what, name: SectionName, expected: &[u8]| {
            let Some(section) = table.section(name) else {
                return faults.push(reader.fault(0, format!("the table has no {what}")));
            };
            if faults
                .note(reader.read(section))
                .is_some_and(|stored| stored != expected)
            {
                let reason = format!("the {what} does not agree with the table's rows");
                faults.push(reader.fault(section.offset() as usize, reason));
            }
        };
        compare("change order", order::SECTION, &order::encode(self.order));
        for (name, expected) in self.index.iter().flat_map(|index| index.sections(&Some)) {
            compare("index", name, &expected);
        }
    }
}
