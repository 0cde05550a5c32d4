//! A store's directory, held still for as long as it is looked at.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lumbung_wal::{Position, SegmentHeader};

use super::corruption::{Corruption, Corruptions};
use super::manifest::Manifest;
use super::table::{Found, TableReader};
use crate::disk::{Dir, Disk, FileName, ReaderLocks};
use crate::error::{Error, Result};
use crate::ids::{FileId, KeyspaceId, Lsn};
use crate::manifest::SegmentMeta;
use crate::wal::{WalEvent, WalReader};

/// The files of a store. While this lives, a writer deletes and recycles none of them.
pub struct Files {
    pub(super) dir: Dir,
    pub(super) manifest: Manifest,
    names: Vec<FileName>,
    locks: ReaderLocks,
}

impl Files {
    /// Reads what it can of the manifest in the directory `path`.
    pub fn open(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        let dir = Dir::new(disk, path)?;
        let (mut locks, (manifest, names)) =
            dir.lock_for_reading(|| (Manifest::read(&dir), dir.list()))?;
        let names = names?;
        locks.keep_only(&dir, names.iter().filter_map(FileName::segment));
        let holds_data = |name: &FileName| name.table().is_some() || name.segment().is_some();
        if !names.contains(&FileName::Manifest) && !names.iter().any(holds_data) {
            return Err(Error::NoStore(dir.root()));
        }
        Ok(Self {
            manifest,
            dir,
            names,
            locks,
        })
    }

    /// Deletes the files of a copy that has failed its check, and that no one else uses yet.
    pub fn discard(self) -> Result<()> {
        drop(self.locks);
        // The manifest goes first, so that whatever is left after a failure does not open.
        self.dir.remove(FileName::Manifest)?;
        self.dir.sync()?;
        (self.dir.list()?.into_iter()).try_for_each(|name| self.dir.remove(name))
    }

    /// What could be read of the manifest.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The manifest's file.
    pub fn manifest_path(&self) -> PathBuf {
        self.dir.path(FileName::Manifest)
    }

    /// A table's file.
    pub fn table_path(&self, id: FileId) -> PathBuf {
        self.dir.path(FileName::Table(id))
    }

    pub(super) fn table(&self, id: FileId) -> std::result::Result<TableReader, Corruption> {
        TableReader::open(self.dir.disk(), &self.table_path(id))
    }

    /// Every table in the directory, whether the manifest lists it or not.
    pub fn table_ids(&self) -> impl DoubleEndedIterator<Item = FileId> {
        self.names.iter().filter_map(FileName::table)
    }

    /// Whether the manifest has no corruption, and so tells which files are current.
    pub fn is_manifest_whole(&self) -> bool {
        self.manifest.corruptions.is_empty()
    }

    /// The copies that recoveries have kept of segments that ended in a torn write.
    pub(super) fn torn_files(&self) -> impl Iterator<Item = PathBuf> {
        let torn = self
            .names
            .iter()
            .filter(|name| matches!(name, FileName::Torn(_)));
        torn.map(|name| self.dir.path(*name))
    }

