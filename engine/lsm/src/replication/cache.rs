//! A node's directory: the tables that it has fetched from the bucket, or made itself.

use std::collections::{BTreeMap, BTreeSet};

use crate::bucket::{Name, Prefix, TableName};
use crate::disk::{Dir, FileName};
use crate::error::Result;
use crate::manifest::{ManifestState, TableMeta};
use crate::table::TableCache;

/// Each is held in memory whole.
const TABLES_AT_ONCE: usize = 2;

/// Fetches the tables of `state` that `dir` lacks. No number is ever used for two tables, so one
/// that is there is the right one.
pub(super) fn fetch_tables(prefix: &Prefix, dir: &Dir, state: &ManifestState) -> Result<()> {
    let present = BTreeSet::from_iter(dir.list()?.iter().filter_map(FileName::table));
    let lacking = state.tables().filter(|t| !present.contains(&t.file));
    let lacking = BTreeMap::from_iter(lacking.map(|table| (table.file, table)));
    let fetch = |table: &TableMeta| {
        let (name, part) = (
            Name::Table(TableName::of(table)),
            FileName::Download(table.file),
        );
        let bytes = prefix.get(name)?;
        if bytes.len() as u64 != table.file_bytes {
            return Err(prefix.corrupt(name, "it has the wrong length"));
        }
        dir.remove(part)?;
        // Under another name first, so that a crash leaves no part of a table under its own.
        (dir.write_synced(part, &bytes)).inspect_err(|_| _ = dir.remove(part))?;
        dir.rename(part, FileName::Table(table.file))
    };
    (prefix.call_each(TABLES_AT_ONCE, lacking.into_values(), fetch)).collect()
}

/// Removes what an earlier opening left and `tables` does not know.
pub(super) fn remove_strays(tables: &TableCache) -> Result<()> {
    for name in tables.dir().list()? {
        match name {
            FileName::Table(id) => drop(tables.get(id)),
            FileName::Download(_) => tables.dir().remove(name)?,
            _ => {}
        }
    }
    remove_unused(tables);
    Ok(())
}

/// Removes the tables that no version or snapshot uses. One that cannot go waits for the next opening.
pub(super) fn remove_unused(tables: &TableCache) {
    for (id, _) in tables.take_unused() {
        _ = tables.dir().remove(FileName::Table(id));
    }
}
