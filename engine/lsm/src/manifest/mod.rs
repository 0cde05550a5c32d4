//! The manifest: which keyspaces, trees, tables and log segments make up the store.

mod format;
mod layout;
mod writer;

pub(crate) use format::{HEADER_BYTES, read, read_layout, take_edit};
pub(crate) use layout::{Change, Counters, Edit, KeyspaceMeta, Layout, Sample, SegmentMeta};
pub use layout::{TableMeta, TreeMeta};
pub(crate) use writer::Manifest;
