//! The settings of a run, and its report.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use lumbung::{Durability, Options};

use crate::{Call, Fault, SimClock, SimDisk, SyncSite};

/// The ways in which a call can fail.
pub(super) const FAULTS: [Fault; 4] = [
    Fault::Refused,
    Fault::Partial,
    Fault::Completed,
    Fault::Full,
];

/// The settings of one run. The same settings always give the same run.
///
/// ```
/// use lumbung_simulation::Scenario;
///
/// let report = Scenario { operations: 10, crash_share: 0.1, ..Scenario::from_seed(1) }.run()?;
/// assert!(report.all_crashes() > 0);
/// # Ok::<(), anyhow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Scenario {
    /// Chooses the operations, and what each crash leaves.
    pub seed: u64,
    /// How many operations there are.
    pub operations: u32,
    /// The store's mode.
    pub durability: Durability,
    /// The store's memory budget.
    pub memory_bytes: usize,
    /// Whether physical partitions split, both on request and at a small size.
    pub splits: bool,
    /// Whether the disk [guards open files](SimDisk::guarding_open_files).
    pub guards_open_files: bool,
    /// The chance, at each call that changes the disk, that a copy of it crashes and is examined.
    pub crash_share: f32,
    /// The numbers of the calls at which copies crash. The run ends early once it is past them.
    pub crash_calls: Range<u64>,
    /// The chance that an operation meets a kill, a power cut, a failing call or a full disk, after
    /// which the run goes on with what is left. Without these, the run itself never loses power.
    pub mishap_share: f32,
    /// A call that goes wrong, by number.
    pub fault: Option<(u64, Fault)>,
    /// A sync to leave out, which the run should notice and fail.
    pub suppressed_sync: Option<SyncSite>,
}

/// What the store was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// Committing transactions.
    Commit,
    /// Flushing memtables.
    Flush,
    /// Compacting tables.
    Compaction,
    /// Splitting a physical partition.
    Split,
    /// Being opened.
    Recovery,
    /// Being closed.
    Close,
    /// Creating, changing or dropping a container.
    Catalog,
    /// Adding a unique key, with writes between its steps.
    UniqueKey,
    /// Making a backup.
    Backup,
    /// Being read by another process.
    Follow,
    /// Reading, making log segments, or deleting files and expired items.
    Other,
}

/// What a run went through without losing anything.
#[derive(Debug, Default)]
pub struct Report {
    /// How many crashes were examined, by what they interrupted.
    pub crashes: BTreeMap<Activity, u64>,
    /// How many calls failed, or were cut off by a kill.
    pub faults: u64,
    /// How many physical partitions were split.
    pub splits: u64,
    /// How many failures the store went on after, without being opened again.
    pub survived_faults: u64,
    /// How many backups were restored and examined.
    pub restores: u64,
    /// How many gaps a continuous backup reported.
    pub gaps: u64,
    /// How many writers found that another had taken over their bucket.
    pub takeovers: u64,
    /// How often a snapshot was read after other operations.
    pub snapshots: u64,
    /// How many unique keys were added to containers in use.
    pub added_keys: u64,
    /// How many were not, for duplicates.
    pub refused_keys: u64,
    /// Every call to the disk, in order.
    pub calls: Vec<(Activity, Call)>,
    /// Every status and item that callers were given, without sequence numbers.
    pub answers: Vec<String>,
}

impl Report {
    /// How many crashes were examined.
    pub fn all_crashes(&self) -> u64 {
        self.crashes.values().sum()
    }

    /// Adds the counts of another run.
    pub fn add(&mut self, other: &Self) {
        other
            .crashes
            .iter()
            .for_each(|(activity, count)| *self.crashes.entry(*activity).or_default() += count);
        self.faults += other.faults;
        self.splits += other.splits;
        self.survived_faults += other.survived_faults;
        self.restores += other.restores;
        self.gaps += other.gaps;
        self.takeovers += other.takeovers;
        self.snapshots += other.snapshots;
        self.added_keys += other.added_keys;
        self.refused_keys += other.refused_keys;
    }
}

impl Scenario {
    /// The scenario that the long run uses for this seed. It crashes at every call.
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(!seed);
        let memory_bytes = rng
            .choice([4 << 10, 12 << 10, 12 << 10, 32 << 10, 128 << 10, 16 << 20])
            .unwrap_or(0);
        Self {
            seed,
            operations: 250,
            durability: if seed.is_multiple_of(2) {
                Durability::Durable
            } else {
                Durability::Relaxed
            },
            memory_bytes,
            splits: rng.u32(..4) > 0,
            guards_open_files: seed % 4 >= 2,
            crash_share: 1.0,
            crash_calls: 0..u64::MAX,
            mishap_share: 0.06,
            fault: None,
            suppressed_sync: None,
        }
    }

    /// The same operations with nothing going wrong, but for the kills that are among them.
    pub fn calm(&self) -> Self {
        Self {
            crash_share: 0.0,
            mishap_share: 0.0,
            ..self.clone()
        }
    }

    pub(super) fn options(&self, disk: &SimDisk, clock: &SimClock) -> Options {
        Options::new()
            .durability(self.durability)
            .memory_bytes(self.memory_bytes)
            .physical_partition_bytes_max(if self.splits { 3000 } else { u64::MAX })
            .simulated(Arc::new(disk.clone()), Arc::new(clock.clone()))
    }
}
