//! The writing end of a cluster's log. Each group commit becomes one slot, and is acknowledged only
//! once the bucket has it. A slot is put only if its name is free, which is all that excludes a
//! second writer.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use event_listener::Event;
use parking_lot::Mutex;

use crate::bucket::{
    Name, Prefix, SLOT_BYTES_FULL, Slot, SlotBuilder, SlotHeader, SlotId, TableName,
};
use crate::clock::Clock;
use crate::disk::Dir;
use crate::entry::Stamp;
use crate::error::{Error, Result};
use crate::ids::FileId;
use crate::manifest::{self, Change, Edit, TableMeta};
use crate::store_clock::StoreClock;
use crate::wal::Record;

const RETRY_PAUSE: Duration = Duration::from_millis(100);
/// A claimant needs a get and a put to win the next slot, so a writer that yields waits this many
/// times as long as its own last put took.
const YIELD_PUTS: u32 = 4;
const YIELD_PAUSE_MIN: Duration = Duration::from_millis(20);
const YIELD_PAUSE_MAX: Duration = Duration::from_secs(1);

/// Any thread may call any method. Its locks are taken in the order of the fields.
pub(crate) struct LogWriter {
    pub(crate) prefix: Prefix,
    clock: Arc<StoreClock>,
    timer: Arc<dyn Clock>,
    /// Held through a put, so that slots are put one at a time.
    putting: Mutex<Putting>,
    queue: Mutex<Queue>,
    progress: Mutex<Progress>,
    /// Notified when a slot has been stored, and when none will be any more.
    pub(crate) stored: Event,
    uploaded: Mutex<Uploaded>,
    reserved_serial: AtomicU64,
    /// The writer has no lease, and pauses between slots.
    pub(crate) is_yielding: AtomicBool,
    is_retrying: AtomicBool,
}

#[derive(Default)]
struct Putting {
    /// How many entries the bucket has.
    entries: u64,
    last_put: Duration,
}

struct Queue {
    groups: VecDeque<Group>,
    /// How many entries there have been, and the LSN and the time that they have reached.
    entries: u64,
    last: Stamp,
}

/// The entries of one slot.
struct Group {
    slot: SlotBuilder,
    entries: u64,
    last: Stamp,
}

/// How far the log has come.
#[derive(Clone)]
pub(crate) struct Progress {
    /// Of the last slot that the bucket has.
    pub(crate) header: SlotHeader,
    pub(crate) checksum: u64,
    /// The length of this writer's slots.
    pub(crate) bytes: u64,
    /// Since when the next slot is being put, by the monotonic clock.
    pub(crate) putting_since_micros: Option<u64>,
    /// Why nothing more will be stored.
    pub(crate) failure: Option<Error>,
}

impl Progress {
    /// The last slot that may be in the bucket.
    pub(crate) fn last_begun(&self) -> SlotId {
        SlotId(self.header.id.0 + u64::from(self.putting_since_micros.is_some()))
    }
}

/// The tables that need no upload: all below a number, and some above.
struct Uploaded(FileId, BTreeSet<FileId>);

impl LogWriter {
    /// Goes on after this writer's `takeover`.
    pub(crate) fn new(
        prefix: Prefix,
        (clock, timer): (Arc<StoreClock>, Arc<dyn Clock>),
        takeover: &Slot,
    ) -> Self {
        let header = takeover.header;
        let last = Stamp {
            lsn: header.last_lsn,
            time_micros: header.through_micros,
        };
        Self {
            prefix,
            clock,
            timer,
            putting: Mutex::default(),
            queue: Mutex::new(Queue {
                groups: VecDeque::new(),
                entries: 0,
                last,
            }),
            progress: Mutex::new(Progress {
                header,
                checksum: takeover.checksum,
                bytes: 0,
                putting_since_micros: None,
                failure: None,
            }),
            stored: Event::new(),
            uploaded: Mutex::new(Uploaded(header.term.first_file(), BTreeSet::new())),
            reserved_serial: header.reserved_serial.into(),
            is_yielding: false.into(),
            is_retrying: true.into(),
        }
    }

    pub(crate) fn progress(&self) -> Progress {
        self.progress.lock().clone()
    }

    /// Called under the commit lock.
    pub(crate) fn add_record(&self, record: &Record<'_>) {
        let queue = &mut *self.queue.lock();
        queue.last = record.stamp;
        queue.add(|slot| slot.add_record(record));
    }

    /// Called under the commit lock. Returns false for an edit of which the log needs only the
    /// reservation, which the next slot carries.
    pub(crate) fn add_edit(&self, edit: &Edit) -> Result<bool> {
        let watermarks = edit.watermarks;
        (self.reserved_serial).fetch_max(watermarks.reserved_serial, SeqCst);
        let changes = Vec::from_iter(edit.changes.iter().filter(|c| !c.is_local()).cloned());
        if changes.is_empty() {
            return Ok(false);
        }
        if !(changes.iter().flat_map(Change::tables)).all(|table| self.has_table(table.file)) {
            let reason = "an edit names a table that is not in the bucket";
            return Err(Error::Internal(reason.into()));
        }
        let (mut encoded, edit) = (
            Vec::new(),
            Edit {
                watermarks,
                changes,
            },
        );
        manifest::encode(&edit, &mut encoded)?;
        let queue = &mut *self.queue.lock();
        queue.last.time_micros = queue.last.time_micros.max(watermarks.clock.time_micros);
        queue.add(|slot| slot.add_edit(&encoded));
        Ok(true)
    }

