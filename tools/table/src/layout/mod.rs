//! How the Table API's things lie in a store. It is Cosmos DB's form, but that an Int64 is a number.

pub(crate) mod container;
pub(crate) mod item;
pub(crate) mod plan;

/// The members of an item that hold an entity's keys. The row key is in both of the last two.
const PARTITION_KEY_MEMBER: &str = "$pk";
const ID_MEMBER: &str = "id";
const ROW_KEY_MEMBER: &str = "$id";
/// The members of a property's object.
const TYPE_MEMBER: &str = "$t";
const VALUE_MEMBER: &str = "$v";
