//! Checks every file of a store, and that they agree with the manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::verify_table::verify_table;
use super::{Fault, Faults, Files, LogEvent};
use crate::manifest::Counters;
use crate::{Disk, Entry, KeyspaceId, Result, Rules, TreeMeta};

/// What was checked, and what was found.
#[derive(Clone, Debug, Default)]
pub struct Verified {
    /// The number of tables.
    pub tables: u64,
    /// Their length.
    pub table_bytes: u64,
    /// Their rows.
    pub table_rows: u64,
    /// The number of transactions in the log.
    pub logged_transactions: u64,
    /// The number of whole ones behind a torn place, which an opening drops. They are not known to
    /// have been synced, so this is no fault.
    pub stranded_transactions: u64,
    /// Empty if all is well.
    pub faults: Faults,
}

/// Checks the files of the store at `path`, which need not open. `check_row` says what is wrong
/// with a row, if anything is.
///
/// It holds one table's index, or one segment of the log, in memory at a time.
pub fn verify<R: Rules>(
    disk: Arc<dyn Disk>,
    path: &Path,
    check_row: impl Fn(&R, &Entry) -> std::result::Result<(), String>,
) -> Result<Verified> {
    let mut files = Files::open(disk, path)?;
    let mut verified = Verified {
        faults: files.manifest.faults.clone(),
        ..Verified::default()
    };
    let all_rules = verify_layout::<R>(&files, &mut verified.faults);
    let mut is_torn = false;
    files.read_log(|event| match event {
        LogEvent::Tear(_) => is_torn = true,
        LogEvent::Transaction(_) if is_torn => verified.stranded_transactions += 1,
        LogEvent::Transaction(logged) => {
            verified.logged_transactions += 1;
            if let Some(rules) = all_rules.get(&logged.keyspace) {
                let reasons = logged
                    .rows
                    .iter()
                    .filter_map(|row| check_row(rules, row).err());
                let place = |reason| Fault::new(logged.file, logged.offset, reason);
                verified.faults.extend(reasons.map(place));
            }
        }
        LogEvent::Fault(fault) => verified.faults.push(fault),
        LogEvent::Segment { .. } | LogEvent::End { .. } => {}
    });
    files.release_log();

    let mut listed = BTreeMap::new();
    if files.is_manifest_whole() {
        for (id, keyspace) in &files.manifest.layout.keyspaces {
            let tables = keyspace.trees.values().flat_map(|tree| tree.tables());
            listed.extend(tables.map(|table| (table.file, Some((*id, table)))));
        }
    } else {
        listed.extend(files.table_ids().map(|id| (id, None)));
    }
    for (id, listing) in listed {
        if let Some(reader) = verified.faults.note(files.table(id)) {
            verified.tables += 1;
            verified.table_bytes += reader.len_bytes();
            verified.table_rows += verify_table(&reader, listing, &check_row, &mut verified.faults);
        }
    }
    Ok(verified)
}

/// Checks what the manifest says against itself. Returns the rules of the keyspaces.
fn verify_layout<R: Rules>(files: &Files, faults: &mut Faults) -> BTreeMap<KeyspaceId, R> {
    let (layout, path) = (&files.manifest.layout, files.manifest_path());
    let mut all_rules = BTreeMap::new();
    for (id, keyspace) in &layout.keyspaces {
        let mut reasons = Vec::new();
        match R::decode(&keyspace.definition) {
            Ok(rules) => _ = all_rules.insert(*id, rules),
            Err(reason) => reasons.push(format!("its definition is malformed: {reason}")),
        }
        for tree in keyspace.trees.values() {
            let reason = check_tree(tree, &layout.counters).err();
            reasons.extend(reason.map(|reason| format!("physical partition {} {reason}", tree.id)));
        }
        // In a damaged manifest these would only be echoes of the damage.
        if files.is_manifest_whole() {
            let place = |reason| Fault::new(&path, 0, format!("in container {id}, {reason}"));
            faults.extend(reasons.into_iter().map(place));
        }
    }
    all_rules
}

fn check_tree(tree: &TreeMeta, counters: &Counters) -> std::result::Result<(), &'static str> {
    let mut seen = BTreeSet::new();
    if !tree.tables().all(|table| seen.insert(table.file)) {
        Err("lists a table twice")
    } else if seen.last() > Some(&counters.last_file) {
        Err("lists a table whose number has not been given out")
    } else if !(tree.runs.iter()).all(|run| run.is_sorted_by(|a, b| a.last_key < b.first_key)) {
        Err("has a run whose tables are out of order")
    } else if tree.tables().any(|table| table.last_lsn > tree.flushed_lsn) {
        Err("has a table that is newer than its last flush")
    } else if tree.flushed_lsn > counters.reserved_lsn {
        Err("holds a transaction whose number has not been given out")
    } else {
        Ok(())
    }
}
