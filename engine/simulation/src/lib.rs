//! A disk and a clock that do their worst, for testing that a store loses nothing.
//!
//! This crate knows the engine only through its seams and its public API.

mod clock;
mod disk;

pub use clock::SimClock;
pub use disk::{Call, CallKind, Fault, Moment, SimDisk};
