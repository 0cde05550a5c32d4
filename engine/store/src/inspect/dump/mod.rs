//! Shows the layout and the contents of a store's files, part by part, so that no size is too large.
//!
//! Each dump passes its parts to a visitor, and ends early only with that visitor's error.

mod part;
mod row;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lumbung_index::property::Section;
use lumbung_lsm::inspect::{Files, KeyspaceLayout, LogEvent, TableReader};
use lumbung_lsm::{Disk, Entry, KeyspaceId, Rules, SystemDisk};

pub use self::part::Part;
pub use self::row::{Filter, Row, RowContent};
use super::{Directory, Fault, Faults, full_name};
use crate::catalog::Settings;
use crate::{Error, ErrorKind, FeedRange, PartitionKey};

/// Shows one table file: its sections, its indexed paths, and its blocks with their rows.
/// With a filter, only the blocks and rows that match.
pub fn dump_table<E>(
    path: impl AsRef<Path>,
    filter: &Filter,
    mut visit: impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    table(&SystemDisk, path.as_ref(), filter, &mut visit)
}

/// Shows one segment of the log. Its containers are named if it lies in its store's directory.
pub fn dump_segment<E>(
    path: impl AsRef<Path>,
    filter: &Filter,
    mut visit: impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    let path = path.as_ref();
    let store = std::path::absolute(path)
        .ok()
        .and_then(|path| Directory::new(path.parent()?).files().ok());
    let names = store.as_ref().map(container_names).unwrap_or_default();
    Files::walk_segment(&SystemDisk, path, |event| {
        log_event(event, &names, filter, &mut visit)
    })
}

impl Directory {
    /// Shows the manifest's edits, and then what they add up to.
    pub fn dump_manifest<E: From<Error>>(
        &self,
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let files = self.files()?;
        let manifest = files.manifest();
        for edit in &manifest.edits {
            let (offset, bytes, time_micros) = (edit.offset, edit.bytes, edit.time_micros);
            visit(Part::Edit {
                offset,
                bytes,
                synced_lsn: edit.synced_lsn.0,
                time_micros,
                changes: edit.changes.clone(),
            })?;
        }
        faults(&manifest.faults, &mut visit)?;
        if manifest.edits.is_empty() {
            return Ok(());
        }
        visit(Part::Store {
            store_id: format!("{:016X}", manifest.store_id()),
            synced_lsn: manifest.synced().lsn.0,
            reserved_lsn: manifest.reserved_lsn().0,
            time_micros: manifest.synced().time_micros,
            segments: manifest.segments(),
        })?;
        for (name, value) in manifest.records() {
            visit(Part::Record {
                name: name.clone(),
                value: String::from_utf8_lossy(value).into(),
            })?;
        }
        manifest
            .keyspaces()
            .iter()
            .try_for_each(|keyspace| container(&files, keyspace, &mut visit))
    }

    /// Shows the log: its segments, and their transactions with their rows.
    pub fn dump_log<E: From<Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let files = self.files_for(filter, &mut visit)?;
        let names = container_names(&files);
        files.walk_log(|event| log_event(event, &names, filter, &mut visit))
    }

    /// Shows each table that the manifest lists, as [`dump_table`] does.
    pub fn dump_tables<E: From<Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let files = self.files_for(filter, &mut visit)?;
        for keyspace in files.manifest().keyspaces() {
            if filter.admits_container(Some(&name_of(keyspace.id, &keyspace.definition))) {
                let ids = BTreeSet::from_iter(
                    keyspace
                        .trees
                        .iter()
                        .flat_map(|tree| tree.tables())
                        .map(|table| table.file),
                );
                ids.into_iter().try_for_each(|id| {
                    table(
                        &*self.options.engine.disk,
                        &files.table_path(id),
                        filter,
                        &mut visit,
                    )
                })?;
            }
        }
        Ok(())
    }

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

    /// Tells of the manifest's faults, and refuses a filter for a container that is not there.
    fn files_for<E: From<Error>>(
        &self,
        filter: &Filter,
        visit: &mut impl FnMut(Part) -> Result<(), E>,
    ) -> Result<Files, E> {
        let files = self.files()?;
        faults(&files.manifest().faults, visit)?;
        filter
            .container
            .as_ref()
            .map(|name| find(&files, name))
            .transpose()?;
        Ok(files)
    }
}

fn find(files: &Files, container: &str) -> crate::Result<(KeyspaceId, Settings)> {
    let keyspaces = files.manifest().keyspaces().into_iter().rev();
    let mut known = keyspaces
        .filter_map(|keyspace| Some((keyspace.id, Settings::decode(&keyspace.definition).ok()?)));
    let missing = || {
        Error::new(
            ErrorKind::NotFound,
            format!("the manifest has no container {container:?}"),
        )
    };
    known
        .find(|(_, settings)| full_name(settings) == container)
        .ok_or_else(missing)
}

fn name_of(id: KeyspaceId, definition: &[u8]) -> String {
    Settings::decode(definition).map_or_else(|_| format!("#{id}"), |settings| full_name(&settings))
}

fn container_names(files: &Files) -> BTreeMap<KeyspaceId, String> {
    files
        .manifest()
        .keyspaces()
        .iter()
        .map(|keyspace| (keyspace.id, name_of(keyspace.id, &keyspace.definition)))
        .collect()
}

fn text(path: &Path) -> String {
    path.display().to_string()
}

