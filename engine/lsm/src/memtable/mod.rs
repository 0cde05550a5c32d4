//! Memtables: the rows that are not yet in a table.

mod account;
mod arena;
mod hints;
mod keys;
mod liveness;
mod order;
mod rows;

pub(crate) use arena::detached;
pub(crate) use liveness::{Hidden, Mark};
pub(crate) use rows::{KeyDigest, Memtable};
