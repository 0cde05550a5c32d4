//! Memtables: the rows that are not yet in a table, and the write buffer that they share.

mod arena;
mod hints;
mod keys;
mod liveness;
mod order;
mod rows;
mod write_buffer;

pub(crate) use arena::detached;
pub(crate) use liveness::{Hidden, Mark};
pub(crate) use rows::{KeyDigest, Memtable};
pub(crate) use write_buffer::WriteBuffer;
