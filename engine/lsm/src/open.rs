//! Opening a store, with recovery after a crash, and closing it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use event_listener::Event;
use lumbung_sstable::{Fault, Table};
use lumbung_wal::{Log, Mode, Position};
use parking_lot::{Mutex, RwLock};

use crate::alter::{RecordChanges, record_changes};
use crate::clock::ForwardClock;
use crate::commit::{Numbers, Tail, Writer};
use crate::disk::{Dir, FileName};
use crate::edit::RESERVED_NUMBERS;
use crate::engine::{Keyspaces, Role, Tally};
use crate::log::{LogMark, Segments, rewrite_unsynced};
use crate::manifest::{self, Change, Counters, Edit, Layout, Manifest, SegmentMeta};
use crate::pressure::{Brake, WriteBuffer};
use crate::recover::Recovered;
use crate::table::Tables;
use crate::work::{Garbage, Upkeep};
use crate::{Access, Durability, Engine, Error, LockMode, Lsn, Options, Result, Rules, Stamp};

/// The parts of an engine that exist before its role is settled.
struct Parts {
    dir: Dir,
    options: Options,
    clock: ForwardClock,
    tables: Tables,
    buffer: WriteBuffer,
}

impl<R: Rules> Engine<R> {
    /// Opens the store in the directory `path`.
    ///
    /// No stored file is changed until all of the manifest and the log has been read.
    pub fn open(path: &Path, options: Options) -> Result<Arc<Self>> {
        let dir = Dir::new(options.disk.clone(), path)?;
        let names = dir.list()?;
        if !names.contains(&FileName::Manifest) {
            if names
                .iter()
                .any(|name| !matches!(name, FileName::WriterLock | FileName::NewManifest))
            {
                return Err(dir.missing(FileName::Manifest));
            }
            if options.access != Access::Create {
                return Err(Error::NoStore(dir.root()));
            }
            dir.create_root()?;
        }
        let tables = Tables::new(dir.clone(), options.cache_bytes());
        let clock = ForwardClock::new(options.clock.clone());
        let parts = Parts {
            dir,
            options,
            clock,
            tables,
            buffer: WriteBuffer::default(),
        };
        if parts.options.access == Access::Read {
            let engine = parts.assemble(Role::Follower(Box::default()), Keyspaces::new());
            engine.refresh()?;
            return Ok(engine);
        }
        let (writer, keyspaces) = parts.become_writer()?;
        let engine = parts.assemble(Role::Writer(Box::new(writer)), keyspaces);
        engine.start_upkeep().inspect_err(|_| _ = engine.close())?;
        Ok(engine)
    }

    /// Flushes everything and lets go of the store, so that the next opening has no log to read.
    ///
    /// After an error, the log still holds what was acknowledged. Closing again does nothing.
    pub fn close(&self) -> Result<()> {
        self.close_with(Vec::new)
    }

    /// Like [`Engine::close`], and [sets](Engine::set_records) `records` once all else is done.
    pub fn close_with(&self, records: impl FnOnce() -> RecordChanges) -> Result<()> {
        let mut result = Ok(());
        if let Role::Writer(writer) = &self.role {
            let mut lock = writer.lock.lock();
            if lock.is_some() {
                writer.tail.lock().is_closing = true;
                writer.upkeep.stop_threads();
                result = self
                    .wind_up(writer, records)
                    .map_err(|cause| writer.stop(cause));
                writer.stop(Error::Closed);
                *lock = None;
            }
        }
        self.closed.store(true, SeqCst);
        for keyspace in self.keyspaces() {
            // Handles may live on, but need not hold memory, maps or a reader's pin.
            keyspace.retire();
        }
        self.tables.take_unused();
        result
    }

    fn wind_up(&self, writer: &Writer<R>, records: impl FnOnce() -> RecordChanges) -> Result<()> {
        self.sync()?;
        self.flush()?;
        self.finish_small_compactions(writer)?;
        let mut changes = record_changes(records());
        changes.push(Change::SetSegments(Vec::new()));
        let mut manifest = writer.manifest.lock();
        let segments = manifest.layout().segments.clone();
        let next = self.next_counters(writer, manifest.layout());
        let reserved_serial = writer.numbers.last_serial.load(SeqCst);
        let counters = Counters {
            reserved_lsn: next.synced_lsn,
            reserved_serial,
            ..next
        };
        self.commit_edit(writer, &mut manifest, Edit { counters, changes })?;
        drop(manifest);
        writer
            .segments
            .lock()
            .retire(segments.iter().map(|segment| segment.id));
        writer.segments.lock().stop_recycling();
        self.collect_garbage(writer)
    }
}

/// A number for a new store in `dir`. It need only differ from other stores'.
pub(crate) fn new_store_id(dir: &Dir, now_micros: u64, parent_id: u64) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(
        dir.root().as_os_str().as_encoded_bytes(),
        now_micros ^ parent_id,
    )
}

/// Tables are opened when they are first read, and by then a writer has changed the store.
/// A damaged one is left for that read to report, so that the other tables stay in reach.
fn refuse_newer_tables(dir: &Dir, layout: &Layout) -> Result<()> {
    let files: BTreeSet<_> = layout.tables().map(|table| table.file).collect();
    for name in files.into_iter().map(FileName::Table) {
        if let Err(fault @ Fault::UnknownVersion(_)) = Table::open(dir.map(name)?) {
            return Err(Error::in_table(dir.path(name), fault));
        }
    }
    Ok(())
}

