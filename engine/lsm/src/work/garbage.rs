//! Deletes tables that neither this process nor any reader can still use.
//!
//! A reader shares the lock on the newest pin file before it reads the manifest. A table that
//! falls out of use belongs to the pin that is newest then, and goes once that pin and all older
//! ones are free. A held pin is followed by a new one, to which readers move when they refresh.

use crate::commit::Writer;
use crate::disk::{Dir, FileName};
use crate::{Engine, FileId, LockMode, Result, Rules};

pub(crate) struct Garbage {
    /// Oldest first, and never empty.
    pins: Vec<u64>,
    /// Each with the newest pin under which a reader can have learned of it.
    tables: Vec<(u64, FileId)>,
}

impl Garbage {
    pub(crate) fn open(dir: &Dir, names: &[FileName]) -> Result<Self> {
        let pin = |name: &FileName| {
            if let FileName::Pin(generation) = name {
                Some(*generation)
            } else {
                None
            }
        };
        let mut garbage = Self {
            pins: names.iter().filter_map(pin).collect(),
            tables: Vec::new(),
        };
        if garbage.pins.is_empty() {
            garbage.add_pin(dir)?;
        }
        Ok(garbage)
    }

    fn newest_pin(&self) -> u64 {
        self.pins.last().copied().unwrap_or(0)
    }

    fn add_pin(&mut self, dir: &Dir) -> Result<()> {
        let generation = self.newest_pin().saturating_add(1);
        dir.touch(FileName::Pin(generation))?;
        self.pins.push(generation);
        Ok(())
    }

    fn collect(&mut self, dir: &Dir, unused: Vec<FileId>) -> Result<()> {
        let newest = self.newest_pin();
        self.tables
            .extend(unused.into_iter().map(|id| (newest, id)));
        if self.tables.is_empty() {
            return Ok(());
        }
        let mut oldest_held = u64::MAX;
        for generation in self.pins.clone() {
            match dir.try_lock(FileName::Pin(generation), LockMode::Exclusive)? {
                Some(_lock) if generation < newest => {
                    dir.remove(FileName::Pin(generation))?;
                    self.pins.retain(|pin| *pin != generation);
                }
                Some(_) => {}
                None => {
                    oldest_held = oldest_held.min(generation);
                    if generation == newest && self.tables.iter().any(|(pin, _)| *pin == newest) {
                        self.add_pin(dir)?;
                    }
                }
            }
        }
        self.tables
            .extract_if(.., |(pin, _)| *pin < oldest_held)
            .try_for_each(|(_, id)| dir.remove(FileName::Table(id)))
    }
}

impl<R: Rules> Engine<R> {
    pub(crate) fn collect_garbage(&self, writer: &Writer<R>) -> Result<()> {
        let mut garbage = writer.upkeep.garbage.lock();
        let unused = self.tables.take_unused();
        // Checked after the taking: an edit that failed may be on disk, and name one of these.
        writer.check()?;
        garbage.collect(&self.dir, unused)?;
        writer.segments.lock().collect()
    }
}
