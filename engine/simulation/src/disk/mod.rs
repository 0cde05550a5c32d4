//! A file system in memory that can lose power, lose a process, fill up and fail.

mod calls;
mod file;
#[cfg(test)]
mod tests;
mod volume;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use fastrand::Rng;
use lumbung_lsm::LockMode;
use parking_lot::Mutex;

use file::File;
use volume::{Inode, Volume};

/// One process's view of a simulated file system. Clones are the same process.
///
/// It promises what [`Disk`](lumbung_lsm::Disk) does and no more: a power cut keeps any subset of the
/// unsynced 512-byte sectors and name changes. Only `/` exists at first. No link leads into or out
/// of `/mnt`, as if that were another device.
///
/// ```
/// use lumbung_lsm::Disk;
/// use lumbung_simulation::SimDisk;
///
/// let disk = SimDisk::default();
/// let file = disk.create("/notes".as_ref())?;
/// file.write_at(0, b"kept")?;
/// file.sync()?;
/// disk.sync_dir("/".as_ref())?;
/// assert_eq!(disk.after_power_cut(7).read("/notes".as_ref())?, b"kept");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct SimDisk {
    machine: Arc<Mutex<Machine>>,
    process: u64,
}

#[derive(Default)]
struct Machine {
    volume: Volume,
    calls: u64,
    last_process: u64,
    dead: BTreeSet<u64>,
    /// By the number of the call that opened them.
    descriptors: BTreeMap<u64, Descriptor>,
    descriptors_max: Option<usize>,
    quota_bytes: Option<usize>,
    faults: BTreeMap<u64, Fault>,
    rules: Rules,
    moments: Option<Vec<Moment>>,
    failures: Vec<Call>,
}

/// What a disk passes on to its copies.
#[derive(Clone, Copy, Default)]
struct Rules {
    suppressed: Option<SyncSite>,
    guards_open_files: bool,
}

struct Descriptor {
    process: u64,
    /// `None` for a temporary file.
    inode: Option<Inode>,
    purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Write,
    Lock(LockMode),
    /// It keeps the file in use, but counts against no limit.
    Map,
}

impl Machine {
    fn descriptors_of(&self, process: u64) -> usize {
        let counts = |open: &&Descriptor| open.process == process && open.purpose != Purpose::Map;
        self.descriptors.values().filter(counts).count()
    }

    fn kill(&mut self, process: u64) {
        self.dead.insert(process);
        self.descriptors.retain(|_, open| open.process != process);
    }
}

/// A line of the engine that asks for a sync.
pub type SyncSite = &'static Location<'static>;

/// What goes wrong with one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It fails and does nothing. After such a sync of a file, as on Linux, the unsynced bytes can
    /// still be read, but no later sync writes them.
    Refused,
    /// It fails halfway: a write is short, and a sync keeps some sectors and drops the others.
    /// A write that goes over existing bytes stops only between sectors.
    Partial,
    /// It does all of its work, and reports a failure.
    Completed,
    /// A sync does nothing, and reports success. Other calls are not affected.
    Skipped,
    /// The disk is full from this call on, until its [quota](SimDisk::set_quota_bytes) is lifted.
    Full,
    /// The process is killed before the call.
    Killed,
}

/// The methods of [`Disk`](lumbung_lsm::Disk) and [`DiskFile`](lumbung_lsm::DiskFile).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each is named after its method")]
pub enum CallKind {
    CreateDir,
    List,
    SyncDir,
    Create,
    Open,
    Read,
    Map,
    SyncFile,
    Rename,
    HardLink,
    Remove,
    TryLock,
    /// Any call that makes, writes or reads a temporary file.
    Temporary,
    WriteAt(u64),
    Allocate,
    Truncate,
    Sync,
}

impl CallKind {
    /// Whether the call makes something durable.
    pub fn is_sync(self) -> bool {
        matches!(self, Self::Sync | Self::SyncDir | Self::SyncFile)
    }

    /// Whether the call can change what a crash leaves.
    pub fn is_change(self) -> bool {
        !matches!(
            self,
            Self::List | Self::Open | Self::Read | Self::Map | Self::TryLock | Self::Temporary
        )
    }
}

/// One call to the disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// How many calls came before it, from any process.
    pub number: u64,
    /// The method.
    pub kind: CallKind,
    /// The file or directory; of two, the new one.
    pub path: PathBuf,
    /// For a sync, who asked for it.
    pub site: Option<SyncSite>,
}

/// A call, with the disk as it was just before.
pub struct Moment {
    /// The call.
    pub call: Call,
    volume: Volume,
    rules: Rules,
}

