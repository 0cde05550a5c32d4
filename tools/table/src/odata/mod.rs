//! Entities and tables in the protocol's JSON.

mod reader;
mod writer;

pub(crate) use reader::{SentEntity, read_entity, read_table_name};
pub(crate) use writer::{Metadata, Writer, entity_path, table_path};

pub(crate) const TABLE_NAME: &str = "TableName";
/// The name of the set of all tables, in addresses and in metadata.
pub(crate) const TABLES: &str = "Tables";
/// Ends the name of the member that gives a property's type.
const TYPE_SUFFIX: &str = "@odata.type";