fn faults<E>(faults: &Faults, visit: &mut impl FnMut(Part) -> Result<(), E>) -> Result<(), E> {
    faults
        .listed
        .iter()
        .cloned()
        .map(Part::Fault)
        .try_for_each(visit)
}

fn container<E>(
    files: &Files,
    keyspace: &KeyspaceLayout,
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    visit(Part::Container {
        container: name_of(keyspace.id, &keyspace.definition),
        number: keyspace.id.0,
        horizon: keyspace.horizon.0,
        definition: serde_json::from_slice(&keyspace.definition).ok(),
    })?;
    for tree in &keyspace.trees {
        let parents = tree.ancestors.iter().map(|ancestor| ancestor.0).collect();
        visit(Part::PhysicalPartition {
            id: tree.id.0,
            parents,
            range: FeedRange::of(&tree.range),
            flushed_lsn: tree.flushed_lsn.0,
        })?;
        for (run, tables) in tree.runs.iter().enumerate() {
            let listed = tables.iter().map(|table| Part::ListedTable {
                file: text(&files.table_path(table.file)),
                run,
                bytes: table.file_bytes,
                items: table.data_rows,
                history_rows: table.history_rows,
                last_lsn: table.last_lsn.0,
                share: table.share,
            });
            listed.into_iter().try_for_each(&mut *visit)?;
        }
    }
    Ok(())
}

fn log_event<E>(
    event: LogEvent<'_>,
    names: &BTreeMap<KeyspaceId, String>,
    filter: &Filter,
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    match event {
        LogEvent::Segment { file, file_bytes } => visit(Part::Segment {
            file: text(file),
            bytes: file_bytes,
        }),
        LogEvent::Fault(fault) => visit(Part::Fault(fault)),
        LogEvent::End { offset } => visit(Part::End { offset }),
        LogEvent::Transaction(logged) => {
            let name = || {
                names
                    .get(&logged.keyspace)
                    .cloned()
                    .unwrap_or_else(|| format!("#{}", logged.keyspace))
            };
            let container = (!logged.rows.is_empty()).then(name);
            if !filter.admits_container(container.as_deref()) {
                return Ok(());
            }
            let (offset, bytes, stamp) = (logged.offset, logged.bytes, logged.stamp);
            let transaction = Part::Transaction {
                offset,
                bytes,
                lsn: stamp.lsn.0,
                time_micros: stamp.time_micros,
                container,
            };
            rows(transaction, &logged.rows, filter, visit)
        }
    }
}

/// Shows the rows that match, after the part that holds them.
fn rows<E>(
    holder: Part,
    rows: &[Entry],
    filter: &Filter,
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    let mut matches = rows
        .iter()
        .filter(|row| filter.admits(row))
        .map(|row| Part::Row(Row::of(row)))
        .peekable();
    if filter.is_open() || matches.peek().is_some() {
        visit(holder)?;
    }
    matches.try_for_each(visit)
}

fn table<E>(
    disk: &dyn Disk,
    path: &Path,
    filter: &Filter,
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    let reader = match TableReader::open(disk, path) {
        Ok(reader) => reader,
        Err(fault) => return visit(Part::Fault(fault)),
    };
    // One fault can stand in the way of several parts, and is told once.
    let mut damage = Faults::default();
    let container = damage
        .note(reader.identity())
        .map(|identity| name_of(identity.keyspace, &identity.definition));
    let is_wanted = container.is_none() || filter.admits_container(container.as_deref());
    visit(Part::Table {
        file: text(path),
        bytes: reader.len_bytes(),
        container,
    })?;
    if !is_wanted {
        return Ok(());
    }
    for section in damage
        .note(reader.sections())
        .into_iter()
        .flatten()
        .filter(|_| filter.is_open())
    {
        let name = section.name().trim_ascii_end().escape_ascii().to_string();
        visit(Part::Section {
            name,
            offset: section.offset(),
            bytes: section.len_bytes() as u64,
        })?;
        if let Some(bytes) = damage
            .note(reader.read(section))
            .filter(|_| section.name() == crate::property_index::SECTION)
        {
            damage.extend(
                indexed_paths(bytes, visit)?
                    .map(|reason| Fault::new(path, section.offset(), reason)),
            );
        }
    }
    faults(&damage, visit)?;
    for block in reader.blocks() {
        match block {
            Ok(block) => {
                let (offset, bytes) = (block.bytes.start as u64, block.bytes.len() as u64);
                rows(
                    Part::Block {
                        offset,
                        bytes,
                        plain_bytes: block.plain_bytes as u64,
                        rows: block.rows.len(),
                    },
                    &block.rows,
                    filter,
                    visit,
                )?;
            }
            Err(fault) if damage.listed.contains(&fault) => {}
            Err(fault) => visit(Part::Fault(fault))?,
        }
    }
    Ok(())
}

/// Returns what is wrong with the index, if anything is.
fn indexed_paths<E>(
    index: &[u8],
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<Option<String>, E> {
    let mut visited = Ok(());
    let listed = Section::open(index).and_then(|section| {
        section.list_paths(|path, counts| {
            if visited.is_ok() {
                visited = visit(Part::IndexedPath {
                    path: path.to_string(),
                    terms: counts.terms,
                    postings: counts.postings,
                    rows: counts.rows,
                });
            }
        })
    });
    visited.map(|()| listed.err().map(|error| error.to_string()))
}
