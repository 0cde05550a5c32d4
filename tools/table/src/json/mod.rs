//! JSON objects one level deep, whose values keep their spelling until their types are known.

mod reader;
mod writer;

pub(crate) use reader::{members, split_value, string};
pub(crate) use writer::{ObjectWriter, write, write_string};