    /// Returns once the bucket has every entry so far. It waits out an outage.
    pub(crate) fn ship(&self) -> Result<()> {
        let wanted = self.queue.lock().entries;
        let putting = &mut *self.putting.lock();
        while putting.entries < wanted {
            self.progress.lock().failure.clone().map_or(Ok(()), Err)?;
            if self.is_yielding.load(SeqCst) {
                self.pause((putting.last_put * YIELD_PUTS).clamp(YIELD_PAUSE_MIN, YIELD_PAUSE_MAX));
            }
            let group = self.queue.lock().groups.pop_front();
            let group = group.ok_or_else(|| Error::Internal("a log entry is missing".into()))?;
            let entries = group.entries;
            putting.last_put = self.put(group).inspect_err(|error| self.fail(error))?;
            putting.entries = entries;
        }
        Ok(())
    }

    /// Returns how long it took.
    fn put(&self, Group { slot, last, .. }: Group) -> Result<Duration> {
        let began_micros = self.timer.monotonic_micros();
        let mut progress = self.progress.lock();
        progress.putting_since_micros = Some(began_micros);
        let header = SlotHeader {
            last_lsn: last.lsn,
            through_micros: last.time_micros,
            reserved_serial: self.reserved_serial.load(SeqCst),
            ..progress.header.followed(progress.checksum)
        };
        drop(progress);
        let (slot, mut has_failed) = (slot.finish(header), false);
        loop {
            match self.prefix.put(Name::Slot(header.id), &slot.bytes) {
                Ok(true) => break,
                Ok(false) => return Err(Error::Deposed(self.prefix.url())),
                Err(error) if !self.is_retrying.load(SeqCst) => return Err(error),
                Err(_) if has_failed => {}
                Err(error) => tracing::warn!(%error, "writes wait for the bucket"),
            }
            has_failed = true;
            self.pause(RETRY_PAUSE);
        }
        if has_failed {
            tracing::info!("the bucket takes writes again");
        }
        self.clock.set_logged(header.through_micros);
        let mut progress = self.progress.lock();
        (progress.header, progress.checksum) = (header, slot.checksum);
        progress.bytes += slot.bytes.len() as u64;
        progress.putting_since_micros = None;
        drop(progress);
        self.stored.notify(usize::MAX);
        let ended_micros = self.timer.monotonic_micros();
        Ok(Duration::from_micros(ended_micros.abs_diff(began_micros)))
    }

    fn pause(&self, time: Duration) {
        if self.prefix.has_threads {
            std::thread::sleep(time);
        }
    }

    fn fail(&self, error: &Error) {
        self.progress.lock().failure.get_or_insert(error.clone());
        self.stored.notify(usize::MAX);
    }

    /// Fails if another writer had taken over when this was called.
    pub(crate) fn confirm(&self) -> Result<()> {
        // Only a slot that is put after this moment shows that the log ended there.
        let next = SlotId(self.progress.lock().last_begun().0 + 1);
        self.ship()?;
        let Progress {
            header, failure, ..
        } = self.progress();
        failure.map_or(Ok(()), Err)?;
        let found = (header.id < next).then(|| self.prefix.find_slot(next));
        match found.transpose()?.flatten() {
            Some(slot) if slot.header.writer_id != header.writer_id => {
                Err(Error::Deposed(self.prefix.url())).inspect_err(|error| self.fail(error))
            }
            _ => Ok(()),
        }
    }

    /// From now on the bucket's first failure ends the log, so that closing does not wait out an outage.
    pub(crate) fn stop_retrying(&self) {
        self.is_retrying.store(false, SeqCst);
    }

    fn has_table(&self, file: FileId) -> bool {
        let Uploaded(below, above) = &*self.uploaded.lock();
        file < *below || above.contains(&file)
    }

    pub(crate) fn upload(&self, table: &TableMeta, dir: &Dir) -> Result<()> {
        if !self.has_table(table.file) {
            self.prefix.upload(TableName::of(table), dir)?;
            self.uploaded.lock().1.insert(table.file);
        }
        Ok(())
    }

    /// Takes note that no later edit adds a table below `next_file`.
    pub(crate) fn forget_uploads_below(&self, next_file: FileId) {
        let Uploaded(below, above) = &mut *self.uploaded.lock();
        (*below, *above) = (next_file, above.split_off(&next_file));
    }
}

impl Queue {
    fn add(&mut self, entry: impl FnOnce(&mut SlotBuilder)) {
        let open = (self.groups).pop_back_if(|group| group.slot.entry_bytes() < SLOT_BYTES_FULL);
        let mut slot = open.map_or_else(|| SlotBuilder::new(Vec::new()), |group| group.slot);
        entry(&mut slot);
        self.entries += 1;
        self.groups.push_back(Group {
            slot,
            entries: self.entries,
            last: self.last,
        });
    }
}
