//! A node's directory: the tables that it has fetched from the bucket, or made itself.

use crate::disk::FileName;
use crate::error::Result;
use crate::table::TableCache;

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