    /// Passes the WAL to `visit`, until that fails. If the manifest is corrupt, the WAL is every
    /// segment in the directory.
    pub fn walk_wal<E>(
        &self,
        mut visit: impl FnMut(WalEvent<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let state = &self.manifest.state;
        let mut reader = WalReader::new(&self.dir, state);
        if !self.is_manifest_whole() {
            let with_path = |id| {
                let listed = state.segments.iter().find(|segment| segment.id == id);
                let segment = listed.copied().unwrap_or(SegmentMeta { id, end: None });
                (self.dir.path(FileName::Segment(id)), segment)
            };
            reader.segments = self
                .names
                .iter()
                .filter_map(FileName::segment)
                .map(with_path)
                .collect();
            reader.salt = reader.salt.filter(|store_id| *store_id != 0);
        }
        reader.walk(Position::default(), Lsn(0), &mut visit)
    }

    /// Passes one segment to `visit`, with no knowledge of its store.
    pub fn walk_segment<E>(
        disk: &dyn Disk,
        path: &Path,
        mut visit: impl FnMut(WalEvent<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let stated = || Some(SegmentHeader::decode(&disk.read(path).ok()?).ok()?.id);
        let named = || FileName::parse(path.file_name()?.to_str()?)?.segment();
        // With neither, no frame is valid, and the walk says what is wrong with the file.
        let id = stated().or_else(named).unwrap_or(0);
        let reader = WalReader {
            disk,
            segments: vec![(path.to_owned(), SegmentMeta { id, end: None })],
            salt: None,
            synced: Position::default(),
        };
        reader.walk(Position::default(), Lsn(0), &mut visit)
    }

    /// Like [`Files::walk_wal`], for a visitor that cannot fail.
    pub(super) fn read_wal(&self, mut visit: impl FnMut(WalEvent<'_>)) {
        let Ok(()) = self.walk_wal(|event| {
            visit(event);
            Ok::<_, Infallible>(())
        });
    }

    /// Adds to a whole manifest the catalog transactions that only the WAL has, as a recovery would.
    pub(super) fn apply_logged_catalog(&mut self) {
        if !self.is_manifest_whole() {
            return;
        }
        let mut state = self.manifest.state.clone();
        // It stops where a recovery would.
        _ = self.walk_wal(|event| match event {
            WalEvent::Record(logged) => {
                let (lsn, changes) = (logged.record.stamp.lsn, logged.record.catalog_changes());
                if let Some(changes) = changes.filter(|_| lsn > state.watermarks.catalog_lsn) {
                    let mut next = state.clone();
                    next.apply_catalog(lsn, &changes).map_err(drop)?;
                    state = next;
                }
                Ok(())
            }
            WalEvent::Torn { .. } | WalEvent::Error(_) => Err(()),
            WalEvent::Segment { .. } | WalEvent::End { .. } => Ok(()),
        });
        self.manifest.state = state;
    }

    /// Lets a writer recycle the WAL, which must not be read afterwards.
    pub(super) fn release_wal(&mut self) {
        self.locks.wal.clear();
    }

    /// Every stored row of `key`, newest first. A row that has been flushed may be in the WAL too.
    pub fn versions(
        &self,
        keyspace: KeyspaceId,
        key: &[u8],
        corruptions: &mut Corruptions,
    ) -> Vec<Found> {
        let (mut versions, mut is_torn) = (Vec::new(), false);
        self.read_wal(|event| match event {
            WalEvent::Torn { .. } => is_torn = true,
            WalEvent::Record(logged) if !is_torn => {
                let own = (logged.record.parts()).filter(|part| part.keyspace == keyspace);
                let rows = own
                    .flat_map(|part| part.entries())
                    .filter(|row| row.key == key);
                versions.extend(rows.map(|entry| Found {
                    file: logged.file.to_owned(),
                    offset: logged.bytes.start,
                    entry,
                }));
            }
            WalEvent::Error(error) => corruptions.push(Corruption::of(&self.dir.root(), error)),
            _ => {}
        });
        let meta = self.manifest.state.keyspaces.get(&keyspace);
        let trees = meta.iter().flat_map(|meta| meta.trees.values());
        let tables = trees
            .filter(|tree| tree.range.contains(key))
            .flat_map(|tree| tree.tables())
            .filter(|table| (&*table.first_key..=&*table.last_key).contains(&key));
        for table in tables {
            if let Some(reader) = corruptions.note(self.table(table.file)) {
                let found = reader.versions(key).into_iter();
                versions.extend(found.filter_map(|found| corruptions.note(found)));
            }
        }
        versions.sort_by_key(|found| std::cmp::Reverse(found.entry.stamp.lsn));
        versions
    }
}
