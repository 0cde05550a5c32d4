//! The choices that are made when a store is opened.

use std::sync::Arc;

use lumbung_lsm::{Access, Durability};

use crate::test_clock::TestClock;

/// How to open a store. None of it is stored, so each opening may choose anew.
///
/// ```
/// use lumbung::{Durability, Options};
///
/// # let dir = tempfile::tempdir()?;
/// let store = Options::new().durability(Durability::Relaxed).memory_bytes(64 << 20).open(dir.path())?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) engine: lumbung_lsm::Options,
    pub(crate) logical_partition_bytes_max: u64,
    pub(crate) throttling: bool,
    /// Only in a cluster of several shards.
    pub(crate) shard: Option<lumbung_lsm::ShardIdentity>,
    #[cfg(feature = "scripts")]
    pub(crate) script_timeout: std::time::Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            engine: lumbung_lsm::Options::default(),
            logical_partition_bytes_max: 20_000_000_000,
            throttling: true,
            shard: None,
            #[cfg(feature = "scripts")]
            script_timeout: std::time::Duration::from_secs(5),
        }
    }
}

impl Options {
    /// The defaults, which [`Store::open`](crate::Store::open) uses.
    pub fn new() -> Self {
        Self::default()
    }

    /// What the opener may do. The default makes the store if there is none.
    pub fn access(mut self, access: Access) -> Self {
        self.engine.access = access;
        self
    }

    /// When a write returns. By default, once it is on disk.
    pub fn durability(mut self, durability: Durability) -> Self {
        self.engine.durability = durability;
        self
    }

    /// The one budget for write buffers, queries and background work. The default is 256 MiB.
    pub fn memory_bytes(mut self, bytes: usize) -> Self {
        self.engine.memory_bytes = bytes;
        self
    }

    /// The size, before compression, at which a physical partition splits. The default is 50 GB.
    pub fn physical_partition_bytes_max(mut self, bytes: u64) -> Self {
        self.engine.tree_bytes_max = bytes;
        self
    }

    /// The size, before compression, at which a logical partition stops growing. The default is 20 GB.
    pub fn logical_partition_bytes_max(mut self, bytes: u64) -> Self {
        self.logical_partition_bytes_max = bytes;
        self
    }

    /// Whether a container's [`Throughput`](crate::Throughput) is enforced, as it is by default.
    /// Calls are charged either way.
    pub fn throttling(mut self, throttling: bool) -> Self {
        self.throttling = throttling;
        self
    }

    /// Runs the store by a clock that a test moves, instead of the system's.
    pub fn clock(mut self, clock: &TestClock) -> Self {
        self.engine.clock = Arc::new(clock.source());
        self
    }

    /// The time for a stored procedure, for the triggers of one write together, and for one call
    /// of a user-defined function. The default is 5 seconds, as in Cosmos DB.
    #[cfg(feature = "scripts")]
    pub fn script_timeout(mut self, timeout: std::time::Duration) -> Self {
        self.script_timeout = timeout;
        self
    }

    /// Runs the store on this disk and clock, and starts no thread: call [`Store::step`](crate::Store::step) instead.
    #[cfg(feature = "simulation")]
    pub fn simulated(
        mut self,
        disk: Arc<dyn lumbung_lsm::Disk>,
        clock: Arc<dyn lumbung_lsm::Clock>,
    ) -> Self {
        self.engine = lumbung_lsm::Options {
            disk,
            clock,
            background: lumbung_lsm::Background::Steps,
            ..self.engine
        };
        self
    }
}
