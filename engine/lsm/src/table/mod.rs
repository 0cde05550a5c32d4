//! Tables as files of the store: opened on demand, cached, and built from rows.

mod build;
mod cache;
mod file;
pub(crate) mod order;
mod run;
mod set;

pub(crate) use build::{IDENTITY, TableBuilder};
pub(crate) use file::{MappedTable, Pattern, TableFile};
pub(crate) use order::Order;
pub(crate) use run::{Run, Table};
pub(crate) use set::Tables;
