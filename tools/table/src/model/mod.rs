//! Entities and their typed values.

mod date_time;
mod entity;
mod value;

pub(crate) use date_time::DateTime;
pub(crate) use entity::{
    Entity, Etag, Key, PARTITION_KEY, PROPERTIES_MAX, Property, ROW_KEY, TIMESTAMP,
};
pub(crate) use value::{EdmType, SPECIAL_DOUBLES, Value};
