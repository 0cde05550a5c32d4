//! Uploads each table once, ahead of the edit that names it.

use std::collections::BTreeSet;

use crate::bucket::{Prefix, TableName};
use crate::disk::Dir;
use crate::error::Result;
use crate::unshipped::Unshipped;

pub(super) struct Uploader {
    prefix: Prefix,
    /// The tables that the bucket has.
    pub(super) stored: BTreeSet<TableName>,
}

impl Uploader {
    pub(super) fn new(prefix: Prefix) -> Result<Self> {
        let stored = prefix.tables()?.into_iter().map(|(name, _)| name).collect();
        Ok(Self { prefix, stored })
    }

    /// Uploads the table that is needed first. Returns its length, if there was one.
    pub(super) fn step(&mut self, unshipped: &Unshipped, dir: &Dir) -> Result<Option<u64>> {
        for edit in unshipped.edits() {
            let last = || edit.tables.lock().last().cloned();
            while let Some((table, _held)) = last() {
                if self.stored.contains(&table) {
                    edit.tables.lock().pop();
                    continue;
                }
                let bytes = self.prefix.upload(table, dir)?;
                self.stored.insert(table);
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}
