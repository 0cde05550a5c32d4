//! The seeded items that all of Lumbung's benchmarks store, so that their figures are comparable.
//!
//! This crate knows no storage engine.

mod items;

pub use items::{Item, Items, PARTITION_KEY_PATH, UNIQUE_KEY_PATH};
