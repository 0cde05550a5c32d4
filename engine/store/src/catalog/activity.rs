//! What a store has done over its whole life.
//!
//! The counts live in the writer's memory. It adds them to records of the manifest now and then, so
//! that other processes and later openings see them. A crash loses the last few seconds' worth.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::compiled::Engine;
use super::state::ContainerState;
use crate::charge::Charge;
use crate::units::Usage;

const KEY_PREFIX: &str = "activity/";
const WORK_KEY: &str = "activity/store";
const SAVE_INTERVAL_MICROS: u64 = 5_000_000;

type Records = BTreeMap<String, Arc<[u8]>>;

/// What a store's writers have done, since it was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Work {
    /// The bytes of transactions written to the WAL.
    pub logged_bytes: u64,
    /// How often memtables were flushed.
    pub flushes: u64,
    /// The bytes of tables that flushes wrote.
    pub flushed_bytes: u64,
    /// How many compactions finished.
    pub compactions: u64,
    /// The bytes of tables that compactions wrote.
    pub compacted_bytes: u64,
    /// How many physical partitions were split.
    pub splits: u64,
    /// How often a write had to wait for a flush.
    pub stalls: u64,
    /// How long writes were slowed in all, to let flushes and compactions keep up.
    pub slowed_micros: u64,
}

/// Hundredths of request units, and throttled calls.
type Counts = (u64, u64);

/// What one container has been asked to do.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ContainerUsage {
    /// Also of the physical partitions that have since been split.
    total: Counts,
    partitions: BTreeMap<u32, Counts>,
}

impl ContainerUsage {
    pub(crate) fn total(&self) -> Usage {
        usage(self.total)
    }

    pub(crate) fn of_partition(&self, id: u32) -> Usage {
        usage(self.partitions.get(&id).copied().unwrap_or_default())
    }
}

fn usage((hundredths, throttled): Counts) -> Usage {
    Usage {
        charge: Charge::hundredths(hundredths),
        throttled,
    }
}

pub(crate) struct Activity {
    /// A writer's records as it found them. A reader looks at the latest.
    opening: OnceLock<Records>,
    saved_micros: Mutex<u64>,
}

impl Activity {
    pub(crate) fn new(engine: &Engine) -> Self {
        Self {
            opening: OnceLock::new(),
            saved_micros: Mutex::new(engine.options().clock.monotonic_micros()),
        }
    }

    /// Has a writer count on from what is stored.
    pub(crate) fn begin(&self, engine: &Engine) {
        if engine.is_writer() {
            self.opening.get_or_init(|| Self::stored(engine));
        }
    }

    pub(crate) fn is_record(key: &str) -> bool {
        key.starts_with(KEY_PREFIX)
    }

    fn stored(engine: &Engine) -> Records {
        let mut records = engine.catalog().records;
        records.retain(|key, _| Self::is_record(key));
        records
    }

    /// The counts from before this opening's own.
    pub(crate) fn earlier(&self, engine: &Engine) -> Earlier {
        Earlier(
            self.opening
                .get()
                .cloned()
                .unwrap_or_else(|| Self::stored(engine)),
        )
    }

    /// Saves the counts, if they have changed and the last look was long enough ago.
    pub(crate) fn save_if_due(&self, engine: &Engine, containers: &[Arc<ContainerState>]) {
        let Some(mut saved_micros) = self.saved_micros.try_lock() else {
            return;
        };
        // The store's own clock would stand still after a jump back.
        let now_micros = engine.options().clock.monotonic_micros();
        if now_micros.abs_diff(*saved_micros) >= SAVE_INTERVAL_MICROS {
            *saved_micros = now_micros;
            // Best effort: the next save tries again.
            _ = engine.set_records(self.changes(engine, containers));
        }
    }

    /// The records that are out of date, each with its new value or none.
    pub(crate) fn changes(
        &self,
        engine: &Engine,
        containers: &[Arc<ContainerState>],
    ) -> Vec<(String, Option<Vec<u8>>)> {
        let (earlier, mut stored) = (self.earlier(engine), Self::stored(engine));
        let work = earlier.work(engine);
        let mut current =
            Vec::from_iter((work != Work::default()).then(|| (WORK_KEY.to_owned(), json!(work))));
        for container in containers {
            let usage = earlier.usage(container);
            current.extend((usage.total != (0, 0)).then(|| (usage_key(container), json!(usage))));
        }
        let mut changes = Vec::from_iter(
            current
                .into_iter()
                .map(|(key, value)| (key, Some(value.to_string().into_bytes()))),
        );
        changes.retain(|(key, value)| stored.remove(key).as_deref() != value.as_deref());
        changes.extend(stored.into_keys().map(|dropped| (dropped, None)));
        changes
    }
}

fn usage_key(container: &ContainerState) -> String {
    format!("{KEY_PREFIX}{}", container.keyspace.id())
}

pub(crate) struct Earlier(Records);

impl Earlier {
    /// These are only statistics, so counts that make no sense begin again at zero.
    fn read<T: DeserializeOwned + Default>(&self, key: &str) -> T {
        self.0
            .get(key)
            .and_then(|value| serde_json::from_slice(value).ok())
            .unwrap_or_default()
    }

    /// The work of all openings, this one included.
    pub(crate) fn work(&self, engine: &Engine) -> Work {
        let (earlier, own): (Work, _) = (self.read(WORK_KEY), engine.counters());
        Work {
            logged_bytes: earlier.logged_bytes.saturating_add(own.logged_bytes),
            flushes: earlier.flushes.saturating_add(own.flushes),
            flushed_bytes: earlier.flushed_bytes.saturating_add(own.flushed_bytes),
            compactions: earlier.compactions.saturating_add(own.compactions),
            compacted_bytes: earlier.compacted_bytes.saturating_add(own.compacted_bytes),
            splits: earlier.splits.saturating_add(own.splits),
            stalls: earlier.stalls.saturating_add(own.stalls),
            slowed_micros: earlier.slowed_micros.saturating_add(own.slowed_micros),
        }
    }

    /// A container's usage in all openings, this one included.
    pub(crate) fn usage(&self, container: &ContainerState) -> ContainerUsage {
        let mut sum: ContainerUsage = self.read(&usage_key(container));
        for (partition, own) in container.meter.usages() {
            for counts in [
                &mut sum.total,
                sum.partitions.entry(partition.0).or_default(),
            ] {
                *counts = (
                    counts.0.saturating_add(own.charge.hundredths),
                    counts.1.saturating_add(own.throttled),
                );
            }
        }
        if let Ok(snapshot) = container.snapshot() {
            let current = snapshot.trees().iter().map(|tree| tree.meta().id.0);
            sum.partitions = current
                .filter_map(|id| {
                    Some((
                        id,
                        *sum.partitions
                            .get(&id)
                            .filter(|counts| **counts != (0, 0))?,
                    ))
                })
                .collect();
        }
        sum
    }
}
