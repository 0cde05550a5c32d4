//! Copies what can be read of a store into a new one.
//!
//! Each key's newest readable row is kept, with its stamp. Auxiliary rows are made anew from the
//! data rows, so the two agree whatever was lost.

mod claims;
mod findings;
mod load;
mod remains;
mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use self::claims::Claims;
pub use self::findings::{Loss, Lost, Note};
use self::load::Loader;
use self::remains::Remains;
use self::sources::Sources;
use super::files::Files;
use crate::commit::RESERVED_NUMBERS;
use crate::compaction::CompactionFilter;
use crate::definition::Definition;
use crate::disk::Dir;
use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::ids::{COUNTER_MAX, KeyspaceId, Lsn};
use crate::manifest::{Identity, KeyspaceMeta, ManifestState, ManifestWriter, Watermarks};
use crate::options::Options;
use crate::store_clock::{ClockState, StoreClock};
use crate::table::TableCache;

/// A salvage under way. The new store opens only once it is [finished](Salvage::finish).
pub struct Salvage<D: Definition> {
    remains: Remains<D>,
    options: Options,
    tables: TableCache,
    state: ManifestState,
    /// Rows that have expired by this time are left out.
    expiry_micros: u64,
}

impl<D: Definition> Salvage<D> {
    /// Surveys the store at `source`, and claims the new or empty directory `destination`.
    ///
    /// Like an opening, this reads the WAL into memory.
    pub fn begin(source: &Path, destination: &Path, options: Options) -> Result<Self> {
        let dir = Dir::new(options.disk.clone(), destination)?;
        let remains = Remains::survey(Files::open(options.disk.clone(), source)?);
        dir.claim_empty()?;
        let (old, newest) = (&remains.files.manifest.state, remains.newest);
        let mut watermarks = old.watermarks;
        watermarks.synced_lsn = newest.lsn.max(watermarks.reserved_lsn);
        let clock = StoreClock::new(options.clock.clone());
        let stored = old.clock_after(newest);
        // A corrupt manifest may have lost a clock step, and its time would then expire live rows.
        let seen_micros = (remains.files.is_manifest_whole()).then(|| clock.resume(stored));
        let expiry_micros = seen_micros.into_iter().fold(clock.now_micros(), u64::max);
        watermarks.clock.time_micros = stored.time_micros.max(clock.now_micros());
        let state = ManifestState {
            watermarks,
            records: old.records.clone(),
            clock_steps: old.clock_steps.clone(),
            ..ManifestState::default()
        };
        Ok(Self {
            remains,
            options,
            tables: TableCache::new(dir),
            state,
            expiry_micros,
        })
    }

    /// The losses that belong to no one keyspace.
    pub fn losses(&self) -> &[Loss] {
        &self.remains.losses
    }

    /// The keyspaces whose definition is known, oldest first.
    pub fn keyspaces(&self) -> Vec<(KeyspaceId, Arc<D>)> {
        let known = self.remains.keyspaces.iter();
        Vec::from_iter(known.map(|(id, keyspace)| (*id, keyspace.definition.clone())))
    }

    /// Gives a keyspace another definition in the new store, before it is copied.
    pub fn redefine(&mut self, id: KeyspaceId, definition: Vec<u8>) -> Result<()> {
        let keyspace = self.remains.keyspaces.get_mut(&id).ok_or(Error::Dropped)?;
        keyspace.definition = Arc::new(D::decode(&definition).map_err(Error::Internal)?);
        keyspace.definition_bytes = definition.into();
        Ok(())
    }

    /// The new store's records, which begin as those that could be read.
    pub fn records(&mut self) -> &mut BTreeMap<String, Arc<[u8]>> {
        &mut self.state.records
    }

    /// Sees to it that the new store gives out no serial number up to `serial`.
    pub fn reserve_serial(&mut self, serial: u64) {
        let reserved = &mut self.state.watermarks.reserved_serial;
        *reserved = serial.max(*reserved);
    }

