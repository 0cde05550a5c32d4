//! A disk, a clock and a bucket that do their worst, and the runs that show that a store loses nothing on them.
//!
//! This crate knows the engine only through its seams and its public API.

mod bucket;
mod check;
mod disk;
mod model;
mod run;
mod stored_bucket;

pub use bucket::{BucketState, Flaw, SimBucket};
pub use disk::{Call, CallKind, Fault, Moment, SimDisk, SyncSite};
pub use lumbung_lsm::SimClock;
pub use run::{Activity, Report, Scenario};