impl Parts {
    fn assemble<R: Rules>(self, role: Role<R>, keyspaces: Keyspaces<R>) -> Arc<Engine<R>> {
        let Self {
            dir,
            options,
            clock,
            tables,
            buffer,
        } = self;
        let store_id = match &role {
            Role::Writer(writer) => writer.manifest.lock().layout().counters.store_id,
            Role::Follower(_) => 0,
        };
        let (store_id, keyspaces, closed) = (
            AtomicU64::new(store_id),
            RwLock::new(keyspaces),
            AtomicBool::new(false),
        );
        Arc::new(Engine {
            dir,
            options,
            store_id,
            clock,
            tables,
            buffer,
            keyspaces,
            role,
            closed,
            tally: Tally::default(),
        })
    }

    fn become_writer<R: Rules>(&self) -> Result<(Writer<R>, Keyspaces<R>)> {
        let Self {
            dir,
            options,
            clock,
            tables,
            buffer,
        } = self;
        dir.touch(FileName::WriterLock)?;
        let lock = dir
            .try_lock(FileName::WriterLock, LockMode::Exclusive)?
            .ok_or_else(|| Error::Locked(dir.root()))?;
        let names = dir.list()?;
        let rewrite_bytes_min = u64::from(options.segment_bytes());
        if !names.contains(&FileName::Manifest) {
            // The manifest comes first: other files without one mean that it was lost.
            let counters = Counters {
                store_id: new_store_id(dir, clock.now_micros(), 0),
                ..Counters::default()
            };
            Manifest::create(
                dir,
                Layout {
                    counters,
                    ..Layout::default()
                },
                rewrite_bytes_min,
            )?;
        } else {
            // It may come from a process that died before its name was durable.
            dir.sync()?;
        }
        let mut layout = manifest::read_layout(dir, &manifest::read(dir)?)?;
        refuse_newer_tables(dir, &layout)?;
        let recovered = Recovered::<R>::read(dir, &layout, tables, buffer, clock)?;

        rewrite_unsynced(dir, &layout, &recovered.segments)?;

        // The old tail may hold frames from beyond the tear, so the log goes on in a new segment.
        dir.touch(FileName::LogLock)?;
        let garbage = Garbage::open(dir, &names)?;
        let listed: BTreeSet<_> = names.iter().filter_map(FileName::segment).collect();
        let last_segment = layout
            .counters
            .last_segment
            .max(listed.last().copied().unwrap_or(0));
        let mut segments = Segments::new(
            dir.clone(),
            options,
            layout.counters.store_id,
            last_segment.saturating_add(1),
        );
        let first = segments.prepare()?;
        layout.segments = recovered.segments;
        segments.retire(
            listed
                .into_iter()
                .filter(|id| layout.segments.iter().all(|segment| segment.id != *id)),
        );
        layout.segments.push(SegmentMeta {
            id: first.header.id,
            end: None,
        });
        // Tables that no tree uses are left of unfinished work, and become garbage.
        names
            .iter()
            .filter_map(FileName::table)
            .for_each(|id| drop(tables.get(id)));
        tables.observe(layout.counters.last_file);

        let old = layout.counters;
        let stamp = Stamp {
            lsn: old.reserved_lsn.max(recovered.last_lsn),
            time_micros: clock.now_micros(),
        };
        let start = Position::start_of(first.header.id);
        let counters = Counters {
            synced_lsn: stamp.lsn,
            reserved_lsn: Lsn(stamp.lsn.0.saturating_add(RESERVED_NUMBERS)),
            reserved_serial: old.reserved_serial.saturating_add(RESERVED_NUMBERS),
            time_micros: stamp.time_micros,
            log_synced: (start.segment, start.offset),
            last_segment: start.segment,
            last_file: tables.last_file(),
            ..old
        };
        let manifest = Manifest::create(dir, Layout { counters, ..layout }, rewrite_bytes_min)?;

        let mode = if options.durability == Durability::Durable {
            Mode::Grouped
        } else {
            Mode::Immediate
        };
        let mark = LogMark {
            total_bytes: recovered.log_bytes,
            segment: start.segment,
        };
        let writer = Writer {
            log: Log::new(first, stamp.lsn.0, mode),
            tail: Mutex::new(Tail {
                stamp,
                mark,
                is_closing: false,
            }),
            manifest: Mutex::new(manifest),
            segments: Mutex::new(segments),
            numbers: Numbers {
                reserved_lsn: counters.reserved_lsn.0.into(),
                last_serial: old.reserved_serial.into(),
                reserved_serial: counters.reserved_serial.into(),
                log_opened_bytes: mark.total_bytes.into(),
                log_end_bytes: mark.total_bytes.into(),
                ..Numbers::default()
            },
            brake: Brake::default(),
            room: Event::new(),
            upkeep: Upkeep::new(garbage),
            lock: Mutex::new(Some(lock)),
        };
        Ok((writer, recovered.keyspaces))
    }
}