    /// Copies a keyspace's live rows, and returns the number of its data rows.
    ///
    /// `supports` gives the keys and values of the auxiliary rows that a data row needs, or says what
    /// is wrong with it. Any other auxiliary row is kept only if it `stands_alone`.
    pub fn copy(
        &mut self,
        id: KeyspaceId,
        mut supports: impl FnMut(&Entry) -> std::result::Result<Vec<(Vec<u8>, Vec<u8>)>, String>,
        stands_alone: impl Fn(&Entry) -> bool,
        mut note: impl FnMut(Note),
    ) -> Result<u64> {
        let keyspace = self.remains.keyspaces.get(&id).ok_or(Error::Dropped)?;
        let sources = Sources::open(&self.remains, keyspace, &mut note);
        let filter = CompactionFilter {
            keyspace: id,
            definition: keyspace.definition.clone(),
            definition_bytes: keyspace.definition_bytes.clone(),
            time_micros: self.expiry_micros,
            clock: Arc::new(StoreClock::new(self.options.clock.clone())),
        };
        let live_rows = || {
            sources.newest_rows().filter(|entry| {
                let lifespan = || filter.definition.lifespan(entry.row());
                (entry.flags.is_data() || !entry.flags.tombstone && stands_alone(entry))
                    && (filter.definition.expiry_micros(entry.stamp.lsn, lifespan()))
                        .is_none_or(|expiry| expiry > filter.time_micros)
            })
        };

        let mut claims = Claims::new(&self.tables, &self.options);
        let mut invalid = BTreeSet::new();
        for entry in live_rows() {
            let is_possible = entry.stamp.lsn.0.max(entry.stamp.time_micros) <= COUNTER_MAX;
            let rows = if !is_possible {
                Err("its stamp is impossibly high".into())
            } else if entry.flags.auxiliary {
                Ok(Vec::new())
            } else {
                supports(&entry)
            };
            match rows {
                Ok(rows) => claims.add(&entry, rows)?,
                Err(reason) => {
                    invalid.insert(entry.key.clone());
                    note(Note::Invalid(entry, reason));
                }
            }
        }
        let claims = claims.settle()?;

        let mut loader = Loader::new(&self.tables, &self.options, &filter, &keyspace.trees);
        let mut supporting = claims.rows().peekable();
        let mut kept = 0;
        for entry in live_rows().filter(|entry| !invalid.contains(&entry.key)) {
            if claims.has_lost(&entry.key) {
                note(Note::Conflict(entry));
                continue;
            }
            while let Some(row) = supporting.next_if(|row| row.key < entry.key) {
                loader.add(&row)?;
            }
            loader.add(&entry)?;
            kept += u64::from(entry.flags.is_data());
            let watermarks = &mut self.state.watermarks;
            watermarks.synced_lsn = watermarks.synced_lsn.max(entry.stamp.lsn);
            if sources.is_in_doubt(&entry) {
                note(Note::Doubt(entry));
            }
        }
        supporting.try_for_each(|row| loader.add(&row))?;
        drop(supporting);
        claims.remove_files()?;
        let meta = KeyspaceMeta {
            definition: keyspace.definition_bytes.clone(),
            history_gc_lsn: Lsn(0),
            trees: loader.finish()?,
        };
        self.state.keyspaces.insert(id, meta);
        Ok(kept)
    }

    /// Makes the new store whole, with the keyspaces that have been copied.
    pub fn finish(mut self) -> Result<()> {
        let (dir, old) = (self.tables.dir(), self.state.watermarks);
        let source = &self.remains.files.manifest.state;
        // Lost transactions had numbers too, and a caller may have seen them.
        let lsn = Lsn(old.synced_lsn.0.min(COUNTER_MAX) + RESERVED_NUMBERS);
        let ids = self.remains.keyspaces.keys().map(|id| id.0);
        let mut time_micros = old.clock.time_micros.min(COUNTER_MAX);
        // With a whole manifest, only a row from before a clock step has a later time.
        if !self.remains.files.is_manifest_whole() {
            let times = self.state.tables().map(|table| table.last_time_micros);
            time_micros = times.fold(time_micros, u64::max);
        }
        self.state.identity = Identity::new(dir, time_micros, source.identity.store_id)?;
        self.state.last_catalog_id = ids.fold(source.last_catalog_id, u32::max);
        self.state.watermarks = Watermarks {
            synced_lsn: lsn,
            catalog_lsn: lsn,
            reserved_lsn: lsn,
            reserved_serial: old.reserved_serial.min(COUNTER_MAX) + RESERVED_NUMBERS,
            last_file: self.tables.last_file(),
            // The rows that had expired are left out, so none needs to be kept expired.
            clock: ClockState {
                time_micros,
                offset_micros: 0,
                expired_through_micros: Some(0),
            },
            ..Watermarks::default()
        };
        // No history is carried over.
        (self.state.keyspaces.values_mut()).for_each(|keyspace| keyspace.history_gc_lsn = lsn);
        // The manifest comes last, so that a salvage that was cut short does not open.
        dir.sync()?;
        ManifestWriter::create(dir, self.state, 0).map(drop)
    }
}
