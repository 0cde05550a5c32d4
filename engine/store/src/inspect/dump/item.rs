//! The dump of one item's versions.

use super::names::find;
use super::{Part, Row, faults, text};
use crate::inspect::{Directory, Faults};
use crate::{Error, PartitionKey};

impl Directory {
    /// Shows each stored version of an item, newest first, with its place. `container` is
    /// `database/container`. A version that has been flushed may be in the log too.
    pub fn dump_item<E: From<Error>>(
        &self,
        container: &str,
        key: impl Into<PartitionKey>,
        id: &str,
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let files = self.files()?;
        faults(&files.manifest().faults, &mut visit)?;
        let (keyspace, settings) = find(&files, container)?;
        let row_key = settings
            .schema
            .logical(&key.into())
            .map_err(Error::from)?
            .item_key(id);
        let mut damage = Faults::default();
        for found in files.versions(keyspace, &row_key, &mut damage) {
            visit(Part::Place {
                file: text(&found.file),
                offset: found.offset,
            })?;
            visit(Part::Row(Row::of(&found.entry)))?;
        }
        faults(&damage, &mut visit)
    }
}
