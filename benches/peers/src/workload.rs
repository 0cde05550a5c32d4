//! The workloads, and the jobs in which several of them share one store.

use std::fmt;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::engines::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize, Deserialize)]
pub enum Workload {
    /// Load the items with every leaf indexed; relaxed, settled
    CreateIndexed,
    /// Load the items without an index; relaxed, settled
    CreateUnindexed,
    /// Change three leaves of random indexed items; relaxed, settled
    ReplaceIndexed,
    /// Durable, indexed creates on one thread
    #[value(name = "durable-1")]
    Durable1,
    /// Durable, indexed creates on 16 threads
    #[value(name = "durable-16")]
    Durable16,
    /// Durable creates on 16 threads, without an index
    #[value(name = "durable-16-unindexed")]
    Durable16Unindexed,
    /// Read a random item
    Read,
    /// The same, with a page cache an eighth the size of the items; needs --memory-limit-file
    ReadUncached,
    /// Read a random logical partition of about 100 items
    PartitionRead,
    /// Run a prepared query on userId and fetch its items, about 10
    Equality,
    /// Bytes on disk after the indexed load, without the log, over the JSON's bytes
    Disk,
    /// Bytes written during the indexed load, over the JSON's bytes
    Written,
    /// 50% reads, 50% replaces
    YcsbA,
    /// 95% reads, 5% replaces
    YcsbB,
    /// Reads only
    YcsbC,
    /// 50% reads, 50% a read and then a replace
    YcsbF,
}

impl Workload {
    pub fn job(self) -> Job {
        use Workload::*;
        match self {
            CreateIndexed | ReplaceIndexed | Equality | Disk | Written => {
                Job::Load { indexed: true }
            }
            CreateUnindexed | Read | ReadUncached | PartitionRead | YcsbA | YcsbB | YcsbC
            | YcsbF => Job::Load { indexed: false },
            Durable1 => Job::Durable {
                indexed: true,
                threads: 1,
            },
            Durable16 => Job::Durable {
                indexed: true,
                threads: 16,
            },
            Durable16Unindexed => Job::Durable {
                indexed: false,
                threads: 16,
            },
        }
    }

    /// Whether the value is a multiple of the JSON's bytes, where less is better, and not a rate.
    pub fn is_size(self) -> bool {
        matches!(self, Self::Disk | Self::Written)
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

/// What one process does with one new store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Job {
    /// A relaxed load, and then the workloads that need a full store.
    Load { indexed: bool },
    /// Durable creates.
    Durable { indexed: bool, threads: usize },
}

impl Job {
    pub fn mode(self) -> Mode {
        match self {
            Self::Load { indexed } => Mode {
                durable: false,
                indexed,
            },
            Self::Durable { indexed, .. } => Mode {
                durable: true,
                indexed,
            },
        }
    }
}
