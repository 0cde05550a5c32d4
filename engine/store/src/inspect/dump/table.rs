//! The dump of tables.

use std::collections::BTreeSet;
use std::path::Path;

use lumbung_index::inverted::StoredIndex;
use lumbung_lsm::inspect::TableReader;
use lumbung_lsm::{Disk, SystemDisk};

use super::names::name_of;
use super::{Filter, Part, report, rows, text};
use crate::error::Error;
use crate::inspect::{Corruption, Corruptions, Directory};

/// Shows one table file: its sections, its indexed paths, and its blocks with their rows.
/// With a filter, only the blocks and rows that match.
pub fn dump_table<E>(
    path: impl AsRef<Path>,
    filter: &Filter,
    mut visit: impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    table(&SystemDisk, path.as_ref(), filter, &mut visit)
}

impl Directory {
    /// Shows each table that the manifest lists, as [`dump_table`] does. If the manifest is
    /// corrupt, it shows every table in the directory.
    pub fn dump_tables<E: From<Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let files = self.files_for(filter, &mut visit)?;
        let mut ids = BTreeSet::new();
        if files.is_manifest_whole() {
            for (id, keyspace) in files.manifest().keyspaces() {
                if filter.admits_container(Some(&name_of(*id, &keyspace.definition))) {
                    let tables = keyspace.trees.values().flat_map(|tree| tree.tables());
                    ids.extend(tables.map(|table| table.file));
                }
            }
        } else {
            ids.extend(files.table_ids());
        }
        let disk = &*self.options.engine.disk;
        ids.into_iter()
            .try_for_each(|id| table(disk, &files.table_path(id), filter, &mut visit))
    }
}

fn table<E>(
    disk: &dyn Disk,
    path: &Path,
    filter: &Filter,
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    let reader = match TableReader::open(disk, path) {
        Ok(reader) => reader,
        Err(corruption) => return visit(Part::Corruption(corruption)),
    };
    // One corrupt byte can make several parts unreadable, and is reported once.
    let mut corruptions = Corruptions::default();
    let container = corruptions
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
    if filter.admits_every_row() {
        sections(&reader, &mut corruptions, visit)?;
    }
    report(&corruptions, visit)?;
    for block in reader.blocks() {
        match block {
            Ok(block) => {
                let holder = Part::Block {
                    offset: block.bytes.start as u64,
                    bytes: block.bytes.len() as u64,
                    plain_bytes: block.plain_bytes as u64,
                    rows: block.rows.len(),
                };
                rows(holder, &block.rows, filter, visit)?;
            }
            Err(corruption) if corruptions.listed.contains(&corruption) => {}
            Err(corruption) => visit(Part::Corruption(corruption))?,
        }
    }
    Ok(())
}

fn sections<E>(
    reader: &TableReader,
    corruptions: &mut Corruptions,
    visit: &mut impl FnMut(Part) -> Result<(), E>,
) -> Result<(), E> {
    for section in corruptions.note(reader.sections()).into_iter().flatten() {
        visit(Part::Section {
            name: section.name().trim_ascii_end().escape_ascii().to_string(),
            offset: section.offset(),
            bytes: section.len_bytes() as u64,
        })?;
        let Some(bytes) = corruptions.note(reader.read(section)) else {
            continue;
        };
        #[cfg(feature = "search")]
        match crate::indexing::describe_section(section.name(), bytes) {
            Ok(None) => {}
            Ok(Some(contents)) => visit(Part::SearchIndex { contents })?,
            Err(cause) => corruptions.extend([Corruption::new(
                reader.path(),
                section.offset(),
                cause.to_string(),
            )]),
        }
        if crate::indexing::is_section(section.name()) {
            let reason = indexed_paths(bytes, visit)?;
            corruptions.extend(
                reason.map(|reason| Corruption::new(reader.path(), section.offset(), reason)),
            );
        } else if let Some((rows, lsns)) = reader.change_order(section) {
            visit(Part::ChangeOrder {
                rows,
                first_lsn: lsns.start().0,
                last_lsn: lsns.end().0,
            })?;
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
    let listed = StoredIndex::open(index).and_then(|section| {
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
