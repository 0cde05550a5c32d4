//! How the Table API's things lie in a store. It is Cosmos DB's form, but that an Int64 is a number.

pub(crate) mod container;
pub(crate) mod item;
pub(crate) mod plan;
