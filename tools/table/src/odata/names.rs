//! Names that requests and answers share.

pub(crate) const TABLE_NAME: &str = "TableName";
/// The name of the set of all tables, in addresses and in metadata.
pub(crate) const TABLES: &str = "Tables";
/// Ends the name of the member that gives a property's type.
pub(super) const TYPE_SUFFIX: &str = "@odata.type";