impl Moment {
    /// A copy of the disk with its page cache, as if every process had been killed just then.
    pub fn disk(&self) -> SimDisk {
        SimDisk::holding(self.volume.clone(), self.call.number, self.rules)
    }

    /// Like [`Moment::disk`], but if the call syncs a file, that sync has been [refused](Fault::Refused).
    pub fn disk_after_failed_sync(&self) -> SimDisk {
        let disk = self.disk();
        if let (CallKind::Sync, Ok(inode)) = (self.call.kind, self.volume.inode(&self.call.path)) {
            disk.machine.lock().volume.file_mut(inode).forget_dirt();
        }
        disk
    }
}

impl SimDisk {
    fn holding(volume: Volume, calls: u64, rules: Rules) -> Self {
        Self {
            machine: Arc::new(Mutex::new(Machine {
                volume,
                calls,
                rules,
                ..Machine::default()
            })),
            process: 0,
        }
    }

    /// An empty disk on which, as on its copies, each sync from `site` does nothing and reports success.
    pub fn suppressing(site: Option<SyncSite>) -> Self {
        let rules = Rules {
            suppressed: site,
            ..Rules::default()
        };
        Self::holding(Volume::default(), 0, rules)
    }

    /// Has this disk and its copies refuse to remove, rename or replace a file that is open, locked
    /// or mapped, as Windows may.
    pub fn guarding_open_files(self, guards: bool) -> Self {
        self.machine.lock().rules.guards_open_files = guards;
        self
    }

    /// A separate disk that holds what a power cut could leave now. This one goes on unharmed.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let machine = self.machine.lock();
        Self::holding(
            machine.volume.after_crash(&mut Rng::with_seed(seed)),
            machine.calls,
            machine.rules,
        )
    }

    /// A separate disk with the same files and page cache, and no locks, limits or faults.
    pub fn copy(&self) -> Self {
        let machine = self.machine.lock();
        Self::holding(machine.volume.clone(), machine.calls, machine.rules)
    }

    /// The same disk, as another process sees it.
    pub fn new_process(&self) -> Self {
        let mut machine = self.machine.lock();
        machine.last_process += 1;
        Self {
            machine: self.machine.clone(),
            process: machine.last_process,
        }
    }

    /// Ends this process: its locks go, and its later calls fail. The page cache stays.
    pub fn kill(&self) {
        self.machine.lock().kill(self.process);
    }

    /// Whether this process has been killed.
    pub fn is_killed(&self) -> bool {
        self.machine.lock().dead.contains(&self.process)
    }

    /// The number that the next call will have.
    pub fn calls(&self) -> u64 {
        self.machine.lock().calls
    }

    /// Lets the call with this number go wrong.
    pub fn plan_fault(&self, call: u64, fault: Fault) {
        self.machine.lock().faults.insert(call, fault);
    }

    /// Takes back the faults that are still planned.
    pub fn forget_faults(&self) {
        self.machine.lock().faults.clear();
    }

    /// Limits the length of all files together. A write that would pass it is short, and fails.
    pub fn set_quota_bytes(&self, quota_bytes: Option<usize>) {
        self.machine.lock().quota_bytes = quota_bytes;
    }

    /// Limits how many files and locks each process has open at once.
    pub fn set_descriptors_max(&self, descriptors_max: Option<usize>) {
        self.machine.lock().descriptors_max = descriptors_max;
    }

    /// How many files and locks this process has open.
    pub fn descriptors(&self) -> usize {
        self.machine.lock().descriptors_of(self.process)
    }

    /// The length of all files together.
    pub fn used_bytes(&self) -> usize {
        self.machine.lock().volume.used_bytes()
    }

    /// Returns the moments since the last call of this. None are recorded before the first.
    pub fn take_moments(&self) -> Vec<Moment> {
        self.machine
            .lock()
            .moments
            .replace(Vec::new())
            .unwrap_or_default()
    }

    /// Whether [`SimDisk::take_failures`] has any to give.
    pub fn has_failed(&self) -> bool {
        !self.machine.lock().failures.is_empty()
    }

    /// Returns the calls that have met a fault or a full disk since the last call of this.
    pub fn take_failures(&self) -> Vec<Call> {
        std::mem::take(&mut self.machine.lock().failures)
    }

    /// Replaces a file's bytes behind everyone's back, as a bad disk would. Maps keep the old ones.
    pub fn damage(&self, path: &Path, change: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let volume = &mut self.machine.lock().volume;
        let (inode, mut bytes) = (volume.inode(path)?, volume.bytes(path)?);
        change(Arc::make_mut(&mut bytes));
        *volume.file_mut(inode) = File::holding(bytes);
        Ok(())
    }
}

impl fmt::Debug for SimDisk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "SimDisk(process {})", self.process)
    }
}
