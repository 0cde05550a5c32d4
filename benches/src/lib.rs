//! What Lumbung's benchmarks share: the seeded items that make their figures comparable, a store to
//! put them in, and Linux's counters of a process.

mod items;
mod orders;
pub mod process;
mod scratch;
mod statistics;
pub mod watch;

pub use items::{Item, Items, PARTITION_KEY_PATH, UNIQUE_KEY_PATH};
pub use orders::Orders;
pub use scratch::{Scratch, definition, scratch_dir};
pub use statistics::median;
