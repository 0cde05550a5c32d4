//! A store's directory, held still for as long as it is looked at.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lumbung_wal::{Position, SegmentHeader};

use super::log::Log;
use super::{Fault, Faults, LogEvent, Manifest, TableReader};
use crate::disk::{Dir, FileName};
use crate::follow::share;
use crate::manifest::SegmentMeta;
use crate::{Disk, Entry, Error, FileId, KeyspaceId, Lock, Result};

/// The files of a store. While this lives, a writer deletes and recycles none of them.
pub struct Files {
    disk: Arc<dyn Disk>,
    pub(super) dir: Dir,
    pub(super) manifest: Manifest,
    names: Vec<FileName>,
    log_lock: Option<Lock>,
    _pin: Option<Lock>,
}

/// A row, and where it lies.
#[derive(Clone, Debug)]
pub struct Found {
    /// A table, or a segment of the log.
    pub file: PathBuf,
    /// Where its block or frame begins.
    pub offset: u64,
    /// The row.
    pub entry: Entry,
}

impl Files {
    /// Reads what it can of the manifest in the directory `path`.
    pub fn open(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        let dir = Dir::new(disk.clone(), path)?;
        // Both locks come before the manifest is read, so that nothing that it lists can go.
        let log_lock = share(&dir, |name| *name == FileName::LogLock)?;
        let pin = share(&dir, |name| matches!(name, FileName::Pin(_)))?;
        let names = dir.list()?;
        let holds_data = |name: &FileName| name.table().is_some() || name.segment().is_some();
        if !names.contains(&FileName::Manifest) && !names.iter().any(holds_data) {
            return Err(Error::NoStore(dir.root()));
        }
        Ok(Self {
            manifest: Manifest::read(&dir),
            disk,
            dir,
            names,
            log_lock: log_lock.map(|(_, lock)| lock),
            _pin: pin.map(|(_, lock)| lock),
        })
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

    pub(super) fn table(&self, id: FileId) -> std::result::Result<TableReader, Fault> {
        TableReader::open(&*self.disk, &self.table_path(id))
    }

    /// Every table in the directory, whether the manifest lists it or not.
    pub fn table_ids(&self) -> impl DoubleEndedIterator<Item = FileId> {
        self.names.iter().filter_map(FileName::table)
    }

    /// Whether the manifest has no fault, and so tells which files are current.
    pub fn is_manifest_whole(&self) -> bool {
        self.manifest.faults.is_empty()
    }

    /// Passes the log to `visit`, until that fails. If the manifest is damaged, the log is every
    /// segment in the directory.
    pub fn walk_log<E>(
        &self,
        mut visit: impl FnMut(LogEvent<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let layout = &self.manifest.layout;
        let segments = if self.is_manifest_whole() {
            layout.segments.clone()
        } else {
            let present = self.names.iter().filter_map(FileName::segment);
            Vec::from_iter(present.map(|id| self.known_segment(id)))
        };
        let path_of = |segment: &SegmentMeta| self.dir.path(FileName::Segment(segment.id));
        let (segment, offset) = layout.counters.log_synced;
        let log = Log {
            disk: &*self.disk,
            segments: Vec::from_iter(segments.iter().map(|segment| (path_of(segment), *segment))),
            salt: (!self.manifest.edits.is_empty()).then_some(layout.counters.store_id),
            synced: Position { segment, offset },
        };
        log.walk(&mut visit)
    }

    fn known_segment(&self, id: u32) -> SegmentMeta {
        let mut listed = self.manifest.layout.segments.iter();
        *listed
            .find(|segment| segment.id == id)
            .unwrap_or(&SegmentMeta { id, end: None })
    }

    /// Passes one segment to `visit`, with no knowledge of its store.
    pub fn walk_segment<E>(
        disk: &dyn Disk,
        path: &Path,
        mut visit: impl FnMut(LogEvent<'_>) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let stated = SegmentHeader::decode(&disk.read(path).unwrap_or_default());
        let named = || FileName::parse(path.file_name()?.to_str()?)?.segment();
        let id = stated.ok().map(|header| header.id).or_else(named);
        let segment = SegmentMeta {
            id: id.unwrap_or_default(),
            end: None,
        };
        let log = Log {
            disk,
            segments: vec![(path.to_owned(), segment)],
            salt: None,
            synced: Position::default(),
        };
        log.walk(&mut visit)
    }

    /// Like [`Files::walk_log`], for a visitor that cannot fail.
    pub(super) fn read_log(&self, mut visit: impl FnMut(LogEvent<'_>)) {
        let Ok(()) = self.walk_log(|event| {
            visit(event);
            Ok::<_, Infallible>(())
        });
    }

    /// Lets a writer recycle the log, which must not be read afterwards.
    pub(super) fn release_log(&mut self) {
        self.log_lock = None;
    }

    /// Every stored row of `key`, newest first. A row that has been flushed may be in the log too.
    pub fn versions(&self, keyspace: KeyspaceId, key: &[u8], faults: &mut Faults) -> Vec<Found> {
        let (mut versions, mut is_torn) = (Vec::new(), false);
        self.read_log(|event| match event {
            LogEvent::Tear(_) => is_torn = true,
            LogEvent::Transaction(logged) if logged.keyspace == keyspace && !is_torn => {
                let rows = logged.rows.into_iter().filter(|row| row.key == key);
                versions.extend(rows.map(|entry| Found {
                    file: logged.file.to_owned(),
                    offset: logged.offset,
                    entry,
                }));
            }
            LogEvent::Fault(fault) => faults.push(fault),
            _ => {}
        });
        let meta = self.manifest.layout.keyspaces.get(&keyspace);
        let trees = meta.iter().flat_map(|meta| meta.trees.values());
        let tables = trees
            .filter(|tree| tree.range.contains(key))
            .flat_map(|tree| tree.tables())
            .filter(|table| (&*table.first_key..=&*table.last_key).contains(&key));
        for table in tables {
            if let Some(reader) = faults.note(self.table(table.file)) {
                let found = reader.versions(key).into_iter();
                versions.extend(found.filter_map(|found| faults.note(found)));
            }
        }
        versions.sort_by_key(|found| std::cmp::Reverse(found.entry.stamp.lsn));
        versions
    }
}
