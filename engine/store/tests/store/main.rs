//! The store as its users meet it.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test's helpers may fail loudly"
)]

mod asynchronous;
mod batches;
mod catalog;
mod churn;
mod columns;
mod consumers;
mod definitions;
mod errors;
mod feed;
mod frozen;
mod id_ranges;
mod in_memory;
mod items;
mod jobs;
mod later_pages;
mod many;
mod memory;
mod paging;
mod partitions;
mod plans;
mod procedures;
mod queries;
mod restores;
mod schema;
mod scripts;
mod search;
mod snapshots;
mod spilling;
mod support;
mod tenants;
mod time;
mod transactions;
mod ttl;
mod typed;
mod unique_keys;
mod units;
