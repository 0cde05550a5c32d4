//! Entities and tables in the protocol's JSON.

mod names;
mod reader;
mod writer;

pub(crate) use names::{TABLE_NAME, TABLES};
pub(crate) use reader::{SentEntity, read_entity, read_table_name};
pub(crate) use writer::{Metadata, Writer, entity_path, table_path};
