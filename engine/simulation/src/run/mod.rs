//! The simulation: one seed gives one run of operations, crashes and faults, checked against a model.
//!
//! To add an operation, give it a variant and a weight in `workload`, and an arm in `perform`. What
//! every recovered store must pass is in `examine`.

mod across;
mod archive;
mod backup;
mod bank;
mod crash;
mod examine;
mod perform;
mod runner;
mod scenario;
mod schema;
mod time;
mod workload;
mod world;
mod writes;

pub use scenario::{Activity, Report, Scenario};
