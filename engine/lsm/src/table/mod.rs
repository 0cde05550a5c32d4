//! Tables as files of the store: opened on demand, and built from rows.

mod builder;
mod cache;
pub(crate) mod change_order;
mod cursor;
mod file;
mod run;

pub(crate) use builder::TableBuilder;
pub(crate) use cache::TableCache;
pub(crate) use change_order::ChangeOrder;
pub(crate) use cursor::TableCursor;
pub(crate) use file::{DATA_ROWS, IDENTITY, MappedTable, TableFile};
pub(crate) use run::{Run, Table};
